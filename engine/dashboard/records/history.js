// The dialog that follows one record through the runs: a chart of any number, a table of what has changed, and the
// whole record as the chosen run has it.

/** @import { History as HistoryResponse, RecordReference, RecordVersion } from "../types" */
import { errorMessage, request } from "../api.js";
import { Chart } from "../chart.js";
import { Dialog } from "../controls.js";
import { button, dropdown, h, note, pageLink, problem } from "../dom.js";
import { formatDate, formatNumber, formatValue } from "../format.js";
import { go } from "../place.js";
import { numeric, Table } from "../table.js";
import { useEffect, useState } from "../vendor/hooks.js";
import { clippedValue, fieldList, fieldNames } from "./values.js";

/** The parameters of the Records view that belong to this dialog. */
const CLOSED = { record: null, of: null, on: null, digest: null, chart: null };

/**
 * Describes a button that opens a record's history.
 * @param {string} label
 * @param {RecordReference} reference
 */
export function historyLink(label, { kind, key, url, digest }) {
  return button(label, () => go({ record: key, of: kind, on: url, digest }), "link clip");
}

/**
 * Describes the chart of one numeric field, with a menu if there are several.
 * @param {RecordVersion[]} versions
 * @param {RecordVersion} shown
 * @param {string[]} numericFields
 * @param {string} field
 */
function fieldChart(versions, shown, numericFields, field) {
  const values = versions.map(({ record }) => (typeof record[field] === "number" ? record[field] : null));
  return [
    numericFields.length > 1 &&
      h(
        "label",
        "",
        "Chart",
        dropdown("Chart", numericFields, field, (chart) => go({ chart })),
      ),
    h(Chart, {
      xValues: versions.map((version) => version.run),
      series: [{ name: field, color: "accent", values }],
      formatX: (run) => `run ${run}`,
      formatY: (value) => formatNumber(value),
      isStepped: true,
      restingIndex: versions.indexOf(shown),
    }),
  ];
}

/**
 * Describes the table of each run's values, the newest first. It has the fields that have changed, and the charted one.
 * @param {RecordVersion[]} versions
 * @param {RecordVersion} shown
 * @param {string | undefined} chartedField
 */
function valuesTable(versions, shown, chartedField) {
  const textOf = (/** @type {number} */ index, /** @type {string} */ name) => formatValue(versions[index].record[name]);
  const isNew = (/** @type {number} */ index, /** @type {string} */ name) =>
    index > 0 && textOf(index, name) !== textOf(index - 1, name);
  const allNames = fieldNames(versions.map((version) => version.record));
  const names = allNames.filter((name) => name === chartedField || versions.some((_, index) => isNew(index, name)));

  const rows = versions.map((version, index) => {
    const values = names.map((name) =>
      h("span", isNew(index, name) ? "new" : "", clippedValue(textOf(index, name) || "–")),
    );
    const cells = [version.run, formatDate(formatValue(version.record._fetched_at)), ...values];
    return { key: version.run, cells, isCurrent: version === shown };
  });
  return h("div", "short", h(Table, { columns: [numeric("Run"), "Fetched", ...names], rows: rows.toReversed() }));
}

/**
 * Describes a history that has at least one version.
 * @param {HistoryResponse} history
 * @param {RecordVersion} shown
 * @param {string | null} chosenField
 * @param {number} run
 */
function historyContents({ versions, has_shared_key }, shown, chosenField, run) {
  const records = versions.map((version) => version.record);
  const numericFields = fieldNames(records).filter((name) =>
    records.some((record) => typeof record[name] === "number"),
  );
  const field =
    [chosenField, "price"].find((name) => name !== null && numericFields.includes(name)) ?? numericFields[0];
  return [
    has_shared_key && note("Another record has the same key, so this one is followed by its page."),
    field && versions.length > 1 && fieldChart(versions, shown, numericFields, field),
    valuesTable(versions, shown, field),
    h("h3", "", shown.run === run ? `In run ${run}` : `Run ${run} does not have it. In run ${shown.run}`),
    fieldList(shown.record),
    h("p", "wrap", pageLink(formatValue(shown.record._url))),
  ];
}

/**
 * The dialog. Reading a history is costly, so it is not polled, but read again when `revision` changes.
 * @param {{ parameters: URLSearchParams, run: number, revision: string }} properties
 */
export function History({ parameters, run, revision }) {
  const [key, kind, url, digest] = ["record", "of", "on", "digest"].map((name) => parameters.get(name) ?? "");
  const [answer, setAnswer] = useState(/** @type {{ history?: HistoryResponse, error?: string }} */ ({}));
  useEffect(() => {
    let isWanted = true;
    request("history", { run, key, kind, url, digest }).then(
      (history) => isWanted && setAnswer({ history }),
      (error) => isWanted && setAnswer({ error: errorMessage(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [run, key, kind, url, digest, revision]);

  const { history, error } = answer;
  const shown = history?.versions.findLast((version) => version.run <= run) ?? history?.versions[0];
  const title = formatValue(shown?.record.name ?? shown?.record.title ?? key);
  return h(
    Dialog,
    { title, isWide: true, onClose: () => go(CLOSED) },
    error ? problem(error) : note(history ? `${history.site} · ${kind} · ${key}` : "Reading the runs…"),
    history && (shown ? historyContents(history, shown, parameters.get("chart"), run) : note("No kept run has it.")),
  );
}
