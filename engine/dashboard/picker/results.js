// What a learnt config reads from each page, and the reasons to doubt it.

/** @import { Lesson } from "../types" */
import { button, h, note } from "../dom.js";
import { formatCount, withoutScheme } from "../format.js";
import { clippedValue } from "../records/values.js";
import { Table } from "../table.js";

/** How many of a page's rows are listed. */
const MAX_ROWS_PER_PAGE = 5;

/**
 * Describes a lesson's results.
 * @param {Lesson} lesson
 * @param {string[]} fields
 * @param {(page: number) => void} showPage
 */
export function lessonResults({ pages, doubts }, fields, showPage) {
  const warnings = doubts.map(({ field, reason, page }) => {
    const advice = page ? button("Point at it on that page", () => showPage(page)) : null;
    return h("p", "warning", `${field} may be wrong: ${reason}. `, advice);
  });

  const rows = [];
  for (const [position, { url, count, records }] of pages.entries()) {
    const label = withoutScheme(url) + (count > 1 ? ` (${formatCount(count)} rows)` : "");
    const link = button(label, () => showPage(position), "link url");
    const shown = records.length > 0 ? records.slice(0, MAX_ROWS_PER_PAGE) : [{}];
    for (const [index, record] of shown.entries()) {
      const cells = [...fields.map((field) => clippedValue(record[field])), index === 0 && link];
      rows.push({ key: rows.length, cells });
    }
  }
  const aloneNote = pages.length === 1 && note("No other page of this kind was found to try it on.");
  const columns = [...fields.map((field) => ({ heading: clippedValue(field) })), "Page"];
  return [warnings, h(Table, { columns, rows }), aloneNote];
}
