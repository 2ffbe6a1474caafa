// Repulsion between circular bodies, by the Barnes-Hut method: a distant group of bodies acts as a single one.

/**
 * A circle with a position and a velocity. Its radius is also its mass.
 * @typedef {{ x: number, y: number, vx: number, vy: number, radius: number }} Body
 */

/**
 * A cell of a quadtree. It has either children or bodies.
 * @typedef {object} Cell
 * @property {number} x The centre of mass.
 * @property {number} y
 * @property {number} mass
 * @property {number} size The longer side of the box around its bodies.
 * @property {Cell[]} children
 * @property {Body[]} bodies
 */

const MAX_BODIES_PER_CELL = 6;
const REPULSION_STRENGTH = 4;
/** The fraction of an overlap between two bodies that is turned into velocity at each step. */
const COLLISION_STRENGTH = 0.4;

/**
 * Returns one undivided cell that holds all the bodies.
 * @param {Body[]} bodies
 * @returns {Cell}
 */
function leafCell(bodies) {
  let weightedX = 0;
  let weightedY = 0;
  let mass = 0;
  let left = Infinity;
  let right = -Infinity;
  let top = Infinity;
  let bottom = -Infinity;
  for (const { x, y, radius } of bodies) {
    weightedX += x * radius;
    weightedY += y * radius;
    mass += radius;
    left = Math.min(left, x - radius);
    right = Math.max(right, x + radius);
    top = Math.min(top, y - radius);
    bottom = Math.max(bottom, y + radius);
  }

  const size = Math.max(right - left, bottom - top);
  return { x: weightedX / mass, y: weightedY / mass, mass, size, children: [], bodies };
}

/**
 * Builds a quadtree, dividing each cell at its centre of mass.
 * @param {Body[]} bodies
 * @returns {Cell}
 */
function buildQuadtree(bodies) {
  const cell = leafCell(bodies);
  if (bodies.length <= MAX_BODIES_PER_CELL) return cell;

  /** @type {Body[][]} */
  const quadrants = [[], [], [], []];
  for (const body of bodies) {
    const column = body.x > cell.x ? 1 : 0;
    const row = body.y > cell.y ? 1 : 0;
    quadrants[2 * row + column].push(body);
  }

  // Bodies at one position all fall in the same quadrant, and dividing them again would never end.
  const occupied = quadrants.filter((quadrant) => quadrant.length > 0);
  if (occupied.length > 1) {
    cell.children = occupied.map(buildQuadtree);
    cell.bodies = [];
  }
  return cell;
}

/**
 * Accelerates `body` away from a body near it, and more strongly if the two overlap.
 * @param {Body} body
 * @param {Body} other
 * @param {number} temperature
 */
function repelFromBody(body, other, temperature) {
  // Bodies at the same position separate in a random direction.
  const dx = body.x - other.x || Math.random() - 0.5;
  const dy = body.y - other.y || Math.random() - 0.5;
  const distance = Math.sqrt(dx * dx + dy * dy);
  const contactDistance = body.radius + other.radius;

  const repulsion = (REPULSION_STRENGTH * other.radius * temperature) / Math.max(distance, contactDistance);
  // The smaller body gives way more.
  const overlap = (Math.max(0, contactDistance - distance) * other.radius) / contactDistance;
  const force = repulsion + COLLISION_STRENGTH * overlap;
  body.vx += (dx / distance) * force;
  body.vy += (dy / distance) * force;
}

/**
 * Accelerates `body` away from all the other bodies in a cell.
 * @param {Body} body
 * @param {Cell} cell
 * @param {number} temperature
 */
function repelFromCell(body, cell, temperature) {
  const dx = body.x - cell.x;
  const dy = body.y - cell.y;
  const distanceSquared = dx * dx + dy * dy;
  const isDistant = distanceSquared > (cell.size + body.radius) ** 2;
  if (isDistant) {
    body.vx += (dx * REPULSION_STRENGTH * cell.mass * temperature) / distanceSquared;
    body.vy += (dy * REPULSION_STRENGTH * cell.mass * temperature) / distanceSquared;
    return;
  }

  for (const child of cell.children) {
    repelFromCell(body, child, temperature);
  }
  for (const other of cell.bodies) {
    if (other !== body) repelFromBody(body, other, temperature);
  }
}

/**
 * Accelerates every body away from the others. It changes their velocities, and not their positions.
 * @param {Body[]} bodies
 * @param {number} temperature It scales the repulsion, and falls from 1 to 0 as the layout settles.
 */
export function applyRepulsion(bodies, temperature) {
  const root = buildQuadtree(bodies);
  for (const body of bodies) {
    repelFromCell(body, root, temperature);
  }
}
