// The browser's copy of the link graph. A node's parent is the page that led to it, and always comes before it.

/** @import { GraphResponse, PageState } from "../types" */
import { formatCount } from "../format.js";

/** @typedef {{ x: number, y: number }} Point */

/**
 * A page, or a group of pages when the graph is collapsed.
 * @typedef {object} Node
 * @property {string} url
 * @property {Node | null} parent
 * @property {Node[]} children
 * @property {number | null} depth It is null if no link from the start is known to lead to the page.
 * @property {number} failedCount How many of its pages have failed, when the graph is collapsed.
 * @property {PageState} state
 * @property {number} weight The number of its inbound links, or of its pages when the graph is collapsed.
 * @property {number} radius
 * @property {number} clusterRadius The radius of the circle of leaves around it, or 0 if there is none.
 * @property {number} x The position at which it is drawn.
 * @property {number} y
 * @property {number} targetX The position that it is moving to. It is NaN until a layout has placed the node.
 * @property {number} targetY
 * @property {boolean} isPinned Whether the user has dragged it into place.
 */

/** @typedef {[from: Node, to: Node]} Link */

const MIN_RADIUS = 4;
/** The heaviest node's radius exceeds the minimum by this much. */
const RADIUS_RANGE = 11;
/** A failed page is drawn at least this large, so that it stands out. */
const MIN_FAILED_RADIUS = 8;
/** A node needs at least this weight to reach the full radius, so that the nodes of a small graph stay small. */
const MIN_FULL_WEIGHT = 30;

const MAX_LABEL_LENGTH = 36;
/** A label that is too long keeps this many characters from its start and from its end. */
const LABEL_HEAD_LENGTH = 12;
const LABEL_TAIL_LENGTH = 22;

/**
 * Creates a node at its parent's position, from which it then moves outward.
 * @param {Node | null} parent
 * @returns {Node}
 */
function createNode(parent) {
  return {
    url: "",
    parent,
    children: [],
    depth: 0,
    failedCount: 0,
    state: "unvisited",
    weight: 0,
    radius: 0,
    clusterRadius: 0,
    x: parent?.x ?? 0,
    y: parent?.y ?? 0,
    targetX: NaN,
    targetY: NaN,
    isPinned: false,
  };
}

/** The nodes and links that the server has sent. */
export class Graph {
  /** @type {Node[]} The nodes, indexed by the server's ids. */
  nodes = [];
  /** @type {Link[]} */
  links = [];
  /** @type {Map<string, Node>} */
  byUrl = new Map();
  /** Whether the server has grouped the pages, because there are too many to draw. */
  isCollapsed = false;

  /**
   * Applies a response, which either extends the graph or replaces it. Returns whether the number of nodes changed.
   * @param {GraphResponse} response
   */
  update(response) {
    const previousByUrl = this.byUrl;
    const previousCount = this.nodes.length;
    if (!response.is_update) {
      this.nodes = [];
      this.links = [];
      this.byUrl = new Map();
      this.isCollapsed = Boolean(response.is_folded);
    }

    for (const [id, url, parentId, depth, state, weight, failedCount = 0] of response.nodes) {
      const node = this.nodes[id] ?? this.#addNode(id, parentId, previousByUrl.get(url));
      node.url = url;
      node.depth = depth;
      node.state = state;
      node.weight = weight;
      node.failedCount = failedCount;
      this.byUrl.set(url, node);
    }
    for (const [from, to] of response.links) {
      this.links.push([this.nodes[from], this.nodes[to]]);
    }

    this.#updateRadii();
    return this.nodes.length !== previousCount;
  }

  /**
   * Adds a node under its parent, and returns it.
   * @param {number} id
   * @param {number | null} parentId
   * @param {Node | undefined} previous An earlier node for the same URL. It is reused, so that it keeps its position.
   */
  #addNode(id, parentId, previous) {
    const parent = parentId === null ? null : this.nodes[parentId];
    const node = previous ?? createNode(parent);
    node.parent = parent;
    node.children = [];

    this.nodes[id] = node;
    parent?.children.push(node);
    return node;
  }

  /** Sizes each node by its weight, relative to the heaviest node. */
  #updateRadii() {
    let maxWeight = MIN_FULL_WEIGHT;
    for (const node of this.nodes) {
      maxWeight = Math.max(maxWeight, node.weight);
    }

    for (const node of this.nodes) {
      node.radius = MIN_RADIUS + RADIUS_RANGE * Math.sqrt(node.weight / maxWeight);
      if (node.state === "failed") node.radius = Math.max(node.radius, MIN_FAILED_RADIUS);
    }
  }
}

/**
 * Returns the part of a node's URL that distinguishes it from its neighbours. The host is left out if the parent has
 * the same one.
 * @param {Node} node
 */
export function nodeLabel({ url, parent, failedCount }) {
  const [host, ...segments] = url.split("/").slice(2);
  const path = `/${segments.join("/")}`;
  const parentHost = parent?.url.split("/")[2];
  const hasPath = segments.some((segment) => segment !== "");

  const label = host === parentHost && hasPath ? path : `${host}${path}`.replace(/\/$/, "");
  const clipped = `${label.slice(0, LABEL_HEAD_LENGTH)}…${label.slice(-LABEL_TAIL_LENGTH)}`;
  const failures = failedCount > 0 ? ` (${formatCount(failedCount)} failed)` : "";
  return (label.length <= MAX_LABEL_LENGTH ? label : clipped) + failures;
}
