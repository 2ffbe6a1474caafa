// The list of the records that differ from those of an earlier run.

/** @import { Changes as ChangesResponse } from "../types" */
import { badge, choice, dropdown, h } from "../dom.js";
import { formatCount } from "../format.js";
import { go } from "../place.js";
import { pollProblem, usePoll } from "../poll.js";
import { pager, Table } from "../table.js";
import { useRef } from "../vendor/hooks.js";
import { historyLink } from "./history.js";

/** The label of each group that the list can be narrowed to. Falls and rises are among the changed records. */
const GROUPS = { fell: "Falls", rose: "Rises", changed: "Changed", added: "Added", removed: "Removed" };
/** @type {[string, string][]} */
const ORDERS = [
  ["", "By site and key"],
  ["share", "Largest percentage first"],
  ["amount", "Largest amount first"],
];

/**
 * Explains why the list of changes is empty.
 * @param {ChangesResponse} changes
 */
function noChangesText(changes) {
  if (changes.has_changes) return "No change matches.";
  if (changes.baseline) return "Nothing has changed.";
  if (changes.is_reviewed) return "There is no earlier run to compare with.";
  return "They are found when the run ends.";
}

/**
 * Describes a button for each group of changes, with the number of those that match the search.
 * @param {ChangesResponse} changes
 * @param {string | null} only
 */
function groupButtons({ counts }, only) {
  const { changed = 0, added = 0, removed = 0 } = counts;
  const choose = (/** @type {string | null} */ group) => () => go({ only: group, changes: null });
  const buttons = Object.entries(GROUPS).map(([group, label]) => {
    return choice(label, only === group, choose(group), formatCount(counts[group] ?? 0));
  });
  return [choice("All", only === null, choose(null), formatCount(changed + added + removed)), ...buttons];
}

/** @param {{ parameters: URLSearchParams, run: number }} properties */
export function Changes({ parameters, run }) {
  const only = parameters.get("only");
  const order = parameters.get("order") ?? "";
  const filter = { q: parameters.get("q"), only, order, page: parameters.get("changes") };
  const { data: changes, error, isLoading } = usePoll("changes", { run, ...filter });
  // The toolbar stays once it has been shown, or it would lose the focus whenever a new run begins.
  const hasToolbar = useRef(false);
  if (!changes) return pollProblem(error);
  if (changes.has_changes) hasToolbar.current = true;

  const rows = changes.rows.map(({ change, label, reference, summary, site }, index) => ({
    key: JSON.stringify([index, site, label]),
    cells: [historyLink(label, reference), badge(change), summary && h("span", "wrap", summary), site],
  }));
  const toolbar = h(
    "div",
    "bar",
    groupButtons(changes, only),
    h("span", "grow"),
    dropdown("Order of the changes", ORDERS, order, (order) => go({ order, changes: null })),
    pager(changes, (page) => go({ changes: page })),
  );
  const columns = ["Record", "Change", "How", "Site"];
  const table = h(Table, {
    columns,
    rows,
    emptyText: noChangesText(changes),
    page: JSON.stringify(filter),
    stacks: true,
  });
  return h(
    "section",
    { class: "card", "aria-label": "Changes" },
    h("h2", "", changes.baseline ? `Changes since run ${changes.baseline}` : "Changes"),
    pollProblem(error),
    changes.notes.map((text) => h("p", "warning", text)),
    hasToolbar.current && toolbar,
    h("div", { class: "tall", "aria-busy": isLoading }, table),
  );
}
