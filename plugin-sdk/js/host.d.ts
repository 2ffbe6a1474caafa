// The types of the `host` interface, as componentize-qjs presents it. wit/plugin.wit documents each function.
// A WIT `result` returns its value or throws, and an `option` is its value or null.

declare module "scrape:plugin/host@1.1.0" {
  /** An element or some text. */
  export type Node = { tag: "element"; val: Element } | { tag: "text"; val: string };

  /** The searches that a page and an element share. */
  export interface Searchable {
    xpath(expression: string): Node[];
    select(css: string): Element[];
    selectFirst(css: string): Element | null;
  }

  /** One HTTP response. */
  export interface Page extends Searchable {
    url(): string;
    requestedUrl(): string;
    depth(): number;
    context(): string | null;
    input(): string | null;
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
    extract(builtin: string, config: string): string[];
  }

  /** One element of the page. */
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
    formRequest(values: string): Request;
  }

  /** A request that the plugin is building. */
  export interface Request {
    setMethod(method: string): void;
    setHeader(name: string, value: string): void;
    setBody(body: Uint8Array): void;
    setContext(context: string): void;
    setPriority(priority: string): void;
  }

  /** The collector of one page's records and requests. */
  export interface Output {
    emit(kind: string, json: string): void;
    follow(request: Request): void;
  }

  /** A request that is about to be sent, as `prepare-hook` gives it. */
  export interface Attempt {
    url: string;
    method: string;
    body: Uint8Array;
    headers: [string, string][];
    context: string | null;
    now: string;
  }

  /** A link, as `link-hook` gives it. */
  export interface Link {
    url: string;
    text: string;
    rel: string;
  }

  /** A request that gave no page, as `failure-hook` gives it. */
  export interface Failure {
    url: string;
    error: string;
    status: number | null;
    context: string | null;
  }

  /** The interface's constructors and free functions that these modules use. */
  const host: {
    Request: new (url: string) => Request;
    config(): string;
    parseUrl(url: string, base: string | null): string | null;
    parsePrice(text: string, locale: string | null): number | null;
    parseNumber(text: string, locale: string | null): number | null;
    parseDate(text: string, locale: string | null): string | null;
    sha256(data: Uint8Array): Uint8Array;
    hmacSha256(key: Uint8Array, data: Uint8Array): Uint8Array;
    toBase64(data: Uint8Array): string;
    fromBase64(text: string): Uint8Array | null;
    log(level: string, message: string): void;
  };
  export default host;
}
