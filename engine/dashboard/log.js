// The Log view: responses, queued URLs, errors and messages, newest first. The server does the filtering.

/** @import { LogEntry } from "./types" */
import { poll } from "./api.js";
import { badge, checkbox, h, labelled, pageLink, searchBox, setChildren, table } from "./dom.js";
import { formatDuration, formatSize, formatTime } from "./format.js";

/** The kinds of entry that each checkbox includes, by the checkbox's label. */
const KIND_FILTERS = { Responses: "response", Queued: "queued", Errors: "error", Messages: "message warning" };
const HEADINGS = ["Time", "Event", "Newest first", "#Took", "#Size"];

/**
 * Returns the table cells for one entry.
 * @param {LogEntry} entry
 */
function entryRow({ kind, time, url, status, ms, bytes, text }) {
  const message = text && h("div", url ? "note" : "message", text);
  return [
    formatTime(time),
    badge(kind, String(status ?? kind)),
    h("div", "wrap", url && pageLink(url), message),
    ms !== null && formatDuration(ms),
    bytes !== null && formatSize(bytes),
  ];
}

/** Builds the Log view. */
export function logView() {
  /** @type {LogEntry[]} */
  let latestEntries = [];
  /** The query, as JSON, whose results are in the table. */
  let shownQuery = "";

  const list = h("div", { role: "log", ariaLive: "off" });
  const search = searchBox("Filter by URL, status or text", () => refresh());
  const followBox = checkbox(true, showEntries);
  const toolbar = h("div", "bar", search);

  /** @type {HTMLInputElement[]} */
  const kindBoxes = [];
  for (const [label, kinds] of Object.entries(KIND_FILTERS)) {
    const box = checkbox(true, () => refresh());
    box.value = kinds;
    kindBoxes.push(box);
    toolbar.append(labelled(label, box));
  }
  toolbar.append(h("span", "grow"), labelled("Follow", followBox));

  function getQuery() {
    const kinds = kindBoxes.filter((box) => box.checked).map((box) => box.value);
    return { q: search.value, kinds: kinds.join(",") };
  }

  /** Draws the latest entries. While Follow is off, only a change of filter updates the table. */
  function showEntries() {
    const query = JSON.stringify(getQuery());
    if (!followBox.checked && query === shownQuery) return;
    shownQuery = query;
    setChildren(list, table(HEADINGS, latestEntries.map(entryRow), "Nothing matches yet."));
  }

  const refresh = poll(list, "log", getQuery, (response) => {
    latestEntries = response.entries;
    showEntries();
  });
  return h("div", "stack", h("section", "card log", toolbar, list));
}
