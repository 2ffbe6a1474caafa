// Draws one frame of the graph. It uses a 2D canvas, which is many times faster than WebGL when there is no GPU.

/** @import { Graph, Link, Node } from "./model.js" */
import { nodeLabel } from "./model.js";

/**
 * The mapping from the graph to the canvas: a node is drawn at `camera.x + camera.scale * node.x`, and likewise for y.
 * @typedef {{ x: number, y: number, scale: number }} Camera
 */

/**
 * @typedef {object} PaintOptions
 * @property {(node: Node) => string} colorClass Returns the name of a node's colour class in the style sheet.
 * @property {(colorClass: string) => string} resolveColor Returns the CSS colour that a class has in this theme.
 * @property {boolean} showLabels
 * @property {boolean} showAllLinks Whether to draw every link, and not only those from a parent to its children.
 * @property {Node | null} selected
 * @property {Set<Node> | null} highlighted If this is set, all other nodes are dimmed.
 */

/** The limit on lines to nodes that have children. */
const MAX_BRANCH_LINES = 12_000;
/** Lines to leaves are drawn only while fewer nodes than this are visible. */
const MAX_NODES_WITH_LEAF_LINES = MAX_BRANCH_LINES / 4;
/** A node counts as visible if its centre is within this distance of the canvas. */
const VISIBLE_MARGIN_PX = 30;

/** Nodes stop growing when the user zooms in past this scale. */
const MAX_NODE_SCALE = 2.2;
const MIN_RADIUS_PX = 0.7;
const MIN_FAILED_RADIUS_PX = 3;
/** A smaller node is drawn as a square, which is faster and looks the same. */
const MIN_CIRCLE_RADIUS_PX = 1.6;
const SELECTION_RING_GAP_PX = 3;

const MAX_LABELS = 60;
/** Only this many nodes are tried, since most labels in a dense graph would overlap. */
const MAX_LABEL_CANDIDATES = 5 * MAX_LABELS;
/** A small canvas gets fewer labels: one for each area of this many square pixels. */
const AREA_PER_LABEL = 25_000;
const LABEL_FONT_PX = 12;
const LABEL_PADDING_PX = 6;
const LABEL_LINE_HEIGHT_PX = 20;
/** A node's label goes under its whole cluster if the cluster's radius is less than this. */
const SMALL_CLUSTER_RADIUS_PX = 60;

/**
 * Returns the radius in pixels with which a node is drawn.
 * @param {Node} node
 * @param {number} scale
 */
export function screenRadius(node, scale) {
  const minRadius = node.state === "failed" ? MIN_FAILED_RADIUS_PX : MIN_RADIUS_PX;
  return Math.max(node.radius * Math.min(scale, MAX_NODE_SCALE), minRadius);
}

