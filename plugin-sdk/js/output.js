// A plugin's results: the records that it extracts, and the requests that it asks the engine to make.
// Arguments are checked here, so that a mistake throws an error that has the author's line number.

import host from "scrape:plugin/host@1.1.0";
import { Element, handleOf, hostMessage } from "./page.js";
import { toJson, toUtf8, wellFormed } from "./text.js";
import { URL, URLSearchParams } from "./url.js";

const PRIORITIES = ["low", "normal", "high"];

/**
 * Returns the bytes of a request's body, and the content type that its JavaScript type implies, if any.
 * @param {NonNullable<FollowOptions["body"]>} body
 * @returns {{ bytes: Uint8Array, contentType?: string }}
 */
function encodeBody(body) {
  if (body instanceof Uint8Array) return { bytes: body };
  if (typeof body === "string") return { bytes: toUtf8(body) };
  if (body instanceof URLSearchParams) {
    return { bytes: toUtf8(String(body)), contentType: "application/x-www-form-urlencoded" };
  }
  return { bytes: toUtf8(toJson(body)), contentType: "application/json" };
}

/**
 * Returns the engine's name for a priority, or throws if it is not one.
 * @param {string | number} priority
 */
function priorityName(priority) {
  if (typeof priority === "number") {
    if (priority > 0) return "high";
    if (priority < 0) return "low";
    if (priority === 0) return "normal";
  } else if (PRIORITIES.includes(priority)) {
    return priority;
  }
  throw new TypeError(`a priority is "high", "normal" or "low", not ${priority}`);
}

/**
 * Sets the options that `follow` and `submit` share.
 * @param {import("scrape:plugin/host@1.1.0").Request} request
 * @param {SubmitOptions} options
 */
function setOptions(request, { headers, context, priority = "normal" }) {
  request.setPriority(priorityName(priority));
  for (const [name, value] of Object.entries(headers ?? {})) {
    request.setHeader(wellFormed(name), wellFormed(value));
  }
  if (context !== undefined && context !== null) request.setContext(toJson(context));
}

/** Collects one call's results. The engine keeps them only if the call does not throw. */
export class Output {
  #handle;

  /** @param {import("scrape:plugin/host@1.1.0").Output} handle */
  constructor(handle) {
    this.#handle = handle;
  }

  /**
   * Adds a record.
   * @param {string} kind The record's type, such as "product".
   * @param {object} record The record's fields. No field's name may start with `_`.
   */
  emit(kind, record) {
    const isObject = typeof record === "object" && record !== null && !Array.isArray(record);
    if (typeof kind !== "string" || !isObject) {
      throw new TypeError('out.emit takes a kind and an object, as in out.emit("product", { name })');
    }
    this.#handle.emit(wellFormed(kind), toJson(record));
  }

  /**
   * Queues a request. It obeys the same scope, robots rules, rate and limits as a link.
   * @param {string | { href: string }} url A string, which may be relative to the page, or a `URL`.
   * @param {FollowOptions} [options]
   */
  follow(url, { method, headers, body, context, priority, ...unknownOptions } = {}) {
    if (typeof url !== "string" && !(url instanceof URL)) throw new TypeError(`out.follow takes a URL, not ${url}`);

    const [option] = Object.keys(unknownOptions);
    if (option !== undefined) {
      throw new TypeError(`out.follow has no option \`${option}\`; it has method, headers, body, context and priority`);
    }

    const request = new host.Request(wellFormed(url));

    // The body comes first, so that the options can override the method and the content type that it implies.
    if (body !== undefined && body !== null) {
      const { bytes, contentType } = encodeBody(body);
      request.setMethod("POST");
      request.setBody(bytes);
      if (contentType) request.setHeader("content-type", contentType);
    }
    if (method) request.setMethod(wellFormed(method));
    setOptions(request, { headers, context, priority });

    this.#handle.follow(request);
  }

  /**
   * Queues the request that a browser makes when a form is submitted, with its hidden fields.
   * @param {unknown} form A `form` element of the page.
   * @param {FormValues} [values] The fields to fill in.
   * @param {SubmitOptions} [options]
   */
  submit(form, values = {}, { headers, context, priority, ...unknownOptions } = {}) {
    if (!(form instanceof Element)) {
      throw new TypeError(`out.submit takes a form element, as page.selectFirst("form") gives, not ${form}`);
    }
    // JSON would write either of these without its entries.
    if (values instanceof Map || values instanceof URLSearchParams) {
      throw new TypeError("out.submit takes its values as a plain object, as in { q: text }");
    }
    const [option] = Object.keys(unknownOptions);
    if (option !== undefined) {
      throw new TypeError(`out.submit has no option \`${option}\`; it has headers, context and priority`);
    }

    const json = toJson(values);
    let request;
    try {
      request = handleOf(form).formRequest(json);
    } catch (error) {
      throw new TypeError(hostMessage(error), { cause: error });
    }
    setOptions(request, { headers, context, priority });
    this.#handle.follow(request);
  }
}
