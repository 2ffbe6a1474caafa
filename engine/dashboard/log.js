// The Log view: responses, queued URLs, errors and messages, newest first. The server does the filtering.

/** @import { LogEntry, ViewProperties } from "./types" */
import { SearchField } from "./controls.js";
import { badge, checkbox, h, pageLink } from "./dom.js";
import { formatDuration, formatSize, formatTime } from "./format.js";
import { go } from "./place.js";
import { pollProblem, usePoll } from "./poll.js";
import { numeric, pagerWithSteps, Table } from "./table.js";
import { useRef } from "./vendor/hooks.js";

/** The kinds of entry that each checkbox includes, by the checkbox's label. */
const KIND_FILTERS = { Responses: "response", Queued: "queued", Errors: "error", Messages: "message warning" };
const COLUMNS = ["Time", "Event", "Newest first", numeric("Took"), numeric("Size")];

/** @param {LogEntry} entry */
function entryRow({ id, kind, time, url, status, ms, bytes, text }) {
  const message = text && h("div", url ? "note" : "message", text);
  const cells = [
    h("time", { dateTime: time, title: new Date(time).toLocaleString() }, formatTime(time)),
    badge(kind, String(status ?? kind)),
    h("div", "wrap", url && pageLink(url), message),
    ms !== null && formatDuration(ms),
    bytes !== null && formatSize(bytes),
  ];
  return { key: id, cells };
}

/** @param {ViewProperties} properties */
export function LogView({ parameters, state }) {
  const q = parameters.get("q") ?? "";
  const before = parameters.get("before");
  const hidden = parameters.getAll("hide");
  const kinds = Object.entries(KIND_FILTERS).flatMap(([label, kinds]) => (hidden.includes(label) ? [] : [kinds]));

  const list = useRef(/** @type {HTMLDivElement | null} */ (null));
  const isFollowing = useRef(true);
  isFollowing.current = !parameters.has("still");
  // New rows would soon push a row that has the focus off the page.
  const isHeld = () => !isFollowing.current || Boolean(list.current?.contains(document.activeElement));
  const query = { run: state.run, q, before, kinds: kinds.join(",") };
  const { data: log, error, isLoading } = usePoll("log", query, { isHeld });

  const kindBoxes = Object.keys(KIND_FILTERS).map((label) => {
    const others = hidden.filter((other) => other !== label);
    const onChange = (/** @type {boolean} */ isShown) =>
      go({ hide: isShown ? others : [...others, label], before: null });
    return checkbox(label, !hidden.includes(label), onChange);
  });
  const pager =
    log &&
    pagerWithSteps(log, log.entries.length, [
      ["Newer", () => go({ before: log.newer })],
      ["Older", () => go({ before: log.entries.at(-1)?.id ?? null })],
    ]);
  const onSearch = (/** @type {string} */ q) => go({ q, before: null }, { isTyped: true });
  const toolbar = h(
    "div",
    "bar",
    h(SearchField, { label: "Filter by URL, status or text", value: q, onChange: onSearch }),
    kindBoxes,
    h("span", "grow"),
    checkbox("Follow", isFollowing.current, (follows) => go({ still: follows ? null : 1 })),
    pager,
  );

  const emptyText = "Nothing matches.";
  const table = log && h(Table, { columns: COLUMNS, rows: log.entries.map(entryRow), emptyText, page: before });
  const rows = h("div", { ref: list, role: "log", "aria-live": "off", "aria-busy": isLoading }, table);
  return h("div", "stack", h("section", "card log", toolbar, pollProblem(error), rows));
}
