// The types of what a script is given and can use. With this file beside a script, an editor completes them. They are
// global, so a script imports nothing.

/** The functions that a plugin may have. It needs at least one besides `check`, and marks each hook with `export`. */
interface PluginFunctions {
  /** Finds the mistakes in the config before the crawl. */
  check?(config: any): ConfigProblem[] | void;
  /** Makes a run's first requests. */
  start?(out: Output, config: any): unknown;
  /** Returns the headers to add to one attempt at a request. */
  prepare?(request: Attempt, config: any): Record<string, unknown> | void;
  /** Decides whether a response is the page that was wanted. */
  judge?(page: Page, config: any): Verdict | void;
  /** Returns false to drop a link, or another URL to follow in its place. */
  filterLink?(link: Link, config: any): boolean | string | { href: string } | void;
  /** Reads one page. */
  extract?(page: Page, out: Output, config: any): unknown;
  /** Returns what takes the place of a record of a plugin above this one. Null drops the record. */
  transform?(record: StoredRecord, config: any): object | object[] | null | void;
  /** Is told of a request that has failed for good or is barred. */
  failed?(failure: Failure, out: Output, config: any): unknown;
}

/** One mistake in the config: a message, with optionally the keys that lead to the wrong value and a likely fix. */
type ConfigProblem = string | { message: string; path?: (string | number)[]; help?: string };

/** The searches that a page and an element share. Each throws a SyntaxError if its query is invalid. */
interface Searchable {
  /** Returns the descendants that match a CSS selector, in document order. */
  select(css: string): PageElement[];
  /** Returns the first descendant that matches a CSS selector, or null. */
  selectFirst(css: string): PageElement | null;
  /** Returns the text of the first descendant that matches a CSS selector, or an empty string. */
  textOf(css: string): string;
  /** Returns what an XPath 1.0 expression finds. Attributes, strings, numbers and booleans are returned as strings. */
  xpath(expression: string): (PageElement | string)[];
}

/** One element of the page. In a record or a template string, it stands for its text. */
interface PageElement extends Searchable {
  /** The tag name, in lower case for HTML. */
  readonly tag: string;
  /** The text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles. */
  readonly text: string;
  /** Every text node inside the element, joined and unchanged. */
  readonly rawText: string;
  /** The element as HTML, including its start and end tags. */
  readonly html: string;
  /** The element's content as HTML. */
  readonly innerHtml: string;
  /** Every attribute, by name. */
  readonly attributes: Record<string, string>;
  /** The element that contains this one, or null for the root. */
  readonly parent: PageElement | null;
  /** The elements directly inside this one, in order. */
  readonly children: PageElement[];
  /** The elements and the text directly inside this one, in order. */
  readonly childNodes: (PageElement | string)[];
  /** The element before this one in its parent, or null. */
  readonly previousSibling: PageElement | null;
  /** The element after this one in its parent, or null. */
  readonly nextSibling: PageElement | null;
  /** Returns the value of an attribute, or null if the element lacks it. */
  attr(name: string): string | null;
  /** Returns whether this element matches a CSS selector. */
  matches(css: string): boolean;
  /** Returns whether the two are the same element of the page. Use it in place of `===`. */
  equals(other: PageElement | null): boolean;
}

/** One HTTP response. */
interface Page extends Searchable {
  /** The final URL, after redirects. */
  readonly url: string;
  /** The URL that was requested, before redirects. */
  readonly requestedUrl: string;
  /** The number of links between a seed and this page. */
  readonly depth: number;
  /** The value that `out.follow` attached to the request for this page, or null. */
  readonly context: any;
  /** The row of an `[[input]]` that this page stems from, as each column's text by its heading, or null. */
  readonly input: Record<string, string> | null;
  /** The JSON responses that the page's scripts loaded, if a browser rendered the page. */
  readonly responses: { url: string; json: any }[];
  /** The time at which the response arrived, in RFC 3339 form and UTC. */
  readonly fetchedAt: string;
  /** The HTTP status code. */
  readonly status: number;
  /** The response headers as names, in lower case, and values. */
  readonly headers: [string, string][];
  /** The media type without parameters, such as `text/html`. */
  readonly mediaType: string;
  /** The body as text. */
  readonly body: string;
  /** The body as bytes. */
  readonly bytes: Uint8Array;
  /** The `html` element. */
  readonly root: PageElement;
  /** Returns the value of the first response header with this name, ignoring case, or null. */
  header(name: string): string | null;
  /** Parses the body as JSON. */
  json(): any;
  /** Makes a link absolute. It returns null if the link is missing or invalid. */
  resolve(link: string | null | undefined): string | null;
  /** Runs a built-in plugin, such as "builtin:product", on this page, and returns its records. */
  extract(builtin: string, config?: object): any[];
}

