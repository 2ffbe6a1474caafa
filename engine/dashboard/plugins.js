// The Plugins view: each plugin's statistics, versions and log, and a playground that tries code on a stored page.

/** @import { Plugin, PluginLogLine, Responses } from "./types" */
import { errorMessage, poll, request } from "./api.js";
import { badge, card, dropdown, h, note, setChildren, table } from "./dom.js";
import { formatCount, formatDuration, formatTime } from "./format.js";
import { recordTable } from "./records.js";

/** The playground runs once the user has stopped typing for this long. */
const DEBOUNCE_MS = 250;

const EXAMPLE_SCRIPT = `function extract(page, out) {
  for (const link of page.select("a[href]")) {
    out.emit("link", { text: link.text, href: link.attr("href") });
  }
}`;

/**
 * The editor's text in each mode. It is kept outside the view, so that it survives a visit to another tab.
 * @type {Record<string, string>}
 */
const drafts = { Selector: "h1, h2", Script: EXAMPLE_SCRIPT };

/**
 * Builds a table of log lines, or returns null if there are none.
 * @param {string} title
 * @param {PluginLogLine[]} lines
 */
function logTable(title, lines) {
  if (lines.length === 0) return null;

  const rows = lines.map((line) => [formatTime(line.time), h("span", `wrap message ${line.level}`, line.message)]);
  return h("div", "short", table(["Time", title], rows));
}

/**
 * Builds one large number with its label.
 * @param {string} label
 * @param {string} value
 */
function stat(label, value) {
  return h("div", "", h("dt", "", label), h("dd", "", value));
}

/**
 * Builds the card that describes a plugin.
 * @param {Plugin} plugin
 */
function pluginCard(plugin) {
  const { pages, micros, failures, versions } = plugin.tally;
  const stats = h(
    "dl",
    "figures",
    stat("Pages", formatCount(pages)),
    stat("Time a page", formatDuration(micros / 1000 / pages)),
    stat("Failures", formatCount(failures.count)),
  );
  const versionRows = versions.toReversed().map(([hash, pagesRead], index) => [
    h("code", "", hash),
    formatCount(pagesRead),
    index === 0 && badge("running", "newest"),
  ]);

  return card(
    plugin.label,
    stats,
    failures.count > 0 && h("p", "warning", failures.example),
    table(["Version", "#Pages read", ""], versionRows),
    logTable("Swaps", plugin.swaps),
    logTable("Log", plugin.log),
  );
}

/**
 * Runs a selector or a script on a stored page, and returns the elements that show its records or its error.
 * @param {string} url
 * @param {string} mode A key of `drafts`.
 * @param {string} source
 */
async function tryOnPage(url, mode, source) {
  let response;
  try {
    response = await request("try", { url }, { [mode.toLowerCase()]: source });
  } catch (error) {
    return [h("p", "warning message", errorMessage(error))];
  }
  return [recordTable(response.rows, "It finds nothing on this page."), ...response.notes.map(note)];
}

/**
 * Builds the playground, which runs the editor's text whenever that text or the page's URL changes.
 * @param {HTMLInputElement} urlInput
 */
function playground(urlInput) {
  const output = h("div", { className: "tall", ariaLive: "polite" });
  const editor = h("textarea", { ariaLabel: "Selector or script", spellcheck: false });
  const mode = dropdown("What to try", Object.keys(drafts), loadDraft);
  let debounceTimer = 0;
  let latestRequestId = 0;

  async function run() {
    latestRequestId += 1;
    const requestId = latestRequestId;
    drafts[mode.value] = editor.value;
    if (!urlInput.value || !editor.value.trim()) {
      setChildren(output, note("Choose a page, and write a selector or a script."));
      return;
    }

    const result = await tryOnPage(urlInput.value, mode.value, editor.value);
    // A slow response must not replace the result of a newer request.
    if (requestId === latestRequestId) setChildren(output, ...result);
  }

  function scheduleRun() {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(run, DEBOUNCE_MS);
  }

  function loadDraft() {
    editor.value = drafts[mode.value];
    editor.rows = mode.value === "Script" ? 10 : 2;
    run();
  }

  editor.oninput = scheduleRun;
  urlInput.oninput = scheduleRun;
  loadDraft();
  return card("Playground", h("div", "bar", mode, urlInput), editor, output);
}

/**
 * Builds the Plugins view.
 * @param {URLSearchParams} parameters Its `url` is the page that the playground starts with.
 */
export function pluginsView(parameters) {
  const pluginList = h("div", "stack");
  const recentPages = h("datalist", { id: "recent-pages" });
  const urlInput = h("input", {
    className: "grow",
    ariaLabel: "A stored page",
    placeholder: "A stored page's URL",
    value: parameters.get("url") ?? "",
  });
  urlInput.setAttribute("list", recentPages.id);

  /** @param {Responses["plugins"]} response */
  function show({ plugins, pages }) {
    if (plugins.length > 0) {
      setChildren(pluginList, ...plugins.map(pluginCard));
    } else {
      setChildren(pluginList, card("Plugins", note("No plugin has read a page in this run.")));
    }

    // The suggestions must not change while the user is choosing among them.
    if (document.activeElement === urlInput) return;
    setChildren(recentPages, ...pages.map((url) => h("option", { value: url })));
    if (!urlInput.value && pages.length > 0) {
      urlInput.value = pages[0];
      urlInput.dispatchEvent(new Event("input"));
    }
  }

  poll(pluginList, "plugins", () => ({}), show);
  return h("div", "stack", h("div", "columns", pluginList, playground(urlInput)), recentPages);
}
