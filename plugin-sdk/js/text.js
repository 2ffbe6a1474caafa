// Converts text on its way to the engine. A JavaScript string may hold a lone surrogate, such as half of an emoji, but
// UTF-8 may not, so each function here replaces those with U+FFFD.

/** Matches the escape that `JSON.stringify` writes for a lone surrogate. */
const ESCAPED_SURROGATE = /\\ud[89a-f]/;

/**
 * Converts any value to a string without lone surrogates.
 * @param {unknown} value
 */
export function wellFormed(value) {
  return String(value).toWellFormed();
}

/**
 * Serializes a value as JSON. A value that JSON cannot hold, such as undefined, becomes `null`.
 * @param {unknown} value
 * @returns {string}
 */
export function toJson(value) {
  const json = JSON.stringify(value) ?? "null";
  if (!ESCAPED_SURROGATE.test(json)) return json;

  // A replacer is slow, so it runs only when it may be needed.
  return JSON.stringify(value, (_, inner) => (typeof inner === "string" ? inner.toWellFormed() : inner));
}

/**
 * Encodes text as UTF-8. QuickJS has no `TextEncoder`.
 * @param {string} text
 */
export function toUtf8(text) {
  // This string has one character for each byte.
  const binary = unescape(encodeURIComponent(text.toWellFormed()));

  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) {
    bytes[index] = binary.charCodeAt(index);
  }
  return bytes;
}

/**
 * Decodes UTF-8. Bytes that are not UTF-8 are read as Latin-1.
 * @param {Uint8Array} bytes
 */
export function fromUtf8(bytes) {
  const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  try {
    return decodeURIComponent(escape(binary));
  } catch {
    return binary;
  }
}
