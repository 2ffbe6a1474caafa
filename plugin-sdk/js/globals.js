// Installs the globals that QuickJS lacks and a scraper expects: console, URL, URLSearchParams, and the functions of
// values.js.

import host from "scrape:plugin/host@1.1.0";
import { Element } from "./page.js";
import { wellFormed } from "./text.js";
import { URL, URLSearchParams } from "./url.js";
import { readers, signing } from "./values.js";

/**
 * Formats one argument of a console call: an element as HTML, and most other objects as JSON.
 * @param {unknown} value
 */
function formatValue(value) {
  if (value instanceof Element) return value.html;

  const hasUsefulToString = [Error, RegExp, URL, URLSearchParams].some((type) => value instanceof type);
  if (typeof value !== "object" || value === null || hasUsefulToString) return String(value);

  try {
    const isCollection = value instanceof Map || value instanceof Set;
    return JSON.stringify(isCollection ? [...value] : value);
  } catch {
    // JSON cannot hold a cycle or a BigInt.
    return String(value);
  }
}

/**
 * Returns a console method that logs its arguments as one line at this level.
 * @param {string} level
 * @returns {(...values: unknown[]) => void}
 */
function logger(level) {
  return (...values) => {
    const line = values.map(formatValue).join(" ");
    host.log(level, wellFormed(line));
  };
}

/** Shows lines to the user through the engine's log. A crawl does not show `debug` lines. */
export const console = {
  debug: logger("debug"),
  log: logger("info"),
  info: logger("info"),
  warn: logger("warn"),
  error: logger("error"),
};

Object.assign(globalThis, { console, URL, URLSearchParams }, readers, signing);
