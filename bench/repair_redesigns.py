"""The steps of a redesign. A choice about the template depends only on the seed, so it is equal on all pages."""

import hashlib
import random
from collections.abc import Callable
from dataclasses import dataclass

from repair_config import AMOUNTS, Part, Reads
from repair_sites import Site
from repair_tree import BOUND_TAGS, Element
from repair_values import amount_in, replace_amount, scaled

WORDS = (
    "panel card tile stack group frame shell inner outer lead body meta entry unit cell slot "
    "media copy label detail summary primary muted compact wide grid flow pane strip band area view"
).split()
TAGS_TO_DIV = "table caption colgroup thead tbody tfoot tr td th ul ol li dl dt dd p center".split()
NEW_TAGS = dict.fromkeys(TAGS_TO_DIV, "div") | {
    "div": "section",
    "section": "div",
    "article": "div",
    "span": "div",
    "font": "span",
    "b": "strong",
    "strong": "b",
    "h1": "h2",
    "h2": "h3",
    "h3": "h4",
    "h4": "h3",
}
WRAPPED_TAGS = {"div", "table", "ul", "section", "h1", "h2"}
WRAPPED_SHARE = 0.25
# The share of pages on which a decoy that usually equals the value differs from it.
DISCOUNTED_SHARE = 0.25


@dataclass
class Redesign:
    """One page under redesign. `gone` is the part that the steps which remove a field take away."""

    site: Site
    path: str
    page: Element
    seed: str
    gone: Part

    def template_choice(self, subject: str) -> random.Random:
        """Returns a generator that gives the same numbers on every page."""
        return random.Random(f"{self.seed} {subject}")

    def page_choice(self, subject: str) -> random.Random:
        """Returns a generator that gives the same numbers on every version of this page."""
        return random.Random(f"{self.seed} {self.path} {subject}")

    def amounts(self) -> list[tuple[Part, Element]]:
        """Returns the page's prices and numbers."""
        parts = [part for part in self.site.parts if part.reads in AMOUNTS]
        return [(part, element) for part in parts for element in self.page.read_by(part.name)]

    def old_text(self, part: Part) -> str:
        """Returns the part's text before any change."""
        return self.site.pages[self.path].read_by(part.name)[0].text()

    def blocks(self) -> dict[str, Element]:
        """Returns the blocks that hold the parts, each under the name of its first part."""
        found: dict[str, Element] = {}
        for part in self.site.parts:
            for element in self.page.read_by(part.name)[:1]:
                block = block_of(part, element)
                if block and block not in found.values():
                    found[part.name] = block
        return found


Step = Callable[[Redesign], None]


def block_of(part: Part, element: Element) -> Element | None:
    """Returns the child of the part's outer mark that holds the element, if an earlier step has left one."""
    for block in [element, *element.ancestors()]:
        if block.parent and part.outer_mark in block.parent.classes:
            return block
    return None


def container(place: Element, class_name: str) -> Element:
    """Returns an empty element that a browser allows where `place` is."""
    in_paragraph = any(ancestor.tag == "p" for ancestor in place.ancestors())
    return Element("span" if in_paragraph else "div", {"class": class_name})


def rename(redesign: Redesign, name_from: Callable[[bytes], str]) -> None:
    """Replaces every class and id with a name that is made from its hash."""
    for element in redesign.page.elements():
        for attribute in element.attributes.keys() & {"class", "id"}:
            names = element.attributes[attribute].split()
            digests = [hashlib.sha256(f"{redesign.seed} {name}".encode()).digest() for name in names]
            element.attributes[attribute] = " ".join(map(name_from, digests))


def rename_to_words(redesign: Redesign) -> None:
    """Renames classes and ids to names such as `card-meta-wide`."""
    rename(redesign, lambda digest: "-".join(WORDS[byte % len(WORDS)] for byte in digest[:3]))


def rename_to_generated(redesign: Redesign) -> None:
    """Renames classes and ids to names such as `css-1f9a3c`."""
    prefix = redesign.template_choice("prefix").choice(["css-", "sc-", "_", "x"])
    rename(redesign, lambda digest: prefix + digest.hex()[:6])


def drop_marks(redesign: Redesign) -> None:
    """Removes the classes that the benchmark added, which leaves only the real site's markup to select by."""
    marks = {mark for part in redesign.site.parts for mark in (part.mark, part.outer_mark)}
    for element in redesign.page.elements():
        if marks.intersection(element.classes):
            kept = [name for name in element.classes if name not in marks]
            del element.attributes["class"]
            if kept:
                element.attributes["class"] = " ".join(kept)


def add_wrappers(redesign: Redesign) -> None:
    """Wraps the parts' blocks and elements, and a share of the page's other blocks."""
    for block in redesign.blocks().values():
        block.wrap_in(container(block, "layout"))
    for element in redesign.page.find("body").elements():
        if element.tag in BOUND_TAGS:
            continue
        if element.parts:
            element.wrap_in(container(element, "holder"))
        elif element.tag in WRAPPED_TAGS:
            if redesign.template_choice(f"{element.tag} {element.classes}").random() < WRAPPED_SHARE:
                element.wrap_in(container(element, "wrapper"))


def move_blocks(redesign: Redesign) -> None:
    """Moves each part's block to the start or the end of the page."""
    body = redesign.page.find("body")
    for name, block in redesign.blocks().items():
        at_start = redesign.template_choice(f"move {name}").random() < 0.5
        block.replace_with()
        section = Element("section", {"class": "top" if at_start else "bottom"}, [block])
        body.insert(0 if at_start else len(body.children), section)


def change_tags(redesign: Redesign) -> None:
    """Turns tables and lists into divs, and swaps most other tags."""
    for element in redesign.page.find("body").elements():
        element.tag = NEW_TAGS.get(element.tag, element.tag)


