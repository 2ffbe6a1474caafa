// The top bar, and which view is shown.

/** @import { RunState } from "./types" */
import { command, explain, follow, session } from "./api.js";
import { badge, button, dialog, fill, h, note, part } from "./dom.js";
import { graphView } from "./graph/view.js";
import { logView } from "./log.js";
import { overviewView } from "./overview.js";
import { pluginsView } from "./plugins.js";
import { recordsView } from "./records.js";

/** @type {Record<string, (parameters: URLSearchParams) => HTMLElement>} */
const VIEWS = { Overview: overviewView, Graph: graphView, Log: logView, Records: recordsView, Plugins: pluginsView };

const [tabs, crawl, controls] = [h("nav", { ariaLabel: "Views" }), h("div", "bar"), h("div", "bar")];
/** Empty follows the latest run. */
let chosenRun = "";

function showView() {
  const [name, query] = location.hash.slice(1).split("?");
  const current = Object.keys(VIEWS).find((title) => title.toLowerCase() === name) ?? "Overview";
  /** @param {string} title */
  const tab = (title) => h("a", { href: `#${title.toLowerCase()}`, ariaCurrent: title === current ? "page" : null }, title);
  fill(tabs, ...Object.keys(VIEWS).map(tab));
  part("view").replaceChildren(VIEWS[current](new URLSearchParams(query)));
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
}

function confirmStop() {
  const stop = button("Stop the engine", () => command("stop").then(() => question.close()), "danger");
  const question = dialog("Stop?", note("The dashboard closes too. The same command resumes an unfinished run."), stop);
}

/** @param {RunState} state */
function showState(state) {
  part("trouble").hidden = true;
  document.title = `${state.name} · engine`;
  const runs = state.runs.toReversed().map((run, at) => h("option", { value: at ? `${run}` : "", selected: run === state.run }, `Run ${run}`));
  const picker = h("select", { ariaLabel: "Run" }, ...runs);
  picker.onchange = () => {
    chosenRun = picker.value;
    refresh();
  };
  fill(crawl, h("h1", "", state.name), picker, badge(state.is_paused && state.state === "running" ? "paused" : state.state));
  const canCommand = state.has_helm && state.has_token;
  const toggle = () => command(state.is_paused ? "resume" : "pause").then(refresh);
  fill(
    controls,
    state.has_helm && !canCommand && note("Controls need the whole URL that the engine printed."),
    canCommand && (state.state === "running" || state.is_paused) && button(state.is_paused ? "Resume" : "Pause", toggle),
    canCommand && button("Stop", confirmStop),
    h("button", { ariaLabel: "Switch between light and dark", title: "Light or dark", onclick: switchTheme }, "◐"),
  );
  if (session.run !== state.run) {
    Object.assign(session, { run: state.run, canCommand });
    showView();
  }
}

/** @param {unknown} error */
function showTrouble(error) {
  Object.assign(part("trouble"), { hidden: false, textContent: explain(error) });
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
part("top").append(crawl, tabs, controls);
const refresh = follow(crawl, "state", () => ({ run: chosenRun }), showState, showTrouble);
addEventListener("hashchange", showView);
matchMedia("(prefers-color-scheme: dark)").onchange = () => dispatchEvent(new Event("themechange"));
