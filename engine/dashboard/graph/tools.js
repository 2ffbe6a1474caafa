// The controls above the graph: its search, and the menu that says how it is drawn.

/** @import { Graph, Node } from "./model.js" */
/** @import { Display } from "./scene.js" */
import { Menu } from "../controls.js";
import { button, checkbox, dropdown, form, h } from "../dom.js";
import { go } from "../place.js";
import { LAYOUTS } from "./layout.js";
import { COLOR_SCHEMES } from "./scene.js";

const MAX_SEARCH_RESULTS = 8;
const GAP = { min: 1, usual: 5, max: 20 };

/**
 * Reads how the graph is to be drawn from the view's parameters. One that makes no sense has its usual value.
 * @param {URLSearchParams} parameters
 * @returns {Display}
 */
export function readDisplay(parameters) {
  const keyOf = (/** @type {object} */ table, /** @type {string} */ name) =>
    Object.keys(table).find((key) => key === parameters.get(name)) ?? Object.keys(table)[0];
  const isOn = (/** @type {string} */ name, /** @type {boolean} */ isUsuallyOn) =>
    parameters.has(name) ? parameters.get(name) === "on" : isUsuallyOn;
  return {
    layout: keyOf(LAYOUTS, "layout"),
    color: keyOf(COLOR_SCHEMES, "color"),
    gap: Math.min(GAP.max, Math.max(GAP.min, Number(parameters.get("gap")) || GAP.usual)),
    hasLabels: isOn("labels", true),
    hasAllLinks: isOn("links", false),
    isAnimated: isOn("animate", !matchMedia("(prefers-reduced-motion)").matches),
  };
}

/** @param {Display} display */
export function displayMenu(display) {
  const toggle = (/** @type {string} */ name) => (/** @type {boolean} */ isOn) => go({ [name]: isOn ? "on" : "off" });
  const slider = h("input", {
    type: "range",
    min: GAP.min,
    max: GAP.max,
    value: display.gap,
    onInput: (event) => go({ gap: event.currentTarget.value }, { isTyped: true }),
  });
  return h(
    Menu,
    { label: "Display" },
    h(
      "label",
      "",
      "Layout",
      dropdown("Layout", Object.keys(LAYOUTS), display.layout, (layout) => go({ layout })),
    ),
    h(
      "label",
      "",
      "Colour",
      dropdown("Colour", Object.keys(COLOR_SCHEMES), display.color, (color) => go({ color })),
    ),
    h("label", "", "Spacing", slider),
    checkbox("Labels", display.hasLabels, toggle("labels")),
    checkbox("All links", display.hasAllLinks, toggle("links")),
    checkbox("Animate", display.isAnimated, toggle("animate")),
  );
}

/**
 * Returns the nodes whose URLs have all the words of a text, with the shortest URL first.
 * @param {Graph} graph
 * @param {string} text
 */
export function findNodes(graph, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  // A URL holds `é` as `%c3%a9`. The URL parser encodes a word in that way.
  const spellings = words.map((word) => [word, new URL(`http://host/?${word}`).search.slice(1).toLowerCase() || word]);
  const matches = graph.nodes.filter((node) => {
    const url = node.url.toLowerCase();
    return spellings.every(([typed, encoded]) => url.includes(typed) || url.includes(encoded));
  });
  return matches.sort((a, b) => a.url.length - b.url.length);
}

/**
 * Describes the search box, with its first few matches under it. Enter opens the best match. If there is none, or the
 * graph is collapsed, the server filters the graph by the text.
 * @param {object} search
 * @param {string} search.text
 * @param {Node[]} search.matches
 * @param {Graph} search.graph
 * @param {(text: string) => void} search.onInput
 * @param {(url: string) => void} search.onOpen
 * @param {(text: string) => void} search.onFilter
 */
export function finder({ text, matches, graph, onInput, onOpen, onFilter }) {
  const input = h("input", {
    type: "search",
    name: "text",
    placeholder: "Find a URL",
    "aria-label": "Find a URL",
    value: text,
    onInput: (event) => onInput(event.currentTarget.value),
  });

  /** @param {FormData} fields They may have text that was typed since the last update. */
  function submit(fields) {
    const typed = String(fields.get("text"));
    const [best] = graph.isCollapsed ? [] : findNodes(graph, typed);
    if (best) {
      onOpen(best.url);
    } else {
      onFilter(typed.trim());
    }
  }

  const results = matches.slice(0, MAX_SEARCH_RESULTS).map(({ url, state }) => {
    return h(
      "li",
      { key: url },
      h("i", `dot ${state}`),
      button(url, () => onOpen(url), "link clip"),
    );
  });
  const filterButton = button(
    `Show only the URLs that hold “${text.trim()}”`,
    () => onFilter(text.trim()),
    "link clip",
  );
  return h("div", "finder", form(submit, input), text.trim() && h("ul", "found", results, h("li", "", filterButton)));
}
