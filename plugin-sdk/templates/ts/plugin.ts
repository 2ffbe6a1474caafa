/** The engine calls this once for each page. sdk/scrape.d.ts shows all that it can do. */
export function extract(page: Page, out: Output): void {
  out.emit("page", { title: page.textOf("title") });
}
