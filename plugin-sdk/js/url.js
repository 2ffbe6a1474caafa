// URL and URLSearchParams, as a browser has them. The engine does the parsing, so a URL means the same here as it does
// to the crawl.

import host from "scrape:plugin/host@1.1.0";
import { wellFormed } from "./text.js";

/** Matches one percent-encoded UTF-8 sequence of one to four bytes, or else a single stray byte. */
const UTF8_SEQUENCE = new RegExp(
  [
    "%[0-7][\\da-f]",
    "%[cd][\\da-f]%[89ab][\\da-f]",
    "%e[\\da-f](%[89ab][\\da-f]){2}",
    "%f[0-7](%[89ab][\\da-f]){3}",
    "%[\\da-f]{2}",
  ].join("|"),
  "gi",
);

/**
 * Decodes one match of `UTF8_SEQUENCE`. Invalid UTF-8 becomes U+FFFD, as in a browser.
 * @param {string} sequence
 */
function decodeSequence(sequence) {
  try {
    return decodeURIComponent(sequence);
  } catch {
    return "\ufffd";
  }
}

/**
 * Decodes a name or a value of a query.
 * @param {string} text
 */
function decodeForm(text) {
  return text.replaceAll("+", " ").replace(UTF8_SEQUENCE, decodeSequence);
}

/**
 * Percent-encodes one printable ASCII character.
 * @param {string} character
 */
function percentEncode(character) {
  const hex = character.charCodeAt(0).toString(16);
  return `%${hex.toUpperCase()}`;
}

/**
 * Encodes a name or a value of a query. A form encodes a few characters that `encodeURIComponent` leaves alone.
 * @param {string} text
 */
function encodeForm(text) {
  const encoded = encodeURIComponent(text).replace(/[!'()~]/g, percentEncode);
  return encoded.replaceAll("%20", "+");
}

/**
 * Splits a query, with or without its `?`, into decoded names and values.
 * @param {string} query
 */
function parseQuery(query) {
  /** @type {[string, string][]} */
  const pairs = [];
  for (const pair of query.replace(/^\?/, "").split("&")) {
    if (pair === "") continue;
    const [name, ...valueParts] = pair.split("=");
    pairs.push([decodeForm(name), decodeForm(valueParts.join("="))]);
  }
  return pairs;
}

/**
 * Orders two parameters by the UTF-16 code units of their names.
 * @param {[string, string]} left
 * @param {[string, string]} right
 */
function compareNames([leftName], [rightName]) {
  if (leftName < rightName) return -1;
  if (leftName > rightName) return 1;
  return 0;
}

/**
 * Makes a list of parameters read and write a URL's query. `URLSearchParams` defines it, to reach its private field.
 * @type {(parameters: URLSearchParams, url: URL) => void}
 */
let attachToUrl;

/** The parameters of a query or a form, in order. A name may repeat. */
export class URLSearchParams {
  /**
   * The parameters, unless they belong to a URL.
   * @type {[string, string][]}
   */
  #detachedPairs = [];
  /**
   * The URL whose query holds the parameters, if this is its `searchParams`.
   * @type {URL | null}
   */
  #url = null;

  static {
    attachToUrl = (parameters, url) => {
      parameters.#url = url;
    };
  }

  /**
   * Creates parameters from a query string, a list of names and values, or an object.
   * @param {string | Iterable<[unknown, unknown]> | Record<string, unknown>} [from]
   */
  constructor(from = "") {
    if (typeof from !== "object" || from === null) {
      this.#detachedPairs = parseQuery(wellFormed(from));
      return;
    }

    const pairs = Symbol.iterator in from ? from : Object.entries(from);
    for (const [name, value] of pairs) {
      this.append(name, value);
    }
  }

  get #pairs() {
    return this.#url ? parseQuery(this.#url.search) : this.#detachedPairs;
  }

  set #pairs(pairs) {
    if (this.#url) {
      this.#url.search = new URLSearchParams(pairs).toString();
    } else {
      this.#detachedPairs = pairs;
    }
  }

  /** The number of parameters, counting each repeat of a name. */
  get size() {
    return this.#pairs.length;
  }

  /**
   * Adds a parameter at the end, and keeps any others of that name.
   * @param {unknown} name
   * @param {unknown} value
   */
  append(name, value) {
    const pairs = this.#pairs;
    pairs.push([wellFormed(name), wellFormed(value)]);
    this.#pairs = pairs;
  }

  /**
   * Replaces all parameters of this name by one, in the place of the first, or else adds it at the end.
   * @param {unknown} name
   * @param {unknown} value
   */
  set(name, value) {
    const pairs = this.#pairs;
    const firstIndex = pairs.findIndex(([other]) => other === String(name));
    const others = pairs.filter(([other]) => other !== String(name));
    const index = firstIndex < 0 ? others.length : firstIndex;
    this.#pairs = others.toSpliced(index, 0, [wellFormed(name), wellFormed(value)]);
  }

  /**
   * Removes the parameters of this name. If a value is given, it removes only those with that value.
   * @param {unknown} name
   * @param {unknown} [value]
   */
  delete(name, value) {
    this.#pairs = this.#pairs.filter(([otherName, otherValue]) => {
      if (otherName !== String(name)) return true;
      return value !== undefined && otherValue !== String(value);
    });
  }

  /** Sorts the parameters by name. Those with the same name keep their order. */
  sort() {
    this.#pairs = this.#pairs.toSorted(compareNames);
  }

  /**
   * Returns every value of this name.
   * @param {unknown} name
   */
  getAll(name) {
    return this.#pairs.filter(([other]) => other === String(name)).map(([, value]) => value);
  }

  /**
   * Returns the first value of this name, or null.
   * @param {unknown} name
   */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /**
   * Returns whether a parameter has this name, and this value if one is given.
   * @param {unknown} name
   * @param {unknown} [value]
   */
  has(name, value) {
    return this.getAll(name).some((other) => value === undefined || other === String(value));
  }

  /**
   * Calls a function for each parameter.
   * @param {(value: string, name: string, all: URLSearchParams) => void} callback
   */
  forEach(callback) {
    this.#pairs.forEach(([name, value]) => callback(value, name, this));
  }

  /** Returns an iterator over the names. */
  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  /** Returns an iterator over the values. */
  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  /** Returns an iterator over `[name, value]` pairs. */
  entries() {
    return this.#pairs.values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  /** Returns the encoded query, without a `?`. */
  toString() {
    const encodedPairs = this.#pairs.map((pair) => pair.map(encodeForm).join("="));
    return encodedPairs.join("&");
  }
}

