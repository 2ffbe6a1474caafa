// Where each node should go. A layout's `step` moves the goals, and returns whether it has more to do.

/** @import { Graph, Node } from "./model.js" */
/** @import { Body } from "./forces.js" */
import { repel } from "./forces.js";

/** @typedef {{ step: () => boolean }} Layout */
/** @typedef {Body & { node: Node | null, parent: Hub | null, links: number, leaves: [Node, number, number][] }} Hub */

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

/** Packs leaves around their hub as a sunflower packs its seeds. @param {Hub} hub @param {Node[]} leaves @param {number} gap */
function pack(hub, leaves, gap) {
  let area = ((hub.node?.radius ?? 0) + gap + 5) ** 2;
  leaves.forEach((leaf, at) => {
    const room = 0.4 * (2 * leaf.radius + gap) ** 2;
    const distance = Math.sqrt(area + room);
    area += room;
    hub.leaves.push([leaf, distance * Math.cos(at * GOLDEN_ANGLE), distance * Math.sin(at * GOLDEN_ANGLE)]);
  });
  hub.reach = Math.sqrt(area) + gap;
  if (hub.node) hub.node.reach = leaves.length ? hub.reach : 0;
}

/**
 * Only pages that led to others are moved by forces. The rest, which are most, ride around them.
 * @param {Graph} graph @param {number} gap @param {number} heat @returns {Layout}
 */
function clusters(graph, gap, heat) {
  /** @param {Node} node */
  const isLeaf = (node) => !node.children.length && !node.isPinned;
  /** @type {Map<Node | null, Hub>} */
  const hubs = new Map();
  /** @param {Node | null} node @param {Node[]} children */
  function add(node, children) {
    const parent = (node?.parent && hubs.get(node.parent)) ?? null;
    /** @type {Hub} */
    const hub = { node, parent, links: 1, leaves: [], x: node?.goalX ?? 0, y: node?.goalY ?? 0, vx: 0, vy: 0, reach: 0 };
    pack(hub, children.filter(isLeaf), gap);
    if (parent) parent.links += 1;
    if (Number.isNaN(hub.x)) {
      // A new hub starts on its parent's far side, so that branches grow outward and do not cross.
      const { x, y, reach, links } = parent ?? { x: 0, y: 0, reach: 0, links: hubs.size };
      const outward = parent?.parent && Math.atan2(y - parent.parent.y, x - parent.parent.x);
      const angle = outward == null ? links * GOLDEN_ANGLE : outward + Math.sin(links * GOLDEN_ANGLE);
      const distance = reach + hub.reach * (1 + Math.sqrt(links));
      [hub.x, hub.y] = [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
    }
    hubs.set(node, hub);
  }
  const loners = graph.nodes.filter((node) => !node.parent && isLeaf(node));
  if (loners.length) add(null, loners);
  for (const node of graph.nodes) if (!isLeaf(node)) add(node, node.children);
  const bodies = [...hubs.values()];
  const cooling = bodies.length > 2000 ? 0.93 : 0.975;

  function step() {
    repel(bodies, heat);
    for (const hub of bodies) {
      const { parent } = hub;
      hub.vx -= hub.x * (parent ? 0.002 : 0.03) * heat;
      hub.vy -= hub.y * (parent ? 0.005 : 0.03) * heat;
      if (!parent) continue;
      const [dx, dy] = [hub.x - parent.x, hub.y - parent.y];
      const pull = 0.4 * heat * (1 - (hub.reach + parent.reach + 2 * gap) / (Math.hypot(dx, dy) + 1));
      const share = parent.links / (parent.links + hub.links);
      hub.vx -= dx * pull * share;
      hub.vy -= dy * pull * share;
      parent.vx += dx * pull * (1 - share);
      parent.vy += dy * pull * (1 - share);
    }
    for (const hub of bodies) {
      const { node } = hub;
      hub.x = node?.isPinned ? node.goalX : hub.x + (hub.vx *= 0.6);
      hub.y = node?.isPinned ? node.goalY : hub.y + (hub.vy *= 0.6);
      if (node?.isPinned) hub.vx = hub.vy = 0;
      if (node) [node.goalX, node.goalY] = [hub.x, hub.y];
      for (const [leaf, dx, dy] of hub.leaves) {
        leaf.goalX = hub.x + dx;
        leaf.goalY = hub.y + dy;
      }
    }
    return (heat *= cooling) > 0.01;
  }
  return { step };
}

/** One ring for each click from the start. @param {Graph} graph @param {number} gap @returns {Layout} */
function rings(graph, gap) {
  const places = new Map(graph.nodes.map((node) => [node, { ring: 0, leaves: 0, next: 0 }]));
  const outside = { ring: graph.nodes.filter((node) => !node.parent).length > 1 ? 0 : -1, leaves: 0, next: 0 };
  /** @param {Node | null} node */
  const placeOf = (node) => (node && places.get(node)) ?? outside;
  for (const node of graph.nodes.toReversed()) placeOf(node.parent).leaves += placeOf(node).leaves ||= 1;
  const deepest = graph.nodes.reduce((most, node) => Math.max(most, (placeOf(node).ring = placeOf(node.parent).ring + 1)), 1);
  const spacing = Math.max(16 * gap, (Math.min(outside.leaves, 3000) * (gap + 4)) / (2 * Math.PI) / deepest);
  for (const node of graph.nodes) {
    const [place, above] = [placeOf(node), placeOf(node.parent)];
    node.reach = 0;
    place.next = above.next;
    above.next += place.leaves;
    const angle = (2 * Math.PI * (place.next + place.leaves / 2)) / outside.leaves;
    if (!node.isPinned) [node.goalX, node.goalY] = [Math.cos(angle), Math.sin(angle)].map((part) => part * place.ring * spacing);
  }
  return { step: () => false };
}

/** @type {Record<string, (graph: Graph, gap: number, heat: number) => Layout>} */
export const LAYOUTS = { Clusters: clusters, Rings: rings };
