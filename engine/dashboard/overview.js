// The Overview view: the run's totals, charts, workers, hosts and errors.

/** @import { Host, Overview, TimelineStep, ViewProperties } from "./types" */
import { Chart } from "./chart.js";
import { sendCommand } from "./commands.js";
import { Dialog } from "./controls.js";
import { badge, card, figure, form, h, meter, note, problem } from "./dom.js";
import { formatCompact, formatCount, formatDuration, formatNumber, formatPercent } from "./format.js";
import { pollProblem, usePoll } from "./poll.js";
import { numeric, Table } from "./table.js";
import { useState } from "./vendor/hooks.js";

/** The speed is averaged over this many steps of the timeline. */
const SPEED_WINDOW_STEPS = 5;
/** The last speed is not shown as the present one once no page has finished for this long. */
const MAX_IDLE_SECONDS = 10;
const RATE_DIGITS = 3;

/**
 * The counts at the start of a run, where every chart begins.
 * @type {TimelineStep}
 */
const INITIAL_STEP = { ms: 0, fetched: 0, failed: 0, queued: 0, records: 0, mean: null, p95: null };

/**
 * The colour of a worker's badge, for the states that do not have the colour of "running".
 * @type {Record<string, string>}
 */
const WORKER_COLORS = { lost: "failed", left: "stopped" };

/**
 * Describes the row of totals.
 * @param {Overview} run
 */
function totals(run) {
  return h(
    "dl",
    "figures cards",
    figure("Fetched", formatCount(run.fetched)),
    run.reused > 0 && figure("Reused", formatCount(run.reused)),
    figure("Queued", formatCount(run.queued)),
    figure("Failed", formatCount(run.failed), run.failed > 0 ? "failed" : ""),
    figure("Records", formatCount(run.records)),
    figure("Success rate", formatPercent(run.fetched / (run.fetched + run.failed))),
    figure("Mean response", formatDuration(run.mean)),
    figure("95th percentile", formatDuration(run.p95)),
  );
}

/**
 * Returns the pages finished per second at each step, or null where no time has passed.
 * @param {TimelineStep[]} steps
 */
function speeds(steps) {
  return steps.map((step, index) => {
    const earlier = steps[index - SPEED_WINDOW_STEPS] ?? INITIAL_STEP;
    const elapsedMs = step.ms - earlier.ms;
    if (elapsedMs <= 0) return null;

    const pages = step.fetched + step.failed - earlier.fetched - earlier.failed;
    return Math.max(0, pages * 1000) / elapsedMs;
  });
}

/**
 * Returns the fraction of finished pages that were fetched, or null if no page has finished.
 * @param {TimelineStep} step
 */
function successRate({ fetched, failed }) {
  const finished = fetched + failed;
  return finished > 0 ? fetched / finished : null;
}

/**
 * Returns what the chart of speeds says in place of the last speed, if that is not the present one.
 * @param {Overview} run
 * @param {boolean} isGone
 */
function speedText(run, isGone) {
  if (!run.is_running || isGone) {
    const elapsedMs = run.steps.at(-1)?.ms ?? 0;
    const average = formatCompact(((run.fetched + run.failed) * 1000) / elapsedMs);
    return elapsedMs > 0 ? `Pages a second, on average: ${average}` : undefined;
  }
  if (run.is_paused) return "The crawl is paused.";
  const idleTime = formatDuration(run.idle_seconds * 1000);
  return run.idle_seconds > MAX_IDLE_SECONDS ? `No page has finished for ${idleTime}.` : undefined;
}

/**
 * Describes the charts of the run's timeline.
 * @param {Overview} run
 * @param {boolean} isGone
 */
function charts(run, isGone) {
  const steps = [INITIAL_STEP, ...run.steps];
  const times = steps.map((step) => step.ms);

  const progress = [
    { name: "Fetched", color: "fetched", values: steps.map((step) => step.fetched) },
    { name: "Queued", color: "queued", values: steps.map((step) => step.queued) },
    { name: "Records", color: "redirected", values: steps.map((step) => step.records) },
    { name: "Failed", color: "failed", values: steps.map((step) => step.failed) },
  ];
  const speed = [{ name: "Pages a second", color: "accent", values: speeds(steps) }];
  const responseTime = [
    { name: "95th percentile", color: "redirected", values: steps.map((step) => step.p95) },
    { name: "Mean", color: "accent", values: steps.map((step) => step.mean) },
  ];
  const success = [{ name: "So far", color: "fetched", values: steps.map(successRate) }];

  const xAxis = { xValues: times, formatX: formatDuration };
  return h(
    "div",
    "columns",
    card("Progress", h(Chart, { ...xAxis, series: progress, formatY: formatCompact })),
    card("Speed", h(Chart, { ...xAxis, series: speed, formatY: formatCompact, restingText: speedText(run, isGone) })),
    card("Response time", h(Chart, { ...xAxis, series: responseTime, formatY: formatDuration })),
    card("Success rate", h(Chart, { ...xAxis, series: success, formatY: formatPercent })),
  );
}

