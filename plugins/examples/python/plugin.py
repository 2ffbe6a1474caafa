"""Pages through a shop's category, and emits each product with its category and its position in the listing."""

import re
from dataclasses import dataclass

from scrape import Output, Page


@dataclass
class Product:
    name: str
    price: float | None
    category: str
    position: int


def extract(page: Page, out: Output) -> None:
    if listing_fields := page.context:
        # This is a product's page. Its context holds the fields that the listing sent with the request.
        price = parse_price(page.text_of(".price"))
        out.emit("product", Product(page.text_of("h1"), price, **listing_fields))
        return

    for position, link in enumerate(page.select(".card a[href]"), 1):
        context = {"category": page.text_of("h1"), "position": position}
        out.follow(link.attributes["href"], context=context)

    if next_link := page.select_first("a[rel=next][href]"):
        out.follow(next_link.attributes["href"])


def parse_price(text: str) -> float | None:
    """Returns the first number in the text, or None if there is none."""
    match = re.search(r"\d+(\.\d+)?", text.replace(",", ""))
    return float(match[0]) if match else None
