"""Pages through a shop's category, and emits each product with its category and its position in the listing."""

from dataclasses import dataclass

from scrape import Output, Page
from scrape_hooks import Failure, hook
from scrape_values import parse_price


@dataclass
class Product:
    name: str | None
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


@hook
def failed(failure: Failure, out: Output) -> None:
    """Keeps a product whose own page is lost, with what the listing said of it."""
    if failure.context:
        out.emit("product", Product(None, None, **failure.context))
