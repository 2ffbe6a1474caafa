// Pages through a shop's category, and emits each product with its category and its position in the listing.

/** The fields that only the listing has. They travel as the context of the request for the product's page. */
interface ListingFields {
  category: string;
  position: number;
}

export function extract(page: Page, out: Output): void {
  const listing: ListingFields | null = page.context;
  if (listing) {
    out.emit("product", { name: page.textOf("h1"), price: parsePrice(page.textOf(".price")), ...listing });
    return;
  }

  for (const [index, link] of page.select(".card a[href]").entries()) {
    const context: ListingFields = { category: page.textOf("h1"), position: index + 1 };
    out.follow(link.attributes.href, { context });
  }

  const nextUrl = page.selectFirst("a[rel=next]")?.attr("href");
  if (nextUrl) out.follow(nextUrl);
}

/** Keeps a product whose own page is lost, with what the listing said of it. */
export function failed(failure: Failure, out: Output): void {
  if (failure.context) out.emit("product", { name: null, price: null, ...failure.context });
}
