// The entry point of the page that `engine serve` opens on, which is the table of all crawls.

/** @import { CrawlSummary } from "./types" */
import { errorMessage, poll, request, showError, withToken } from "./api.js";
import { badge, button, byId, h, note, searchBox, setChildren, table, toast } from "./dom.js";
import { formatCount, formatRelativeTime } from "./format.js";
import { themeButton } from "./theme.js";

const HEADINGS = ["Crawl", "Health", "Records", "Last run", "Next run", "Action"];
const PROBLEMS_SHOWN = 2;
/** How often the table is drawn again although nothing has changed, so that its times stay true. */
const REDRAW_INTERVAL_MS = 10_000;

const totals = h("div", "bar");
const search = searchBox("Find a crawl", showTable);
const tableCard = h("div", "card crawls");

/** @type {CrawlSummary[]} */
let crawls = [];

/**
 * Creates a time such as "5 minutes ago", which shows the exact time when the pointer rests on it.
 * @param {string} timestamp
 */
function relativeTime(timestamp) {
  const title = new Date(timestamp).toLocaleString();
  return h("time", { dateTime: timestamp, title }, formatRelativeTime(timestamp));
}

/** @param {CrawlSummary} crawl */
function nameCell({ name, run, config }) {
  // A crawl that has never run has nothing to show.
  if (run === null) return h("b", { title: config }, name);
  return h("a", { href: withToken(`/crawls/${encodeURIComponent(name)}/`), title: config }, h("b", "", name));
}

/** @param {CrawlSummary} crawl */
function healthCell({ health, health_since, problems }) {
  const unshown = problems.length - PROBLEMS_SHOWN;
  return h(
    "div",
    "wrap",
    badge(health),
    health_since && h("small", "", "since ", relativeTime(health_since)),
    ...problems.slice(0, PROBLEMS_SHOWN).map(({ message }) => note(message)),
    unshown > 0 && note(`and ${unshown} more`),
  );
}

/**
 * Shows the last finished run's number of records, beside a bar for each recent run.
 * @param {CrawlSummary} crawl
 */
function recordsCell({ recent_runs }) {
  const last = recent_runs.at(-1);
  if (!last) return "–";

  const most = Math.max(1, ...recent_runs.map(({ records }) => records));
  const bars = recent_runs.map(({ run, records, health }) => {
    const bar = h("i", { className: health, title: `Run ${run}: ${formatCount(records)} records, ${health}` });
    bar.style.height = `${(records / most) * 100}%`;
    return bar;
  });
  const ariaLabel = `Records of recent runs: ${recent_runs.map(({ records }) => records).join(", ")}`;
  return h("div", "bar", h("span", { className: "trend", role: "img", ariaLabel }, ...bars), formatCount(last.records));
}

/** @param {CrawlSummary} crawl */
function lastRunCell({ run, state, fetched, started_at, finished_at }) {
  if (state === "running") {
    const progress = run === null || finished_at ? "" : `run ${run}, ${formatCount(fetched)} pages so far`;
    return h("div", "", badge(state), note(progress));
  }
  const time = finished_at ?? started_at;
  if (!time) return "Never";
  return h("div", "", relativeTime(time), note(`run ${run}, ${state}`));
}

/** @param {CrawlSummary} crawl */
function nextRunCell({ next_run_at, schedule }) {
  if (!next_run_at) return schedule ? h("div", "", "On hold", note(schedule)) : "When asked";
  const isDue = Date.parse(next_run_at) <= Date.now();
  return h("div", "", isDue ? "Due" : relativeTime(next_run_at), schedule && note(schedule));
}

/** @param {CrawlSummary} crawl */
function runButton({ name, state }) {
  async function start() {
    try {
      const { run } = await request(`crawls/${encodeURIComponent(name)}/runs`, {}, {});
      toast(run === null ? `A run of ${name} has been asked for.` : `Run ${run} of ${name} has started.`);
    } catch (error) {
      toast(errorMessage(error));
    }
    await refresh();
  }

  // A button that is really disabled would lose the keyboard's focus. The engine refuses a second run anyway.
  const ariaDisabled = String(state === "running");
  return Object.assign(button("Run now", start), { ariaLabel: `Run now: ${name}`, ariaDisabled });
}

function showTable() {
  const wanted = search.value.trim().toLowerCase();
  const shown = crawls.filter(({ name }) => name.toLowerCase().includes(wanted));
  const cells = [nameCell, healthCell, recordsCell, lastRunCell, nextRunCell, runButton];
  const rows = shown.map((crawl) => cells.map((cell) => cell(crawl)));
  const emptyText = wanted ? "No crawl has such a name." : "There is no crawl yet. Add a config to the folder.";
  setChildren(tableCard, table(HEADINGS, rows, emptyText));
}

/** @param {CrawlSummary[]} response */
function showCrawls(response) {
  crawls = response;
  byId("trouble").hidden = true;

  /** @param {CrawlSummary["health"]} wanted */
  const count = (wanted) => crawls.filter(({ health }) => health === wanted).length;
  const badges = /** @type {const} */ (["failing", "warning", "ok"]).map(
    (health) => count(health) > 0 && badge(health, `${count(health)} ${health}`),
  );
  setChildren(totals, h("h1", "", "Crawls"), ...badges);
  document.title = count("failing") > 0 ? `${count("failing")} failing · engine` : "Crawls · engine";
  showTable();
}

byId("top").classList.add("plain");
byId("top").append(totals, h("div", "bar", search, themeButton()));
byId("view").append(h("div", "stack", tableCard));

const refresh = poll(tableCard, "crawls", () => ({}), showCrawls, showError);
setInterval(showTable, REDRAW_INTERVAL_MS);
