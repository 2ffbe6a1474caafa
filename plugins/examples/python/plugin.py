"""Pages through a shop's category, and joins each product's place in it to the product's own page."""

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
    if listed := page.context:
        amount = re.search(r"\d+(\.\d+)?", page.text_of(".price").replace(",", ""))
        out.emit("product", Product(page.text_of("h1"), float(amount[0]) if amount else None, **listed))
        return
    for position, link in enumerate(page.select(".card a[href]"), 1):
        out.follow(link.attributes["href"], context={"category": page.text_of("h1"), "position": position})
    if more := page.select_first("a[rel=next][href]"):
        out.follow(more.attributes["href"])
