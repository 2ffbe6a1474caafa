// The layouts, which set each node's target position. A layout never moves a node that the user has pinned.

/** @import { Graph, Node } from "./model.js" */
/** @import { Body } from "./forces.js" */
import { applyRepulsion } from "./forces.js";

/**
 * @typedef {object} Layout
 * @property {() => boolean} step Moves the targets, and returns whether more steps are needed.
 */

/**
 * @typedef {object} ClusterMembers
 * @property {Node | null} node The node at the centre. It is null for the cluster of nodes that have no relatives.
 * @property {Cluster | null} parent
 * @property {number} degree One more than its number of child clusters.
 * @property {{ node: Node, dx: number, dy: number }[]} leaves Each leaf, with its offset from the centre.
 */

/** @typedef {Body & ClusterMembers} Cluster A node and the leaves around it, which move as one body. */

/**
 * The part of the circle that a node and its descendants get in the ring layout.
 * @typedef {object} Sector
 * @property {number} ring The ring that the node is on. Ring 0 is the centre.
 * @property {number} width The number of leaves in the sector. Each leaf gets the same angle.
 * @property {number} nextStart Where the sector of the node's next child starts, in leaves.
 */

/** Successive turns by this angle spread points evenly around a centre. */
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
/** The extra space between a cluster's central node and its leaves. */
const CENTRE_PADDING = 5;
/** Each leaf adds this fraction of its squared width to the squared radius of its cluster. */
const LEAF_AREA_FACTOR = 0.4;

/** The pull towards the origin on a cluster that has no parent. */
const ROOT_GRAVITY = { x: 0.03, y: 0.03 };
/** The pull on other clusters is stronger vertically, so that the graph is wide, like the screen. */
const CHILD_GRAVITY = { x: 0.002, y: 0.005 };
const SPRING_STRENGTH = 0.4;
/** The fraction of its velocity that a cluster keeps at each step. */
const DAMPING = 0.6;

/** The temperature is multiplied by this at each step. */
const COOLING = 0.975;
/** A large graph cools faster, since each of its steps costs more. */
const LARGE_GRAPH_COOLING = 0.93;
const LARGE_GRAPH_CLUSTERS = 2000;
/** The layout ends at this temperature. */
const MIN_TEMPERATURE = 0.01;

/** Rings are at least this many gaps apart. */
const MIN_GAPS_PER_RING = 16;
/** The outer ring grows to make room for at most this many leaves. */
const MAX_SPACED_LEAVES = 3000;
/** The length of the outer ring that each leaf gets, besides the gap. */
const LEAF_ARC_LENGTH = 4;

/**
 * Returns whether a node is placed relative to its parent, and not by forces.
 * @param {Node} node
 */
function isLeaf(node) {
  return node.children.length === 0 && !node.isPinned;
}

/**
 * Arranges leaves in a spiral around the centre of a cluster, and sets the cluster's radius.
 * @param {Cluster} cluster
 * @param {Node[]} leaves
 * @param {number} gap
 */
function packLeaves(cluster, leaves, gap) {
  const centreRadius = cluster.node?.radius ?? 0;
  let radiusSquared = (centreRadius + gap + CENTRE_PADDING) ** 2;
  for (const [index, node] of leaves.entries()) {
    radiusSquared += LEAF_AREA_FACTOR * (2 * node.radius + gap) ** 2;
    const distance = Math.sqrt(radiusSquared);
    const angle = index * GOLDEN_ANGLE;
    cluster.leaves.push({ node, dx: distance * Math.cos(angle), dy: distance * Math.sin(angle) });
  }

  cluster.radius = Math.sqrt(radiusSquared) + gap;
  if (cluster.node) cluster.node.clusterRadius = leaves.length > 0 ? cluster.radius : 0;
}

/**
 * Gives a new cluster its first position, beside its parent or else around the origin.
 * @param {Cluster} cluster
 * @param {number} clusterCount The number of clusters that were created before it.
 */
function placeNewCluster(cluster, clusterCount) {
  const anchor = cluster.parent ?? { x: 0, y: 0, radius: 0, degree: clusterCount };
  const grandparent = cluster.parent?.parent;

  let angle = anchor.degree * GOLDEN_ANGLE;
  if (grandparent) {
    // The cluster starts on its parent's far side, so that branches grow outward and do not cross.
    const outward = Math.atan2(anchor.y - grandparent.y, anchor.x - grandparent.x);
    angle = outward + Math.sin(angle);
  }

  const distance = anchor.radius + cluster.radius * (1 + Math.sqrt(anchor.degree));
  cluster.x = anchor.x + distance * Math.cos(angle);
  cluster.y = anchor.y + distance * Math.sin(angle);
}

/**
 * Groups the nodes into clusters: one for each node that is not a leaf, and one for the leaves that have no parent.
 * @param {Graph} graph
 * @param {number} gap
 */
function buildClusters(graph, gap) {
  /** @type {Map<Node | null, Cluster>} */
  const clusters = new Map();

  /**
   * @param {Node | null} node
   * @param {Node[]} leaves
   */
  function addCluster(node, leaves) {
    const parent = node?.parent ? (clusters.get(node.parent) ?? null) : null;
    if (parent) parent.degree += 1;

    const x = node?.targetX ?? 0;
    const y = node?.targetY ?? 0;
    /** @type {Cluster} */
    const cluster = { node, parent, degree: 1, leaves: [], x, y, vx: 0, vy: 0, radius: 0 };
    packLeaves(cluster, leaves, gap);
    if (Number.isNaN(x)) placeNewCluster(cluster, clusters.size);
    clusters.set(node, cluster);
  }

  const isolatedNodes = graph.nodes.filter((node) => !node.parent && isLeaf(node));
  if (isolatedNodes.length > 0) addCluster(null, isolatedNodes);
  for (const node of graph.nodes) {
    if (!isLeaf(node)) addCluster(node, node.children.filter(isLeaf));
  }
  return [...clusters.values()];
}

