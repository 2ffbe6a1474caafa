// URL and URLSearchParams. The engine does the parsing, so a URL means here what it means to the crawl.

import host from "scrape:plugin/host@1.0.0";
import { wellFormed } from "./text.js";

const UTF8_SEQUENCE = /%[0-7][\da-f]|%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](%[89ab][\da-f]){2}|%f[0-7](%[89ab][\da-f]){3}|%[\da-f]{2}/gi;

/** @param {string} text */
const decodeForm = (text) =>
  text.replaceAll("+", " ").replace(UTF8_SEQUENCE, (sequence) => {
    try {
      return decodeURIComponent(sequence);
    } catch {
      return "\ufffd";
    }
  });

/** @param {string} character */
const percent = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;

/** @param {string} text */
const encodeForm = (text) => encodeURIComponent(text).replace(/[!'()~]/g, percent).replaceAll("%20", "+");

/**
 * @param {string} query
 * @returns {[string, string][]}
 */
const parseQuery = (query) =>
  query
    .replace(/^\?/, "")
    .split("&")
    .filter(Boolean)
    .map((pair) => {
      const [name, ...value] = pair.split("=");
      return [decodeForm(name), decodeForm(value.join("="))];
    });

/**
 * Makes a list of parameters read and write its URL's query.
 * @type {(parameters: URLSearchParams, url: URL) => void}
 */
let attach;

export class URLSearchParams {
  /** @type {[string, string][]} */
  #own = [];
  /** @type {URL | null} */
  #url = null;

  static {
    attach = (parameters, url) => void (parameters.#url = url);
  }

  /** @param {string | Iterable<[unknown, unknown]> | Record<string, unknown>} [from] */
  constructor(from = "") {
    if (typeof from !== "object" || from === null) this.#own = parseQuery(wellFormed(from));
    else for (const [name, value] of Symbol.iterator in from ? from : Object.entries(from)) this.append(name, value);
  }

  get #pairs() {
    return this.#url ? parseQuery(this.#url.search) : this.#own;
  }

  set #pairs(pairs) {
    if (this.#url) this.#url.search = new URLSearchParams(pairs).toString();
    else this.#own = pairs;
  }

  get size() {
    return this.#pairs.length;
  }

  /** @param {unknown} name @param {unknown} value */
  append(name, value) {
    const pairs = this.#pairs;
    pairs.push([wellFormed(name), wellFormed(value)]);
    this.#pairs = pairs;
  }

  /** @param {unknown} name @param {unknown} value */
  set(name, value) {
    const first = this.#pairs.findIndex(([other]) => other === String(name));
    const others = this.#pairs.filter(([other]) => other !== String(name));
    this.#pairs = others.toSpliced(first < 0 ? others.length : first, 0, [wellFormed(name), wellFormed(value)]);
  }

  /** @param {unknown} name @param {unknown} [value] */
  delete(name, value) {
    this.#pairs = this.#pairs.filter((pair) => pair[0] !== String(name) || (value !== undefined && pair[1] !== String(value)));
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b));
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#pairs.filter(([other]) => other === String(name)).map(([, value]) => value);
  }

  /** @param {unknown} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {unknown} name @param {unknown} [value] */
  has(name, value) {
    return this.getAll(name).some((other) => value === undefined || other === String(value));
  }

  /** @param {(value: string, name: string, all: URLSearchParams) => void} visit */
  forEach(visit) {
    this.#pairs.forEach(([name, value]) => visit(value, name, this));
  }

  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  entries() {
    return this.#pairs.values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(encodeForm).join("=")).join("&");
  }
}

