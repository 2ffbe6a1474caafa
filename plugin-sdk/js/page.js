// The response that a plugin reads, and its elements.

import { wellFormed } from "./text.js";

/** @import * as host from "scrape:plugin/host@1.0.0" */

/**
 * The engine throws a bad selector's explanation as plain text, which has no line number.
 * @template T
 * @param {unknown} css
 * @param {(css: string) => T} search
 */
function searching(css, search) {
  try {
    return search(wellFormed(css));
  } catch (error) {
    throw new SyntaxError(String(/** @type {{payload?: string}} */ (error).payload ?? error), { cause: error });
  }
}

/** @param {host.Element | null} handle */
const wrap = (handle) => (handle ? new Element(handle) : null);

/** @param {host.Node} node */
const wrapNode = (node) => (node.tag === "text" ? node.val : new Element(node.val));

class Searchable {
  #handle;

  /** @param {host.Searchable} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /**
   * The elements that match a CSS selector, in document order.
   * @param {string} css
   * @returns {Element[]}
   */
  select(css) {
    return searching(css, (css) => this.#handle.select(css)).map((handle) => new Element(handle));
  }

  /**
   * The first match, or null.
   * @param {string} css
   * @returns {Element | null}
   */
  selectFirst(css) {
    return wrap(searching(css, (css) => this.#handle.selectFirst(css)));
  }

  /**
   * What an XPath 1.0 expression finds. Attributes, strings, numbers and truths come as text.
   * @param {string} expression
   * @returns {(Element | string)[]}
   */
  xpath(expression) {
    return searching(expression, (expression) => this.#handle.xpath(expression)).map(wrapNode);
  }

  /**
   * The text of the first match, or an empty string.
   * @param {string} css
   */
  textOf(css) {
    return this.selectFirst(css)?.text ?? "";
  }
}

export class Element extends Searchable {
  #handle;

  /** @param {host.Element} handle */
  constructor(handle) {
    super(handle);
    this.#handle = handle;
  }

  get tag() {
    return this.#handle.tag();
  }

  /** The text as a reader sees it: white space collapsed, and no scripts or styles. */
  get text() {
    return this.#handle.text();
  }

  /** Every text node inside, unchanged. */
  get rawText() {
    return this.#handle.rawText();
  }

  /** The element as HTML, with its own tags. */
  get html() {
    return this.#handle.html();
  }

  get innerHtml() {
    return this.#handle.innerHtml();
  }

  /** @param {string} name */
  attr(name) {
    return this.#handle.attr(wellFormed(name));
  }

  get attributes() {
    return Object.fromEntries(this.#handle.attributes());
  }

  /** @param {string} css */
  matches(css) {
    return searching(css, (css) => this.#handle.matches(css));
  }

  /**
   * Whether the two are the same element of the page.
   * @param {Element | null} other
   */
  equals(other) {
    return other instanceof Element && other.#handle.id() === this.#handle.id();
  }

  /** @returns {Element | null} */
  get parent() {
    return wrap(this.#handle.parent());
  }

  /** @returns {Element[]} */
  get children() {
    return this.#handle.children().map((handle) => new Element(handle));
  }

  /** @returns {(Element | string)[]} */
  get childNodes() {
    return this.#handle.childNodes().map(wrapNode);
  }

  /** @returns {Element | null} */
  get previousSibling() {
    return wrap(this.#handle.previousSibling());
  }

  /** @returns {Element | null} */
  get nextSibling() {
    return wrap(this.#handle.nextSibling());
  }

  /** An element in a record is its text. */
  toJSON() {
    return this.text;
  }

  toString() {
    return this.text;
  }
}

export class Page extends Searchable {
  #handle;
  /** @type {string | undefined} */
  #body;
  /** @type {unknown} */
  #context;

  /** @param {host.Page} handle */
  constructor(handle) {
    super(handle);
    this.#handle = handle;
  }

  /** The address that answered, after redirects. */
  get url() {
    return this.#handle.url();
  }

  get requestedUrl() {
    return this.#handle.requestedUrl();
  }

  get depth() {
    return this.#handle.depth();
  }

  /**
   * What `out.follow` attached to the request for this page, or null.
   * @returns {any}
   */
  get context() {
    return (this.#context ??= JSON.parse(this.#handle.context() ?? "null"));
  }

  /**
   * For a rendered page, each JSON response that its scripts loaded.
   * @returns {{ url: string, json: any }[]}
   */
  get responses() {
    return this.#handle.responses().map(([url, text]) => ({ url, json: JSON.parse(text) }));
  }

  get fetchedAt() {
    return this.#handle.fetchedAt();
  }

  get status() {
    return this.#handle.status();
  }

  /** @param {string} name */
  header(name) {
    return this.#handle.header(wellFormed(name));
  }

  /** Pairs of a name in lower case and a value. A name may repeat. */
  get headers() {
    return this.#handle.headers();
  }

  get mediaType() {
    return this.#handle.mediaType();
  }

  /** The body, decoded from its charset. */
  get body() {
    return (this.#body ??= this.#handle.text());
  }

  get bytes() {
    return this.#handle.bytes();
  }

  /** @returns {any} */
  json() {
    return JSON.parse(this.body);
  }

  get root() {
    return new Element(this.#handle.root());
  }

  /**
   * A link made absolute, or null if it is missing or not a URL.
   * @param {string | null | undefined} link
   */
  resolve(link) {
    return link === null || link === undefined ? null : this.#handle.resolve(wellFormed(link));
  }
}

// A browser's names would otherwise give `undefined`, which drops a field without a word.
for (const [theirs, ours] of Object.entries({
  querySelector: "selectFirst(css)",
  querySelectorAll: "select(css)",
  getAttribute: "attr(name)",
  textContent: "text",
  innerText: "text",
  innerHTML: "innerHtml",
  outerHTML: "html",
  tagName: "tag",
})) {
  Object.defineProperty(Searchable.prototype, theirs, {
    get() {
      throw new TypeError(`there is no .${theirs} here; write .${ours}`);
    },
  });
}
