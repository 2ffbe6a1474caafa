// The response that a plugin reads, and its elements. The engine holds the parsed document, and each object here wraps
// a handle into it.

import { toJson, wellFormed } from "./text.js";

/** @import * as host from "scrape:plugin/host@1.1.0" */

/**
 * Returns the message of an error from the engine. That is plain text with no line number, so callers throw it anew.
 * @param {unknown} error
 */
export function hostMessage(error) {
  return String(/** @type {{payload?: string}} */ (error).payload ?? error);
}

/**
 * Runs a selector or an XPath expression, and throws a SyntaxError if it is invalid.
 * @template T
 * @param {unknown} query
 * @param {(query: string) => T} search
 */
function runQuery(query, search) {
  try {
    return search(wellFormed(query));
  } catch (error) {
    throw new SyntaxError(hostMessage(error), { cause: error });
  }
}

/**
 * Wraps the handle of an element that may be missing.
 * @param {host.Element | null} handle
 */
function wrapOptional(handle) {
  return handle ? new Element(handle) : null;
}

/**
 * Converts one of the engine's nodes to a string or an element.
 * @param {host.Node} node
 */
function wrapNode(node) {
  return node.tag === "text" ? node.val : new Element(node.val);
}

/** The searches that a page and an element share. Each throws a SyntaxError if its query is invalid. */
class Searchable {
  #handle;

