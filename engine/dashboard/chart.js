// A line chart. Its lines stretch with the page and its labels do not.

import { fill, h, note } from "./dom.js";

/** @typedef {{ name: string, tone: string, values: (number | null)[] }} Series */
/** @typedef {{ x: (value: number) => string, y: (value: number) => string, isStepped?: boolean }} Axes */

/** @param {string} tag @param {Record<string, string>} attributes @param {Element[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

/** The least round number that is no less. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {number[]} xs @param {Series[]} all @param {Axes} axes */
export function chart(xs, all, axes) {
  if (xs.length < 2) return h("div", "chart empty", note("There is too little to draw yet."));
  const top = roundUp(Math.max(...all.flatMap((series) => series.values.map(Number))));
  const [first, last] = [xs[0], xs[xs.length - 1]];
  // The last step needs a tread too.
  const end = axes.isStepped ? last + 1 : last;
  /** @param {number} x */
  const across = (x) => (100 * (x - first)) / (end - first || 1);
  const paths = all.flatMap(({ tone, values }, place) => {
    const points = values.flatMap((value, at) => (value === null ? [] : [[across(xs[at]), 100 - (100 * value) / top]]));
    if (!points.length) return [];
    const line = `M${points[0]}h0${points.map(([x, y]) => (axes.isStepped ? `H${x}V${y}` : `L${x},${y}`)).join("")}${axes.isStepped ? "H100" : ""}`;
    const area = svg("path", { d: `${line}V100H${points[0][0]}Z`, class: `area ${tone}` });
    return [...(place ? [] : [area]), svg("path", { d: line, class: `line ${tone}` })];
  });
  const legend = h("div", "legend");
  /** @param {number} at */
  const readOut = (at, when = "") => {
    const entry = (/** @type {Series} */ { name, tone, values }) =>
      h("span", "", h("i", `dot ${tone}`), name, h("b", "", values[at] === null ? "–" : axes.y(values[at])));
    fill(legend, ...all.map(entry), when && h("span", "", when));
  };
  const picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...paths);
  const plot = h("div", "plot", picture);
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    const gaps = xs.map((x) => Math.abs(across(x) - (100 * (event.clientX - box.left)) / box.width));
    const at = gaps.indexOf(Math.min(...gaps));
    readOut(at, `at ${axes.x(xs[at])}`);
  };
  plot.onpointerleave = () => readOut(xs.length - 1);
  readOut(xs.length - 1);
  const ys = h("div", "ys", ...[top, top / 2, 0].map((y) => h("span", "", axes.y(y))));
  return h("div", "chart", legend, ys, plot, h("div", "xs", ...[first, last].map((x) => h("span", "", axes.x(x)))));
}
