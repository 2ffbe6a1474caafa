// What a learnt config reads from each page, and the reasons to doubt it.

/** @import { Lesson } from "../types" */
import { button, h, note, table } from "../dom.js";
import { formatCount, withoutScheme } from "../format.js";
import { clippedValue } from "../records.js";

/** How many of a page's rows are listed. */
const MAX_ROWS_PER_PAGE = 5;

/**
 * Returns the elements that show a lesson's results.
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
      rows.push([...fields.map((field) => clippedValue(record[field])), index === 0 && link]);
    }
  }
  const aloneNote = pages.length === 1 && note("No other page of this kind was found to try it on.");
  return [...warnings, table([...fields.map(clippedValue), "Page"], rows), aloneNote];
}
