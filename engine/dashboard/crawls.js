// The entry point of the page that `engine serve` opens on, which is the table of all crawls.

/** @import { CrawlSummary } from "./types" */
import { errorMessage, request, withToken } from "./api.js";
import { toast } from "./commands.js";
import { SearchField } from "./controls.js";
import { badge, h, note, showPage } from "./dom.js";
import { counted, formatCount, formatRelativeTime } from "./format.js";
import { go, usePlace } from "./place.js";
import { refreshAll, usePoll } from "./poll.js";
import { Table } from "./table.js";
import { themeButton } from "./theme.js";
import { useEffect, useState } from "./vendor/hooks.js";

const COLUMNS = ["Crawl", "Health", "Records", "Last run", "Next run", "Action"];
const PROBLEMS_SHOWN = 2;
/** How often the table is drawn again although nothing has changed, so that its times stay true. */
const REDRAW_INTERVAL_MS = 10_000;

/**
 * Describes a time such as "5 minutes ago", which shows the exact time when the pointer rests on it.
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
    const title = `Run ${run}: ${counted(records, "record")}, ${health}`;
    return h("i", { class: health, title, style: { height: `${(records / most) * 100}%` } });
  });
  const label = `Records of recent runs: ${recent_runs.map(({ records }) => records).join(", ")}`;
  return h(
    "div",
    "bar",
    h("span", { class: "trend", role: "img", "aria-label": label }, bars),
    formatCount(last.records),
  );
}

/** @param {CrawlSummary} crawl */
function lastRunCell({ run, state, fetched, started_at, finished_at }) {
  if (state === "running") {
    const progress = run === null || finished_at ? "" : `run ${run}, ${counted(fetched, "page")} so far`;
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
    refreshAll();
  }

  // A button that is really disabled would lose the keyboard's focus. The engine refuses a second run anyway.
  return h(
    "button",
    { "aria-label": `Run now: ${name}`, "aria-disabled": state === "running", onClick: start },
    "Run now",
  );
}

/**
 * Describes the table of the crawls whose names contain `text`.
 * @param {CrawlSummary[]} crawls
 * @param {string} text
 */
function crawlTable(crawls, text) {
  const wanted = text.trim().toLowerCase();
  const shown = crawls.filter(({ name }) => name.toLowerCase().includes(wanted));
  const cells = [nameCell, healthCell, recordsCell, lastRunCell, nextRunCell, runButton];
  const rows = shown.map((crawl) => ({
    key: `${crawl.name} ${crawl.config}`,
    cells: cells.map((cell) => cell(crawl)),
  }));
  const emptyText = wanted ? "No crawl has such a name." : "There is no crawl yet. Add a config to the folder.";
  return h("div", "card crawls", h(Table, { columns: COLUMNS, rows, emptyText }));
}

function Crawls() {
  const text = usePlace().parameters.get("q") ?? "";
  const { data: crawls, error } = usePoll("crawls", {});
  const [, setDrawnAt] = useState(0);
  useEffect(() => {
    setInterval(() => setDrawnAt(Date.now()), REDRAW_INTERVAL_MS);
  }, []);

  const count = (/** @type {string} */ wanted) => crawls?.filter(({ health }) => health === wanted).length ?? 0;
  document.title = count("failing") > 0 ? `${count("failing")} failing · engine` : "Crawls · engine";
  const badges = ["failing", "warning", "ok"].map(
    (health) => count(health) > 0 && badge(health, `${count(health)} ${health}`),
  );
  const search = h(SearchField, { label: "Find a crawl", value: text, onChange: (q) => go({ q }, { isTyped: true }) });
  return [
    h("header", "plain", h("div", "bar", h("h1", "", "Crawls"), badges), h("div", "bar", search, themeButton())),
    Boolean(error) && h("p", { id: "trouble", role: "alert" }, errorMessage(error)),
    h("main", { id: "view" }, h("div", "stack", crawls && crawlTable(crawls, text))),
  ];
}

showPage(Crawls);
