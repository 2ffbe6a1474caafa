// What a plugin hands back: records, and requests to make.

import host from "scrape:plugin/host@1.0.0";
import { toJson, toUtf8, wellFormed } from "./text.js";
import { URL, URLSearchParams } from "./url.js";

/**
 * @typedef {object} FollowOptions
 * @property {string} [method] GET, or POST if there is a body.
 * @property {Record<string, unknown>} [headers]
 * @property {string | Uint8Array | URLSearchParams | object | null} [body] Any other object is sent as JSON.
 * @property {unknown} [context] Comes back as the response's `page.context`.
 * @property {"high" | "normal" | "low" | number} [priority] A number above zero is high, and one below it low.
 */

const PRIORITIES = ["low", "normal", "high"];

/**
 * @param {NonNullable<FollowOptions["body"]>} body
 * @returns {[Uint8Array, string?]} The bytes, and the type that they imply.
 */
function encodeBody(body) {
  if (body instanceof Uint8Array) return [body];
  if (typeof body === "string") return [toUtf8(body)];
  if (body instanceof URLSearchParams) return [toUtf8(String(body)), "application/x-www-form-urlencoded"];
  return [toUtf8(toJson(body)), "application/json"];
}

export class Output {
  #handle;

  /** @param {import("scrape:plugin/host@1.0.0").Output} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /**
   * Adds a record. No name in it may start with `_`.
   * @param {string} kind
   * @param {object} record
   */
  emit(kind, record) {
    if (typeof kind !== "string" || typeof record !== "object" || record === null || Array.isArray(record)) {
      throw new TypeError('out.emit takes a kind and an object, as in out.emit("product", { name })');
    }
    this.#handle.emit(wellFormed(kind), toJson(record));
  }

  /**
   * Queues a request. The URL may be relative to the page.
   * @param {string | { href: string }} url
   * @param {FollowOptions} [options]
   */
  follow(url, { method, headers, body, context, priority = "normal", ...others } = {}) {
    if (typeof url !== "string" && !(url instanceof URL)) throw new TypeError(`out.follow takes a URL, not ${url}`);
    for (const name of Object.keys(others)) {
      throw new TypeError(`out.follow has no option \`${name}\`; it has method, headers, body, context and priority`);
    }
    const band = typeof priority === "number" ? PRIORITIES[Math.sign(priority) + 1] : priority;
    if (!PRIORITIES.includes(band)) throw new TypeError(`a priority is "high", "normal" or "low", not ${priority}`);

    const request = new host.Request(wellFormed(url));
    request.setPriority(band);
    if (body !== undefined && body !== null) {
      const [bytes, type] = encodeBody(body);
      request.setMethod("POST");
      request.setBody(bytes);
      if (type) request.setHeader("content-type", type);
    }
    if (method) request.setMethod(wellFormed(method));
    for (const [name, value] of Object.entries(headers ?? {})) request.setHeader(wellFormed(name), wellFormed(value));
    if (context !== undefined && context !== null) request.setContext(toJson(context));
    this.#handle.follow(request);
  }
}
