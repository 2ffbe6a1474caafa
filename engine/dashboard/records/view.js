// The Records view: the run's records, its changes since the last run, and one record's history. One search narrows
// both lists.

/** @import { ViewProperties } from "../types" */
import { h } from "../dom.js";
import { Changes } from "./changes.js";
import { History } from "./history.js";
import { RecordTable } from "./table.js";

/** @param {ViewProperties} properties */
export function RecordsView({ parameters, state: { run, runs, state } }) {
  const history = parameters.has("record") && h(History, { parameters, run, revision: `${runs} ${state}` });
  return h("div", "stack", h(RecordTable, { parameters, run }), h(Changes, { parameters, run }), history);
}
