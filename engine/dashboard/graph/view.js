// The Graph view: its controls, its search and its selection. The selection is a URL, so it outlasts any one node.

/** @import { Node } from "./model.js" */
/** @import { PaintOptions } from "./paint.js" */
/** @import { GraphResponse, Page } from "../types" */
import { poll, session } from "../api.js";
import { button, checkbox, dropdown, form, h, labelled, searchBox, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { GraphCanvas } from "./canvas.js";
import { crawlForm, pageDetails } from "./details.js";
import { LAYOUTS } from "./layout.js";
import { Graph } from "./model.js";

/** Pages at this depth and deeper share one colour. */
const MAX_COLORED_DEPTH = 5;
const MAX_SEARCH_RESULTS = 8;
const BUTTON_ZOOM_FACTOR = 1.5;

/** The temperature at which the layout starts again after each kind of change. A higher one moves the nodes further. */
const TEMPERATURES = { reset: 1, spacing: 0.5, newNodes: 0.25, animation: 0.1, sameNodes: 0.05 };

/**
 * The ways to colour nodes, by the name in the Colour menu. A legend has the label for each colour class.
 * @type {Record<string, { colorClass: (node: Node) => string, legend: Record<string, string> }>}
 */
const COLOR_SCHEMES = {
  Status: {
    colorClass: (node) => node.state,
    legend: {
      fetched: "Fetched",
      redirected: "Redirected",
      failed: "Failed",
      queued: "Queued",
      unvisited: "Not visited",
    },
  },
  Depth: {
    colorClass: (node) => `depth-${Math.min(node.depth, MAX_COLORED_DEPTH)}`,
    legend: {
      "depth-0": "Depth 0",
      "depth-1": "Depth 1",
      "depth-2": "Depth 2",
      "depth-3": "Depth 3",
      "depth-4": "Depth 4",
      "depth-5": "Depth 5 or more",
    },
  },
};

/**
 * Builds the buttons that zoom a canvas.
 * @param {GraphCanvas} canvas
 */
function zoomButtons(canvas) {
  /**
   * @param {string} text
   * @param {string} description
   * @param {() => void} onclick
   */
  function zoomButton(text, description, onclick) {
    return h("button", { ariaLabel: description, title: description, onclick }, text);
  }

  return h(
    "div",
    "lenses",
    zoomButton("+", "Zoom in", () => canvas.zoom(BUTTON_ZOOM_FACTOR)),
    zoomButton("−", "Zoom out", () => canvas.zoom(1 / BUTTON_ZOOM_FACTOR)),
    zoomButton("Fit", "Fit it all in", () => canvas.fit()),
  );
}

/** The elements and the state of the Graph view. */
class GraphView {
  #graph = new Graph();
  #canvas = new GraphCanvas(
    this.#graph,
    () => this.#paintOptions(),
    (node) => this.#onCanvasClick(node),
  );

  #legend = h("div", "legend");
  #notice = h("div", { className: "notice", role: "status" });
  #searchResults = h("ul", "found");
  #panel = h("aside", { hidden: true, ariaLabel: "The selected page", tabIndex: -1 });
  /** A canvas cannot read the style sheet's `light-dark()` colours, so this empty element resolves them. */
  #colorProbe = h("i", "");

  #search = searchBox("Find a URL", () => this.#showMatches());
  #layoutMenu = dropdown("Layout", Object.keys(LAYOUTS), () => this.#resetLayout());
  #colorMenu = dropdown("Colour", Object.keys(COLOR_SCHEMES), () => this.#showLegend());
  #spacingSlider = h("input", {
    type: "range",
    min: "1",
    max: "20",
    value: "5",
    oninput: () => this.#applySettings(TEMPERATURES.spacing),
  });
  #labelsBox = checkbox(true, () => this.#canvas.redraw());
  #allLinksBox = checkbox(false, () => this.#canvas.redraw());
  #animateBox = checkbox(!matchMedia("(prefers-reduced-motion)").matches, () => {
    this.#applySettings(TEMPERATURES.animation);
  });

  /** The `mark` of the last response. While it is empty, the server sends the whole graph. */
  #cursor = "";
  /** The server sends only the URLs that contain this text. */
  #filter = "";
  /** The URL that the panel describes. It is empty while the panel is closed. */
  #selectedUrl = "";
  /** @type {string[]} The URLs that link to the selected page, or that it links to. */
  #neighbourUrls = [];
  /** @type {Node[]} The nodes that match the search box, with the shortest URL first. */
  #matches = [];
  #initialUrl;
  #refresh;

  /** @param {string | null} initialUrl The page to select once the graph has loaded. */
  constructor(initialUrl) {
    this.#initialUrl = initialUrl;
    const getQuery = () => ({ mark: this.#cursor, q: this.#filter });
    this.#refresh = poll(this.#legend, "graph", getQuery, (response) => this.#showResponse(response));

    const canvas = this.#canvas;
    const stage = h("div", "stage", canvas.element, this.#notice, this.#legend, zoomButtons(canvas), this.#colorProbe);
    this.element = h("div", "graph", this.#toolbar(), stage, this.#panel);
    this.element.onkeydown = (event) => {
      if (event.key === "Escape") this.#select(null);
    };

    const onThemeChange = () => {
      if (this.element.isConnected) {
        canvas.redraw();
      } else {
        removeEventListener("themechange", onThemeChange);
      }
    };
    addEventListener("themechange", onThemeChange);
  }

  #toolbar() {
    const searchForm = form(() => this.#submitSearch(), this.#search);
    const urlInput = h("input", { placeholder: "https://…", ariaLabel: "A URL to crawl", required: true });
    return h(
      "div",
      "bar tools",
      h("div", "finder", searchForm, this.#searchResults),
      labelled("Layout", this.#layoutMenu),
      labelled("Colour", this.#colorMenu),
      labelled("Spacing", this.#spacingSlider),
      labelled("Labels", this.#labelsBox),
      labelled("All links", this.#allLinksBox),
      labelled("Animate", this.#animateBox),
      h("span", "grow"),
      session.canCommand && crawlForm("Crawl", () => urlInput.value, urlInput),
    );
  }

  /** Returns the selected node and its neighbours, or the search's matches if nothing is selected. */
  #highlightedNodes() {
    if (!this.#selectedUrl) return this.#matches;

    const urls = [this.#selectedUrl, ...this.#neighbourUrls];
    return urls.map((url) => this.#graph.byUrl.get(url)).filter((node) => node !== undefined);
  }

  /** @returns {PaintOptions} */
  #paintOptions() {
    const highlighted = this.#highlightedNodes();
    return {
      colorClass: COLOR_SCHEMES[this.#colorMenu.value].colorClass,
      resolveColor: (colorClass) => this.#resolveColor(colorClass),
      showLabels: this.#labelsBox.checked,
      showAllLinks: this.#allLinksBox.checked,
      selected: this.#graph.byUrl.get(this.#selectedUrl) ?? null,
      highlighted: highlighted.length > 0 ? new Set(highlighted) : null,
    };
  }

  /** @param {string} colorClass */
  #resolveColor(colorClass) {
    this.#colorProbe.className = colorClass;
    return getComputedStyle(this.#colorProbe).color;
  }

  /**
   * Passes the controls' values to the canvas, and starts the layout again.
   * @param {number} temperature
   */
  #applySettings(temperature) {
    this.#canvas.settings = {
      layout: this.#layoutMenu.value,
      gap: this.#spacingSlider.valueAsNumber,
      isAnimated: this.#animateBox.checked,
    };
    this.#canvas.startLayout(temperature);
  }

  /** Unpins every node, and lays the graph out from the beginning. */
  #resetLayout() {
    for (const node of this.#graph.nodes) {
      node.isPinned = false;
      node.targetX = NaN;
      node.targetY = NaN;
    }
    this.#applySettings(TEMPERATURES.reset);
    this.#canvas.fit();
  }

  #showLegend() {
    const { legend } = COLOR_SCHEMES[this.#colorMenu.value];
    const entries = Object.entries(legend).map(([color, label]) => h("span", "", h("i", `dot ${color}`), label));
    const sizedBy = this.#graph.isCollapsed ? "pages" : "links in";
    const caption = `${formatCount(this.#graph.nodes.length)} nodes, sized by ${sizedBy}`;

    setChildren(this.#legend, ...entries, h("span", "", caption));
    this.#canvas.redraw();
  }

  /** @param {Node | null} node */
  #onCanvasClick(node) {
    this.#expandOrSelect(node?.url ?? null);
  }

  /**
   * Shows the pages inside a collapsed node. Any other URL is selected.
   * @param {string | null} url
   */
  #expandOrSelect(url) {
    if (url && this.#graph.isCollapsed && this.#graph.byUrl.has(url)) {
      this.#setFilter(url);
    } else {
      this.#select(url);
    }
  }

  /**
   * Opens the panel for a URL, or closes it for null.
   * @param {string | null} url
   */
  #select(url) {
    const focused = document.activeElement;
    const removesFocusedElement = this.#panel.contains(focused) || this.#searchResults.contains(focused);

    this.#selectedUrl = url ?? "";
    this.#neighbourUrls = [];
    this.#panel.hidden = !url;
    this.#searchResults.replaceChildren();
    if (url) {
      const contents = pageDetails(
        url,
        (linkedUrl) => this.#goTo(linkedUrl),
        (page) => this.#highlightNeighbours(page),
      );
      this.#panel.replaceChildren(...contents);
    } else {
      this.#panel.replaceChildren();
    }

    if (removesFocusedElement) {
      const nextFocus = url ? this.#panel : this.#canvas.element;
      nextFocus.focus({ preventScroll: true });
    }
    this.#canvas.redraw();
  }

  /** @param {Page} page */
  #highlightNeighbours(page) {
    this.#neighbourUrls = [...page.in.nodes, ...page.out.nodes].map((node) => node.url);
    this.#canvas.redraw();
  }

  /**
   * Clears the search, selects a URL, and centres the camera on its node if the graph has one.
   * @param {string | null} url
   */
  #goTo(url) {
    this.#search.value = "";
    this.#matches = [];
    this.#select(url);

    const node = this.#graph.byUrl.get(url ?? "");
    if (node) this.#canvas.centreOn(node);
  }

  /**
   * Loads the graph again, with only the URLs that contain `text`.
   * @param {string} text
   */
  #setFilter(text) {
    this.#filter = text;
    this.#cursor = "";
    this.#search.value = "";
    this.#showMatches();
    this.#canvas.fit();
    this.#refresh();
  }

  /** Goes to the best match. If there is none, or the graph is collapsed, the server filters by the text. */
  #submitSearch() {
    if (this.#matches.length > 0 && !this.#graph.isCollapsed) {
      this.#goTo(this.#matches[0].url);
    } else {
      this.#setFilter(this.#search.value);
    }
  }

  /** @param {Node} node */
  #searchResult({ url, state }) {
    const open = () => {
      if (this.#graph.isCollapsed) {
        this.#expandOrSelect(url);
      } else {
        this.#goTo(url);
      }
    };
    return h("li", "", h("i", `dot ${state}`), button(url, open, "link clip"));
  }

  /** Highlights the nodes that match the search box, and lists the first few under it. */
  #showMatches() {
    const text = this.#search.value.trim().toLowerCase();
    if (text) {
      this.#matches = this.#graph.nodes.filter((node) => node.url.toLowerCase().includes(text));
      this.#matches.sort((a, b) => a.url.length - b.url.length);

      const results = this.#matches.slice(0, MAX_SEARCH_RESULTS).map((node) => this.#searchResult(node));
      const filterButton = button(`Show only the URLs that hold “${text}”`, () => this.#setFilter(text), "link clip");
      setChildren(this.#searchResults, ...results, h("li", "", filterButton));
    } else {
      this.#matches = [];
      setChildren(this.#searchResults);
    }
    this.#canvas.redraw();
  }

  /** @param {GraphResponse} response */
  #showResponse(response) {
    this.#cursor = response.mark;
    if (response.is_update && response.nodes.length === 0) return;

    const previousCount = this.#graph.nodes.length;
    const countChanged = this.#graph.update(response);
    if (countChanged) {
      // The more of the graph has changed, the further its nodes may move.
      const changedFraction = Math.abs(1 - previousCount / this.#graph.nodes.length);
      this.#applySettings(Math.min(1, TEMPERATURES.newNodes + changedFraction));
    } else {
      this.#applySettings(TEMPERATURES.sameNodes);
    }

    const showAllButton = this.#filter && button("Show all", () => this.#setFilter(""), "link");
    setChildren(this.#notice, response.notice, showAllButton);
    this.#showLegend();
    if (this.#initialUrl && previousCount === 0) this.#goTo(this.#initialUrl);
  }
}

/**
 * Builds the Graph view.
 * @param {URLSearchParams} parameters Its `url` is the page to select first.
 */
export function graphView(parameters) {
  return new GraphView(parameters.get("url")).element;
}
