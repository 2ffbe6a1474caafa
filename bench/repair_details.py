"""Makes sites with one record on each page, from the labelled pages of the SWDE data set."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from repair_config import Part, Reads, chain_from_block
from repair_sites import Site, is_set_aside, load_labels, load_page, own_element
from repair_tree import Element

HELD_BACK_PAGES = 3
# A field is used if it is in the same place on this many of the ten pages.
FEWEST_PAGES = 8
ONE_PRICE = re.compile(r"\$\s?[\d,]+(\.\d\d)?")


class Occurrence(NamedTuple):
    """A text node that equals a labelled value."""

    parent: Element
    position: int
    text: str
    text_before: str

    def place(self) -> str:
        """Describes where the node is, in a way that is equal across pages of one template."""
        is_alone = len(self.parent.children) == 1
        return f"{self.parent.path()} {is_alone}"


def scalar_type(name: str, labels: list[list[str]]) -> Reads:
    """Chooses a field's type from its name and its labelled values on each page."""
    if name == "price":
        return Reads.PRICE
    if all(value.isdigit() for values in labels for value in values):
        return Reads.NUMBER
    return Reads.TEXT


def occurrences(page: Element, values: list[str], reads: Reads) -> list[Occurrence]:
    """Finds the labelled values in the page's body."""
    wanted = [" ".join(value.split()) for value in values]
    if reads is Reads.PRICE:
        wanted = [value for value in wanted if ONE_PRICE.fullmatch(value)]
    if reads is Reads.NUMBER:
        wanted = wanted[:1]

    found = []
    text_before = ""
    for parent, position, text in page.find("body").texts():
        if text in wanted and parent.tag not in {"option", "textarea", "body"}:
            found.append(Occurrence(parent, position, text, text_before))
        text_before = text
    return found


def at_usual_place(pages: list[list[Occurrence]]) -> list[list[Occurrence]]:
    """Keeps the occurrences at the place that most pages share. Those after the usual label come first."""
    places: Counter[str] = Counter()
    labels: Counter[tuple[str, str]] = Counter()
    for found in pages:
        places.update({one.place(): 1 for one in found})
        labels.update({(one.place(), one.text_before): 1 for one in found})
    if not places:
        return pages

    usual = max(places, key=lambda place: (places[place], "/h1" in place))
    kept = []
    for found in pages:
        at_place = [one for one in found if one.place() == usual]
        kept.append(sorted(at_place, key=lambda one: -labels[usual, one.text_before]))
    return kept


def with_neighbours(found: list[Occurrence]) -> list[Occurrence]:
    """Returns the first occurrence, and those of other values in the same grandparent."""
    by_text: dict[str, Occurrence] = {}
    for one in found:
        if one.parent.ancestors()[1] is found[0].parent.ancestors()[1]:
            by_text.setdefault(one.text, one)
    return list(by_text.values())


def mark_field(name: str, pages: list[Element], labels: list[list[str]]) -> list[Part]:
    """Marks a field's elements. Returns its part, and a second for the URL if the elements are links."""
    reads = scalar_type(name, labels)
    found = [occurrences(page, values, reads) for page, values in zip(pages, labels, strict=True)]
    groups = [with_neighbours(on_page) for on_page in at_usual_place(found) if on_page]
    if len(groups) < FEWEST_PAGES:
        return []
    if reads is Reads.TEXT and sum(len(group) > 1 for group in groups) > 1:
        reads = Reads.LIST

    elements = []
    for group in groups:
        for one in group if reads is Reads.LIST else group[:1]:
            elements.append(own_element(one.parent, one.position))

    tags = chain_from_block(elements[0])
    parts = [Part(name, reads, tags)]
    if reads is Reads.TEXT and all(element.attributes.get("href", "#") != "#" for element in elements):
        parts.append(Part(f"{name}_url", Reads.URL, tags))
    for part in parts:
        for element in elements:
            part.put_on(element)
    return parts


def make_site(folder: Path, name: str, labels: dict[str, dict[str, list[str]]]) -> Site:
    """Loads one site's pages and marks their fields."""
    pages = {f"/item/{number}": load_page(folder, page) for number, page in enumerate(labels)}
    parts = []
    for field in sorted({field for fields in labels.values() for field in fields}):
        values = [fields.get(field, []) for fields in labels.values()]
        parts += mark_field(field, list(pages.values()), values)

    # Similar items are next to each other in the data set, so the pages to hold back are spread out.
    held_back = list(pages)[2::3][:HELD_BACK_PAGES]
    crawled = [path for path in pages if path not in held_back]
    return Site(name, parts, pages, seeds=crawled, crawled=crawled)


def detail_sites(folder: Path, set_aside: bool, only: str | None) -> Iterator[Site]:
    """Yields the sites that are set aside, or the others. `only` names a single site."""
    for name, labels in load_labels(folder).items():
        if labels["source"] == "swde" and is_set_aside(name) == set_aside and only in {None, name}:
            site = make_site(folder, name, labels["pages"])
            if site.parts:
                yield site
