// Text on its way out of JavaScript, where half of an emoji is allowed, to places where it is not.

/** @param {unknown} value */
export const wellFormed = (value) => String(value).toWellFormed();

/**
 * @param {unknown} value
 * @returns {string}
 */
export function toJson(value) {
  const json = JSON.stringify(value) ?? "null";
  if (!/\\ud[89a-f]/.test(json)) return json;
  return JSON.stringify(value, (_, inner) => (typeof inner === "string" ? inner.toWellFormed() : inner));
}

/** @param {string} text */
export function toUtf8(text) {
  const binary = unescape(encodeURIComponent(text.toWellFormed()));
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}
