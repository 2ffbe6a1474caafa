// The entry point of one crawl's dashboard. It draws the top bar, and shows the view that the URL's fragment names.

/** @import { RunState } from "./types" */
import { poll, sendCommand, session, showError, withToken } from "./api.js";
import { badge, button, byId, h, note, openDialog, setChildren } from "./dom.js";
import { graphView } from "./graph/view.js";
import { showHealth } from "./health.js";
import { logView } from "./log.js";
import { overviewView } from "./overview.js";
import { pickerView } from "./picker/view.js";
import { pluginsView } from "./plugins.js";
import { recordsView } from "./records.js";
import { themeButton } from "./theme.js";

/**
 * The function that builds each view, by the title of its tab.
 * @type {Record<string, (parameters: URLSearchParams) => HTMLElement>}
 */
const VIEWS = {
  Overview: overviewView,
  Graph: graphView,
  Log: logView,
  Records: recordsView,
  Plugins: pluginsView,
  Learn: pickerView,
};

/** Whether this is one of the crawls of `engine serve`, which has the table of crawls at the root. */
const isOneOfMany = location.pathname !== "/";
const allCrawlsLink = isOneOfMany && h("a", { href: withToken("/") }, "All crawls");
const runBar = h("div", "bar");
const tabs = h("nav", { ariaLabel: "Views" });
const controls = h("div", "bar");

/** The number of the run that the user chose. While it is empty, the dashboard follows the latest run. */
let chosenRun = "";

/** Builds the view that the URL's fragment names, as in `#graph?url=…`, and marks its tab. */
function showView() {
  const [name, query] = location.hash.slice(1).split("?");
  const titles = Object.keys(VIEWS);
  const current = titles.find((title) => title.toLowerCase() === name) ?? "Overview";

  const links = titles.map((title) => {
    const ariaCurrent = title === current ? "page" : null;
    return h("a", { href: `#${title.toLowerCase()}`, ariaCurrent }, title);
  });
  setChildren(tabs, ...links);

  const view = VIEWS[current](new URLSearchParams(query));
  byId("view").replaceChildren(view);
}

/** Asks for confirmation, and then stops the run. An engine that has no other crawl ends too. */
function confirmStop() {
  async function stop() {
    await sendCommand("stop");
    dialog.close();
  }

  const consequence = isOneOfMany
    ? "The run is resumed when the crawl is next due, or when you run it."
    : "The dashboard closes too. The same command resumes an unfinished run.";
  const label = isOneOfMany ? "Stop the run" : "Stop the engine";
  const dialog = openDialog("Stop?", note(consequence), button(label, stop, "danger"));
}

/**
 * Builds the menu of runs, newest first.
 * @param {RunState} state
 */
function runPicker(state) {
  const options = state.runs.toReversed().map((run, index) => {
    const value = index === 0 ? "" : String(run);
    return h("option", { value, selected: run === state.run }, `Run ${run}`);
  });

  const picker = h("select", { ariaLabel: "Run" }, ...options);
  picker.onchange = () => {
    chosenRun = picker.value;
    refresh();
  };
  return picker;
}

/**
 * Draws the buttons at the right of the top bar.
 * @param {RunState} state
 * @param {boolean} canCommand
 */
function showControls(state, canCommand) {
  async function togglePause() {
    await sendCommand(state.is_paused ? "resume" : "pause");
    await refresh();
  }

  const canTogglePause = canCommand && (state.state === "running" || state.is_paused);
  setChildren(
    controls,
    state.has_helm && !canCommand && note("Controls need the whole URL that the engine printed."),
    canTogglePause && button(state.is_paused ? "Resume" : "Pause", togglePause),
    canCommand && (!isOneOfMany || state.state === "running") && button("Stop", confirmStop),
    themeButton(),
  );
}

/**
 * Draws the top bar, and builds the view again if the run has changed.
 * @param {RunState} state
 */
function showState(state) {
  byId("trouble").hidden = true;
  document.title = `${state.name} · engine`;

  const status = state.is_paused && state.state === "running" ? "paused" : state.state;
  setChildren(runBar, allCrawlsLink, h("h1", "", state.name), runPicker(state), badge(status), badge(state.health));
  showHealth(state);

  const canCommand = state.has_helm && state.may_command;
  showControls(state, canCommand);

  if (session.run !== state.run) {
    session.run = state.run;
    session.canCommand = canCommand;
    showView();
  }
}

setChildren(runBar, allCrawlsLink);
byId("top").append(runBar, tabs, controls);

const refresh = poll(runBar, "state", () => ({ run: chosenRun }), showState, showError);
addEventListener("hashchange", showView);
