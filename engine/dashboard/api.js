// Asking the engine. Everything is pulled, so a slow or closed browser costs the crawl nothing.

/** @import { Answers } from "./types" */
import { toast } from "./dom.js";

/** @typedef {Record<string, string | number>} Parameters */

const token = new URLSearchParams(location.search).get("token") ?? "";

/** What every view needs to know. `run` is the one shown. */
export const session = { run: 0, canCommand: false };

/** @param {string} path @param {Parameters} parameters */
export function address(path, parameters) {
  return `${path}?${new URLSearchParams({ run: `${session.run || ""}`, ...parameters, token })}`;
}

/**
 * With a body, it is a POST.
 * @template {keyof Answers} Name
 * @param {Name} name @param {Parameters} [parameters] @param {object} [body]
 * @returns {Promise<Answers[Name] & { is_behind?: boolean }>}
 */
export async function ask(name, parameters = {}, body = undefined) {
  const response = await fetch(address(`/api/${name}`, parameters), body && { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof TypeError) return "The engine does not answer. It may have been stopped.";
  return error instanceof Error ? error.message : `${error}`;
}

/** Says how it went. @param {"pause" | "resume" | "stop" | "rate" | "crawl"} name @param {object} [body] */
export function command(name, body = {}) {
  return ask(name, {}, body).then((answer) => answer.message, explain).then(toast);
}

/**
 * Shows each answer, for as long as `element` is in the page. It rests for far longer than an answer takes, so that a
 * costly view takes a small share of the engine's time. Returns a way to ask again at once.
 * @template {keyof Answers} Name
 * @param {Element} element @param {Name} name @param {() => Parameters} parameters
 * @param {(answer: Answers[Name]) => void} show
 * @param {(error: unknown) => void} [fail]
 */
export function follow(element, name, parameters, show, fail = () => {}) {
  const LEAST_REST = 700;
  const REST_FOR_EACH_MS = 20;
  let [timer, turn, last] = [0, 0, ""];
  async function refresh() {
    clearTimeout(timer);
    const [mine, start] = [++turn, performance.now()];
    let rest = LEAST_REST;
    if (!element.isConnected) return;
    if (!document.hidden) {
      const answer = await ask(name, parameters()).catch((error) => {
        last = "";
        fail(error);
      });
      if (mine !== turn) return;
      rest = answer?.is_behind ? 0 : Math.max(rest, Math.min((performance.now() - start) * REST_FOR_EACH_MS, 30_000));
      const text = JSON.stringify(answer);
      if (answer && text !== last) show(answer);
      last = text;
    }
    timer = setTimeout(refresh, rest);
  }
  timer = setTimeout(refresh);
  return refresh;
}
