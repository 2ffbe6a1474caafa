// The link graph's view: its controls, its search, and what is selected.

/** @import { Node } from "./model.js" */
/** @import { Picture } from "../types" */
import { follow, session } from "../api.js";
import { button, choice, fill, form, h, labelled, searchBox } from "../dom.js";
import { count } from "../format.js";
import { GraphCanvas } from "./canvas.js";
import { demandForm, details } from "./details.js";
import { LAYOUTS } from "./layout.js";
import { Graph } from "./model.js";

const DEEPEST_TONE = 5;

/** @type {Record<string, { tone: (node: Node) => string, legend: Record<string, string> }>} */
const COLOURINGS = {
  Status: {
    tone: (node) => node.state,
    legend: { fetched: "Fetched", redirected: "Redirected", failed: "Failed", queued: "Queued", unvisited: "Not visited" },
  },
  Depth: {
    tone: (node) => `depth-${Math.min(node.depth, DEEPEST_TONE)}`,
    legend: Object.fromEntries(["0", "1", "2", "3", "4", "5 or more"].map((label, depth) => [`depth-${depth}`, `Depth ${label}`])),
  },
};

/** A canvas cannot read `light-dark()`, so an element resolves it. @param {HTMLElement} probe */
function palette(probe) {
  return (/** @type {string} */ tone) => {
    probe.className = tone;
    return getComputedStyle(probe).color;
  };
}