/**
 * Accelerates a cluster towards the origin.
 * @param {Cluster} cluster
 * @param {number} temperature
 */
function applyGravity(cluster, temperature) {
  const gravity = cluster.parent ? CHILD_GRAVITY : ROOT_GRAVITY;
  cluster.vx -= cluster.x * gravity.x * temperature;
  cluster.vy -= cluster.y * gravity.y * temperature;
}

/**
 * Accelerates a cluster and its parent towards the distance at which they are two gaps apart.
 * @param {Cluster} cluster
 * @param {Cluster} parent
 * @param {number} gap
 * @param {number} temperature
 */
function applySpring(cluster, parent, gap, temperature) {
  const dx = cluster.x - parent.x;
  const dy = cluster.y - parent.y;
  const restLength = cluster.radius + parent.radius + 2 * gap;
  const pull = SPRING_STRENGTH * temperature * (1 - restLength / (Math.hypot(dx, dy) + 1));

  // The cluster with fewer connections moves more.
  const childShare = parent.degree / (parent.degree + cluster.degree);
  cluster.vx -= dx * pull * childShare;
  cluster.vy -= dy * pull * childShare;
  parent.vx += dx * pull * (1 - childShare);
  parent.vy += dy * pull * (1 - childShare);
}

/**
 * Moves a cluster by its velocity, and updates the targets of its nodes.
 * @param {Cluster} cluster
 */
function moveCluster(cluster) {
  const { node } = cluster;
  if (node?.isPinned) {
    cluster.vx = 0;
    cluster.vy = 0;
    cluster.x = node.targetX;
    cluster.y = node.targetY;
  } else {
    cluster.vx *= DAMPING;
    cluster.vy *= DAMPING;
    cluster.x += cluster.vx;
    cluster.y += cluster.vy;
  }

  if (node) {
    node.targetX = cluster.x;
    node.targetY = cluster.y;
  }
  for (const leaf of cluster.leaves) {
    leaf.node.targetX = cluster.x + leaf.dx;
    leaf.node.targetY = cluster.y + leaf.dy;
  }
}

/**
 * Creates a force-directed layout. Forces move only the pages that led to other pages. Most pages are leaves, which
 * keep a fixed offset from their parent.
 * @param {Graph} graph
 * @param {number} gap
 * @param {number} temperature
 * @returns {Layout}
 */
function clusterLayout(graph, gap, temperature) {
  const clusters = buildClusters(graph, gap);
  const cooling = clusters.length > LARGE_GRAPH_CLUSTERS ? LARGE_GRAPH_COOLING : COOLING;

  function step() {
    applyRepulsion(clusters, temperature);
    for (const cluster of clusters) {
      applyGravity(cluster, temperature);
      if (cluster.parent) applySpring(cluster, cluster.parent, gap, temperature);
    }
    for (const cluster of clusters) {
      moveCluster(cluster);
    }

    temperature *= cooling;
    return temperature > MIN_TEMPERATURE;
  }

  return { step };
}

/**
 * Creates a radial layout, with one ring for each click from the start. It needs no steps.
 * @param {Graph} graph
 * @param {number} gap
 * @returns {Layout}
 */
function ringLayout(graph, gap) {
  /** @type {Map<Node | null, Sector>} */
  const sectors = new Map(graph.nodes.map((node) => [node, { ring: 0, width: 0, nextStart: 0 }]));
  // The whole circle acts as the parent of the roots. A single root is in the centre, and several share ring 1.
  const rootCount = graph.nodes.filter((node) => !node.parent).length;
  const circle = { ring: rootCount > 1 ? 0 : -1, width: 0, nextStart: 0 };
  const sectorFor = (/** @type {Node | null} */ node) => sectors.get(node) ?? circle;

  // In reverse order, every child is counted before its parent.
  for (const node of graph.nodes.toReversed()) {
    const sector = sectorFor(node);
    if (sector.width === 0) sector.width = 1;
    sectorFor(node.parent).width += sector.width;
  }

  let outerRing = 1;
  for (const node of graph.nodes) {
    const sector = sectorFor(node);
    sector.ring = sectorFor(node.parent).ring + 1;
    outerRing = Math.max(outerRing, sector.ring);
  }

  const circumference = Math.min(circle.width, MAX_SPACED_LEAVES) * (gap + LEAF_ARC_LENGTH);
  const ringSpacing = Math.max(MIN_GAPS_PER_RING * gap, circumference / (2 * Math.PI) / outerRing);

  for (const node of graph.nodes) {
    const sector = sectorFor(node);
    const parentSector = sectorFor(node.parent);
    const start = parentSector.nextStart;
    sector.nextStart = start;
    parentSector.nextStart += sector.width;

    node.clusterRadius = 0;
    if (node.isPinned) continue;
    const angle = (2 * Math.PI * (start + sector.width / 2)) / circle.width;
    node.targetX = Math.cos(angle) * sector.ring * ringSpacing;
    node.targetY = Math.sin(angle) * sector.ring * ringSpacing;
  }
  return { step: () => false };
}

/**
 * The function that creates each layout, by the name in the Layout menu.
 * @type {Record<string, (graph: Graph, gap: number, temperature: number) => Layout>}
 */
export const LAYOUTS = { Clusters: clusterLayout, Rings: ringLayout };
