// The Plugins view: each plugin's statistics, versions and log, beside the playground.

/** @import { Plugin, PluginLogLine, PluginVersion, ViewProperties } from "./types" */
import { badge, card, figure, h, note } from "./dom.js";
import { counted, formatCount, formatDuration, formatTime } from "./format.js";
import { Playground } from "./playground.js";
import { pollProblem, usePoll } from "./poll.js";
import { numeric, Table } from "./table.js";

/**
 * Describes a table of log lines, unless there are none.
 * @param {string} title
 * @param {PluginLogLine[]} lines
 */
function logTable(title, lines) {
  const rows = lines.map(({ time, level, message }, index) => ({
    key: index,
    cells: [formatTime(time), h("span", `wrap message ${level}`, message)],
  }));
  return rows.length > 0 && h("div", "short", h(Table, { columns: ["Time", title], rows }));
}

/**
 * @param {PluginVersion} version
 * @param {boolean} isRunning
 */
function versionRow({ hash, pages, is_in_use, is_rolled_back }, isRunning) {
  const inUse = is_in_use && badge("running", isRunning ? "running" : "used last");
  return {
    key: hash,
    cells: [h("code", "", hash), formatCount(pages), inUse || (is_rolled_back && badge("failed", "rolled back"))],
  };
}

/**
 * Describes the card of one plugin.
 * @param {Plugin} plugin
 * @param {boolean} isRunning
 */
function pluginCard({ name, label, pages, micros, failures, covered_failures, versions, swaps, log }, isRunning) {
  const failureCount = failures.count + covered_failures;
  const figures = h(
    "dl",
    "figures",
    figure("Pages", formatCount(pages)),
    figure("Time a page", formatDuration(pages > 0 ? micros / 1000 / pages : null)),
    figure("Failures", formatCount(failureCount), failureCount > 0 ? "failed" : ""),
  );
  const rows = versions.map((version) => versionRow(version, isRunning));
  const covered = `A new version has failed on ${counted(covered_failures, "page")}, which the one before it then read.`;

  return h(
    "section",
    { key: name, class: "card", "aria-label": label },
    h("h2", "", label),
    figures,
    failures.count > 0 && h("p", "warning", failures.example),
    covered_failures > 0 && h("p", "warning", covered),
    h(Table, { columns: ["Version", numeric("Pages read"), ""], rows, emptyText: "It has read no page in this run." }),
    logTable("Swaps", swaps),
    logTable("Log", log),
  );
}

/** @param {ViewProperties} properties */
export function PluginsView({ parameters, state }) {
  const { data, error } = usePoll("plugins", { run: state.run });
  const cards = data?.plugins.map((plugin) => pluginCard(plugin, state.state === "running"));
  const list = h(
    "div",
    "stack",
    pollProblem(error),
    cards?.length === 0 ? card("Plugins", note("This run has none.")) : cards,
  );
  const playground = h(Playground, { parameters, run: state.run, recentPages: data?.pages ?? [] });
  return h("div", "stack", h("div", "columns", list, playground));
}
