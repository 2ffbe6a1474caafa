// Requests to the engine. The browser polls for everything, so a slow or closed browser costs the crawl nothing.

/** @import { Responses } from "./types" */
import { byId, toast } from "./dom.js";

/** @typedef {Record<string, string | number>} Query The parameters of a query string. */

const MIN_POLL_DELAY_MS = 700;
const MAX_POLL_DELAY_MS = 30_000;
/** Polling waits this many times as long as a request took, so that a costly view uses little of the engine's time. */
const POLL_DELAY_FACTOR = 20;

const token = new URLSearchParams(location.search).get("token") ?? "";

/** The state that all views share: the number of the run that is shown, and whether commands can be sent. */
export const session = { run: 0, canCommand: false };

/**
 * Adds the access token to a link, if this page was opened with one.
 * @param {string} path
 */
export function withToken(path) {
  return token ? `${path}?${new URLSearchParams({ token })}` : path;
}

/**
 * Returns a URL on the engine's server, with the current run and the access token in its query string.
 * @param {string} path A path that is relative to this page.
 * @param {Query} query
 */
export function engineUrl(path, query) {
  const run = String(session.run || "");
  return `${path}?${new URLSearchParams({ run, ...query, token })}`;
}

/**
 * Calls an API route and returns its JSON. It throws the engine's message if the engine answers with an error.
 * @template {keyof Responses} Route
 * @param {Route} route
 * @param {Query} [query]
 * @param {object} [body] A request with a body is sent as a POST.
 * @returns {Promise<Responses[Route] & { is_behind?: boolean }>}
 */
export async function request(route, query = {}, body = undefined) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : undefined;
  const response = await fetch(engineUrl(`api/${route}`, query), options);
  const data = await response.json();
  if (!response.ok) throw new Error(data.error);
  return data;
}

/**
 * Returns the text that the user sees for a failed request.
 * @param {unknown} error
 */
export function errorMessage(error) {
  // `fetch` reports a network failure as a TypeError.
  if (error instanceof TypeError) return "The engine does not answer. It may have been stopped.";
  return error instanceof Error ? error.message : `${error}`;
}

/**
 * Shows a failed request in the banner under the top bar.
 * @param {unknown} error
 */
export function showError(error) {
  const banner = byId("trouble");
  banner.hidden = false;
  banner.textContent = errorMessage(error);
}

/**
 * Sends a command to the engine, and shows its result or its error in a toast.
 * @param {"pause" | "resume" | "stop" | "rate" | "crawl"} name
 * @param {object} [body]
 */
export async function sendCommand(name, body = {}) {
  try {
    const response = await request(name, {}, body);
    toast(response.message);
  } catch (error) {
    toast(errorMessage(error));
  }
}

/**
 * Returns how long to wait before the next poll.
 * @param {number} elapsedMs How long the last request took.
 */
function pollDelay(elapsedMs) {
  return Math.max(MIN_POLL_DELAY_MS, Math.min(elapsedMs * POLL_DELAY_FACTOR, MAX_POLL_DELAY_MS));
}

/**
 * Polls an API route for as long as `element` is in the page. Returns a function that polls again at once.
 * @template {keyof Responses} Route
 * @param {Element} element
 * @param {Route} route
 * @param {() => Query} getQuery
 * @param {(response: Responses[Route]) => void} onChange Receives each response that differs from the one before.
 * @param {(error: unknown) => void} [onError]
 */
export function poll(element, route, getQuery, onChange, onError = () => {}) {
  let timer = 0;
  let latestRequestId = 0;
  let previousJson = "";

  async function refresh() {
    clearTimeout(timer);
    latestRequestId += 1;
    const requestId = latestRequestId;
    if (!element.isConnected) return;
    if (document.hidden) {
      timer = setTimeout(refresh, MIN_POLL_DELAY_MS);
      return;
    }

    const start = performance.now();
    const query = getQuery();
    let response;
    try {
      response = await request(route, query);
    } catch (error) {
      previousJson = "";
      onError(error);
    }
    // A newer request has started meanwhile, and that one schedules the next poll.
    if (requestId !== latestRequestId) return;

    // The server sets `is_behind` while it has more of the run to load, which each request advances.
    const delay = response?.is_behind ? 0 : pollDelay(performance.now() - start);
    const json = JSON.stringify(response);
    if (response && json !== previousJson) onChange(response);
    previousJson = json;
    timer = setTimeout(refresh, delay);
  }

  timer = setTimeout(refresh);
  return refresh;
}
