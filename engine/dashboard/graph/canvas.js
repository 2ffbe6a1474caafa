// The graph's canvas: its camera, its animation, and its pointer and keyboard input. Frames are drawn only on demand.

/** @import { Layout } from "./layout.js" */
/** @import { Graph, Node, Point } from "./model.js" */
/** @import { Camera, PaintOptions } from "./paint.js" */
import { LAYOUTS } from "./layout.js";
import { paint, screenRadius } from "./paint.js";

/** If a frame takes longer than this, panning and zooming move the last image with CSS, and it is redrawn later. */
const SLOW_FRAME_MS = 40;
/** A slow graph is redrawn once the camera has been still for this long. */
const SLOW_REDRAW_DELAY_MS = 150;
/** The animation idles for this many times as long as a frame took, since the crawl may be using the same cores. */
const IDLE_FACTOR = 3;
const MAX_IDLE_MS = 500;
/** A waiting frame checks this often whether input has ended the idle time early. */
const IDLE_CHECK_INTERVAL_MS = 50;
/** The time that the layout may use in each frame when animation is off. */
const UNANIMATED_LAYOUT_BUDGET_MS = 200;

/** The smallest fraction of the way to its target that a node moves in a frame. */
const MIN_EASING = 0.18;
/** A node counts as still once it is this close to its target. */
const STILL_DISTANCE = 0.3;
/** The layout's temperature while the user drags a node. */
const DRAG_TEMPERATURE = 0.2;

const MIN_SCALE = 0.002;
const MAX_SCALE = 12;
/** Fitting a small graph into the canvas magnifies it no more than this. */
const MAX_FIT_SCALE = 2.1;
/** Centring on a node zooms in to at least this scale. */
const MIN_CENTRED_SCALE = 0.8;
/** The room that fitting leaves around the graph: in pixels on each axis, and in graph units for the nodes' radii. */
const FIT_MARGIN = { x: 80, y: 90, nodes: 30 };

const KEY_PAN_PX = 60;
const KEY_ZOOM_FACTOR = 1.3;
const WHEEL_ZOOM_PER_PIXEL = 0.002;
const WHEEL_ZOOM_PER_LINE = 0.05;
/** A pointer that moves less than this far while it is down makes a click, and not a drag. */
const DRAG_THRESHOLD_PX = 4;
/** A pointer hits a node if it is closer than this to the node's edge. */
const HIT_TOLERANCE_PX = 5;
/** No node can be hit from further away than this, so hit testing skips such nodes cheaply. */
const MAX_HIT_DISTANCE_PX = 40;
/** Nodes of this radius or less are too small to tell apart, so a drag that starts on one pans the camera. */
const MIN_DRAG_RADIUS_PX = 2;

/**
 * @param {Point} a
 * @param {Point} b
 */
