// The banner under the top bar, which lists the problems of a run that is not healthy.

/** @import { RunState } from "./types" */
import { badge, h } from "./dom.js";

/**
 * Returns the banner's first line.
 * @param {RunState} state
 */
function heading({ health, health_since, health_run, run }) {
  let text = health === "failing" ? "This crawl is failing" : "This crawl has warnings";
  if (health_since) text += ` since ${new Date(health_since).toLocaleString()}`;

  if (health_run === null) return `${text}, because a run could not be started.`;
  return health_run === run ? `${text}.` : `${text}, as of run ${health_run}.`;
}

/**
 * Describes the banner, unless the run is healthy.
 * @param {RunState} state
 */
export function healthBanner(state) {
  if (state.health === "ok") return null;
  const items = state.problems.map(({ cause, message }) => h("li", "", badge("soft", cause), ` ${message}`));
  const list = h("ul", { tabIndex: 0 }, items);
  return h("section", { id: "health", class: state.health, "aria-label": "Health" }, h("b", "", heading(state)), list);
}
