// The graph and its canvas, which change too often and are too large to be described anew at each update.

/** @import { Node } from "./model.js" */
/** @import { PaintOptions } from "./paint.js" */
/** @import { GraphResponse } from "../types" */
import { GraphCanvas } from "./canvas.js";
import { Graph } from "./model.js";

/**
 * How the user wants the graph drawn.
 * @typedef {object} Display
 * @property {string} layout A key of `LAYOUTS`.
 * @property {string} color A key of `COLOR_SCHEMES`.
 * @property {number} gap The space between nodes.
 * @property {boolean} hasLabels
 * @property {boolean} hasAllLinks
 * @property {boolean} isAnimated
 */

/** Pages at this depth and deeper share one colour. */
const MAX_COLORED_DEPTH = 5;

/** The temperature at which the layout starts again after each kind of change. A higher one moves the nodes further. */
const TEMPERATURES = { reset: 1, spacing: 0.5, newNodes: 0.25, animation: 0.1, sameNodes: 0.05 };

/**
 * The ways to colour nodes, by the name in the Colour menu. A legend has the label for each colour class.
 * @type {Record<string, { colorClass: (node: Node) => string, legend: Record<string, string> }>}
 */
export const COLOR_SCHEMES = {
  Status: {
    colorClass: (node) => node.state,
    legend: {
      fetched: "Fetched",
      redirected: "Redirected",
      failed: "Failed",
      unchecked: "Could not be checked",
      queued: "Queued",
      unvisited: "Not visited",
    },
  },
  Depth: {
    colorClass: (node) => (node.depth === null ? "unvisited" : `depth-${Math.min(node.depth, MAX_COLORED_DEPTH)}`),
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

/** What the canvas shows. The selection is a URL, so it outlasts any one node. */
export class Scene {
  graph = new Graph();
  canvas;
  /** A canvas cannot read the style sheet's `light-dark()` colours, so this empty element resolves them. */
  colorProbe = document.createElement("i");

  #display;
  #selectedUrl = "";
  /** @type {string[]} The selected page's neighbours, or the matches of a search. */
  #highlightedUrls = [];
  /** The URL to centre on as soon as the graph has its node. */
  #awaitedUrl = "";

  /**
   * @param {Display} display
   * @param {(node: Node | null) => void} onClick It receives the clicked node, or null for a click on the background.
   */
  constructor(display, onClick) {
    this.#display = display;
    this.canvas = new GraphCanvas(this.graph, () => this.#paintOptions(), onClick);
  }

  /** @param {Display} display */
  setDisplay(display) {
    const previous = this.#display;
    this.#display = display;
    if (display.layout !== previous.layout) {
      this.#resetLayout();
    } else if (display.gap !== previous.gap) {
      this.#startLayout(TEMPERATURES.spacing);
    } else if (display.isAnimated !== previous.isAnimated) {
      this.#startLayout(TEMPERATURES.animation);
    }
    this.canvas.redraw();
  }

  /**
   * @param {string} selectedUrl It is empty if nothing is selected.
   * @param {string[]} highlightedUrls
   */
  highlight(selectedUrl, highlightedUrls) {
    this.#selectedUrl = selectedUrl;
    this.#highlightedUrls = selectedUrl ? [selectedUrl, ...highlightedUrls] : highlightedUrls;
    this.canvas.redraw();
  }

  /**
   * Centres the camera on a URL's node, now or when that arrives.
   * @param {string} url
   */
  centreOn(url) {
    const node = this.graph.byUrl.get(url);
    this.#awaitedUrl = node ? "" : url;
    if (node) this.canvas.centreOn(node);
  }

  /** @param {GraphResponse} response */
  update(response) {
    const previousCount = this.graph.nodes.length;
    const countChanged = this.graph.update(response);
    // The more of the graph has changed, the further its nodes may move.
    const changedFraction = Math.abs(1 - previousCount / this.graph.nodes.length);
    this.#startLayout(countChanged ? Math.min(1, TEMPERATURES.newNodes + changedFraction) : TEMPERATURES.sameNodes);
    this.centreOn(this.#awaitedUrl);
  }

  /** @param {number} temperature */
  #startLayout(temperature) {
    const { layout, gap, isAnimated } = this.#display;
    this.canvas.settings = { layout, gap, isAnimated };
    this.canvas.startLayout(temperature);
  }

  /** Unpins every node, and lays the graph out from the beginning. */
  #resetLayout() {
    for (const node of this.graph.nodes) {
      node.isPinned = false;
      node.targetX = NaN;
      node.targetY = NaN;
    }
    this.#startLayout(TEMPERATURES.reset);
    this.canvas.fit();
  }

  /** @returns {PaintOptions} */
  #paintOptions() {
    const highlighted = this.#highlightedUrls.flatMap((url) => this.graph.byUrl.get(url) ?? []);
    return {
      colorClass: COLOR_SCHEMES[this.#display.color].colorClass,
      resolveColor: (colorClass) => this.#resolveColor(colorClass),
      showLabels: this.#display.hasLabels,
      showAllLinks: this.#display.hasAllLinks,
      selected: this.graph.byUrl.get(this.#selectedUrl) ?? null,
      highlighted: highlighted.length > 0 ? new Set(highlighted) : null,
    };
  }

  /** @param {string} colorClass */
  #resolveColor(colorClass) {
    this.colorProbe.className = colorClass;
    return getComputedStyle(this.colorProbe).color;
  }
}
