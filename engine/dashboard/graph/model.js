// The graph in the browser. A node's parent is the page that led to it, and always comes before it.

/** @import { Picture, State } from "../types" */

/**
 * @typedef {object} Node
 * @property {string} url
 * @property {Node | null} parent
 * @property {Node[]} children
 * @property {number} depth
 * @property {State} state
 * @property {number} weight Its inbound links; or when the graph is folded, its pages.
 * @property {number} radius
 * @property {number} reach How far it and the leaves around it extend.
 * @property {number} x Where it is drawn.
 * @property {number} y
 * @property {number} goalX Where the layout wants it.
 * @property {number} goalY
 * @property {boolean} isPinned Whether the user has put it there.
 */

export class Graph {
  /** @type {Node[]} */
  nodes = [];
  /** @type {[Node, Node][]} */
  links = [];
  /** @type {Map<string, Node>} */
  byUrl = new Map();
  isFolded = false;

  /** Returns whether its shape has changed. @param {Picture} picture */
  take(picture) {
    const [earlier, count] = [this.byUrl, this.nodes.length];
    if (!picture.is_update) {
      Object.assign(this, { nodes: [], links: [], byUrl: new Map(), isFolded: !!picture.is_folded });
    }
    for (const [id, url, parentId, depth, state, weight] of picture.nodes) {
      if (!this.nodes[id]) {
        const parent = parentId === null ? null : this.nodes[parentId];
        const { x, y } = parent ?? { x: 0, y: 0 };
        const node = earlier.get(url) ?? { x, y, goalX: NaN, goalY: NaN, radius: 0, reach: 0, isPinned: false };
        this.nodes[id] = Object.assign(node, { url, parent, children: [], depth, state, weight });
        parent?.children.push(this.nodes[id]);
      }
      this.byUrl.set(url, Object.assign(this.nodes[id], { url, depth, state, weight }));
    }
    for (const [from, to] of picture.links) this.links.push([this.nodes[from], this.nodes[to]]);
    const most = this.nodes.reduce((most, node) => Math.max(most, node.weight), 30);
    for (const node of this.nodes) {
      node.radius = Math.max(4 + 11 * Math.sqrt(node.weight / most), node.state === "failed" ? 8 : 0);
    }
    return this.nodes.length !== count;
  }
}

/** The part of a node's URL that tells it from its neighbours. @param {Node} node */
export function labelOf({ url, parent }) {
  const [, , host, ...path] = url.split("/");
  const label = parent?.url.split("/")[2] === host && path.join("") ? `/${path.join("/")}` : `${host}/${path.join("/")}`.replace(/\/$/, "");
  return label.length > 36 ? `${label.slice(0, 12)}…${label.slice(-22)}` : label;
}