/** The parts of a URL that has been parsed and written out again. */
const PARTS =
  /^(?<protocol>[^:]+:)(?:(?<slashes>\/\/)(?:(?<username>[^:@/?#]*)(?::(?<password>[^@/?#]*))?@)?(?<hostname>\[[^\]]*\]|[^:/?#]*)(?::(?<port>\d+))?)?(?<pathname>[^?#]*)(?<search>\?[^#]*)?(?<hash>#.*)?$/;

/** @param {unknown} url @param {unknown} [base] */
const parse = (url, base) => host.parseUrl(wellFormed(url), base === undefined ? null : wellFormed(base));

/** @param {string} mark @param {unknown} value */
const marked = (mark, value) => (value === "" || String(value).startsWith(mark) ? String(value) : mark + value);

export class URL {
  #href = "";
  /** @type {Record<string, string>} */
  #parts = {};
  /** @type {URLSearchParams | undefined} */
  #parameters;

  /** @param {unknown} url @param {unknown} [base] */
  constructor(url, base) {
    if (!this.#become(parse(url, base))) throw new TypeError(`Invalid URL: ${url}`);
  }

  /** @param {unknown} url @param {unknown} [base] */
  static canParse(url, base) {
    return parse(url, base) !== null;
  }

  /** @param {unknown} url @param {unknown} [base] */
  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  /** @param {string | null} href */
  #become(href) {
    const parts = href && PARTS.exec(href)?.groups;
    if (!href || !parts) return false;
    this.#href = href;
    this.#parts = Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, part ?? ""]));
    return true;
  }

  /**
   * As in a browser, a value that would make the URL invalid is ignored.
   * @param {Record<string, string>} changes
   */
  #change(changes) {
    const { protocol, slashes, username, password, hostname, port, pathname, search, hash } = { ...this.#parts, ...changes };
    const login = username || password ? `${username}:${password}@` : "";
    this.#become(parse(protocol + slashes + login + hostname + marked(":", port) + pathname + search + hash));
  }

  get href() {
    return this.#href;
  }
  set href(value) {
    this.#become(new URL(value).href);
  }

  get origin() {
    return /^(https?|wss?|ftp):$/.test(this.protocol) ? `${this.protocol}//${this.host}` : "null";
  }

  get protocol() {
    return this.#parts.protocol;
  }
  set protocol(value) {
    this.#change({ protocol: `${String(value).split(":")[0]}:` });
  }

  get username() {
    return this.#parts.username;
  }
  set username(value) {
    this.#change({ username: String(value).replace(/[:@/\\?#]/g, percent) });
  }

  get password() {
    return this.#parts.password;
  }
  set password(value) {
    this.#change({ password: String(value).replace(/[:@/\\?#]/g, percent) });
  }

  get host() {
    return this.hostname + marked(":", this.port);
  }
  set host(value) {
    const [, hostname, port] = /^(\[[^\]]*\]|[^:/\\?#@]*)(?::(\d+))?/.exec(value) ?? [];
    if (hostname) this.#change({ hostname, port: port ?? this.port });
  }

  get hostname() {
    return this.#parts.hostname;
  }
  set hostname(value) {
    if (!/:\d*$/.test(value)) this.host = value;
  }

  get port() {
    return this.#parts.port;
  }
  set port(value) {
    const [port] = /^\d+|^$/.exec(value) ?? [this.port];
    this.#change({ port });
  }

  get pathname() {
    return this.#parts.pathname;
  }
  set pathname(value) {
    this.#change({ pathname: marked("/", value).replace(/[?#]/g, percent) });
  }

  get search() {
    return this.#parts.search.replace(/^\?$/, "");
  }
  set search(value) {
    this.#change({ search: marked("?", value).replace(/[# ]/g, percent) });
  }

  get hash() {
    return this.#parts.hash.replace(/^#$/, "");
  }
  set hash(value) {
    this.#change({ hash: marked("#", value) });
  }

  get searchParams() {
    if (!this.#parameters) attach((this.#parameters = new URLSearchParams()), this);
    return this.#parameters;
  }

  toString() {
    return this.#href;
  }

  toJSON() {
    return this.#href;
  }
}
