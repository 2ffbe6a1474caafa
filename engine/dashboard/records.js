// The records with their fill rates, the changes since the last run, and one record's history.

/** @import { Changes, RecordKey, Records, Row } from "./types" */
import { ask, explain, follow } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, dialog, fill, h, meter, note, pageLink, searchBox, table, toast } from "./dom.js";
import { count, percent, shown } from "./format.js";

const PAGE = 50;
const MOST_COLUMNS = 30;

/** @param {Row} record */
const ownFields = (record) => Object.entries(record).filter(([name]) => !name.startsWith("_"));

/** @param {unknown} value */
const cell = (value) => h("span", { className: "clip", title: shown(value) }, shown(value));

/** One record, a field to a line. @param {Row} record */
export function fieldList(record) {
  const filled = ownFields(record).filter(([, value]) => value !== null);
  return h("dl", "fields", ...filled.flatMap(([name, value]) => [h("dt", "", name), h("dd", "", shown(value).slice(0, 1000))]));
}

/** @param {Row[]} records @param {string} ifNone */
export function recordTable(records, ifNone) {
  const names = [...new Set(records.flatMap((record) => ownFields(record).map(([name]) => name)))].slice(0, MOST_COLUMNS);
  return table(names.map(cell), records.map((record) => names.map((name) => cell(record[name]))), ifNone);
}

/** @param {RecordKey} record */
async function showHistory({ site, kind, key }) {
  const { sightings } = await ask("history", { site, kind, key });
  const last = sightings.at(-1)?.record ?? {};
  const numeric = ownFields(last).filter(([, value]) => typeof value === "number").map(([name]) => name);
  const field = numeric.includes("price") ? "price" : numeric[0];
  const values = sightings.map(({ record }) => (typeof record[field] === "number" ? record[field] : null));
  const axes = { x: (/** @type {number} */ run) => `run ${run}`, y: count, isStepped: true };
  const history = field && chart(sightings.map(({ run }) => run), [{ name: field, tone: "accent", values }], axes);
  dialog(shown(last.name ?? last.title ?? key), note(`${site} · ${kind} · ${key}`), history, fieldList(last));
}

/** @param {string} label @param {RecordKey} record */
const historyButton = (label, record) => button(label, () => showHistory(record).catch((error) => toast(explain(error))), "link clip");

/** @param {Records} answer */
function recordRows({ fields, rows }) {
  const columns = fields.slice(0, MOST_COLUMNS);
  const heads = columns.map(([name, share]) => h("div", "fill", h("span", "", name), meter(share, share < 1 ? "queued" : "fetched"), h("small", "", percent(share))));
  const cells = rows.map((row) => [
    ...columns.map(([name], at) => (at ? cell(row.record[name]) : historyButton(shown(row.record[name]) || "(none)", row))),
    pageLink(shown(row.record._url)),
  ]);
  return table([...heads, "Page"], cells, "No record matches.");
}

/** @param {Changes} answer */
function changeRows({ is_reviewed, baseline, rows, total, notes }) {
  const ifNone = baseline ? "Nothing has changed." : is_reviewed ? "There is no earlier run to compare with." : "They are found when the run ends.";
  const cells = rows.map((row) => [badge(row.change), historyButton(row.label, row), h("span", "wrap", row.summary), row.site]);
  return [
    h("h2", "", baseline ? `Changes since run ${baseline}` : "Changes", total > 0 && h("small", "", count(total))),
    ...notes.map((text) => h("p", "warning", text)),
    table(["Change", "Record", "How", "Site"], cells, ifNone),
    total > rows.length && note(`The first ${rows.length} are shown. Search, or use engine changes, for the rest.`),
  ];
}

export function recordsView() {
  const [records, changes, kinds, pager] = [h("div", "tall"), h("section", "card short"), h("div", "bar"), h("div", "bar")];
  let [kind, offset] = ["", 0];
  /** @param {number} first */
  const go = (first, wanted = kind) => {
    [kind, offset] = [wanted, first];
    refreshRecords();
  };
  const search = searchBox("Search records and changes", () => {
    go(0);
    refreshChanges();
  });
  const refreshChanges = follow(changes, "changes", () => ({ q: search.value }), (answer) => fill(changes, ...changeRows(answer)));
  const refreshRecords = follow(records, "records", () => ({ q: search.value, kind, offset }), (answer) => {
    const end = offset + answer.rows.length;
    /** @param {[string, number]} entry */
    const tab = ([name, total]) => h("button", { ariaPressed: `${name === answer.kind}`, onclick: () => go(0, name) }, name, h("small", "", count(total)));
    fill(kinds, ...Object.entries(answer.kinds).slice(0, MOST_COLUMNS).map(tab));
    fill(
      pager,
      note(`${count(Math.min(offset + 1, end))}–${count(end)} of ${count(answer.total)}`),
      h("button", { disabled: offset === 0, onclick: () => go(offset - PAGE) }, "Previous"),
      h("button", { disabled: end >= answer.total, onclick: () => go(offset + PAGE) }, "Next"),
    );
    fill(records, recordRows(answer));
  });
  return h("div", "stack", h("section", "card", h("div", "bar", search, kinds, h("span", "grow"), pager), records), changes);
}
