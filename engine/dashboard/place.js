// The user's place in the dashboard. It is all in the URL's fragment, as in `#records?run=2&sort=price`, so that a
// reload, the Back button and a pasted link lead to the same place.

import { useEffect, useState } from "./vendor/hooks.js";

/** @typedef {Record<string, string | number | string[] | null>} Changes New parameters. An empty one is removed. */

/** The last query of each view that has been shown, to which the view's tab leads back. @type {Map<string, string>} */
const lastQueries = new Map();
/** The parameters that the last change was typed into. More typing there makes no new entry in the history. */
let lastTyped = "";

function currentPlace() {
  const [, view, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || "overview", parameters: new URLSearchParams(query) };
}

/**
 * Returns the fragment for a view.
 * @param {string} view
 * @param {URLSearchParams} parameters
 * @param {Changes} changes
 */
function fragment(view, parameters, changes) {
  for (const [name, value] of Object.entries(changes)) {
    parameters.delete(name);
    for (const item of [value ?? ""].flat()) {
      if (item !== "") parameters.append(name, String(item));
    }
  }
  return parameters.size > 0 ? `#${view}?${parameters}` : `#${view}`;
}

/**
 * Returns a link to a view of the run that is shown. The view is otherwise as the user left it.
 * @param {string} view
 * @param {Changes} [changes]
 */
export function linkTo(view, changes = {}) {
  const run = currentPlace().parameters.get("run");
  return fragment(view, new URLSearchParams(lastQueries.get(view)), { run, ...changes });
}

/**
 * Changes some parameters of the view that is shown.
 * @param {Changes} changes
 * @param {{ isTyped?: boolean }} [options]
 */
export function go(changes, { isTyped = false } = {}) {
  const { view, parameters } = currentPlace();
  const target = fragment(view, parameters, changes);
  if (target === location.hash) return;

  const typed = isTyped ? `${view} ${Object.keys(changes)}` : "";
  if (typed && typed === lastTyped) {
    history.replaceState(null, "", target);
  } else {
    history.pushState(null, "", target);
  }
  lastTyped = typed;
  dispatchEvent(new Event("placechange"));
}

/** Returns the name and the parameters of the view that is shown, and draws its component again when they change. */
export function usePlace() {
  const [, setFragment] = useState(location.hash);
  useEffect(() => {
    const update = () => setFragment(location.hash);
    const controller = new AbortController();
    addEventListener("placechange", update, { signal: controller.signal });
    addEventListener("hashchange", update, { signal: controller.signal });
    update();
    return () => controller.abort();
  }, []);

  const place = currentPlace();
  lastQueries.set(place.view, String(place.parameters));
  return place;
}

addEventListener("hashchange", () => {
  lastTyped = "";
});
