"""The parts of a builtin:select config, and the selectors that they have before a redesign.

A selector is a chain of children, as in `.price-box > div > p > span.the-price`. The benchmark adds the two classes,
called marks. A new name, a wrapper, a move and a new tag therefore each stop the selector from matching.
"""

import json
from dataclasses import dataclass
from enum import Enum

from repair_tree import BOUND_TAGS, Element

# How many levels above a part's element its block begins, so that the block includes the value's label.
BLOCK_HEIGHT = 2


class Reads(Enum):
    """What a part reads from its elements."""

    TEXT = "text"
    PRICE = "price"
    NUMBER = "number"
    URL = "url"
    LIST = "list"
    EACH = "each"
    NEXT = "next"


AMOUNTS = {Reads.PRICE, Reads.NUMBER}
PLUGIN_OPTIONS = {Reads.EACH, Reads.NEXT}


@dataclass(frozen=True)
class Part:
    """A field, `each` or `next`. `tags` is its selector's chain, which starts at the row if `in_row` is set."""

    name: str
    reads: Reads
    tags: tuple[str, ...]
    in_row: bool = False

    @property
    def mark(self) -> str:
        """The class of the elements that the part reads."""
        return f"the-{self.name}"

    @property
    def outer_mark(self) -> str:
        """The class of the element at which the chain starts."""
        return f"{self.name}-box"

    def css(self) -> str:
        """Returns the selector as CSS."""
        start = "" if self.in_row else f".{self.outer_mark} "
        return f"{start}> {' > '.join(self.tags)}.{self.mark}"

    def xpath(self) -> str:
        """Returns the selector as XPath."""
        start = "." if self.in_row else f"//*[has-class('{self.outer_mark}')]"
        return f"{start}/{'/'.join(self.tags)}[has-class('{self.mark}')]"

    def block(self, element: Element) -> Element:
        """Returns the outermost element of the chain that ends at `element`."""
        return [element, *element.ancestors()][len(self.tags) - 1]

    def put_on(self, element: Element) -> None:
        """Makes the element one that this part reads."""
        element.parts |= {self.name}
        element.add_class(self.mark)
        if not self.in_row:
            element.ancestors()[len(self.tags) - 1].add_class(self.outer_mark)

    def matches(self, element: Element) -> bool:
        """Says whether the selector still finds the element."""
        lineage = [element, *element.ancestors()]
        tags = tuple(link.tag for link in reversed(lineage[: len(self.tags)]))
        if tags != self.tags or self.mark not in element.classes:
            return False
        start = lineage[len(self.tags)]
        return "each" in start.parts if self.in_row else self.outer_mark in start.classes


def chain_from_block(element: Element) -> tuple[str, ...]:
    """Returns the tags down to the element from the nearest block around it that can be moved."""
    tags: list[str] = []
    for link in [element, *element.ancestors()]:
        if link.tag == "body":
            break
        tags.insert(0, link.tag)
        if len(tags) > BLOCK_HEIGHT and link.tag not in BOUND_TAGS:
            break
    return tuple(tags)


def chain_from_row(row: Element, element: Element) -> tuple[str, ...]:
    """Returns the tags from below the row down to the element."""
    lineage = [element, *element.ancestors()]
    return tuple(link.tag for link in reversed(lineage[: lineage.index(row)]))


def config_line(part: Part, language: str) -> str:
    """Returns the part as a line of the plugin's config. The language is "css" or "xpath"."""
    selector = json.dumps(part.css() if language == "css" else part.xpath())
    if part.reads in PLUGIN_OPTIONS or part.reads is Reads.TEXT:
        return f"{part.name} = {selector}"
    if part.reads is Reads.LIST:
        return f"{part.name} = {{ {language} = {selector}, all = true }}"
    return f'{part.name} = {{ {language} = {selector}, type = "{part.reads.value}" }}'


def write_config(parts: list[Part], seeds: list[str], language: str, archive: bool) -> str:
    """Returns the config of a job that reads the parts."""
    lines = [
        f"crawl.seeds = {json.dumps(seeds)}",
        f"crawl.archive = {json.dumps(archive)}",
        "crawl.follow_links = false",
        "rate.per_host = 0",
        "[[plugin]]",
        'path = "builtin:select"',
        "[plugin.config]",
    ]
    lines += [config_line(part, language) for part in parts if part.reads in PLUGIN_OPTIONS]
    lines.append("[plugin.config.fields]")
    lines += [config_line(part, language) for part in parts if part.reads not in PLUGIN_OPTIONS]
    return "\n".join(lines) + "\n"