  /** @param {host.Searchable} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /**
   * Returns the descendants that match a CSS selector, in document order.
   * @param {string} css
   * @returns {Element[]}
   */
  select(css) {
    const handles = runQuery(css, (query) => this.#handle.select(query));
    return handles.map((handle) => new Element(handle));
  }

  /**
   * Returns the first descendant that matches a CSS selector, or null.
   * @param {string} css
   * @returns {Element | null}
   */
  selectFirst(css) {
    const handle = runQuery(css, (query) => this.#handle.selectFirst(query));
    return wrapOptional(handle);
  }

  /**
   * Returns what an XPath 1.0 expression finds. Attributes, strings, numbers and booleans are returned as strings.
   * @param {string} expression
   * @returns {(Element | string)[]}
   */
  xpath(expression) {
    const nodes = runQuery(expression, (query) => this.#handle.xpath(query));
    return nodes.map(wrapNode);
  }

  /**
   * Returns the text of the first descendant that matches a CSS selector, or an empty string.
   * @param {string} css
   */
  textOf(css) {
    return this.selectFirst(css)?.text ?? "";
  }
}

/**
 * Returns the engine's handle of an element, which is hidden from a plugin's own code.
 * @type {(element: Element) => host.Element}
 */
export let handleOf;

/** One element of the page. */
export class Element extends Searchable {
  #handle;

  static {
    handleOf = (element) => element.#handle;
  }

  /** @param {host.Element} handle */
  constructor(handle) {
    super(handle);
    this.#handle = handle;
  }

  /** The tag name, in lower case for HTML. */
  get tag() {
    return this.#handle.tag();
  }

  /** The text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles. */
  get text() {
    return this.#handle.text();
  }

  /** Every text node inside the element, joined and unchanged, like the DOM's `textContent`. */
  get rawText() {
    return this.#handle.rawText();
  }

  /** The element as HTML, including its start and end tags. */
  get html() {
    return this.#handle.html();
  }

  /** The element's content as HTML, without its start and end tags. */
  get innerHtml() {
    return this.#handle.innerHtml();
  }

  /**
   * Returns the value of an attribute, or null if the element lacks it.
   * @param {string} name
   */
  attr(name) {
    return this.#handle.attr(wellFormed(name));
  }

  /** Every attribute, as an object from names to values. */
  get attributes() {
    return Object.fromEntries(this.#handle.attributes());
  }

  /**
   * Returns whether this element matches a CSS selector.
   * @param {string} css
   */
  matches(css) {
    return runQuery(css, (query) => this.#handle.matches(query));
  }

  /**
   * Returns whether the two are the same element of the page. Use it in place of `===`, which compares the wrappers.
   * @param {Element | null} other
   */
  equals(other) {
    return other instanceof Element && other.#handle.id() === this.#handle.id();
  }

  /**
   * The element that contains this one, or null for the root.
   * @returns {Element | null}
   */
  get parent() {
    return wrapOptional(this.#handle.parent());
  }

  /**
   * The elements directly inside this one, in order.
   * @returns {Element[]}
   */
  get children() {
    return this.#handle.children().map((handle) => new Element(handle));
  }

  /**
   * The elements and the text directly inside this one, in order.
   * @returns {(Element | string)[]}
   */
  get childNodes() {
    return this.#handle.childNodes().map(wrapNode);
  }

  /**
   * The element before this one in its parent, or null.
   * @returns {Element | null}
   */
  get previousSibling() {
    return wrapOptional(this.#handle.previousSibling());
  }

  /**
   * The element after this one in its parent, or null.
   * @returns {Element | null}
   */
  get nextSibling() {
    return wrapOptional(this.#handle.nextSibling());
  }

  /** Returns the text, so that an element in a record is written as its text. */
  toJSON() {
    return this.text;
  }

  /** Returns the text, so that an element can be used in a template string. */
  toString() {
    return this.text;
  }
}

/** One HTTP response. The engine parses its HTML when a plugin first asks for an element. */
export class Page extends Searchable {
  #handle;
  /**
   * The body, kept after its first use so that it is copied from the engine only once.
   * @type {string | undefined}
   */
  #body;
  /**
   * The context, kept after its first use so that each read gives the same object.
   * @type {unknown}
   */
  #context;

  /** @param {host.Page} handle */
  constructor(handle) {
    super(handle);
    this.#handle = handle;
  }

  /** The final URL, after redirects. */
  get url() {
    return this.#handle.url();
  }

  /** The URL that was requested, before redirects. */
  get requestedUrl() {
    return this.#handle.requestedUrl();
  }

  /** The number of links between a seed and this page. A seed has depth 0. */
  get depth() {
    return this.#handle.depth();
  }

  /**
   * The value that `out.follow` attached to the request for this page, or null.
   * @returns {any}
   */
  get context() {
    this.#context ??= JSON.parse(this.#handle.context() ?? "null");
    return this.#context;
  }

  /**
   * The row of an `[[input]]` that this page stems from, as each column's text by its heading, or null.
   * @returns {Record<string, string> | null}
   */
  get input() {
    return JSON.parse(this.#handle.input() ?? "null");
  }

  /**
   * The JSON responses that the page's scripts loaded, if a browser rendered the page.
   * @returns {{ url: string, json: any }[]}
   */
  get responses() {
    return this.#handle.responses().map(([url, text]) => ({ url, json: JSON.parse(text) }));
  }

  /** The time at which the response arrived, in RFC 3339 form and UTC. */
  get fetchedAt() {
    return this.#handle.fetchedAt();
  }

  /** The HTTP status code. */
  get status() {
    return this.#handle.status();
  }

  /**
   * Returns the value of the first response header with this name, ignoring case, or null.
   * @param {string} name
   */
  header(name) {
    return this.#handle.header(wellFormed(name));
  }

  /** The response headers as `[name, value]` pairs. Names are in lower case, and may repeat. */
  get headers() {
    return this.#handle.headers();
  }

  /** The media type without parameters, such as `text/html`. It is sniffed if the server sent none. */
  get mediaType() {
    return this.#handle.mediaType();
  }

  /** The body as text, decoded from its charset. */
  get body() {
    this.#body ??= this.#handle.text();
    return this.#body;
  }

  /** The body as bytes, decompressed but not decoded. */
  get bytes() {
    return this.#handle.bytes();
  }

  /**
   * Parses the body as JSON. It throws a SyntaxError if the body is not JSON.
   * @returns {any}
   */
  json() {
    return JSON.parse(this.body);
  }

  /** The `html` element. */
  get root() {
    return new Element(this.#handle.root());
  }

  /**
   * Makes a link absolute, against the page's base URL. It returns null if the link is missing or invalid.
   * @param {string | null | undefined} link
   */
  resolve(link) {
    if (link === null || link === undefined) return null;
    return this.#handle.resolve(wellFormed(link));
  }

  /**
   * Runs a built-in plugin on this page, and returns its records. The built-in's requests are not made.
   * @param {string} builtin Its path, such as "builtin:product".
   * @param {object} [config] Its config.
   * @returns {any[]}
   */
  extract(builtin, config = {}) {
    let records;
    try {
      records = this.#handle.extract(wellFormed(builtin), toJson(config));
    } catch (error) {
      throw new Error(hostMessage(error), { cause: error });
    }
    return records.map((record) => JSON.parse(record));
  }
}

/** The names of a browser's DOM that authors often try, and what to write in place of each. */
const BROWSER_NAMES = {
  querySelector: "selectFirst(css)",
  querySelectorAll: "select(css)",
  getAttribute: "attr(name)",
  textContent: "text",
  innerText: "text",
  innerHTML: "innerHtml",
  outerHTML: "html",
  tagName: "tag",
};

// These names throw an error. They would otherwise give `undefined`, which silently drops a field from a record.
for (const [browserName, replacement] of Object.entries(BROWSER_NAMES)) {
  Object.defineProperty(Searchable.prototype, browserName, {
    get() {
      throw new TypeError(`there is no .${browserName} here; write .${replacement}`);
    },
  });
}