/** Splits a URL into its parts. The URL must be in the normal form that the engine writes. */
const URL_PARTS = new RegExp(
  [
    "^(?<protocol>[^:]+:)",
    // The authority is optional, since a URL such as `mailto:` has none.
    "(?:(?<slashes>//)",
    "(?:(?<username>[^:@/?#]*)(?::(?<password>[^@/?#]*))?@)?",
    "(?<hostname>\\[[^\\]]*\\]|[^:/?#]*)",
    "(?::(?<port>\\d+))?",
    ")?",
    "(?<pathname>[^?#]*)",
    "(?<search>\\?[^#]*)?",
    "(?<hash>#.*)?$",
  ].join(""),
);

/** Captures the host name or bracketed IPv6 address at the start of a string, and then any port. */
const HOST_AND_PORT = /^(\[[^\]]*\]|[^:/\\?#@]*)(?::(\d+))?/;

/** Matches the characters that would end a user name or a password. */
const USERINFO_DELIMITERS = /[:@/\\?#]/g;

/**
 * Asks the engine for the normal form of a URL. It returns null if the URL or the base is invalid.
 * @param {unknown} url
 * @param {unknown} [base]
 */
function normalize(url, base) {
  return host.parseUrl(wellFormed(url), base === undefined ? null : wellFormed(base));
}

/**
 * Puts a delimiter such as `?` before a part of a URL, unless the part is empty or starts with it.
 * @param {string} prefix
 * @param {unknown} value
 */
function withPrefix(prefix, value) {
  if (value === "" || String(value).startsWith(prefix)) return String(value);
  return prefix + value;
}

/** An absolute URL. As in a browser, setting a part to a value that would make the URL invalid has no effect. */
export class URL {
  #href = "";
  /**
   * The groups of `URL_PARTS`, with an empty string for each that is missing.
   * @type {Record<string, string>}
   */
  #parts = {};
  /** @type {URLSearchParams | undefined} */
  #searchParams;

  /**
   * Parses a URL, against `base` if it is relative. It throws a TypeError if the URL is invalid.
   * @param {unknown} url
   * @param {unknown} [base]
   */
  constructor(url, base) {
    const isValid = this.#assign(normalize(url, base));
    if (!isValid) throw new TypeError(`Invalid URL: ${url}`);
  }

  /**
   * Returns whether a URL is valid, against `base` if it is relative.
   * @param {unknown} url
   * @param {unknown} [base]
   */
  static canParse(url, base) {
    return normalize(url, base) !== null;
  }

  /**
   * Parses a URL as the constructor does, but returns null if it is invalid.
   * @param {unknown} url
   * @param {unknown} [base]
   */
  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  /**
   * Replaces this URL by a normalized one. Given null, it changes nothing and returns false.
   * @param {string | null} href
   */
  #assign(href) {
    if (!href) return false;
    const groups = URL_PARTS.exec(href)?.groups;
    if (!groups) return false;

    this.#href = href;
    for (const [name, part] of Object.entries(groups)) {
      this.#parts[name] = part ?? "";
    }
    return true;
  }

  /**
   * Replaces some parts of this URL, unless the result would be invalid.
   * @param {Record<string, string>} changes
   */
  #update(changes) {
    const parts = { ...this.#parts, ...changes };
    const userinfo = parts.username || parts.password ? `${parts.username}:${parts.password}@` : "";
    const authority = userinfo + parts.hostname + withPrefix(":", parts.port);
    const href = parts.protocol + parts.slashes + authority + parts.pathname + parts.search + parts.hash;
    this.#assign(normalize(href));
  }

  /** The whole URL. Setting it to an invalid one throws a TypeError. */
  get href() {
    return this.#href;
  }
  set href(value) {
    this.#assign(new URL(value).href);
  }

  /** The scheme, host and port, such as `https://example.com`. It is "null" for a scheme that has no origin. */
  get origin() {
    const hasOrigin = /^(https?|wss?|ftp):$/.test(this.protocol);
    return hasOrigin ? `${this.protocol}//${this.host}` : "null";
  }

  /** The scheme with its colon, such as `https:`. */
  get protocol() {
    return this.#parts.protocol;
  }
  set protocol(value) {
    const [scheme] = String(value).split(":");
    this.#update({ protocol: `${scheme}:` });
  }

  /** The user name, percent-encoded, or an empty string. */
  get username() {
    return this.#parts.username;
  }
  set username(value) {
    this.#update({ username: String(value).replace(USERINFO_DELIMITERS, percentEncode) });
  }

  /** The password, percent-encoded, or an empty string. */
  get password() {
    return this.#parts.password;
  }
  set password(value) {
    this.#update({ password: String(value).replace(USERINFO_DELIMITERS, percentEncode) });
  }

  /** The host name, with the port unless that is the scheme's default. */
  get host() {
    return this.hostname + withPrefix(":", this.port);
  }
  set host(value) {
    const [, hostname, port] = HOST_AND_PORT.exec(value) ?? [];
    if (hostname) this.#update({ hostname, port: port ?? this.port });
  }

  /** The host name without the port. A new value that has a port is ignored. */
  get hostname() {
    return this.#parts.hostname;
  }
  set hostname(value) {
    const hasPort = /:\d*$/.test(value);
    if (!hasPort) this.host = value;
  }

  /** The port, or an empty string for the scheme's default. Only the leading digits of a new value count. */
  get port() {
    return this.#parts.port;
  }
  set port(value) {
    const match = /^\d+|^$/.exec(value);
    this.#update({ port: match ? match[0] : this.port });
  }

  /** The path, such as `/products/1`. */
  get pathname() {
    return this.#parts.pathname;
  }
  set pathname(value) {
    this.#update({ pathname: withPrefix("/", value).replace(/[?#]/g, percentEncode) });
  }

  /** The query with its `?`, or an empty string if the query is missing or empty. */
  get search() {
    return this.#parts.search === "?" ? "" : this.#parts.search;
  }
  set search(value) {
    this.#update({ search: withPrefix("?", value).replace(/[# ]/g, percentEncode) });
  }

  /** The fragment with its `#`, or an empty string if the fragment is missing or empty. */
  get hash() {
    return this.#parts.hash === "#" ? "" : this.#parts.hash;
  }
  set hash(value) {
    this.#update({ hash: withPrefix("#", value) });
  }

  /** The parameters of the query. Changing them changes this URL. */
  get searchParams() {
    if (!this.#searchParams) {
      this.#searchParams = new URLSearchParams();
      attachToUrl(this.#searchParams, this);
    }
    return this.#searchParams;
  }

  /** Returns the whole URL. */
  toString() {
    return this.#href;
  }

  /** Returns the whole URL, so that a URL in a record is written as a string. */
  toJSON() {
    return this.#href;
  }
}
