// The Records view: the records with their fill rates, the changes since the last run, and one record's history.

/** @import { Changes, RecordFields, RecordKey, Records, RecordVersion } from "./types" */
import { errorMessage, poll, request } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, h, meter, note, openDialog, pageLink, searchBox, setChildren, table, toast } from "./dom.js";
import { formatCount, formatPercent, formatValue } from "./format.js";

/** The number of records that the server sends at once. */
const PAGE_SIZE = 50;
const MAX_COLUMNS = 30;
const MAX_KIND_TABS = 30;
const MAX_VALUE_LENGTH = 1000;

/**
 * Returns a record's names and values, without the fields that the engine adds, which start with an underscore.
 * @param {RecordFields} record
 */
function extractedFields(record) {
  return Object.entries(record).filter(([name]) => !name.startsWith("_"));
}

/**
 * Shows a value on one line, with the whole of it in a tooltip.
 * @param {unknown} value
 */
export function clippedValue(value) {
  const text = formatValue(value);
  return h("span", { className: "clip", title: text }, text);
}

/**
 * Shows one record, with a line for each field that is not null.
 * @param {RecordFields} record
 */
export function fieldList(record) {
  const list = h("dl", "fields");
  for (const [name, value] of extractedFields(record)) {
    if (value === null) continue;
    list.append(h("dt", "", name), h("dd", "", formatValue(value).slice(0, MAX_VALUE_LENGTH)));
  }
  return list;
}

/**
 * Shows records in a table, with a column for each field that any of them has.
 * @param {RecordFields[]} records
 * @param {string} emptyText
 */
export function recordTable(records, emptyText) {
  /** @type {Set<string>} */
  const names = new Set();
  for (const record of records) {
    for (const [name] of extractedFields(record)) names.add(name);
  }

  const columns = [...names].slice(0, MAX_COLUMNS);
  const rows = records.map((record) => columns.map((name) => clippedValue(record[name])));
  return table(columns.map(clippedValue), rows, emptyText);
}

/**
 * Charts a record's price, or else its first numeric field, across runs. Returns null if it has no numeric field.
 * @param {RecordVersion[]} versions
 * @param {RecordFields} latest
 */
function historyChart(versions, latest) {
  const numericFields = extractedFields(latest)
    .filter(([, value]) => typeof value === "number")
    .map(([name]) => name);
  const field = numericFields.includes("price") ? "price" : numericFields[0];
  if (!field) return null;

  const runs = versions.map((version) => version.run);
  const values = versions.map(({ record }) => (typeof record[field] === "number" ? record[field] : null));
  const series = { name: field, color: "accent", values };
  return chart(runs, [series], { formatX: (run) => `run ${run}`, formatY: formatCount, isStepped: true });
}

/**
 * Fetches a record's history, and shows it in a dialog.
 * @param {RecordKey} recordKey
 */
async function openHistory({ site, kind, key }) {
  const response = await request("history", { site, kind, key });
  const versions = response.sightings;
  const latest = versions.at(-1)?.record ?? {};
  const title = formatValue(latest.name ?? latest.title ?? key);
  openDialog(title, note(`${site} · ${kind} · ${key}`), historyChart(versions, latest), fieldList(latest));
}

/**
 * Creates a button that opens a record's history.
 * @param {string} label
 * @param {RecordKey} recordKey
 */
function historyButton(label, recordKey) {
  async function open() {
    try {
      await openHistory(recordKey);
    } catch (error) {
      toast(errorMessage(error));
    }
  }

  return button(label, open, "link clip");
}

/**
 * Builds a column's heading.
 * @param {string} name
 * @param {number} fillRate The fraction of records that have a value for the field.
 */
function columnHeading(name, fillRate) {
  const color = fillRate < 1 ? "queued" : "fetched";
  return h("div", "fill", h("span", "", name), meter(fillRate, color), h("small", "", formatPercent(fillRate)));
}