/** @param {URLSearchParams} parameters */
export function graphView(parameters) {
  const graph = new Graph();
  const [legend, notice, found, probe] = [h("div", "legend"), h("div", { className: "notice", role: "status" }), h("ul", "found"), h("i", "")];
  const panel = h("aside", { hidden: true, ariaLabel: "The selected page", tabIndex: -1 });
  let [mark, filter, selected, neighbours] = ["", "", "", /** @type {string[]} */ ([])];
  /** @type {Node[] | null} */
  let matches = null;

  const redraw = () => canvas.redraw();
  /** @param {boolean} checked @param {() => void} onchange */
  const box = (checked, onchange) => h("input", { type: "checkbox", checked, onchange });
  const [layout, colouring] = [choice("Layout", Object.keys(LAYOUTS), rearrange), choice("Colour", Object.keys(COLOURINGS), showLegend)];
  const gap = h("input", { type: "range", min: "1", max: "20", value: "5", oninput: () => applySettings(0.5) });
  const [labels, allLinks] = [box(true, redraw), box(false, redraw)];
  const animate = box(!matchMedia("(prefers-reduced-motion)").matches, () => applySettings(0.1));
  const search = searchBox("Find a URL", showMatches);

  function look() {
    const near = selected ? [selected, ...neighbours].flatMap((url) => graph.byUrl.get(url) ?? []) : matches;
    const { tone } = COLOURINGS[colouring.value];
    const lit = near?.length ? new Set(near) : null;
    return { tone, colour: palette(probe), hasLabels: labels.checked, hasAllLinks: allLinks.checked, selected: graph.byUrl.get(selected) ?? null, lit };
  }
  const canvas = new GraphCanvas(graph, look, (node) => choose(node?.url ?? null));

  /** @param {number} heat */
  function applySettings(heat) {
    canvas.settings = { layout: layout.value, gap: gap.valueAsNumber, isAnimated: animate.checked };
    canvas.arrange(heat);
  }

  function rearrange() {
    for (const node of graph.nodes) Object.assign(node, { isPinned: false, goalX: NaN, goalY: NaN });
    applySettings(1);
    canvas.fit();
  }

  function showLegend() {
    const entries = Object.entries(COLOURINGS[colouring.value].legend).map(([tone, name]) => h("span", "", h("i", `dot ${tone}`), name));
    fill(legend, ...entries, h("span", "", `${count(graph.nodes.length)} nodes, sized by ${graph.isFolded ? "pages" : "links in"}`));
    redraw();
  }

  /** A folded node opens. @param {string | null} url */
  function choose(url) {
    if (url && graph.isFolded && graph.byUrl.has(url)) setFilter(url);
    else select(url);
  }

  /** @param {string | null} url */
  function select(url) {
    const hadFocus = panel.contains(document.activeElement) || found.contains(document.activeElement);
    [selected, neighbours, panel.hidden] = [url ?? "", [], !url];
    found.replaceChildren();
    panel.replaceChildren(...(url ? details(url, goTo, (page) => {
      neighbours = [...page.in.nodes, ...page.out.nodes].map((node) => node.url);
      redraw();
    }) : []));
    if (hadFocus) (url ? panel : canvas.element).focus({ preventScroll: true });
    redraw();
  }

  /** @param {string | null} url */
  function goTo(url) {
    const node = graph.byUrl.get(url ?? "");
    [search.value, matches] = ["", null];
    select(url);
    if (node) canvas.centreOn(node);
  }

  /** @param {string} text */
  function setFilter(text) {
    [filter, mark, search.value] = [text, "", ""];
    showMatches();
    canvas.fit();
    refresh();
  }

  function showMatches() {
    const text = search.value.trim().toLowerCase();
    matches = text ? graph.nodes.filter((node) => node.url.toLowerCase().includes(text)).sort((a, b) => a.url.length - b.url.length) : null;
    const rows = (matches ?? []).slice(0, 8).map(({ url, state }) => [h("i", `dot ${state}`), button(url, () => (graph.isFolded ? choose : goTo)(url), "link clip")]);
    if (text) rows.push([button(`Show only the URLs that hold “${text}”`, () => setFilter(text), "link clip")]);
    fill(found, ...rows.map((row) => h("li", "", ...row)));
    redraw();
  }

  /** @param {Picture} picture */
  function show(picture) {
    const [before, wanted] = [graph.nodes.length, parameters.get("url")];
    mark = picture.mark;
    if (picture.is_update && !picture.nodes.length) return;
    const hasGrown = graph.take(picture);
    applySettings(hasGrown ? Math.min(1, 0.25 + Math.abs(1 - before / graph.nodes.length)) : 0.05);
    fill(notice, picture.notice, filter && button("Show all", () => setFilter(""), "link"));
    showLegend();
    if (wanted && !before) goTo(wanted);
  }

  const refresh = follow(legend, "graph", () => ({ mark, q: filter }), show);
  const newUrl = h("input", { placeholder: "https://…", ariaLabel: "A URL to crawl", required: true });
  const tools = h(
    "div",
    "bar tools",
    h("div", "finder", form(() => (matches?.length && !graph.isFolded ? goTo(matches[0].url) : setFilter(search.value)), search), found),
    ...Object.entries({ Layout: layout, Colour: colouring, Spacing: gap, Labels: labels, "All links": allLinks, Animate: animate }).map(([name, control]) => labelled(name, control)),
    h("span", "grow"),
    session.canCommand && demandForm("Crawl", () => newUrl.value, newUrl),
  );
  /** @param {string} sign @param {string} ariaLabel @param {() => void} onclick */
  const lens = (sign, ariaLabel, onclick) => h("button", { ariaLabel, title: ariaLabel, onclick }, sign);
  const lenses = h("div", "lenses", lens("+", "Zoom in", () => canvas.zoom(1.5)), lens("−", "Zoom out", () => canvas.zoom(1 / 1.5)), lens("Fit", "Fit it all in", () => canvas.fit()));
  const view = h("div", "graph", tools, h("div", "stage", canvas.element, notice, legend, lenses, probe), panel);
  view.onkeydown = (event) => void (event.key === "Escape" && select(null));
  const onTheme = () => (view.isConnected ? redraw() : removeEventListener("themechange", onTheme));
  addEventListener("themechange", onTheme);
  return view;
}
