// The banner under the top bar, which lists the problems of a run that is not healthy.

/** @import { RunState } from "./types" */
import { badge, byId, h, setChildren } from "./dom.js";

const banner = byId("health");

/** What the banner was last drawn from. It is drawn again only after a change, so that its text can be selected. */
let shownJson = "";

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
 * Draws the banner, or hides it if the run is healthy.
 * @param {RunState} state
 */
export function showHealth(state) {
  const title = heading(state);
  const json = JSON.stringify([title, state.problems]);
  if (json === shownJson) return;
  shownJson = json;

  const items = state.problems.map(({ cause, message }) => h("li", "", badge("soft", cause), ` ${message}`));
  banner.hidden = state.health === "ok";
  banner.className = state.health;
  setChildren(banner, h("b", "", title), h("ul", { tabIndex: 0 }, ...items));
}
