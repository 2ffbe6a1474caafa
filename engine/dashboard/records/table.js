// The table of a run's records, which the user can search, filter, sort and download. The server does all of that.

/** @import { Query } from "../api.js" */
/** @import { Column } from "../table.js" */
/** @import { Records } from "../types" */
import { engineUrl } from "../api.js";
import { Menu, SearchField, useTextField } from "../controls.js";
import { button, checkbox, choice, h, meter, note, pageLink, problem } from "../dom.js";
import { counted, formatCount, formatDate, formatPercent, formatValue } from "../format.js";
import { go } from "../place.js";
import { pollProblem, usePoll } from "../poll.js";
import { pager, Table } from "../table.js";
import { historyLink } from "./history.js";
import { clippedValue } from "./values.js";

/** How many of the records' fields are shown until the user chooses. */
const DEFAULT_FIELD_COUNT = 30;
const MAX_KIND_TABS = 30;
/** The headings of the engine's own fields that can be shown. @type {Map<string, string>} */
const ENGINE_FIELDS = new Map([
  ["_url", "Page"],
  ["_fetched_at", "Fetched"],
]);
/** The name of each format that can be downloaded, by its extension. */
const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };
const CONDITION_HELP = "Compare with = != < <= > >=, or ~ for contains. Join conditions with and, or. Press Enter.";

/**
 * Returns the names of the columns that can be shown, and of those that are.
 * @param {Records} records
 * @param {string[]} chosen
 */
function columnNames(records, chosen) {
  const fields = records.fields.map(([name]) => name);
  const all = [...fields, ...ENGINE_FIELDS.keys()];
  const shown = all.filter((name) => chosen.includes(name));
  return { all, shown: shown.length > 0 ? shown : [...fields.slice(0, DEFAULT_FIELD_COUNT), "_url"] };
}

/**
 * Returns a column whose heading sorts by it: first upwards, then downwards, and then not at all.
 * @param {string} name
 * @param {number | undefined} fillRate The fraction of all the records that have a value for the field.
 * @param {Query} query
 * @returns {Column}
 */
function sortableColumn(name, fillRate, query) {
  const isSorted = query.sort === name;
  const isDescending = isSorted && query.descending !== null;
  const next = { sort: isDescending ? null : name, descending: isSorted && !isDescending ? 1 : null, page: null };
  const title = `Sort by ${name}`;
  const sortButton = h("button", { class: "sort", title, onClick: () => go(next) }, ENGINE_FIELDS.get(name) ?? name);

  const fill = fillRate !== undefined && [
    meter(fillRate, fillRate < 1 ? "queued" : "fetched"),
    h("small", { title: "The share of all the records that have a value" }, formatPercent(fillRate)),
  ];
  const direction = isDescending ? "descending" : "ascending";
  return { heading: h("div", "fill", sortButton, fill), sorted: isSorted ? direction : undefined };
}

/**
 * Returns a row. Its first cell opens the record's history.
 * @param {Records["rows"][number]} row
 * @param {string[]} names
 */
function recordRow({ id, reference, record }, names) {
  const cells = names.map((name, index) => {
    const value = Object.hasOwn(record, name) ? record[name] : null;
    if (name === "_url") return pageLink(formatValue(value));
    if (name === "_fetched_at") return formatDate(formatValue(value));
    return index === 0 ? historyLink(formatValue(value) || "(none)", reference) : clippedValue(value);
  });
  return { key: id, cells };
}

/**
 * Describes the menu in which the user chooses columns.
 * @param {{ all: string[], shown: string[] }} names
 */
function columnMenu({ all, shown }) {
  const boxes = all.map((name) => {
    const others = shown.filter((other) => other !== name);
    const onChange = (/** @type {boolean} */ isShown) => go({ column: isShown ? [...others, name] : others });
    return checkbox(
      ENGINE_FIELDS.has(name) ? `${ENGINE_FIELDS.get(name)} (${name})` : name,
      shown.includes(name),
      onChange,
    );
  });
  return h(
    Menu,
    { label: "Columns" },
    boxes,
    button("Reset", () => go({ column: null })),
  );
}

/**
 * Describes the menu that downloads the records of all the table's pages.
 * @param {Records} records
 * @param {string[]} shownNames
 * @param {Query} query
 */
function downloadMenu({ kind, total }, shownNames, query) {
  const links = Object.entries(FORMATS).map(([format, label]) => {
    const href = engineUrl("api/download", { ...query, page: null, kind, format, fields: JSON.stringify(shownNames) });
    return h("a", { href, download: "" }, label);
  });
  return h(
    Menu,
    { label: "Download" },
    note(`${counted(total, "record")}, with these columns and in this order`),
    links,
  );
}

/**
 * Describes a button for each kind of record. Another kind has other fields, so choosing it starts afresh.
 * @param {Records} records
 */
function kindTabs(records) {
  return Object.entries(records.kinds)
    .slice(0, MAX_KIND_TABS)
    .map(([kind, total]) => {
      const choose = () => go({ kind, where: null, sort: null, descending: null, column: null, page: null });
      return choice(kind, kind === records.kind, choose, formatCount(total));
    });
}

/** @param {{ parameters: URLSearchParams, run: number }} properties */
export function RecordTable({ parameters, run }) {
  /** @type {Query} */
  const query = { run };
  for (const name of ["kind", "q", "where", "sort", "descending", "page"]) query[name] = parameters.get(name);
  const { data: records, error, isLoading } = usePoll("records", query);

  const onSearch = (/** @type {string} */ q) => go({ q, page: null, changes: null }, { isTyped: true });
  const search = h(SearchField, {
    label: "Search records and changes",
    value: parameters.get("q") ?? "",
    onChange: onSearch,
  });
  const condition = h("input", {
    class: "grow condition",
    "aria-label": "Conditions",
    placeholder: "Conditions, such as: price < 10 and availability = InStock",
    title: CONDITION_HELP,
    spellcheck: false,
    ...useTextField(parameters.get("where") ?? "", (where) => go({ where, page: null }), { waitsForEnter: true }),
  });
  const filters = h("div", "bar", search, condition);
  if (!records) return h("section", "card", filters, pollProblem(error) ?? note("Reading the records…"));

  const names = columnNames(records, parameters.getAll("column"));
  const fillRates = new Map(records.fields);
  const table = h(Table, {
    columns: names.shown.map((name) => sortableColumn(name, fillRates.get(name), query)),
    rows: records.rows.map((row) => recordRow(row, names.shown)),
    emptyText: records.kind ? "No record matches." : "This run has no records.",
    page: JSON.stringify({ ...query, run: null }),
  });
  const toolbar = h(
    "div",
    "bar",
    kindTabs(records),
    h("span", "grow"),
    records.kind !== "" && columnMenu(names),
    records.total > 0 && downloadMenu(records, names.shown, query),
    pager(records, (page) => go({ page })),
  );
  const contents = h(
    "div",
    { class: "tall", "aria-busy": isLoading },
    records.problem ? problem(records.problem) : table,
  );
  return h("section", { class: "card", "aria-label": "Records" }, filters, pollProblem(error), toolbar, contents);
}