def reword_next(redesign: Redesign) -> None:
    """Changes the text of the link to the next page, on most sites."""
    for link in redesign.page.read_by("next"):
        link.children = [redesign.template_choice("next").choice(["Next", "Next page", "›", "Older"])]


def put_beside(redesign: Redesign, element: Element, decoy: Element) -> None:
    """Puts a decoy before or after the element. Beside a table's cell or a list's item, it is in another."""
    if element.tag in BOUND_TAGS:
        decoy = Element(element.tag, children=[decoy])
    if redesign.template_choice("side").random() < 0.7:
        element.replace_with(decoy, element)
    else:
        element.replace_with(element, decoy)


def labelled(class_name: str, label: str, text: str) -> Element:
    """Returns a value with a label before it."""
    return Element("span", {"class": class_name}, [f"{label} ", Element("span", children=[text])])


def former_amount(redesign: Redesign, part: Part) -> Element:
    """Returns the part's old value, struck out or after "Was"."""
    style = redesign.template_choice("was").choice(["s", "del", "word"])
    if style == "word":
        return labelled("was", "Was", redesign.old_text(part))
    return Element(style, children=[redesign.old_text(part)])


def add_was_everywhere(redesign: Redesign) -> None:
    """Shows the old amount beside the present one on every page."""
    for part, element in redesign.amounts():
        put_beside(redesign, element, former_amount(redesign, part))


def add_was_where_changed(redesign: Redesign) -> None:
    """Shows the old amount beside the present one where they differ."""
    for part, element in redesign.amounts():
        if element.text() != redesign.old_text(part):
            put_beside(redesign, element, former_amount(redesign, part))


def add_list_price(redesign: Redesign) -> None:
    """Shows a second amount, which equals the real one on most pages and is higher on the others."""
    for part, element in redesign.amounts():
        text = element.text()
        if redesign.page_choice("discount").random() < DISCOUNTED_SHARE:
            text = scaled(text, 1.2)
        label = "List price:" if part.reads is Reads.PRICE else "Listed:"
        put_beside(redesign, element, labelled("list-price", label, text))


def add_related_items(redesign: Redesign) -> None:
    """Puts the same blocks from two other pages before the real ones."""
    other_paths = [path for path in redesign.site.pages if path != redesign.path]
    chosen_paths = redesign.page_choice("related").sample(other_paths, 2)
    blocks = redesign.blocks()
    for part in redesign.site.parts:
        block = blocks.get(part.name)
        if not block or part.reads is Reads.NEXT or set(block.ancestors()).intersection(blocks.values()):
            continue
        related = container(block, "related")
        related.children.append("You may also like")
        for path in chosen_paths:
            for element in redesign.site.pages[path].read_by(part.name)[:1]:
                related.insert(len(related.children), part.block(element).copy())
        for element in related.elements():
            element.parts = frozenset()
        block.replace_with(related, block)


def remove_field(redesign: Redesign) -> None:
    """Removes a part's elements. An amount's copies go too, while a text may remain in the title or elsewhere."""
    for element in redesign.page.read_by(redesign.gone.name):
        element.replace_with()
        if redesign.gone.reads in AMOUNTS:
            replace_amount(redesign.page.elements(), amount_in(element.text()), "")


def stand_in(redesign: Redesign) -> Element:
    """Returns something that looks like the part that is gone, and equals its old value on some or all pages."""
    part = redesign.gone
    if part.reads is Reads.NEXT:
        return Element("a", {"class": "last", "href": redesign.site.crawled[-1]}, ["Last"])
    if part.reads in AMOUNTS and redesign.template_choice("stand-in").random() < 0.5:
        return former_amount(redesign, part)

    texts = [element.text() for page in redesign.site.pages.values() for element in page.read_by(part.name)]
    rng = redesign.page_choice("stand-in")
    text = redesign.old_text(part) if rng.random() < 0.3 else rng.choice(texts)
    return labelled("suggestion", "Others viewed:", text)


def replace_field(redesign: Redesign) -> None:
    """Removes a part's elements, and leaves a decoy where the first was."""
    elements = redesign.page.read_by(redesign.gone.name)
    if not elements:
        return
    placeholder = Element("span")
    put_beside(redesign, elements[0], placeholder)
    remove_field(redesign)
    placeholder.replace_with(stand_in(redesign))


# The steps of each kind of redesign. Decoys come with new names, since the old selectors would otherwise still work.
KINDS: dict[str, list[Step]] = {
    "renamed": [rename_to_words],
    "generated": [reword_next, rename_to_generated],
    "wrappers": [add_wrappers],
    "moved": [move_blocks],
    "tags": [change_tags],
    "combined": [reword_next, move_blocks, add_wrappers, change_tags, rename_to_generated],
    "was": [add_was_everywhere, rename_to_words],
    "sale": [add_was_where_changed, rename_to_generated],
    "list-price": [add_list_price, rename_to_words],
    "related": [add_related_items, rename_to_words],
    "combined-decoys": [add_was_where_changed, add_related_items, add_wrappers, change_tags, rename_to_generated],
    "gone": [remove_field, rename_to_words],
    "gone-decoy": [replace_field, rename_to_words],
}
KINDS_FOR_AMOUNTS = {"was", "sale", "list-price"}


def steps_of(kind: str, keep_marks: bool) -> list[Step]:
    """Returns a kind's steps. The marks are dropped after the steps that need them, and before any renaming."""
    steps = KINDS[kind]
    if keep_marks:
        return steps
    renaming = [step for step in steps if step in {rename_to_words, rename_to_generated}]
    others = [step for step in steps if step not in renaming]
    return [*others, drop_marks, *renaming]
