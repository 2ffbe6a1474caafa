// What QuickJS lacks and a scraper expects: console, URL and URLSearchParams.

import host from "scrape:plugin/host@1.0.0";
import { Element } from "./page.js";
import { wellFormed } from "./text.js";
import { URL, URLSearchParams } from "./url.js";

/** @param {unknown} value */
function show(value) {
  if (value instanceof Element) return value.html;
  const hasOwnText = [Error, RegExp, URL, URLSearchParams].some((type) => value instanceof type);
  if (typeof value !== "object" || value === null || hasOwnText) return String(value);
  try {
    return JSON.stringify(value instanceof Map || value instanceof Set ? [...value] : value);
  } catch {
    return String(value);
  }
}

/** @param {string} level */
const logAt =
  (level) =>
  (/** @type {unknown[]} */ ...values) =>
    host.log(level, wellFormed(values.map(show).join(" ")));

export const console = { debug: logAt("debug"), log: logAt("info"), info: logAt("info"), warn: logAt("warn"), error: logAt("error") };

Object.assign(globalThis, { console, URL, URLSearchParams });
