// Pages through a shop's category, and joins each product's place in it to the product's own page.

/**
 * @param {import("./sdk/page.js").Page} page
 * @param {import("./sdk/output.js").Output} out
 */
export function extract(page, out) {
  if (page.context) {
    const amount = /\d+(\.\d+)?/.exec(page.textOf(".price").replaceAll(",", ""));
    out.emit("product", { name: page.textOf("h1"), price: amount && Number(amount[0]), ...page.context });
    return;
  }
  page.select(".card a[href]").forEach((link, index) => {
    out.follow(link.attributes.href, { context: { category: page.textOf("h1"), position: index + 1 } });
  });
  const next = page.selectFirst("a[rel=next]")?.attr("href");
  if (next) out.follow(next);
}
