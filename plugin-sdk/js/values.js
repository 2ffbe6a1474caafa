// The engine's readers of prices, numbers and dates, and its functions for signing a request. scrape.d.ts documents
// each.

import host from "scrape:plugin/host@1.1.0";
import { toUtf8, wellFormed } from "./text.js";

/**
 * Wraps one of the engine's readers, so that it takes any value as text and gives null for a missing one.
 * @template T
 * @param {(text: string, locale: string | null) => T | null} read
 * @returns {(text: unknown, locale?: string) => T | null}
 */
function reader(read) {
  return (text, locale) => {
    if (text === null || text === undefined) return null;
    // In `texts.map(parsePrice)`, the second argument is an index.
    return read(wellFormed(text), typeof locale === "string" ? wellFormed(locale) : null) ?? null;
  };
}

/**
 * Returns bytes as they are, and text as UTF-8.
 * @param {unknown} data
 */
function toBytes(data) {
  if (data instanceof Uint8Array) return data;
  if (typeof data === "string") return toUtf8(data);
  throw new TypeError(`text or a Uint8Array is needed, not ${data}`);
}

/** @type {Pick<typeof globalThis, "parsePrice" | "parseNumber" | "parseDate">} */
export const readers = {
  parsePrice: reader((text, locale) => host.parsePrice(text, locale)),
  parseNumber: reader((text, locale) => host.parseNumber(text, locale)),
  parseDate: reader((text, locale) => host.parseDate(text, locale)),
};

/** @type {Pick<typeof globalThis, "sha256" | "hmacSha256" | "toHex" | "toBase64" | "fromBase64">} */
export const signing = {
  sha256: (data) => host.sha256(toBytes(data)),
  hmacSha256: (key, data) => host.hmacSha256(toBytes(key), toBytes(data)),
  toHex: (data) => Array.from(toBytes(data), (byte) => byte.toString(16).padStart(2, "0")).join(""),
  toBase64: (data) => host.toBase64(toBytes(data)),
  fromBase64(text) {
    const bytes = host.fromBase64(wellFormed(text));
    if (!bytes) throw new SyntaxError("the text is not Base64");
    return bytes;
  },
};
