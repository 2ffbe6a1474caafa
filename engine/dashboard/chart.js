// A line chart. The lines are SVG and stretch with the page. The labels are HTML, so they keep their size.

import { h, note, setChildren } from "./dom.js";

/**
 * One line of a chart.
 * @typedef {object} Series
 * @property {string} name
 * @property {string} color The name of a colour class in the style sheet.
 * @property {(number | null)[]} values There is one value for each x value. A null is not drawn.
 */

/**
 * @typedef {object} ChartOptions
 * @property {(value: number) => string} formatX
 * @property {(value: number) => string} formatY
 * @property {boolean} [isStepped] Whether the line stays level between points.
 */

/** @typedef {{ x: number, y: number }} Point A position in the plot, in percent from its top left corner. */

/** The top of the y axis is one of these numbers, times a power of ten. */
const AXIS_STEPS = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8];

/**
 * Creates an SVG element.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Element[]} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/**
 * Returns the smallest round number that is at least `value`.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  const step = AXIS_STEPS.find((step) => step * unit >= value) ?? 10;
  return unit * step;
}

/**
 * Returns the position of each x value, in percent of the plot's width.
 * @param {number[]} xValues
 * @param {boolean} isStepped
 */
function xPositions(xValues, isStepped) {
  const first = xValues[0];
  const last = xValues[xValues.length - 1];
  // A stepped line needs room after its last point, or the last value would have no width.
  const end = isStepped ? last + 1 : last;
  const range = end - first || 1;
  return xValues.map((x) => (100 * (x - first)) / range);
}

/**
 * Returns the points of a series, without those that have no value.
 * @param {Series} series
 * @param {number[]} positions The result of `xPositions`.
 * @param {number} maxY The value at the top of the plot.
 */
function seriesPoints(series, positions, maxY) {
  /** @type {Point[]} */
  const points = [];
  for (const [index, value] of series.values.entries()) {
    if (value !== null) points.push({ x: positions[index], y: 100 - (100 * value) / maxY });
  }
  return points;
}

/**
 * Returns the SVG path data for a line through at least one point.
 * @param {Point[]} points
 * @param {boolean} isStepped
 */
function linePath(points, isStepped) {
  let path = `M${points[0].x},${points[0].y}h0`;
  for (const { x, y } of points) {
    path += isStepped ? `H${x}V${y}` : `L${x},${y}`;
  }
  if (isStepped) path += "H100";
  return path;
}

/**
 * Draws every series as a line, and shades the area under the first.
 * @param {Series[]} allSeries
 * @param {number[]} positions
 * @param {number} maxY
 * @param {boolean} isStepped
 */
function drawLines(allSeries, positions, maxY, isStepped) {
  const paths = [];
  for (const [index, series] of allSeries.entries()) {
    const points = seriesPoints(series, positions, maxY);
    if (points.length === 0) continue;

    const line = linePath(points, isStepped);
    if (index === 0) paths.push(svg("path", { d: `${line}V100H${points[0].x}Z`, class: `area ${series.color}` }));
    paths.push(svg("path", { d: line, class: `line ${series.color}` }));
  }
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...paths);
}

/**
 * Builds a chart. Its legend shows the values under the pointer, or else the latest values.
 * @param {number[]} xValues
 * @param {Series[]} allSeries
 * @param {ChartOptions} options
 */
export function chart(xValues, allSeries, { formatX, formatY, isStepped = false }) {
  if (xValues.length < 2) return h("div", "chart empty", note("There is too little to draw yet."));

  const lastIndex = xValues.length - 1;
  const yValues = allSeries.flatMap((series) => series.values.map(Number));
  const maxY = roundUp(Math.max(...yValues));
  const positions = xPositions(xValues, isStepped);
  const legend = h("div", "legend");

  /**
   * Fills the legend with the value of each series at one x value.
   * @param {number} index
   */
  function showValues(index, caption = "") {
    const entries = allSeries.map(({ name, color, values }) => {
      const value = values[index];
      const text = value === null ? "–" : formatY(value);
      return h("span", "", h("i", `dot ${color}`), name, h("b", "", text));
    });
    setChildren(legend, ...entries, caption && h("span", "", caption));
  }

  const plot = h("div", "plot", drawLines(allSeries, positions, maxY, isStepped));
  plot.onpointermove = (event) => {
    const bounds = plot.getBoundingClientRect();
    const pointerPosition = (100 * (event.clientX - bounds.left)) / bounds.width;
    const distances = positions.map((position) => Math.abs(position - pointerPosition));
    const nearest = distances.indexOf(Math.min(...distances));
    showValues(nearest, `at ${formatX(xValues[nearest])}`);
  };
  plot.onpointerleave = () => showValues(lastIndex);
  showValues(lastIndex);

  const label = (/** @type {string} */ text) => h("span", "", text);
  const yAxis = h("div", "ys", label(formatY(maxY)), label(formatY(maxY / 2)), label(formatY(0)));
  const xAxis = h("div", "xs", label(formatX(xValues[0])), label(formatX(xValues[lastIndex])));
  return h("div", "chart", legend, yAxis, plot, xAxis);
}