function distanceBetween(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

/**
 * Returns the smallest rectangle that contains the centres of the nodes.
 * @param {Node[]} nodes
 */
function boundingBox(nodes) {
  const box = { left: Infinity, right: -Infinity, top: Infinity, bottom: -Infinity };
  for (const { x, y } of nodes) {
    box.left = Math.min(box.left, x);
    box.right = Math.max(box.right, x);
    box.top = Math.min(box.top, y);
    box.bottom = Math.max(box.bottom, y);
  }
  return box;
}

/** A canvas that shows a graph, and lets the user pan, zoom, select nodes and drag them. */
export class GraphCanvas {
  element = Object.assign(document.createElement("canvas"), {
    tabIndex: 0,
    role: "application",
    ariaLabel: "The link graph. Arrow keys pan, plus and minus zoom, and 0 fits it in.",
  });
  /** The user's choices. `layout` is a key of `LAYOUTS`, and `gap` is the space between nodes. */
  settings = { layout: "Clusters", gap: 5, isAnimated: true };

  #graph;
  #getPaintOptions;
  #onSelect;

  /** @type {Camera} */
  #camera = { x: 0, y: 0, scale: 1 };
  /** The camera with which the last frame was drawn. */
  #paintedCamera = this.#camera;
  /** Whether the camera keeps the whole graph in view, which it does until the user moves it. */
  #isFitting = true;
  /** @type {Node | null} The node that the camera keeps in the centre. */
  #followedNode = null;

  /** @type {Layout} */
  #layout = { step: () => false };
  #isLayoutRunning = false;
  #isFrameScheduled = false;
  /** How long the last frame took. */
  #frameMs = 0;
  /** No frame is drawn before this time, on the clock of `performance.now()`. */
  #idleUntil = 0;

  /** @type {Map<number, Point>} The position of each pointer that is down, by its id. */
  #pointers = new Map();
  /** @type {Node | null} The node on which the pointer went down. */
  #pressedNode = null;
  /** How far the pointer has moved since it went down. */
  #dragDistance = 0;

  /**
   * @param {Graph} graph
   * @param {() => PaintOptions} getPaintOptions It is called for each frame.
   * @param {(node: Node | null) => void} onSelect It receives the clicked node, or null for a click on the background.
   */
  constructor(graph, getPaintOptions, onSelect) {
    this.#graph = graph;
    this.#getPaintOptions = getPaintOptions;
    this.#onSelect = onSelect;

    const { element } = this;
    new ResizeObserver(() => this.redraw()).observe(element);
    element.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    element.onkeydown = (event) => this.#onKeyDown(event);
    element.onpointerdown = (event) => this.#onPointerDown(event);
    element.onpointermove = (event) => this.#onPointerMove(event);
    element.onpointerup = (event) => this.#onPointerUp(event);
    element.onpointercancel = (event) => this.#onPointerUp(event);
  }

  /**
   * Starts the layout again from the nodes' current targets.
   * @param {number} temperature How far the nodes may move, from 0 to 1.
   */
  startLayout(temperature) {
    const createLayout = LAYOUTS[this.settings.layout];
    this.#layout = createLayout(this.#graph, this.settings.gap, temperature);
    // The first step gives every new node a target.
    this.#layout.step();
    this.#isLayoutRunning = true;
    this.redraw();
  }

  /** Schedules a frame, unless one is scheduled already. */
  redraw() {
    if (this.#isFrameScheduled) return;
    this.#isFrameScheduled = true;
    this.#requestFrameAfterIdle();
  }

  /** Makes the camera keep the whole graph in view. */
  fit() {
    this.#isFitting = true;
    this.#followedNode = null;
    this.redraw();
  }

  /**
   * Makes the camera keep a node in the centre.
   * @param {Node} node
   */
  centreOn(node) {
    this.#isFitting = false;
    this.#followedNode = node;
    this.#camera = { ...this.#camera, scale: Math.max(this.#camera.scale, MIN_CENTRED_SCALE) };
    this.redraw();
  }

  /**
   * Zooms around a point on the canvas, which is the centre by default.
   * @param {number} factor
   */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const camera = this.#camera;
    const scale = Math.min(MAX_SCALE, Math.max(MIN_SCALE, camera.scale * factor));
    this.#moveCamera({
      x: x - ((x - camera.x) * scale) / camera.scale,
      y: y - ((y - camera.y) * scale) / camera.scale,
      scale,
    });
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  #pan(dx, dy) {
    const { x, y, scale } = this.#camera;
    this.#moveCamera({ x: x + dx, y: y + dy, scale });
  }

  /** Stops the camera from moving by itself. */
  #stopTracking() {
    this.#isFitting = false;
    this.#followedNode = null;
  }

  /**
   * Moves the camera in response to the user's input.
   * @param {Camera} camera
   */
  #moveCamera(camera) {
    this.#camera = camera;
    this.#stopTracking();
    this.#idleUntil = 0;

    if (this.#frameMs > SLOW_FRAME_MS) {
      const painted = this.#paintedCamera;
      const factor = camera.scale / painted.scale;
      const x = camera.x - factor * painted.x;
      const y = camera.y - factor * painted.y;
      this.element.style.transform = `translate(${x}px, ${y}px) scale(${factor})`;
      this.#idleUntil = performance.now() + SLOW_REDRAW_DELAY_MS;
    }
    this.redraw();
  }

  #requestFrameAfterIdle() {
    const remainingMs = this.#idleUntil - performance.now();
    if (remainingMs > 0) {
      setTimeout(() => this.#requestFrameAfterIdle(), Math.min(remainingMs, IDLE_CHECK_INTERVAL_MS));
    } else {
      requestAnimationFrame(() => this.#runFrame());
    }
  }

  /** Advances the animation and draws it, and schedules another frame if anything is still moving. */
  #runFrame() {
    const start = performance.now();
    this.#isFrameScheduled = false;
    if (!this.element.isConnected) return;

    if (this.#isLayoutRunning) this.#advanceLayout(start);
    const nodesAreMoving = this.#moveNodes();
    this.#updateCamera();
    this.#draw();

    const isBusy = nodesAreMoving || this.#isLayoutRunning;
    this.element.ariaBusy = String(isBusy);
    this.#frameMs = performance.now() - start;
    if (isBusy) {
      const idleMs = this.#pressedNode ? 0 : Math.min(IDLE_FACTOR * this.#frameMs, MAX_IDLE_MS);
      this.#idleUntil = performance.now() + idleMs;
      this.redraw();
    }
  }

  /**
   * Runs at least one step of the layout. Slow frames run more steps, so that a large graph needs fewer frames.
   * @param {number} frameStart
   */
  #advanceLayout(frameStart) {
    const { isAnimated } = this.settings;
    const budgetMs = isAnimated ? this.#frameMs / 2 : UNANIMATED_LAYOUT_BUDGET_MS;
    const maxExtraSteps = isAnimated ? this.#frameMs / 4 : Infinity;

    let extraSteps = 0;
    while (this.#layout.step()) {
      if (performance.now() - frameStart > budgetMs || extraSteps > maxExtraSteps) return;
      extraSteps += 1;
    }
    this.#isLayoutRunning = false;
  }

  /** Moves each node towards its target. Returns whether any node was still away from its target. */
  #moveNodes() {
    const isEased = this.settings.isAnimated && !this.#pressedNode;
    // Slow frames take longer strides.
    const easing = isEased ? Math.min(1, MIN_EASING + this.#frameMs / 60) : 1;

    let isMoving = false;
    for (const node of this.#graph.nodes) {
      const dx = node.targetX - node.x;
      const dy = node.targetY - node.y;
      if (Math.abs(dx) + Math.abs(dy) > STILL_DISTANCE) isMoving = true;
      node.x += dx * easing;
      node.y += dy * easing;
    }
    return isMoving;
  }

  /** Points the camera at the whole graph or at the followed node, unless the user has moved it. */
  #updateCamera() {
    if (this.#isFitting && this.#graph.nodes.length > 0) {
      const { left, right, top, bottom } = boundingBox(this.#graph.nodes);
      const scaleX = (this.element.clientWidth - FIT_MARGIN.x) / (right - left + FIT_MARGIN.nodes);
      const scaleY = (this.element.clientHeight - FIT_MARGIN.y) / (bottom - top + FIT_MARGIN.nodes);
      const scale = Math.max(MIN_SCALE, Math.min(MAX_FIT_SCALE, scaleX, scaleY));
      this.#centreCamera({ x: (left + right) / 2, y: (top + bottom) / 2 }, scale);
    } else if (this.#followedNode) {
      this.#centreCamera(this.#followedNode, this.#camera.scale);
    }
  }

  /**
   * @param {Point} centre A position in the graph's coordinates.
   * @param {number} scale
   */
  #centreCamera(centre, scale) {
    const { clientWidth, clientHeight } = this.element;
    this.#camera = { x: clientWidth / 2 - scale * centre.x, y: clientHeight / 2 - scale * centre.y, scale };
  }

  /** Paints the graph at the screen's resolution, and removes any transform that `#moveCamera` set. */
  #draw() {
    const { element } = this;
    const width = Math.round(element.clientWidth * devicePixelRatio);
    const height = Math.round(element.clientHeight * devicePixelRatio);
    if (element.width !== width || element.height !== height) {
      element.width = width;
      element.height = height;
    }

    const context = /** @type {CanvasRenderingContext2D} */ (element.getContext("2d", { willReadFrequently: true }));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    paint(context, this.#graph, this.#camera, this.#getPaintOptions());
    // Reading a pixel makes the browser do the drawing at once, so that the frame's time includes it.
    context.getImageData(0, 0, 1, 1);

    this.#paintedCamera = this.#camera;
    element.style.transform = "";
  }

  /**
   * Returns an event's position on the canvas. It measures from the parent, since the canvas may be transformed.
   * @param {MouseEvent} event
   */
  #eventPosition(event) {
    const bounds = (this.element.parentElement ?? this.element).getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top };
  }

  /**
   * Returns the node whose edge is nearest to a position on the canvas, or null if no node is near.
   * @param {Point} position
   */
  #nodeAt(position) {
    const { x, y, scale } = this.#camera;
    let nearest = null;
    let nearestDistance = HIT_TOLERANCE_PX;
    for (const node of this.#graph.nodes) {
      const dx = x + scale * node.x - position.x;
      if (Math.abs(dx) > MAX_HIT_DISTANCE_PX) continue;

      const dy = y + scale * node.y - position.y;
      const distance = Math.hypot(dx, dy) - screenRadius(node, scale);
      if (distance < nearestDistance) {
        nearest = node;
        nearestDistance = distance;
      }
    }
    return nearest;
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    event.preventDefault();
    const { x, y } = this.#eventPosition(event);
    const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? WHEEL_ZOOM_PER_PIXEL : WHEEL_ZOOM_PER_LINE;
    this.zoom(Math.exp(-event.deltaY * rate), x, y);
  }

  /** @param {KeyboardEvent} event */
  #onKeyDown(event) {
    // The browser's own shortcuts keep working.
    if (event.ctrlKey || event.metaKey || event.altKey) return;

    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => this.#pan(KEY_PAN_PX, 0),
      ArrowRight: () => this.#pan(-KEY_PAN_PX, 0),
      ArrowUp: () => this.#pan(0, KEY_PAN_PX),
      ArrowDown: () => this.#pan(0, -KEY_PAN_PX),
      "+": () => this.zoom(KEY_ZOOM_FACTOR),
      "=": () => this.zoom(KEY_ZOOM_FACTOR),
      "-": () => this.zoom(1 / KEY_ZOOM_FACTOR),
      0: () => this.fit(),
    };
    const action = actions[event.key];
    if (!action) return;

    action();
    event.preventDefault();
  }

  /** @param {PointerEvent} event */
  #onPointerDown(event) {
    const position = this.#eventPosition(event);
    this.element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, position);

    if (this.#pointers.size > 1) {
      // A second finger starts a pinch, which must not end as a click.
      this.#pressedNode = null;
      this.#dragDistance = Infinity;
    } else {
      this.#pressedNode = this.#nodeAt(position);
      this.#dragDistance = 0;
    }
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const position = this.#eventPosition(event);
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) {
      this.#hover(position);
      return;
    }

    const otherPointer = [...this.#pointers.values()].find((pointer) => pointer !== previous);
    this.#pointers.set(event.pointerId, position);
    this.#dragDistance += distanceBetween(position, previous);
    if (this.#dragDistance < DRAG_THRESHOLD_PX) return;

    const node = this.#pressedNode;
    if (otherPointer) {
      const pinchFactor = distanceBetween(position, otherPointer) / (distanceBetween(previous, otherPointer) || 1);
      this.zoom(pinchFactor, otherPointer.x, otherPointer.y);
    } else if (node && screenRadius(node, this.#camera.scale) > MIN_DRAG_RADIUS_PX) {
      this.#dragNode(node, position);
    } else {
      this.#pan(position.x - previous.x, position.y - previous.y);
    }
  }

  /**
   * Shows the URL of the node under the pointer as a tooltip.
   * @param {Point} position
   */
  #hover(position) {
    const node = this.#nodeAt(position);
    this.element.title = node ? node.url : "";
    this.element.style.cursor = node ? "pointer" : "";
  }

  /**
   * Pins a node under the pointer. If frames are slow, the other nodes make room only when the drag ends.
   * @param {Node} node
   * @param {Point} position
   */
  #dragNode(node, position) {
    const { x, y, scale } = this.#camera;
    node.isPinned = true;
    node.targetX = (position.x - x) / scale;
    node.targetY = (position.y - y) / scale;
    this.#stopTracking();

    if (this.#frameMs < SLOW_FRAME_MS) {
      this.startLayout(DRAG_TEMPERATURE);
    } else {
      this.redraw();
    }
  }

  /** @param {PointerEvent} event */
  #onPointerUp(event) {
    const wasDown = this.#pointers.delete(event.pointerId);
    if (wasDown && this.#dragDistance < DRAG_THRESHOLD_PX) {
      this.#onSelect(this.#pressedNode);
    } else if (this.#pressedNode?.isPinned) {
      this.startLayout(DRAG_TEMPERATURE);
    }
    this.#pressedNode = null;
  }
}