/**
 * Builds the table for one page of the run's records. The first cell of each row opens the record's history.
 * @param {Records} response
 */
function runRecordsTable(response) {
  const columns = response.fields.slice(0, MAX_COLUMNS);
  const headings = columns.map(([name, fillRate]) => columnHeading(name, fillRate));

  const rows = [];
  for (const row of response.rows) {
    const cells = columns.map(([name], index) => {
      const value = row.record[name];
      return index === 0 ? historyButton(formatValue(value) || "(none)", row) : clippedValue(value);
    });
    rows.push([...cells, pageLink(formatValue(row.record._url))]);
  }
  return table([...headings, "Page"], rows, "No record matches.");
}

/**
 * Explains why the list of changes is empty.
 * @param {Changes} changes
 */
function noChangesText(changes) {
  if (changes.baseline) return "Nothing has changed.";
  if (changes.is_reviewed) return "There is no earlier run to compare with.";
  return "They are found when the run ends.";
}

/**
 * Returns the contents of the card that lists the changes since an earlier run.
 * @param {Changes} changes
 */
function changesContents(changes) {
  const { baseline, total, notes } = changes;
  const title = baseline ? `Changes since run ${baseline}` : "Changes";
  const rows = changes.rows.map((row) => [
    badge(row.change),
    historyButton(row.label, row),
    h("span", "wrap", row.summary),
    row.site,
  ]);

  return [
    h("h2", "", title, total > 0 && h("small", "", formatCount(total))),
    ...notes.map((text) => h("p", "warning", text)),
    table(["Change", "Record", "How", "Site"], rows, noChangesText(changes)),
    total > rows.length && note(`The first ${rows.length} are shown. Search, or use engine changes, for the rest.`),
  ];
}

/** Builds the Records view. */
export function recordsView() {
  /** The kind of record that the user chose. While it is empty, the server chooses. */
  let kind = "";
  let offset = 0;

  const records = h("div", "tall");
  const changes = h("section", "card short");
  const kindTabs = h("div", "bar");
  const pager = h("div", "bar");
  const search = searchBox("Search records and changes", () => {
    setOffset(0);
    refreshChanges();
  });

  /** @param {number} newOffset */
  function setOffset(newOffset) {
    offset = newOffset;
    refreshRecords();
  }

  /** @param {string} newKind */
  function setKind(newKind) {
    kind = newKind;
    setOffset(0);
  }

  /** @param {Records} response */
  function showKindTabs(response) {
    const kinds = Object.entries(response.kinds).slice(0, MAX_KIND_TABS);
    const tabs = kinds.map(([name, total]) => {
      const ariaPressed = String(name === response.kind);
      return h("button", { ariaPressed, onclick: () => setKind(name) }, name, h("small", "", formatCount(total)));
    });
    setChildren(kindTabs, ...tabs);
  }

  /** @param {Records} response */
  function showPager(response) {
    const last = offset + response.rows.length;
    const first = Math.min(offset + 1, last);
    setChildren(
      pager,
      note(`${formatCount(first)}–${formatCount(last)} of ${formatCount(response.total)}`),
      h("button", { disabled: offset === 0, onclick: () => setOffset(offset - PAGE_SIZE) }, "Previous"),
      h("button", { disabled: last >= response.total, onclick: () => setOffset(offset + PAGE_SIZE) }, "Next"),
    );
  }

  /** @param {Records} response */
  function showRecords(response) {
    showKindTabs(response);
    showPager(response);
    setChildren(records, runRecordsTable(response));
  }

  /** @param {Changes} response */
  function showChanges(response) {
    setChildren(changes, ...changesContents(response));
  }

  const refreshChanges = poll(changes, "changes", () => ({ q: search.value }), showChanges);
  const refreshRecords = poll(records, "records", () => ({ q: search.value, kind, offset }), showRecords);

  const toolbar = h("div", "bar", search, kindTabs, h("span", "grow"), pager);
  return h("div", "stack", h("section", "card", toolbar, records), changes);
}
