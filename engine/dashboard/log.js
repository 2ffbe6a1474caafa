// Responses, queued URLs, errors and messages, as they come.

/** @import { LogEntry } from "./types" */
import { follow } from "./api.js";
import { badge, fill, h, labelled, pageLink, searchBox, table } from "./dom.js";
import { clock, duration, size } from "./format.js";

const KINDS = { Responses: "response", Queued: "queued", Errors: "error", Messages: "message warning" };

/** @param {LogEntry} entry */
function row({ kind, time, url, status, ms, bytes, text }) {
  const what = h("div", "wrap", url && pageLink(url), text && h("div", url ? "note" : "message", text));
  return [clock(time), badge(kind, `${status ?? kind}`), what, ms !== null && duration(ms), bytes !== null && size(bytes)];
}

export function logView() {
  const list = h("div", { role: "log", ariaLive: "off" });
  const boxes = Object.values(KINDS).map((value) => h("input", { type: "checkbox", checked: true, value, onchange: () => refresh() }));
  const [search, isLive] = [searchBox("Filter by URL, status or text", () => refresh()), h("input", { type: "checkbox", checked: true })];
  const filters = () => ({ q: search.value, kinds: `${boxes.filter((box) => box.checked).map((box) => box.value)}` });
  let [newest, shownFor] = [/** @type {LogEntry[]} */ ([]), ""];
  const show = (entries = newest) => {
    newest = entries;
    if (!isLive.checked && shownFor === JSON.stringify(filters())) return;
    shownFor = JSON.stringify(filters());
    fill(list, table(["Time", "Event", "Newest first", "#Took", "#Size"], entries.map(row), "Nothing matches yet."));
  };
  isLive.onchange = () => show();
  const refresh = follow(list, "log", filters, (answer) => show(answer.entries));
  const kinds = Object.keys(KINDS).map((name, at) => labelled(name, boxes[at]));
  return h("div", "stack", h("section", "card log", h("div", "bar", search, ...kinds, h("span", "grow"), labelled("Follow", isLive)), list));
}
