// Bodies that push each other apart, by Barnes and Hut's method: a far group acts as one.

/** @typedef {{ x: number, y: number, vx: number, vy: number, reach: number }} Body */
/** @typedef {{ x: number, y: number, mass: number, width: number, parts: Cell[], bodies: Body[] }} Cell */

const BODIES_A_CELL = 6;
const STRENGTH = 4;

/** @param {Body[]} bodies @returns {Cell} */
function cellOf(bodies) {
  let [x, y, mass, left, right, top, bottom] = [0, 0, 0, Infinity, -Infinity, Infinity, -Infinity];
  for (const body of bodies) {
    x += body.x * body.reach;
    y += body.y * body.reach;
    mass += body.reach;
    left = Math.min(left, body.x - body.reach);
    right = Math.max(right, body.x + body.reach);
    top = Math.min(top, body.y - body.reach);
    bottom = Math.max(bottom, body.y + body.reach);
  }
  const cell = { x: x / mass, y: y / mass, mass, width: Math.max(right - left, bottom - top), parts: [], bodies };
  if (bodies.length <= BODIES_A_CELL) return cell;
  /** @type {Body[][]} */
  const quarters = [[], [], [], []];
  for (const body of bodies) quarters[+(body.x > cell.x) + 2 * +(body.y > cell.y)].push(body);
  const filled = quarters.filter((quarter) => quarter.length);
  return filled.length > 1 ? { ...cell, parts: filled.map(cellOf), bodies: [] } : cell;
}

/** @param {Body} body @param {Cell} cell @param {number} heat */
function push(body, cell, heat) {
  const dx = body.x - cell.x;
  const dy = body.y - cell.y;
  const square = dx * dx + dy * dy;
  if (square > (cell.width + body.reach) ** 2) {
    body.vx += (dx * STRENGTH * cell.mass * heat) / square;
    body.vy += (dy * STRENGTH * cell.mass * heat) / square;
    return;
  }
  for (const part of cell.parts) push(body, part, heat);
  for (const other of cell.bodies) {
    if (other === body) continue;
    const apartX = body.x - other.x || Math.random() - 0.5;
    const apartY = body.y - other.y || Math.random() - 0.5;
    const distance = Math.sqrt(apartX * apartX + apartY * apartY);
    const touching = body.reach + other.reach;
    const overlap = (Math.max(0, touching - distance) * other.reach) / touching;
    const force = (STRENGTH * other.reach * heat) / Math.max(distance, touching) + 0.4 * overlap;
    body.vx += (apartX / distance) * force;
    body.vy += (apartY / distance) * force;
  }
}

/** @param {Body[]} bodies @param {number} heat From 1 down to 0, as the layout settles. */
export function repel(bodies, heat) {
  const all = cellOf(bodies);
  for (const body of bodies) push(body, all, heat);
}
