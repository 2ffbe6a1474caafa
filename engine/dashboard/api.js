// Requests to the engine.

/** @import { Responses } from "./types" */

/** @typedef {Record<string, string | number | null>} Query The parameters of a query string. A null is left out. */

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * Adds the access token to a link, if this page was opened with one.
 * @param {string} path
 */
export function withToken(path) {
  return token ? `${path}?${new URLSearchParams({ token })}` : path;
}

/**
 * Returns a URL on the engine's server, with the access token in its query string.
 * @param {string} path A path that is relative to this page.
 * @param {Query} query
 */
export function engineUrl(path, query) {
  const given = Object.entries({ ...query, token }).filter(([, value]) => value !== null && value !== "");
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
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
 * Returns whether a request has failed because the engine could not be reached.
 * @param {unknown} error
 */
export function isUnreachable(error) {
  // `fetch` reports a network failure as a TypeError.
  return error instanceof TypeError;
}

/**
 * Returns the text that the user sees for a failed request.
 * @param {unknown} error
 */
export function errorMessage(error) {
  if (isUnreachable(error)) return "The engine does not answer. It may have been stopped.";
  return error instanceof Error ? error.message : `${error}`;
}
