// A line chart. The lines are SVG and stretch with the page. The labels are HTML, so they keep their size.

/** @import { JSX } from "./vendor/preact.js" */
import { h, note } from "./dom.js";
import { useState } from "./vendor/hooks.js";

/**
 * One line of a chart.
 * @typedef {object} Series
 * @property {string} name
 * @property {string} color The name of a colour class in the style sheet.
 * @property {(number | null)[]} values There is one value for each x value. A null leaves a gap.
 */

/** The top of an axis that starts at zero is one of these numbers, times a power of ten. */
const AXIS_STEPS = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8];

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
 * Returns the values at the bottom and the top of the plot.
 * @param {Series[]} allSeries
 * @param {boolean} startsAtZero
 */
function yRange(allSeries, startsAtZero) {
  const values = allSeries.flatMap((series) => series.values).filter((value) => value !== null);
  if (startsAtZero || values.length === 0) return { low: 0, high: roundUp(Math.max(0, ...values)) };

  const low = Math.min(...values);
  const high = Math.max(...values);
  // A value that never changes is drawn across the middle.
  const margin = low === high ? Math.abs(low) || 1 : 0;
  return { low: low - margin, high: high + margin };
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
 * Returns the SVG path data of each unbroken part of a line, and of the area under that part.
 * @param {(number | null)[]} heights In percent from the top of the plot.
 * @param {number[]} positions
 * @param {boolean} isStepped
 */
function lineParts(heights, positions, isStepped) {
  /** @type {{ line: string, start: number }[]} */
  const parts = [];
  for (const [index, y] of heights.entries()) {
    if (y === null) continue;
    const x = positions[index];
    if (index === 0 || heights[index - 1] === null) parts.push({ line: `M${x},${y}h0`, start: x });
    parts[parts.length - 1].line += isStepped ? `V${y}H${positions[index + 1] ?? 100}` : `L${x},${y}`;
  }
  return parts.map(({ line, start }) => ({ line, area: `${line}V100H${start}Z` }));
}

/**
 * Returns the index of the value at a position. On a stepped line, a value holds until the next begins.
 * @param {number} position
 * @param {number[]} positions
 * @param {boolean} isStepped
 */
function indexAt(position, positions, isStepped) {
  if (isStepped)
    return Math.max(
      0,
      positions.findLastIndex((start) => start <= position),
    );
  const distances = positions.map((other) => Math.abs(other - position));
  return distances.indexOf(Math.min(...distances));
}

/**
 * A chart. Its legend shows the values under the pointer.
 * @param {object} properties
 * @param {number[]} properties.xValues
 * @param {Series[]} properties.series
 * @param {(value: number) => string} properties.formatX
 * @param {(value: number) => string} properties.formatY
 * @param {boolean} [properties.isStepped] Whether the line stays level between points, and fills the plot's height.
 * @param {number} [properties.restingIndex] The values that the legend shows with no pointer. They default to the last.
 * @param {string} [properties.restingText] What the legend shows with no pointer, in place of any values.
 */
export function Chart({ xValues, series: allSeries, formatX, formatY, isStepped = false, restingIndex, restingText }) {
  const [pointerPosition, setPointerPosition] = useState(/** @type {number | null} */ (null));
  if (xValues.length < 2) return h("div", "chart empty", note("There is too little to draw yet."));

  const lastIndex = xValues.length - 1;
  const { low, high } = yRange(allSeries, !isStepped);
  const positions = xPositions(xValues, isStepped);
  const paths = allSeries.map(({ color, values }, seriesIndex) => {
    const heights = values.map((value) => (value === null ? null : (100 * (high - value)) / (high - low)));
    return lineParts(heights, positions, isStepped).map(({ line, area }) => [
      seriesIndex === 0 && h("path", { d: area, class: `area ${color}` }),
      h("path", { d: line, class: `line ${color}` }),
    ]);
  });

  const index = pointerPosition === null ? (restingIndex ?? lastIndex) : indexAt(pointerPosition, positions, isStepped);
  const entries = allSeries.map(({ name, color, values }) => {
    const value = values[index] ?? null;
    return h("span", "", h("i", `dot ${color}`), name, h("b", "", value === null ? "–" : formatY(value)));
  });
  const caption = (pointerPosition !== null || isStepped) && h("span", "", `at ${formatX(xValues[index])}`);
  const legend = h("div", "legend", pointerPosition === null && restingText ? restingText : [entries, caption]);

  /** @param {JSX.TargetedPointerEvent<HTMLDivElement>} event */
  function onPointerMove(event) {
    const bounds = event.currentTarget.getBoundingClientRect();
    setPointerPosition((100 * (event.clientX - bounds.left)) / bounds.width);
  }

  const lines = h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, paths);
  const plot = h("div", { class: "plot", onPointerMove, onPointerLeave: () => setPointerPosition(null) }, lines);
  const yAxis = h(
    "div",
    "ys",
    [high, (high + low) / 2, low].map((y) => h("span", "", formatY(y))),
  );
  const xAxis = h(
    "div",
    "xs",
    [0, lastIndex].map((index) => h("span", "", formatX(xValues[index]))),
  );
  return h("div", "chart", legend, yAxis, plot, xAxis);
}
