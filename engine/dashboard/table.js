// Tables, and the buttons that page through a long list.

/** @import { ComponentChildren, Key } from "./vendor/preact.js" */
import { h, note } from "./dom.js";
import { formatCount } from "./format.js";
import { useLayoutEffect, useRef } from "./vendor/hooks.js";

/**
 * @typedef {object} Column
 * @property {ComponentChildren} heading If it is text, a narrow screen can show it beside each value.
 * @property {boolean} [isNumeric]
 * @property {"ascending" | "descending"} [sorted]
 */

/**
 * @typedef {object} Row
 * @property {Key} key It identifies the row from one update to the next, so that the row keeps the keyboard's focus.
 * @property {ComponentChildren[]} cells
 * @property {boolean} [isCurrent] Whether the row is highlighted.
 */

/**
 * Returns a column of numbers.
 * @param {string} heading
 * @returns {Column}
 */
export function numeric(heading) {
  return { heading, isNumeric: true };
}

/**
 * A table that scrolls, or a note if there are no rows.
 * @param {object} properties
 * @param {(string | Column)[]} properties.columns
 * @param {Row[]} properties.rows
 * @param {string} [properties.emptyText]
 * @param {unknown} [properties.page] When this changes, the table is scrolled back to its first row.
 * @param {boolean} [properties.stacks] Whether a narrow screen shows each row as a block, and does not scroll sideways.
 */
export function Table({ columns, rows, emptyText = "There is nothing here yet.", page, stacks = false }) {
  const box = useRef(/** @type {HTMLDivElement | null} */ (null));
  useLayoutEffect(() => {
    if (box.current) box.current.scrollTop = 0;
  }, [page]);
  // A browser takes the focus from a row that is moved.
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  useLayoutEffect(() => {
    if (box.current?.contains(focused) && document.activeElement !== focused) focused?.focus({ preventScroll: true });
  });
  if (rows.length === 0) return note(emptyText);

  const allColumns = columns.map((column) => (typeof column === "string" ? { heading: column } : column));
  const classes = allColumns.map(({ isNumeric }) => (isNumeric ? "number" : undefined));
  const labels = allColumns.map(({ heading }) => (typeof heading === "string" ? heading : undefined));
  const headings = allColumns.map(({ heading, sorted }, index) =>
    h("th", { class: classes[index], "aria-sort": sorted }, heading),
  );
  const body = rows.map(({ key, cells, isCurrent }) => {
    const properties = (/** @type {number} */ index) => ({ class: classes[index], "data-label": labels[index] });
    const contents = cells.map((cell, index) => h("td", properties(index), cell));
    return h("tr", { key, "aria-current": isCurrent || undefined }, contents);
  });

  const table = h("table", "", h("thead", "", h("tr", "", headings)), h("tbody", "", body));
  return h("div", { ref: box, class: stacks ? "scroll stacks" : "scroll" }, table);
}

/**
 * Describes which part of a list is shown, with buttons that lead to the parts before and after it.
 * @param {{ offset: number, total: number }} list
 * @param {number} shownCount
 * @param {[label: string, onClick: () => void][]} steps The step back, and the step on.
 */
export function pagerWithSteps({ offset, total }, shownCount, steps) {
  const last = offset + shownCount;
  const buttons = steps.map(([label, onClick], index) => {
    const isAtEnd = index === 0 ? offset === 0 : last >= total;
    // A button that is really disabled would lose the keyboard's focus.
    return h("button", { "aria-disabled": isAtEnd, onClick: isAtEnd ? undefined : onClick }, label);
  });
  const range = `${formatCount(Math.min(offset + 1, last))}–${formatCount(last)} of ${formatCount(total)}`;
  return total > 0 && h("div", "bar pager", note(range), shownCount < total && buttons);
}

/** The number of rows that the server sends at once. */
const PAGE_SIZE = 50;

/**
 * Describes the pager of a list that has numbered pages.
 * @param {{ offset: number, total: number, rows: unknown[] }} list
 * @param {(page: number | null) => void} onChange It receives null for the first page.
 */
export function pager(list, onChange) {
  const page = list.offset / PAGE_SIZE + 1;
  return pagerWithSteps(list, list.rows.length, [
    ["Previous", () => onChange(page > 2 ? page - 1 : null)],
    ["Next", () => onChange(page + 1)],
  ]);
}