/**
 * The dialog that sets a host's rate limit. It stays open if the engine refuses the rate.
 * @param {{ host: Host, onClose: () => void }} properties
 */
function RateDialog({ host: { host, live }, onClose }) {
  const [refusal, setRefusal] = useState("");
  const defaultValue = String(Number((live?.rate ?? 0).toPrecision(RATE_DIGITS)));
  const input = h("input", {
    name: "rate",
    type: "number",
    min: 0,
    step: "any",
    required: true,
    autofocus: true,
    defaultValue,
    onFocus: (event) => event.currentTarget.select(),
  });

  /** @param {FormData} fields */
  async function submit(fields) {
    const error = await sendCommand("rate", {}, { host, rate: Number(fields.get("rate")) });
    setRefusal(error);
    if (!error) onClose();
  }

  return h(
    Dialog,
    { title: `The rate for ${host}`, onClose },
    form(submit, h("label", "", "Requests a second", input), h("button", "primary", "Set")),
    refusal && problem(refusal),
    note("0 is unlimited. The rate holds until the engine stops. A Crawl-delay or a Retry-After still applies."),
  );
}

/**
 * The table of the busiest hosts. A host that is being crawled has more cells.
 * @param {{ run: Overview, canCommand: boolean }} properties
 */
function Hosts({ run, canCommand }) {
  const [editedHost, setEditedHost] = useState(/** @type {Host | null} */ (null));

  /** @param {Host} host */
  function hostRow(host) {
    const { live } = host;
    const counts = [h("b", "", host.host), formatCount(host.fetched), formatCount(host.failed)];
    if (!live) return { key: host.host, cells: counts };

    const rate = live.rate === null ? "No limit" : `${formatNumber(live.rate, RATE_DIGITS)}/s`;
    const label = `Change the rate for ${host.host}: ${rate}`;
    const changeButton = h("button", { class: "link", "aria-label": label, onClick: () => setEditedHost(host) }, rate);
    const liveCells = [formatCount(live.queued), formatCount(live.in_flight), canCommand ? changeButton : rate];
    return { key: host.host, cells: [...counts, ...liveCells, live.waiting] };
  }

  const columns = ["Host", numeric("Fetched"), numeric("Failed")];
  if (run.hosts.some((host) => host.live)) columns.push(...["Queued", "In flight", "Rate"].map(numeric), "Waiting for");
  return card(
    "Hosts",
    h(Table, { columns, rows: run.hosts.map(hostRow), stacks: true }),
    run.host_count > run.hosts.length && note(`These are the busiest of ${formatCount(run.host_count)} hosts.`),
    editedHost && h(RateDialog, { host: editedHost, onClose: () => setEditedHost(null) }),
  );
}

/**
 * Describes the table of errors, with the most frequent cause first.
 * @param {Overview} run
 */
function errorsCard(run) {
  const causes = Object.entries(run.failures).sort(([, a], [, b]) => b.count - a.count);
  const rows = causes.map(([cause, { count, example }]) => ({
    key: cause,
    cells: [h("b", "", cause), formatCount(count), meter(count / run.failed, "failed"), h("span", "wrap", example)],
  }));
  const columns = ["Cause", numeric("Pages"), "Share", "The first"];
  return card("Errors by cause", h(Table, { columns, rows, emptyText: "No page has failed.", stacks: true }));
}

/**
 * Describes the table of workers, unless the run has none.
 * @param {Overview} run
 */
function workersCard(run) {
  if (run.workers.length === 0) return null;

  const rows = run.workers.map(({ name, state, hosts, fetched, failed, records }, index) => ({
    key: index,
    cells: [
      name,
      badge(WORKER_COLORS[state] ?? "running", state),
      ...[hosts, fetched, failed, records].map(formatCount),
    ],
  }));
  const columns = ["Machine and process", "State", ...["Hosts", "Fetched", "Failed", "Records"].map(numeric)];
  return card("Workers", h(Table, { columns, rows, stacks: true }));
}

/** @param {ViewProperties} properties */
export function OverviewView({ state, canCommand, isGone }) {
  const { data: run, error } = usePoll("overview", { run: state.run });
  const cards = run && [
    totals(run),
    charts(run, isGone),
    workersCard(run),
    h(Hosts, { run, canCommand }),
    errorsCard(run),
  ];
  return h("div", "stack", pollProblem(error), cards);
}
