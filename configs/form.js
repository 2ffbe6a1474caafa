// Submits the search form once for each word in the config, and reads the pages of results.

export function extract(page, out, config) {
  if (!page.context) {
    for (const word of config.words) out.submit(page.selectFirst("main form"), { q: word }, { context: { word } });
    return;
  }
  for (const row of page.select("main li")) {
    out.emit("offer", { word: page.context.word, name: row.textOf("a"), price: parsePrice(row.textOf("b")) });
  }
}
