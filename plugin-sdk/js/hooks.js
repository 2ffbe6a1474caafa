// Converts between the engine's types and those that an author's hooks take and return.

import { fromUtf8, toJson, wellFormed } from "./text.js";
import { URL } from "./url.js";

/** @import * as host from "scrape:plugin/host@1.1.0" */

/** Matches each string and each number in JSON. */
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
/** Matches a whole number that may have more digits than a JavaScript number holds. */
const LONG_INTEGER = /^-?\d{16,}$/;

/**
 * Parses a request's context. Another plugin may have set one that is not JSON, which stays a string.
 * @param {string | null} context
 */
function parseContext(context) {
  try {
    return JSON.parse(context ?? "null");
  } catch {
    return context;
  }
}

/**
 * Returns the argument of `prepare`.
 * @param {host.Attempt} request
 * @returns {Attempt}
 */
export function toAttempt({ url, method, body, headers, context, now }) {
  return {
    url,
    method,
    body: fromUtf8(body),
    bytes: body,
    headers: Object.fromEntries(headers),
    context: parseContext(context),
    now,
  };
}

/**
 * Converts the result of `prepare` to a list of names and values. A header with no value is left out.
 * @param {unknown} headers
 */
export function toHostHeaders(headers) {
  if (headers === undefined || headers === null) return [];
  if (typeof headers !== "object" || Array.isArray(headers)) {
    throw '`prepare` must return an object of headers, as in { "X-Key": key }, or nothing';
  }

  const pairs = [];
  for (const [name, value] of headers instanceof Map ? headers : Object.entries(headers)) {
    if (value instanceof Uint8Array) throw `the header ${name} is bytes; write it with toHex or toBase64`;
    if (value !== undefined && value !== null) pairs.push([wellFormed(name), wellFormed(value)]);
  }
  return pairs;
}

/**
 * Converts the result of `judge`. Text that is no verdict is a mistake, and any other value accepts the page.
 * @param {unknown} verdict
 */
export function toHostVerdict(verdict) {
  if (verdict === "retry" || verdict === "reject") return verdict;
  if (typeof verdict !== "string" || verdict === "accept" || verdict === "") return "accept";
  throw `\`judge\` must return "retry", "reject" or nothing, not ${toJson(verdict)}`;
}

/**
 * Converts the result of `filterLink`.
 * @param {unknown} answer
 */
export function toHostLinkAction(answer) {
  if (answer === false) return { tag: "skip" };
  if (typeof answer === "string" || answer instanceof URL) return { tag: "replace", val: wellFormed(answer) };
  return { tag: "keep" };
}

/**
 * Returns the first argument of `failed`.
 * @param {host.Failure} failure
 * @returns {Failure}
 */
export function toFailure({ url, error, status, context }) {
  return { url, error, status: status ?? null, context: parseContext(context) };
}

/**
 * Gives a record to `transform`, and returns the JSON of the records that take its place.
 * @param {string} json
 * @param {(record: StoredRecord) => unknown} transform
 */
export function transformRecord(json, transform) {
  const record = JSON.parse(json);
  const returned = transform(record);
  // A function that returns nothing has changed the record in place, or has left it alone.
  const replacements = returned === undefined ? [record] : [returned].flat();

  const results = [];
  for (const replacement of replacements) {
    if (replacement === null) continue;
    if (typeof replacement !== "object" || Array.isArray(replacement)) {
      throw `\`transform\` must return a record, a list of records or null, not ${toJson(replacement)}`;
    }
    results.push(withOriginalDigits(toJson(replacement), json));
  }
  return results;
}

/**
 * Restores the long integers, such as ids, that JavaScript has rounded on their way from `original` to `json`.
 *
 * A number gets the digits that stood in its place in the original, or else those of the only integer that rounds to it.
 * @param {string} json
 * @param {string} original
 */
function withOriginalDigits(json, original) {
  if (!/\d{16}/.test(original)) return json;

  const integers = new Set(original.match(JSON_TOKEN)?.filter((token) => LONG_INTEGER.test(token)));
  const byRoundedValue = Map.groupBy(integers, Number);
  const withIntegersAsText = original.replace(JSON_TOKEN, (token) => (integers.has(token) ? `"${token}"` : token));

  /**
   * Writes a value as JSON.
   * @param {any} value
   * @param {any} before What was in the value's place in the original.
   * @returns {string}
   */
  function write(value, before) {
    if (Array.isArray(value)) {
      // If an item has been added or removed, a position no longer identifies one.
      const items = before?.length === value.length ? before : [];
      return `[${value.map((item, index) => write(item, items[index]))}]`;
    }
    if (typeof value === "object" && value !== null) {
      return `{${Object.keys(value).map((name) => `${JSON.stringify(name)}:${write(value[name], before?.[name])}`)}}`;
    }
    const candidates = byRoundedValue.get(value) ?? [];
    if (candidates.includes(before)) return before;
    return candidates.length === 1 ? candidates[0] : JSON.stringify(value);
  }
  return write(JSON.parse(json), JSON.parse(withIntegersAsText));
}
