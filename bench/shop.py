"""Generates a shop whose pages have the size and structure of real product pages.

Every random choice is seeded, so a shop of a given size is always the same.
"""

import json
import math
import random
from pathlib import Path

PRODUCTS_PER_LISTING = 40
# The menu links to this many listings. Each further listing is reached by a Next link.
SECTIONS = 60
WORDS = (
    "steel oak linen café compact travel garden lamp kettle chair jacket sturdy light warm blue "
    "sand naïve classic modern outdoor kitchen desk wool glass bamboo quiet folding everyday"
).split()


def product(number: int) -> dict[str, str]:
    """Returns the record that a correct scraper reads from product page `number`."""
    rng = random.Random(number)
    return {
        "title": f"{phrase(rng, 2).title()} & {phrase(rng, 1).title()} {number}",
        "price": f"${rng.randrange(3, 900)}.{rng.randrange(100):02}",
        "sku": f"SKU-{number:07}",
    }


def phrase(rng: random.Random, length: int) -> str:
    """Returns `length` random words."""
    return " ".join(rng.choices(WORDS, k=length))


def card(rng: random.Random, number: int) -> str:
    """Returns the markup that links to a product from a list."""
    return (
        f'<li class="card"><a class="card__link" href="/p/{number}.html">'
        f'<img src="/img/{number}.webp" alt="{phrase(rng, 3)}" loading="lazy" width="240" height="240">'
        f'<h3 class="card__title">{phrase(rng, 4)}</h3></a>'
        f'<span class="price">${rng.randrange(3, 900)}.00</span></li>'
    )


def page(rng: random.Random, title: str, main: str) -> str:
    """Wraps a page's main content in the menu, footer, styles and inline data that every page has."""
    menu = "".join(
        f'<li class="menu__item"><a class="menu__link" data-track="menu-{n}" href="/c/{n}.html">Section {n}</a></li>'
        for n in range(SECTIONS)
    )
    footer = "".join(f'<li><a rel="noopener" href="/c/{n}.html">{WORDS[n]}</a></li>' for n in range(20))
    style = "".join(f".u-{n}{{margin:{n}px;color:#{n * 4099:06x}}}" for n in range(150))
    state = json.dumps([{"id": rng.randrange(10**9), "label": phrase(rng, 6)} for _ in range(120)])
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        f"<style>{style}</style><script>window.state={state}</script></head><body>"
        f'<header><a href="/">Shop</a><nav><ul class="menu">{menu}</ul></nav></header>'
        f"<main>{main}</main><footer><ul>{footer}</ul></footer></body></html>"
    )


def product_page(number: int, products: int) -> str:
    """Returns the page of one product, in a shop of that many products."""
    rng = random.Random(-number)
    record = product(number)
    title = record["title"].replace("&", "&amp;")
    specs = "".join(f"<tr><th>{phrase(rng, 2)}</th><td>{phrase(rng, 4)}</td></tr>" for _ in range(25))
    reviews = "".join(
        f'<article class="review"><h4>{phrase(rng, 4)}</h4><p>{phrase(rng, 60)} &mdash; <em>{phrase(rng, 2)}</em></p>'
        f'<span class="stars" aria-label="{rng.randrange(1, 6)} stars"></span></article>'
        for _ in range(28)
    )
    related = "".join(card(rng, rng.randrange(products)) for _ in range(16))
    return page(
        rng,
        title,
        f'<h1>{title}</h1><table class="specs">{specs}</table><section>{reviews}</section>'
        f'<div class="buy"><span class="price">{record["price"]}</span><span class="sku">{record["sku"]}</span></div>'
        f'<ul class="related">{related}</ul>',
    )


def listing_page(number: int, products: int, listings: int) -> str:
    """Returns one of the pages that list the products."""
    rng = random.Random(f"listing {number}")
    first = number * PRODUCTS_PER_LISTING
    end = min(first + PRODUCTS_PER_LISTING, products)
    cards = "".join(card(rng, product_number) for product_number in range(first, end))

    next_number = number + SECTIONS
    next_link = f'<a rel="next" href="/c/{next_number}.html">Next</a>' if next_number < listings else ""
    return page(rng, f"Section {number}", f"<h1>Section {number}</h1><ul>{cards}</ul>{next_link}")


def write(root: Path, products: int) -> int:
    """Writes a shop of that many products under `root` and returns its number of pages."""
    listings = max(SECTIONS, math.ceil(products / PRODUCTS_PER_LISTING))
    # The home page is written last, so a shop that has one is complete.
    if not (root / "index.html").exists():
        for folder in ["p", "c"]:
            (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(products):
            (root / f"p/{number}.html").write_text(product_page(number, products), "utf-8")
        for number in range(listings):
            (root / f"c/{number}.html").write_text(listing_page(number, products, listings), "utf-8")
        (root / "index.html").write_text(page(random.Random(0), "Shop", "<h1>Shop</h1>"), "utf-8")
    return products + listings + 1
