// The run's figures, charts, errors and hosts.

/** @import { Host, Overview } from "./types" */
import { command, follow, session } from "./api.js";
import { chart } from "./chart.js";
import { badge, button, card, dialog, fill, form, h, labelled, meter, note, table } from "./dom.js";
import { brief, count, duration, percent } from "./format.js";

/** @param {Overview} run */
function figures(run) {
  const all = [
    ["Fetched", count(run.fetched)],
    ["Queued", count(run.queued)],
    ["Failed", count(run.failed), run.failed ? "failed" : ""],
    ["Records", count(run.records)],
    ["Success rate", percent(run.fetched / (run.fetched + run.failed))],
    ["Mean response", duration(run.mean)],
    ["95th percentile", duration(run.p95)],
  ];
  return h("dl", "figures", ...all.map(([name, value, tone]) => h("div", "card", h("dt", "", name), h("dd", tone ?? "", value))));
}

/** @param {Overview} run */
function charts(run) {
  const steps = [{ ms: 0, fetched: 0, failed: 0, queued: 0, records: 0, mean: null, p95: null }, ...run.steps];
  const SMOOTHING = 5;
  const times = steps.map((step) => step.ms);
  /** @param {string} name @param {string} tone @param {keyof Overview["steps"][0]} field */
  const series = (name, tone, field) => ({ name, tone, values: steps.map((step) => step[field]) });
  const speeds = steps.map((step, at) => {
    const before = steps[at - SMOOTHING] ?? { ms: 0, fetched: 0, failed: 0 };
    return step.ms > before.ms ? Math.max(0, (step.fetched + step.failed - before.fetched - before.failed) * 1000) / (step.ms - before.ms) : null;
  });
  const success = steps.map(({ fetched, failed }) => (fetched + failed ? fetched / (fetched + failed) : null));
  const counts = { x: duration, y: brief };
  const totals = [
    series("Fetched", "fetched", "fetched"),
    series("Queued", "queued", "queued"),
    series("Records", "redirected", "records"),
    series("Failed", "failed", "failed"),
  ];
  const responses = [series("95th percentile", "redirected", "p95"), series("Mean", "accent", "mean")];
  return h(
    "div",
    "columns",
    card("Progress", chart(times, totals, counts)),
    card("Speed", chart(times, [{ name: "Pages a second", tone: "accent", values: speeds }], counts)),
    card("Response time", chart(times, responses, { x: duration, y: duration })),
    card("Success rate", chart(times, [{ name: "So far", tone: "fetched", values: success }], { x: duration, y: percent })),
  );
}

/** @param {Host} host */
function askForRate({ host, live }) {
  const rate = h("input", { type: "number", min: "0", step: "any", required: true, value: `${+(live?.rate ?? 0).toPrecision(3)}` });
  const submit = () => command("rate", { host, rate: rate.valueAsNumber }).then(() => question.close());
  const question = dialog(
    `The rate for ${host}`,
    form(submit, labelled("Requests a second", rate), h("button", "primary", "Set")),
    note("0 is unlimited. It holds until the engine stops, and a Crawl-delay still applies."),
  );
  rate.select();
}

/** @param {Overview} run */
function hosts(run) {
  const rows = run.hosts.map((host) => {
    const { live } = host;
    const rate = live ? (live.rate === null ? "No limit" : `${count(live.rate)}/s`) : "";
    const change = Object.assign(button(rate, () => askForRate(host), "link"), { ariaLabel: `Change the rate for ${host.host}: ${rate}` });
    const now = live ? [count(live.queued), count(live.in_flight), session.canCommand ? change : rate, live.waiting] : [];
    return [host.host, count(host.fetched), count(host.failed), ...now];
  });
  const liveHeads = run.hosts.some((host) => host.live) ? ["#Queued", "#In flight", "#Rate", "Waiting for"] : [];
  const rest = run.host_count > rows.length && note(`These are the busiest of ${count(run.host_count)} hosts.`);
  return card("Hosts", table(["Host", "#Fetched", "#Failed", ...liveHeads], rows), rest);
}

/** @param {Overview} run */
function errors({ failures, failed }) {
  const causes = Object.entries(failures).sort(([, a], [, b]) => b.count - a.count);
  const rows = causes.map(([cause, found]) => [cause, count(found.count), meter(found.count / failed, "failed"), h("span", "wrap", found.example)]);
  return card("Errors by cause", table(["Cause", "#Pages", "Share", "The first"], rows, "No page has failed."));
}

/** @param {Overview} run */
function workers(run) {
  const tones = /** @type {Record<string, string>} */ ({ lost: "failed", left: "stopped" });
  const rows = run.workers.map((worker) => [
    worker.name,
    badge(tones[worker.state] ?? "running", worker.state),
    ...[worker.hosts, worker.fetched, worker.failed, worker.records].map(count),
  ]);
  return rows.length > 0 && card("Workers", table(["Machine and process", "State", "#Hosts", "#Fetched", "#Failed", "#Records"], rows));
}

export function overviewView() {
  const view = h("div", "stack");
  follow(view, "overview", () => ({}), (run) => fill(view, figures(run), charts(run), workers(run), hosts(run), errors(run)));
  return view;
}
