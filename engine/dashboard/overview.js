// The Overview view: the run's totals, charts, workers, hosts and errors. Each response redraws all of it.

/** @import { Host, Overview, TimelineStep } from "./types" */
import { poll, sendCommand, session } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, card, form, h, labelled, meter, note, openDialog, setChildren, table } from "./dom.js";
import { formatCompact, formatCount, formatDuration, formatPercent } from "./format.js";

/** The speed is averaged over this many steps of the timeline. */
const SPEED_WINDOW_STEPS = 5;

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
 * Builds a card with one large number.
 * @param {string} label
 * @param {string} value
 */
function statCard(label, value, color = "") {
  return h("div", "card", h("dt", "", label), h("dd", color, value));
}

/**
 * Builds the row of totals.
 * @param {Overview} run
 */
function totals(run) {
  return h(
    "dl",
    "figures",
    statCard("Fetched", formatCount(run.fetched)),
    ...(run.reused > 0 ? [statCard("Reused", formatCount(run.reused))] : []),
    statCard("Queued", formatCount(run.queued)),
    statCard("Failed", formatCount(run.failed), run.failed > 0 ? "failed" : ""),
    statCard("Records", formatCount(run.records)),
    statCard("Success rate", formatPercent(run.fetched / (run.fetched + run.failed))),
    statCard("Mean response", formatDuration(run.mean)),
    statCard("95th percentile", formatDuration(run.p95)),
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
 * Builds the charts of the run's timeline.
 * @param {Overview} run
 */
function charts(run) {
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

  return h(
    "div",
    "columns",
    card("Progress", chart(times, progress, { formatX: formatDuration, formatY: formatCompact })),
    card("Speed", chart(times, speed, { formatX: formatDuration, formatY: formatCompact })),
    card("Response time", chart(times, responseTime, { formatX: formatDuration, formatY: formatDuration })),
    card("Success rate", chart(times, success, { formatX: formatDuration, formatY: formatPercent })),
  );
}

/**
 * Opens the dialog that sets a host's rate limit.
 * @param {Host} host
 */
function openRateDialog({ host, live }) {
  const currentRate = live?.rate ?? 0;
  const roundedRate = Number(currentRate.toPrecision(3));
  const input = h("input", { type: "number", min: "0", step: "any", required: true, value: String(roundedRate) });

  async function submit() {
    await sendCommand("rate", { host, rate: input.valueAsNumber });
    dialog.close();
  }

  const dialog = openDialog(
    `The rate for ${host}`,
    form(submit, labelled("Requests a second", input), h("button", "primary", "Set")),
    note("0 is unlimited. It holds until the engine stops, and a Crawl-delay still applies."),
  );
  input.select();
}

/**
 * Shows a host's rate limit. It is a button if the user can change it.
 * @param {Host} host
 * @param {number | null} rate
 */
function rateCell(host, rate) {
  const text = rate === null ? "No limit" : `${formatCount(rate)}/s`;
  if (!session.canCommand) return text;

  const changeButton = button(text, () => openRateDialog(host), "link");
  changeButton.ariaLabel = `Change the rate for ${host.host}: ${text}`;
  return changeButton;
}

/**
 * Returns the table cells for a host. A host that is being crawled has more of them.
 * @param {Host} host
 */
function hostRow(host) {
  const cells = [host.host, formatCount(host.fetched), formatCount(host.failed)];
  const { live } = host;
  if (!live) return cells;
  return [...cells, formatCount(live.queued), formatCount(live.in_flight), rateCell(host, live.rate), live.waiting];
}

/**
 * Builds the table of the busiest hosts.
 * @param {Overview} run
 */
function hostsCard(run) {
  const headings = ["Host", "#Fetched", "#Failed"];
  if (run.hosts.some((host) => host.live)) headings.push("#Queued", "#In flight", "#Rate", "Waiting for");

  const isTruncated = run.host_count > run.hosts.length;
  return card(
    "Hosts",
    table(headings, run.hosts.map(hostRow)),
    isTruncated && note(`These are the busiest of ${formatCount(run.host_count)} hosts.`),
  );
}

/**
 * Builds the table of errors, with the most frequent cause first.
 * @param {Overview} run
 */
function errorsCard(run) {
  const causes = Object.entries(run.failures).sort(([, a], [, b]) => b.count - a.count);
  const rows = causes.map(([cause, { count, example }]) => [
    cause,
    formatCount(count),
    meter(count / run.failed, "failed"),
    h("span", "wrap", example),
  ]);
  return card("Errors by cause", table(["Cause", "#Pages", "Share", "The first"], rows, "No page has failed."));
}

/**
 * Builds the table of workers, or returns null if the run has none.
 * @param {Overview} run
 */
function workersCard(run) {
  if (run.workers.length === 0) return null;

  const rows = run.workers.map((worker) => [
    worker.name,
    badge(WORKER_COLORS[worker.state] ?? "running", worker.state),
    formatCount(worker.hosts),
    formatCount(worker.fetched),
    formatCount(worker.failed),
    formatCount(worker.records),
  ]);
  return card("Workers", table(["Machine and process", "State", "#Hosts", "#Fetched", "#Failed", "#Records"], rows));
}

/** Builds the Overview view. */
export function overviewView() {
  const view = h("div", "stack");

  /** @param {Overview} run */
  function show(run) {
    setChildren(view, totals(run), charts(run), workersCard(run), hostsCard(run), errorsCard(run));
  }

  poll(view, "overview", () => ({}), show);
  return view;
}
