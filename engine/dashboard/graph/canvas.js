// The canvas: its camera, its animation, and what the pointer and the keyboard do to it.

/** @import { Graph, Node } from "./model.js" */
/** @import { Camera, Look } from "./paint.js" */
import { h } from "../dom.js";
import { LAYOUTS } from "./layout.js";
import { paint, radiusAt } from "./paint.js";

/** Past this many milliseconds a frame, the last picture is slid about while the user pans, and drawn afresh after. */
const SLOW_FRAME = 40;
/** The animation rests for this many times as long as it works, since the crawl may share its cores. */
const REST = 3;

export class GraphCanvas {
  element = h("canvas", { tabIndex: 0, role: "application", ariaLabel: "The link graph. Arrow keys pan, plus and minus zoom, and 0 fits it in." });
  settings = { layout: "Clusters", gap: 5, isAnimated: true };
  /** @type {Camera} */
  camera = { x: 0, y: 0, scale: 1 };
  /** Until the user moves the camera, it keeps everything in view. */
  isFitting = true;
  /** @type {Node | null} */
  followed = null;

  #layout = { step: () => false };
  #isSettling = false;
  #isDue = false;
  #frameCost = 0;
  #restUntil = 0;
  #painted = this.camera;
  /** @type {Map<number, { x: number, y: number }>} */
  #pointers = new Map();
  /** @type {Node | null} */
  #held = null;
  #travel = 0;

  /** @param {Graph} graph @param {() => Look} look @param {(node: Node | null) => void} select */
  constructor(graph, look, select) {
    this.graph = graph;
    this.look = look;
    this.select = select;
    const { element } = this;
    new ResizeObserver(() => this.redraw()).observe(element);
    element.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    element.onkeydown = (event) => this.#onKey(event);
    element.onpointerdown = (event) => this.#onDown(event);
    element.onpointermove = (event) => this.#onMove(event);
    element.onpointerup = element.onpointercancel = (event) => this.#onUp(event);
  }

  /** @param {number} heat How much of the present layout to let go of, up to 1. */
  arrange(heat) {
    this.#layout = LAYOUTS[this.settings.layout](this.graph, this.settings.gap, heat);
    this.#layout.step();
    this.#isSettling = true;
    this.redraw();
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    const attempt = () => {
      const wait = this.#restUntil - performance.now();
      return wait > 0 ? setTimeout(attempt, Math.min(wait, 50)) : requestAnimationFrame(() => this.#frame());
    };
    attempt();
  }

  fit() {
    [this.isFitting, this.followed] = [true, null];
    this.redraw();
  }

  /** @param {Node} node */
  centreOn(node) {
    [this.isFitting, this.followed] = [false, node];
    this.camera = { ...this.camera, scale: Math.max(this.camera.scale, 0.8) };
    this.redraw();
  }

  /** @param {number} factor */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const { camera } = this;
    const scale = Math.min(12, Math.max(0.002, camera.scale * factor));
    this.#moveTo({ x: x - ((x - camera.x) * scale) / camera.scale, y: y - ((y - camera.y) * scale) / camera.scale, scale });
  }

