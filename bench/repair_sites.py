"""Loads the real pages for the benchmark of repairs. A page outside the chosen share of the sites is never opened."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from repair_config import Part
from repair_tree import Element, parse

# These would point the engine away from the local server, or are not parsed as ordinary markup.
DROPPED_TAGS = {"base", "link", "noscript", "iframe", "noembed", "noframes", "template", "xmp"}


@dataclass
class Site:
    """A site before its redesign. Pages are keyed by their paths, and only those in `crawled` are ever served."""

    name: str
    parts: list[Part]
    pages: dict[str, Element]
    seeds: list[str]
    crawled: list[str]

    @property
    def is_listing(self) -> bool:
        """Whether a page has many records."""
        return any(part.in_row for part in self.parts)


def is_set_aside(name: str) -> bool:
    """Says whether a site is in the third that is kept for the final score."""
    return hashlib.sha256(name.encode()).digest()[0] % 3 == 0


def load_labels(folder: Path) -> dict[str, Any]:
    """Returns the folder's ground truth."""
    labels: dict[str, Any] = json.loads(gzip.decompress((folder / "ground-truth.json.gz").read_bytes()))
    return labels


def local_link(base: str, link: str) -> str:
    """Turns a link into a path on the local server, so that no selector can lead the engine to another host."""
    try:
        address = urlsplit(urljoin(base, link.strip()))
    except ValueError:
        return "#"
    if address.scheme not in {"http", "https"}:
        return "#"
    path = "/" + quote(unquote(address.path).lstrip("/"))
    query = quote(unquote(address.query), safe="=&")
    return f"{path}?{query}" if query else path


def instructs_crawler(element: Element) -> bool:
    """Says whether this is a meta tag about the encoding, a redirect or robots."""
    attributes = element.attributes
    is_robots = attributes.get("name", "").lower() == "robots"
    return element.tag == "meta" and (is_robots or "http-equiv" in attributes or "charset" in attributes)


def load_page(folder: Path, name: str, url: str = "http://127.0.0.1/") -> Element:
    """Returns a saved page, with its links made local."""
    page = parse(gzip.decompress((folder / f"{name}.html.gz").read_bytes()))
    for element in page.elements():
        if element.tag in DROPPED_TAGS or instructs_crawler(element):
            element.replace_with()
        elif "href" in element.attributes:
            element.attributes["href"] = local_link(url, element.attributes["href"])
    return page


def own_element(parent: Element, position: int) -> Element:
    """Returns an element that holds only the given text node, and adds a span for that purpose if there is none."""
    if len(parent.children) == 1:
        return parent
    span = Element("span", children=[parent.children.pop(position)])
    parent.insert(position, span)
    return span
