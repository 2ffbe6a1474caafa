// The entry point of one crawl's dashboard. It draws the top bar, and shows the view that the URL's fragment names.

/** @import { FunctionComponent } from "./vendor/preact.js" */
/** @import { RunState, ViewProperties } from "./types" */
import { errorMessage, isUnreachable, withToken } from "./api.js";
import { sendCommand } from "./commands.js";
import { Dialog } from "./controls.js";
import { badge, button, dropdown, h, note, showPage } from "./dom.js";
import { GraphView } from "./graph/view.js";
import { healthBanner } from "./health.js";
import { LogView } from "./log.js";
import { OverviewView } from "./overview.js";
import { PickerView } from "./picker/view.js";
import { go, linkTo, usePlace } from "./place.js";
import { PluginsView } from "./plugins.js";
import { refreshAll, usePoll } from "./poll.js";
import { RecordsView } from "./records/view.js";
import { themeButton } from "./theme.js";
import { useLayoutEffect, useState } from "./vendor/hooks.js";

/**
 * The component of each view, by the title of its tab.
 * @type {Record<string, FunctionComponent<ViewProperties>>}
 */
const VIEWS = {
  Overview: OverviewView,
  Graph: GraphView,
  Log: LogView,
  Records: RecordsView,
  Plugins: PluginsView,
  Learn: PickerView,
};

/** Whether this is one of the crawls of `engine serve`, which has the table of crawls at the root. */
const isOneOfMany = location.pathname !== "/";

/** A button that asks for confirmation, and then stops the run. An engine that has no other crawl ends too. */
function StopButton() {
  const [isAsking, setAsking] = useState(false);
  const onClose = () => setAsking(false);
  const consequence = isOneOfMany
    ? "The run is resumed when the crawl is next due, or when you run it."
    : "The dashboard closes too. The same command resumes an unfinished run.";
  const label = isOneOfMany ? "Stop the run" : "Stop the engine";
  const stop = button(label, () => sendCommand("stop").then(onClose), "danger");
  return [
    button("Stop", () => setAsking(true)),
    isAsking && h(Dialog, { title: "Stop?", onClose }, note(consequence), stop),
  ];
}

/**
 * Describes the menu of runs, newest first. Its first entry follows each new run.
 * @param {RunState} state
 * @param {string} chosenRun
 */
function runMenu(state, chosenRun) {
  /** @type {[string, string][]} */
  const runs = state.runs.toReversed().map((run) => [String(run), `Run ${run}`]);
  const onChange = (/** @type {string} */ run) => go({ run, before: null });
  return dropdown("Run", [["", `Latest: run ${state.latest_run}`], ...runs], chosenRun, onChange);
}

/**
 * Describes the badge that says what the run is doing.
 * @param {RunState} state
 * @param {boolean} isGone Whether the engine has stopped answering.
 */
function stateBadge({ state, is_stopping, is_paused }, isGone) {
  if (state !== "running") return badge(state);
  if (isGone) return badge("stopped", "no answer");
  if (is_stopping) return badge("paused", "stopping");
  return badge(is_paused ? "paused" : state);
}

/**
 * Describes the buttons that control the crawl.
 * @param {RunState} state
 */
function crawlControls(state) {
  if (!state.has_controls) return null;
  if (!state.may_command) return note("Controls need the whole URL that the engine printed.");

  const isRunning = state.state === "running";
  const togglePause = (/** @type {MouseEvent} */ click) => {
    // The second click of a double click would undo the first.
    if (click.detail <= 1) sendCommand(state.is_paused ? "resume" : "pause");
  };
  return [
    (isRunning || state.is_paused) && button(state.is_paused ? "Resume" : "Pause", togglePause),
    (isRunning || !isOneOfMany) && h(StopButton, {}),
  ];
}

/**
 * Describes the banner that says why the run's state cannot be read.
 * @param {unknown} error
 * @param {RunState | null} state
 * @param {string} chosenRun
 */
function troubleBanner(error, state, chosenRun) {
  const hasEnded = isUnreachable(error) && state?.is_closing;
  const text = hasEnded ? "The engine has ended. This is how it left the run." : errorMessage(error);
  const wayOut = chosenRun && !isUnreachable(error) && button("Show the latest run", () => go({ run: null }));
  return h("p", { id: "trouble", class: hasEnded ? "bar calm" : "bar", role: "alert" }, text, wayOut);
}

function App() {
  const { view, parameters } = usePlace();
  const chosenRun = parameters.get("run") ?? "";
  const { data: state, error } = usePoll("state", { run: chosenRun });
  const isGone = isUnreachable(error);

  // Each view must show the end of a run, however seldom it polls.
  useLayoutEffect(refreshAll, [state?.state, state?.is_paused, state?.is_closing]);
  useLayoutEffect(() => {
    if (state) document.title = `${state.name} · engine`;
  }, [state?.name]);

  const current = Object.keys(VIEWS).find((title) => title.toLowerCase() === view) ?? "Overview";
  const tabs = Object.keys(VIEWS).map((title) => {
    return h("a", { href: linkTo(title.toLowerCase()), "aria-current": title === current ? "page" : undefined }, title);
  });
  const runBar = h(
    "div",
    "bar",
    isOneOfMany && h("a", { href: withToken("/") }, "All crawls"),
    state && [h("h1", "", state.name), runMenu(state, chosenRun), stateBadge(state, isGone), badge(state.health)],
  );
  const isControllable = state && !isGone && !state.is_closing;
  const controls = h("div", "bar", isControllable && crawlControls(state), themeButton());
  const canCommand = Boolean(isControllable && state.has_controls && state.may_command);

  const isShown = state && (!error || isGone);
  return [
    h("header", "", runBar, h("nav", { "aria-label": "Views" }, tabs), controls),
    Boolean(error) && troubleBanner(error, state, chosenRun),
    isShown && healthBanner(state),
    h("main", { id: "view", key: current }, isShown && h(VIEWS[current], { parameters, state, canCommand, isGone })),
  ];
}

showPage(App);