  /** @param {number} dx @param {number} dy */
  #pan(dx, dy) {
    this.#moveTo({ ...this.camera, x: this.camera.x + dx, y: this.camera.y + dy });
  }

  /** @param {Camera} camera */
  #moveTo(camera) {
    [this.camera, this.isFitting, this.followed, this.#restUntil] = [camera, false, null, 0];
    if (this.#frameCost > SLOW_FRAME) {
      const factor = camera.scale / this.#painted.scale;
      const [x, y] = [camera.x - factor * this.#painted.x, camera.y - factor * this.#painted.y];
      this.element.style.transform = `translate(${x}px, ${y}px) scale(${factor})`;
      this.#restUntil = performance.now() + 150;
    }
    this.redraw();
  }

  #frame() {
    const [start, { element, settings }] = [performance.now(), this];
    this.#isDue = false;
    if (!element.isConnected) return;
    let isMoving = false;
    if (this.#isSettling) {
      const budget = settings.isAnimated ? this.#frameCost / 2 : 200;
      for (let steps = 0; (this.#isSettling = this.#layout.step()); steps++) {
        if (performance.now() - start > budget || (settings.isAnimated && steps > this.#frameCost / 4)) break;
      }
    }
    const ease = settings.isAnimated && !this.#held ? Math.min(1, 0.18 + this.#frameCost / 60) : 1;
    for (const node of this.graph.nodes) {
      isMoving ||= Math.abs(node.goalX - node.x) + Math.abs(node.goalY - node.y) > 0.3;
      node.x += (node.goalX - node.x) * ease;
      node.y += (node.goalY - node.y) * ease;
    }
    this.#aim();
    const [width, height] = [element.clientWidth, element.clientHeight].map((length) => Math.round(length * devicePixelRatio));
    if (element.width !== width || element.height !== height) Object.assign(element, { width, height });
    const pen = /** @type {CanvasRenderingContext2D} */ (element.getContext("2d", { willReadFrequently: true }));
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    paint(pen, this.graph, this.camera, this.look());
    // Reading a pixel makes the browser do the drawing now, where it can be timed.
    pen.getImageData(0, 0, 1, 1);
    [this.#painted, element.style.transform, element.ariaBusy] = [this.camera, "", `${isMoving || this.#isSettling}`];
    this.#frameCost = performance.now() - start;
    if (isMoving || this.#isSettling) {
      this.#restUntil = performance.now() + (this.#held ? 0 : Math.min(REST * this.#frameCost, 500));
      this.redraw();
    }
  }

  #aim() {
    const { clientWidth: width, clientHeight: height } = this.element;
    let [middle, scale] = [/** @type {{ x: number, y: number } | null} */ (this.followed), this.camera.scale];
    if (this.isFitting && this.graph.nodes.length) {
      let [left, right, top, bottom] = [Infinity, -Infinity, Infinity, -Infinity];
      for (const { x, y } of this.graph.nodes) {
        [left, right, top, bottom] = [Math.min(left, x), Math.max(right, x), Math.min(top, y), Math.max(bottom, y)];
      }
      scale = Math.max(0.002, Math.min(2.1, (width - 80) / (right - left + 30), (height - 90) / (bottom - top + 30)));
      middle = { x: (left + right) / 2, y: (top + bottom) / 2 };
    }
    if (middle) this.camera = { x: width / 2 - scale * middle.x, y: height / 2 - scale * middle.y, scale };
  }

  /** Where an event is on the canvas, as if that had not been slid. @param {MouseEvent} event */
  #place(event) {
    const box = (this.element.parentElement ?? this.element).getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /** @param {{ x: number, y: number }} place */
  #nodeAt(place) {
    const { x, y, scale } = this.camera;
    let [nearest, least] = [/** @type {Node | null} */ (null), 5];
    for (const node of this.graph.nodes) {
      const dx = x + scale * node.x - place.x;
      const gap = Math.abs(dx) > 40 ? least : Math.hypot(dx, y + scale * node.y - place.y) - radiusAt(node, scale);
      if (gap < least) [nearest, least] = [node, gap];
    }
    return nearest;
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const { x, y } = this.#place(event);
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), x, y);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => this.#pan(60, 0),
      ArrowRight: () => this.#pan(-60, 0),
      ArrowUp: () => this.#pan(0, 60),
      ArrowDown: () => this.#pan(0, -60),
      "+": () => this.zoom(1.3),
      "=": () => this.zoom(1.3),
      "-": () => this.zoom(1 / 1.3),
      0: () => this.fit(),
    };
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key];
    action?.();
    if (action) event.preventDefault();
  }

  /** @param {PointerEvent} event */
  #onDown(event) {
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#place(event));
    [this.#held, this.#travel] = this.#pointers.size > 1 ? [null, Infinity] : [this.#nodeAt(this.#place(event)), 0];
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const [last, now, held] = [this.#pointers.get(event.pointerId), this.#place(event), this.#held];
    if (!last) {
      const node = this.#nodeAt(now);
      [this.element.title, this.element.style.cursor] = node ? [node.url, "pointer"] : ["", ""];
      return;
    }
    const other = [...this.#pointers.values()].find((pointer) => pointer !== last);
    this.#pointers.set(event.pointerId, now);
    this.#travel += Math.hypot(now.x - last.x, now.y - last.y);
    if (this.#travel < 4) return;
    // In a crowd that is too small to tell apart, a drag is meant as a pan.
    if (other) {
      this.zoom(Math.hypot(now.x - other.x, now.y - other.y) / (Math.hypot(last.x - other.x, last.y - other.y) || 1), other.x, other.y);
    } else if (held && radiusAt(held, this.camera.scale) > 2) {
      const { x, y, scale } = this.camera;
      Object.assign(held, { isPinned: true, goalX: (now.x - x) / scale, goalY: (now.y - y) / scale });
      [this.isFitting, this.followed] = [false, null];
      if (this.#frameCost < SLOW_FRAME) this.arrange(0.2);
      else this.redraw();
    } else {
      this.#pan(now.x - last.x, now.y - last.y);
    }
  }

  /** @param {PointerEvent} event */
  #onUp(event) {
    if (this.#pointers.delete(event.pointerId) && this.#travel < 4) this.select(this.#held);
    else if (this.#held?.isPinned) this.arrange(0.2);
    this.#held = null;
  }
}
