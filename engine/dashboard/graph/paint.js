// One frame of the graph, on a 2D canvas: with no GPU that is many times faster than WebGL.

/** @import { Graph, Node } from "./model.js" */
import { labelOf } from "./model.js";

/** @typedef {{ x: number, y: number, scale: number }} Camera A place on the canvas is `x + scale * node.x`. */

/**
 * @typedef {object} Look
 * @property {(node: Node) => string} tone The name of a colour in the style sheet.
 * @property {(tone: string) => string} colour
 * @property {boolean} hasLabels
 * @property {boolean} hasAllLinks
 * @property {Node | null} selected
 * @property {Set<Node> | null} lit If there are any, the rest are dimmed.
 */

const MOST_LINES = 12_000;
const MOST_LABELS = 60;

/** @param {Node} node @param {number} scale */
export const radiusAt = (node, scale) => Math.max(node.radius * Math.min(scale, 2.2), node.state === "failed" ? 3 : 0.7);

/** @param {CanvasRenderingContext2D} pen @param {Graph} graph @param {Camera} camera @param {Look} look */
export function paint(pen, graph, { x, y, scale }, look) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const across = (/** @type {Node} */ node) => x + scale * node.x;
  const down = (/** @type {Node} */ node) => y + scale * node.y;
  const seen = graph.nodes.filter((node) => across(node) > -30 && across(node) < width + 30 && down(node) > -30 && down(node) < height + 30);

  /** @param {Node[][]} pairs @param {string} tone @param {number} alpha */
  function lines(pairs, tone, alpha) {
    Object.assign(pen, { strokeStyle: look.colour(tone), globalAlpha: alpha, lineWidth: 1 });
    // One long path would be slow to fill, since its lines cross.
    for (const [from, to] of pairs) {
      pen.beginPath();
      pen.moveTo(across(from), down(from));
      pen.lineTo(across(to), down(to));
      pen.stroke();
    }
  }

  /** @param {Node[]} nodes @param {number} alpha */
  function dots(nodes, alpha) {
    const groups = [...Map.groupBy(nodes, look.tone)].sort(([a], [b]) => +(a === "failed") - +(b === "failed"));
    for (const [tone, group] of groups) {
      Object.assign(pen, { fillStyle: look.colour(tone), globalAlpha: alpha });
      for (const node of group) {
        const radius = radiusAt(node, scale);
        if (radius < 1.6) {
          pen.fillRect(across(node) - radius, down(node) - radius, 2 * radius, 2 * radius);
        } else {
          pen.beginPath();
          pen.arc(across(node), down(node), radius, 0, 2 * Math.PI);
          pen.fill();
        }
      }
    }
  }

  /** The first that fit, and that cover no other. @param {Node[]} nodes */
  function labels(nodes) {
    /** @type {number[][]} */
    const taken = [];
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", lineJoin: "round", lineWidth: 4, globalAlpha: 1 });
    Object.assign(pen, { fillStyle: look.colour("ink"), strokeStyle: look.colour("card") });
    for (const node of nodes.slice(0, 5 * MOST_LABELS)) {
      const [text, left, top] = [labelOf(node), across(node), down(node) + Math.max(radiusAt(node, scale), node.reach * scale < 60 ? node.reach * scale - 2 : 0) + 12];
      const half = pen.measureText(text).width / 2 + 6;
      if (taken.some(([a, b, other]) => Math.abs(a - left) < half + other && Math.abs(b - top) < 20)) continue;
      pen.strokeText(text, left, top);
      pen.fillText(text, left, top);
      if (taken.push([left, top, half]) >= Math.min(MOST_LABELS, (width * height) / 25_000)) break;
    }
  }

  const { selected, lit } = look;
  pen.clearRect(0, 0, width, height);
  if (look.hasAllLinks) lines(graph.links, "soft", Math.max(0.03, Math.min(0.2, 100 / graph.links.length)));
  const branches = graph.nodes.filter((node) => node.children.length).slice(0, MOST_LINES);
  const twigs = seen.length < MOST_LINES / 4 ? seen.filter((node) => !node.children.length) : [];
  const toParent = (/** @type {Node} */ node) => (node.parent ? [[node.parent, node]] : []);
  lines(twigs.flatMap(toParent), "soft", lit ? 0.08 : 0.2);
  lines(branches.flatMap(toParent), "soft", lit ? 0.35 : 0.55);
  dots(seen, lit ? 0.5 : 1);
  if (selected && lit) lines([...lit].map((node) => [selected, node]), "accent", lit.size > 50 ? 0.25 : 0.6);
  const bright = lit ? seen.filter((node) => lit.has(node)) : seen;
  if (lit) dots(bright, 1);
  if (selected) {
    Object.assign(pen, { strokeStyle: look.colour("ink"), lineWidth: 2, globalAlpha: 1 });
    pen.beginPath();
    pen.arc(across(selected), down(selected), radiusAt(selected, scale) + 3, 0, 2 * Math.PI);
    pen.stroke();
  }
  const rank = (/** @type {Node} */ node) => (node.state === "failed" ? 50 : 0) + node.radius + Math.sqrt(node.children.length);
  const isWorthIt = (/** @type {Node} */ node) => scale > 2 || node.state === "failed" || node.children.length > 2 || radiusAt(node, scale) > 12 || (lit && lit.size < 30);
  const named = look.hasLabels ? bright.filter(isWorthIt).sort((a, b) => rank(b) - rank(a)) : [];
  labels(selected ? [selected, ...named] : named);
}
