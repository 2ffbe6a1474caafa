// Each plugin's figures, versions and log; and the playground.

/** @import { Line, Plugin } from "./types" */
import { ask, explain, follow } from "./api.js";
import { badge, card, choice, fill, h, note, table } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { recordTable } from "./records.js";

const SCRIPT = `function extract(page, out) {
  for (const link of page.select("a[href]")) {
    out.emit("link", { text: link.text, href: link.attr("href") });
  }
}`;

/** What has been typed outlasts the view. @type {Record<string, string>} */
const drafts = { Selector: "h1, h2", Script: SCRIPT };

/** @param {string} title @param {Line[]} all */
function lines(title, all) {
  const rows = all.map((line) => [clock(line.time), h("span", `wrap message ${line.level}`, line.message)]);
  return all.length > 0 && h("div", "short", table(["Time", title], rows));
}

/** @param {Plugin} plugin */
function describe({ name, tally: { pages, micros, failures, versions }, log, swaps }) {
  const facts = [["Pages", count(pages)], ["Time a page", duration(micros / 1000 / pages)], ["Failures", count(failures.count)]];
  const history = versions.toReversed().map(([hash, read], at) => [h("code", "", hash), count(read), at === 0 && badge("running", "newest")]);
  return card(
    name,
    h("dl", "figures", ...facts.map(([label, value]) => h("div", "", h("dt", "", label), h("dd", "", value)))),
    failures.count > 0 && h("p", "warning", failures.example),
    table(["Version", "#Pages read", ""], history),
    lines("Swaps", swaps),
    lines("Log", log),
  );
}

/** @param {HTMLInputElement} page */
function playground(page) {
  const result = h("div", { className: "tall", ariaLive: "polite" });
  const editor = h("textarea", { ariaLabel: "Selector or script", spellcheck: false });
  const mode = choice("What to try", Object.keys(drafts), () => open());
  let [timer, turn] = [0, 0];
  async function run() {
    const mine = ++turn;
    drafts[mode.value] = editor.value;
    if (!page.value || !editor.value.trim()) return fill(result, note("Choose a page, and write a selector or a script."));
    const shown = await ask("try", { url: page.value }, { [mode.value.toLowerCase()]: editor.value }).then(
      ({ rows, notes }) => [recordTable(rows, "It finds nothing on this page."), ...notes.map(note)],
      (error) => [h("p", "warning message", explain(error))],
    );
    if (mine === turn) fill(result, ...shown);
  }
  function open() {
    Object.assign(editor, { value: drafts[mode.value], rows: mode.value === "Script" ? 10 : 2 });
    run();
  }
  editor.oninput = page.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(run, 250);
  };
  open();
  return card("Playground", h("div", "bar", mode, page), editor, result);
}

/** @param {URLSearchParams} parameters */
export function pluginsView(parameters) {
  const page = h("input", { className: "grow", ariaLabel: "A stored page", placeholder: "A stored page's URL", value: parameters.get("url") ?? "" });
  const [plugins, recent] = [h("div", "stack"), h("datalist", { id: "recent-pages" })];
  page.setAttribute("list", recent.id);
  follow(plugins, "plugins", () => ({}), (answer) => {
    fill(plugins, ...answer.plugins.map(describe), !answer.plugins.length && card("Plugins", note("No plugin has read a page in this run.")));
    if (document.activeElement === page) return;
    fill(recent, ...answer.pages.map((value) => h("option", { value })));
    if (!page.value && answer.pages.length) {
      page.value = answer.pages[0];
      page.dispatchEvent(new Event("input"));
    }
  });
  return h("div", "stack", h("div", "columns", plugins, playground(page)), recent);
}
