// Shows the values of records.

/** @import { RecordFields } from "../types" */
import { h } from "../dom.js";
import { formatValue } from "../format.js";

const MAX_VALUE_LENGTH = 1000;

/**
 * Returns the names of the fields that any of these records has, without those that the engine adds.
 * @param {RecordFields[]} records
 */
export function fieldNames(records) {
  return [...new Set(records.flatMap(Object.keys))].filter((name) => !name.startsWith("_"));
}

/**
 * Shows a value on one line, with the whole of it in a tooltip.
 * @param {unknown} value
 */
export function clippedValue(value) {
  const text = formatValue(value);
  return h("span", { class: "clip", title: text }, text);
}

/**
 * Shows one record, with a line for each field that is not null.
 * @param {RecordFields} record
 */
export function fieldList(record) {
  const names = fieldNames([record]).filter((name) => record[name] !== null);
  const lines = names.map((name) => [
    h("dt", "", name),
    h("dd", "", formatValue(record[name]).slice(0, MAX_VALUE_LENGTH)),
  ]);
  return h("dl", "fields", lines);
}
