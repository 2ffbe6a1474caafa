// Keeps what is shown up to date. The browser polls for everything, so a slow or closed browser costs the crawl nothing.

/** @import { Query } from "./api.js" */
/** @import { Responses } from "./types" */
import { errorMessage, isUnreachable, request } from "./api.js";
import { problem } from "./dom.js";
import { useLayoutEffect, useState } from "./vendor/hooks.js";

const MIN_POLL_DELAY_MS = 700;
const MAX_POLL_DELAY_MS = 30_000;
/** Polling waits this many times as long as a request took, so that a costly view uses little of the engine's time. */
const POLL_DELAY_FACTOR = 20;
/** A browser may never report the release of a pointer, as when it opens a menu. */
const MAX_PRESS_MS = 2000;

/** Resolves when no click is in progress. A row that moved between the press and the release would lose the click. */
let clickEnded = Promise.resolve();

addEventListener("pointerdown", () => {
  clickEnded = new Promise((resolve) => {
    const signal = AbortSignal.timeout(MAX_PRESS_MS);
    signal.onabort = () => resolve();
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, () => setTimeout(resolve), { signal });
    }
  });
});

/** Makes everything that is being polled ask again at once. */
export function refreshAll() {
  dispatchEvent(new Event("refresh"));
}

/**
 * Polls an API route. Returns a function that ends the polling.
 * @template {keyof Responses} Route
 * @param {Route} route
 * @param {() => Query} getQuery
 * @param {(response: Responses[Route]) => void} onChange Receives each response that differs from the one before.
 * @param {(error: unknown) => void} [onError]
 */
export function poll(route, getQuery, onChange, onError = () => {}) {
  let timer = 0;
  let latestRequestId = 0;
  let previousJson = "";

  function cancel() {
    clearTimeout(timer);
    latestRequestId += 1;
  }

  async function refresh() {
    cancel();
    const requestId = latestRequestId;
    if (document.hidden) {
      timer = setTimeout(refresh, MIN_POLL_DELAY_MS);
      return;
    }

    const start = performance.now();
    const [result] = await Promise.allSettled([request(route, getQuery())]);
    // The first answer to a question may take long, but the engine keeps what it has read for the next.
    const elapsedMs = previousJson ? performance.now() - start : 0;
    await clickEnded;
    // The polling has ended, or a newer request has started and will schedule the next poll.
    if (requestId !== latestRequestId) return;

    const delay = Math.max(MIN_POLL_DELAY_MS, Math.min(elapsedMs * POLL_DELAY_FACTOR, MAX_POLL_DELAY_MS));
    // The server sets `is_behind` while it has more of the run to load, which each request advances.
    timer = setTimeout(refresh, result.status === "fulfilled" && result.value.is_behind ? 0 : delay);
    if (result.status === "rejected") {
      previousJson = "";
      onError(result.reason);
      return;
    }
    const json = JSON.stringify(result.value);
    if (json !== previousJson) onChange(result.value);
    previousJson = json;
  }

  refresh();
  addEventListener("refresh", refresh);
  return () => {
    cancel();
    removeEventListener("refresh", refresh);
  };
}

/**
 * Returns the latest response of a route, and the error of the last request if that has failed.
 *
 * After the query has changed, the earlier response stays until the new one comes, and `isLoading` is set.
 * @template {keyof Responses} Route
 * @param {Route} route
 * @param {Query} query
 * @param {{ isHeld?: () => boolean }} [options] While `isHeld` returns true, only a new query changes the response.
 */
export function usePoll(route, query, { isHeld = () => false } = {}) {
  const question = JSON.stringify(query);
  const [answer, setAnswer] = useState({
    question: "",
    data: /** @type {Responses[Route] | null} */ (null),
    error: /** @type {unknown} */ (null),
  });

  useLayoutEffect(() => {
    let heldTimer = 0;
    let isAnswered = false;

    /** @param {Responses[Route]} data */
    function show(data) {
      clearTimeout(heldTimer);
      if (isAnswered && isHeld()) {
        heldTimer = setTimeout(() => clickEnded.then(() => heldTimer && show(data)), MIN_POLL_DELAY_MS);
        return;
      }
      heldTimer = 0;
      isAnswered = true;
      setAnswer({ question, data, error: null });
    }

    const stop = poll(
      route,
      () => query,
      show,
      (error) => setAnswer(({ data }) => ({ question, data, error })),
    );
    return () => {
      stop();
      clearTimeout(heldTimer);
      heldTimer = 0;
    };
  }, [question]);

  const isLoading = answer.question !== question;
  return { data: answer.data, error: isLoading ? null : answer.error, isLoading };
}

/**
 * Describes the failure of a poll, if there is one. The top of the page already says if the engine is gone.
 * @param {unknown} error
 */
export function pollProblem(error) {
  return error && !isUnreachable(error) ? problem(errorMessage(error)) : null;
}