/** Collects one call's results. The engine keeps them only if the call does not throw. */
interface Output {
  /** Adds a record. `kind` names its type, such as "product". No field's name may start with `_`. */
  emit(kind: string, record: object): void;
  /** Queues a request. The URL may be relative to the page. */
  follow(url: string | { href: string }, options?: FollowOptions): void;
  /** Queues the request that a browser makes when a `form` element is submitted, with its hidden fields. */
  submit(form: PageElement, values?: FormValues, options?: SubmitOptions): void;
}

/**
 * The fields to fill in, by name. A string or a number replaces a field's value, a list gives it several, a boolean
 * checks or unchecks a box, and null leaves the field out.
 */
type FormValues = Record<string, string | number | boolean | (string | number)[] | null | undefined>;

/** The options of `out.submit`. */
type SubmitOptions = Pick<FollowOptions, "headers" | "context" | "priority">;

/** The options of `out.follow`. */
interface FollowOptions {
  /** The HTTP method. The default is GET, or POST if there is a body. */
  method?: string;
  /** The request headers. They override the body's content type. */
  headers?: Record<string, unknown>;
  /** A string or bytes are sent as they are, URLSearchParams as a form, and any other object as JSON. */
  body?: string | Uint8Array | object | null;
  /** A JSON value that comes back as the response's `page.context`. */
  context?: unknown;
  /** The request's place in its host's queue. Links are normal, a number above zero is high, and one below is low. */
  priority?: "high" | "normal" | "low" | number;
}

/** A request that is about to be sent. */
interface Attempt {
  /** The URL. */
  url: string;
  /** The HTTP method, in upper case. */
  method: string;
  /** The body as text, which may be empty. */
  body: string;
  /** The body as bytes. */
  bytes: Uint8Array;
  /** The headers that a plugin set when it made the request, with their names in lower case. */
  headers: Record<string, string>;
  /** The value that `out.follow` attached to the request, or null. */
  context: any;
  /** The current time, in RFC 3339 form and UTC. `Date.parse` turns it into milliseconds. */
  now: string;
}

/** What becomes of a response: it is read, its request is tried again, or it is logged as `rejected`. */
type Verdict = "accept" | "retry" | "reject";

/** A link that the crawl would follow. */
interface Link {
  /** The absolute URL, without a fragment. */
  url: string;
  /** The link's text, or else the `alt` of its image. It may be empty. */
  text: string;
  /** The `rel` attribute, which is empty if there is none. */
  rel: string;
  /** The URL of the page that has the link. */
  from: string;
  /** The depth that the link leads to. */
  depth: number;
}

/** A record with the engine's own fields, which a hook cannot change. */
interface StoredRecord {
  [field: string]: any;
  /** The URL of the page that the record came from. */
  readonly _url: string;
  /** The record's type, such as "product". */
  readonly _kind: string;
  /** The name of the plugin that emitted it. */
  readonly _plugin: string;
}

/** A request that has failed for good, or that the crawl's rules bar. */
interface Failure {
  /** The URL that was requested, before redirects. */
  url: string;
  /** The page log's name for the error, such as "http", or the rule that bars the request, such as "off_site". */
  error: string;
  /** The status of the last response, or null if there was none. */
  status: number | null;
  /** The value that `out.follow` attached to the request, or null. */
  context: any;
}

/** Returns the price in a text or an element, or null. `locale`, such as "de", decides whether 3.350 is 3350. */
declare function parsePrice(text: unknown, locale?: string): number | null;
/** Returns the first number in a text or an element, or null. */
declare function parseNumber(text: unknown, locale?: string): number | null;
/** Returns the first date in a text or an element in ISO 8601 form, or null. */
declare function parseDate(text: unknown, locale?: string): string | null;

/** Returns the SHA-256 hash of bytes, or of text as UTF-8. */
declare function sha256(data: string | Uint8Array): Uint8Array;
/** Returns the HMAC of `data` under `key`, with SHA-256 as its hash. */
declare function hmacSha256(key: string | Uint8Array, data: string | Uint8Array): Uint8Array;
/** Writes each byte as two lower-case hexadecimal digits. */
declare function toHex(data: string | Uint8Array): string;
/** Encodes bytes or text as standard Base64, with padding. */
declare function toBase64(data: string | Uint8Array): string;
/** Decodes standard or URL-safe Base64. It throws a SyntaxError for other text. */
declare function fromBase64(text: string): Uint8Array;
