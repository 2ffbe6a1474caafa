// Pages through a shop's category, and emits each product with its category and its position in the listing.

/**
 * @param {import("./sdk/page.js").Page} page
 * @param {import("./sdk/output.js").Output} out
 */
export function extract(page, out) {
  if (page.context) {
    // This is a product's page. Its context holds the fields that the listing sent with the request.
    const price = parsePrice(page.textOf(".price"));
    out.emit("product", { name: page.textOf("h1"), price, ...page.context });
    return;
  }

  for (const [index, link] of page.select(".card a[href]").entries()) {
    const context = { category: page.textOf("h1"), position: index + 1 };
    out.follow(link.attributes.href, { context });
  }

  const nextUrl = page.selectFirst("a[rel=next]")?.attr("href");
  if (nextUrl) out.follow(nextUrl);
}

/**
 * Keeps a product whose own page is lost, with what the listing said of it. `export` marks the function as a hook.
 * @param {Failure} failure
 * @param {import("./sdk/output.js").Output} out
 */
export function failed(failure, out) {
  if (failure.context) out.emit("product", { name: null, price: null, ...failure.context });
}