/** Draws lines, nodes and labels on a canvas, as one camera sees them. */
class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Camera} camera
   * @param {PaintOptions} options
   */
  constructor(context, camera, options) {
    this.context = context;
    this.camera = camera;
    this.options = options;
    this.width = context.canvas.clientWidth;
    this.height = context.canvas.clientHeight;
  }

  /** @param {Node} node */
  screenX(node) {
    return this.camera.x + this.camera.scale * node.x;
  }

  /** @param {Node} node */
  screenY(node) {
    return this.camera.y + this.camera.scale * node.y;
  }

  /** @param {Node} node */
  isVisible(node) {
    const x = this.screenX(node);
    const y = this.screenY(node);
    const margin = VISIBLE_MARGIN_PX;
    return x > -margin && x < this.width + margin && y > -margin && y < this.height + margin;
  }

  /**
   * @param {Link[]} links
   * @param {string} colorClass
   * @param {number} opacity
   */
  drawLinks(links, colorClass, opacity) {
    const { context } = this;
    context.strokeStyle = this.options.resolveColor(colorClass);
    context.globalAlpha = opacity;
    context.lineWidth = 1;

    // Each line is its own path. One long path would be slow to draw, since its lines cross.
    for (const [from, to] of links) {
      context.beginPath();
      context.moveTo(this.screenX(from), this.screenY(from));
      context.lineTo(this.screenX(to), this.screenY(to));
      context.stroke();
    }
  }

  /**
   * Draws nodes one colour at a time. Failed pages come last, so that nothing covers them.
   * @param {Node[]} nodes
   * @param {number} opacity
   */
  drawNodes(nodes, opacity) {
    const groups = Map.groupBy(nodes, this.options.colorClass);
    for (const [colorClass, group] of groups) {
      if (colorClass !== "failed") this.drawNodeGroup(group, colorClass, opacity);
    }

    const failed = groups.get("failed");
    if (failed) this.drawNodeGroup(failed, "failed", opacity);
  }

  /**
   * @param {Node[]} nodes
   * @param {string} colorClass
   * @param {number} opacity
   */
  drawNodeGroup(nodes, colorClass, opacity) {
    const { context } = this;
    context.fillStyle = this.options.resolveColor(colorClass);
    context.globalAlpha = opacity;

    for (const node of nodes) {
      const x = this.screenX(node);
      const y = this.screenY(node);
      const radius = screenRadius(node, this.camera.scale);
      if (radius < MIN_CIRCLE_RADIUS_PX) {
        context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      } else {
        context.beginPath();
        context.arc(x, y, radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }

  /** @param {Node} node */
  drawSelectionRing(node) {
    const { context } = this;
    context.strokeStyle = this.options.resolveColor("ink");
    context.lineWidth = 2;
    context.globalAlpha = 1;

    const radius = screenRadius(node, this.camera.scale) + SELECTION_RING_GAP_PX;
    context.beginPath();
    context.arc(this.screenX(node), this.screenY(node), radius, 0, 2 * Math.PI);
    context.stroke();
  }

  /**
   * Returns the y position of a label's baseline, which is under the node or under its cluster.
   * @param {Node} node
   */
  labelBaseline(node) {
    const { scale } = this.camera;
    const clusterRadius = node.clusterRadius * scale;
    let offset = screenRadius(node, scale);
    if (clusterRadius < SMALL_CLUSTER_RADIUS_PX) offset = Math.max(offset, clusterRadius - 2);
    return this.screenY(node) + offset + LABEL_FONT_PX;
  }

  /**
   * Labels nodes in order until the limit is reached, and skips each label that would overlap an earlier one.
   * @param {Node[]} nodes
   */
  drawLabels(nodes) {
    const { context } = this;
    context.font = `${LABEL_FONT_PX}px system-ui, sans-serif`;
    context.textAlign = "center";
    context.lineJoin = "round";
    context.lineWidth = 4;
    context.globalAlpha = 1;
    context.fillStyle = this.options.resolveColor("ink");
    // An outline in the background's colour keeps the text readable over lines and nodes.
    context.strokeStyle = this.options.resolveColor("card");

    const maxLabels = Math.min(MAX_LABELS, (this.width * this.height) / AREA_PER_LABEL);
    /** @type {LabelBox[]} */
    const drawn = [];
    for (const node of nodes.slice(0, MAX_LABEL_CANDIDATES)) {
      const text = nodeLabel(node);
      const halfWidth = context.measureText(text).width / 2 + LABEL_PADDING_PX;
      const box = { x: this.screenX(node), y: this.labelBaseline(node), halfWidth };
      if (drawn.some((other) => labelsOverlap(box, other))) continue;

      context.strokeText(text, box.x, box.y);
      context.fillText(text, box.x, box.y);
      drawn.push(box);
      if (drawn.length >= maxLabels) break;
    }
  }
}

/** @typedef {{ x: number, y: number, halfWidth: number }} LabelBox The space that a centred label takes. */

/**
 * @param {LabelBox} a
 * @param {LabelBox} b
 */
function labelsOverlap(a, b) {
  return Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth && Math.abs(a.y - b.y) < LABEL_LINE_HEIGHT_PX;
}

/**
 * Returns a score that is higher for a node whose label matters more.
 * @param {Node} node
 */
function labelPriority(node) {
  const failureBonus = node.state === "failed" ? 50 : 0;
  return failureBonus + node.radius + Math.sqrt(node.children.length);
}

/**
 * Chooses the nodes that deserve a label, with the most important first.
 * @param {Node[]} nodes
 * @param {number} scale
 * @param {Set<Node> | null} highlighted
 */
function labelCandidates(nodes, scale, highlighted) {
  const isZoomedIn = scale > 2;
  const hasFewHighlights = highlighted !== null && highlighted.size < 30;

  const candidates = nodes.filter((node) => {
    if (isZoomedIn || hasFewHighlights) return true;
    return node.state === "failed" || node.children.length > 2 || screenRadius(node, scale) > 12;
  });
  return candidates.sort((a, b) => labelPriority(b) - labelPriority(a));
}

/**
 * Returns the link from its parent to each node that has one.
 * @param {Node[]} nodes
 */
function parentLinks(nodes) {
  /** @type {Link[]} */
  const links = [];
  for (const node of nodes) {
    if (node.parent) links.push([node.parent, node]);
  }
  return links;
}

/**
 * Draws the links that lie behind the nodes.
 * @param {Painter} painter
 * @param {Graph} graph
 * @param {Node[]} visibleNodes
 */
function drawBackgroundLinks(painter, graph, visibleNodes) {
  const { showAllLinks, highlighted } = painter.options;
  if (showAllLinks) {
    // The more links there are, the fainter each one is.
    const opacity = Math.max(0.03, Math.min(0.2, 100 / graph.links.length));
    painter.drawLinks(graph.links, "soft", opacity);
  }

  if (visibleNodes.length < MAX_NODES_WITH_LEAF_LINES) {
    const leaves = visibleNodes.filter((node) => node.children.length === 0);
    painter.drawLinks(parentLinks(leaves), "soft", highlighted ? 0.08 : 0.2);
  }

  const branches = graph.nodes.filter((node) => node.children.length > 0).slice(0, MAX_BRANCH_LINES);
  painter.drawLinks(parentLinks(branches), "soft", highlighted ? 0.35 : 0.55);
}

/**
 * Clears the canvas and draws the graph: first the links, then the nodes, the highlights and the labels.
 * @param {CanvasRenderingContext2D} context
 * @param {Graph} graph
 * @param {Camera} camera
 * @param {PaintOptions} options
 */
export function paint(context, graph, camera, options) {
  const { selected, highlighted } = options;
  const painter = new Painter(context, camera, options);
  const visibleNodes = graph.nodes.filter((node) => painter.isVisible(node));

  context.clearRect(0, 0, painter.width, painter.height);
  drawBackgroundLinks(painter, graph, visibleNodes);
  painter.drawNodes(visibleNodes, highlighted ? 0.5 : 1);

  let undimmedNodes = visibleNodes;
  if (highlighted) {
    if (selected) {
      /** @type {Link[]} */
      const links = [...highlighted].map((node) => [selected, node]);
      painter.drawLinks(links, "accent", highlighted.size > 50 ? 0.25 : 0.6);
    }
    undimmedNodes = visibleNodes.filter((node) => highlighted.has(node));
    painter.drawNodes(undimmedNodes, 1);
  }
  if (selected) painter.drawSelectionRing(selected);

  const nodesToLabel = options.showLabels ? labelCandidates(undimmedNodes, camera.scale, highlighted) : [];
  if (selected) nodesToLabel.unshift(selected);
  painter.drawLabels(nodesToLabel);
}
