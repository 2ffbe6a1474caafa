// The `host` interface of wit/plugin.wit, as componentize-qjs presents it. A `result` returns its value or throws.

declare module "scrape:plugin/host@1.0.0" {
  export type Node = { tag: "element"; val: Element } | { tag: "text"; val: string };

  export interface Searchable {
    xpath(expression: string): Node[];
    select(css: string): Element[];
    selectFirst(css: string): Element | null;
  }

  export interface Page extends Searchable {
    url(): string;
    requestedUrl(): string;
    depth(): number;
    context(): string | null;
    responses(): [string, string][];
    fetchedAt(): string;
    status(): number;
    header(name: string): string | null;
    headers(): [string, string][];
    mediaType(): string;
    text(): string;
    bytes(): Uint8Array;
    root(): Element;
    resolve(link: string): string | null;
  }

  export interface Element extends Searchable {
    tag(): string;
    id(): number;
    attr(name: string): string | null;
    attributes(): [string, string][];
    text(): string;
    rawText(): string;
    html(): string;
    innerHtml(): string;
    matches(css: string): boolean;
    parent(): Element | null;
    children(): Element[];
    childNodes(): Node[];
    previousSibling(): Element | null;
    nextSibling(): Element | null;
  }

  export interface Request {
    setMethod(method: string): void;
    setHeader(name: string, value: string): void;
    setBody(body: Uint8Array): void;
    setContext(context: string): void;
    setPriority(priority: string): void;
  }

  export interface Output {
    emit(kind: string, json: string): void;
    follow(request: Request): void;
  }

  const host: {
    Request: new (url: string) => Request;
    config(): string;
    parseUrl(url: string, base: string | null): string | null;
    log(level: string, message: string): void;
  };
  export default host;
}
