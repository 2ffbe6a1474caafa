/**
 * The engine calls this once for each page. sdk/page.js and sdk/output.js show all that it can do.
 * @param {import("./sdk/page.js").Page} page
 * @param {import("./sdk/output.js").Output} out
 */
export function extract(page, out) {
  out.emit("page", { title: page.textOf("title") });
}
