"""Reads the true values of a page, and changes them as a site would: in every copy that the page has."""

import random
import re

from repair_config import AMOUNTS, Part, Reads
from repair_tree import Element

Value = str | float | list[str] | None

AMOUNT = re.compile(r"\d[\d,]*(\.\d+)?")
WORD = re.compile(r"[^\W\d_]{2,}")
NEW_WORDS = "Alder Birch Cedar Hazel Juniper Larch Linden Maple Rowan Spruce Walnut Willow".split()
OTHER_DIGITS = str.maketrans("0123456789", "1234567890")
# The share of changed texts that only gain a word, and so still contain the old value.
EXTENDED_SHARE = 0.2
# A shorter value is changed only in its own element, because its other occurrences are mostly coincidences.
SHORTEST_COPIED = 3
ATTRIBUTES_WITHOUT_COPIES = {"class", "id", "href", "src", "style", "width", "height"}

# The chance that a value changes along with the redesign.
USUAL_CHANGES = {Reads.PRICE: 0.15, Reads.NUMBER: 0.15, Reads.TEXT: 0.05, Reads.LIST: 0.05, Reads.URL: 0.03}
SALE_CHANGES = USUAL_CHANGES | {Reads.PRICE: 0.5, Reads.NUMBER: 0.5}
ALL_CHANGES = dict.fromkeys(USUAL_CHANGES, 1.0)


def amount_in(text: str) -> str:
    """Returns the first amount in the text, as it is written."""
    match = AMOUNT.search(text)
    assert match, f"there is no amount in {text!r}"
    return match[0]


def true_value(scope: Element, part: Part) -> Value:
    """Returns what the part should read from a page or a row. A URL is given as its path."""
    elements = scope.read_by(part.name)
    if not elements:
        return None
    if part.reads is Reads.LIST:
        return [element.text() for element in elements]
    if part.reads in AMOUNTS:
        return float(amount_in(elements[0].text()).replace(",", ""))
    if part.reads in {Reads.URL, Reads.NEXT}:
        return elements[0].attributes["href"]
    return elements[0].text()


def scaled(text: str, factor: float) -> str:
    """Returns the text with a different amount in the same format."""
    old = amount_in(text)
    number = float(old.replace(",", ""))
    decimals = len(old.partition(".")[2])
    changed = round(number * factor, decimals)
    if changed == number:
        changed += 1
    separator = "," if "," in old else ""
    return text.replace(old, f"{changed:{separator}.{decimals}f}", 1)


def reworded(text: str, rng: random.Random) -> str:
    """Returns the text with one word replaced or, less often, added. A text without words gets other digits."""
    words = WORD.findall(text)
    if not words:
        return text.translate(OTHER_DIGITS)
    new_word = rng.choice([word for word in NEW_WORDS if word not in words])
    if rng.random() < EXTENDED_SHARE:
        return f"{new_word} {text}"
    return text.replace(rng.choice(words), new_word, 1)


def replace_copies(elements: list[Element], old: str, new: str) -> None:
    """Replaces a value wherever it stands as whole words: in text, the title, scripts and attributes."""
    words = old.split()
    pattern = re.compile(r"(?<!\w)(?<!\d[.,])" + r"\s+".join(map(re.escape, words)) + r"(?!\w|[.,]\d)")
    replacement = new.replace("\\", "\\\\")
    longest_word = max(words, key=len)
    for element in elements:
        for position, child in enumerate(element.children):
            if isinstance(child, str) and longest_word in child:
                element.children[position] = pattern.sub(replacement, child)
        for name, value in element.attributes.items():
            if longest_word in value and name not in ATTRIBUTES_WITHOUT_COPIES:
                element.attributes[name] = pattern.sub(replacement, value)


def replace_amount(elements: list[Element], old: str, new: str) -> None:
    """Replaces an amount's copies, with and without thousands separators."""
    if len(old) < SHORTEST_COPIED:
        return
    replace_copies(elements, old, new)
    if "," in old:
        replace_copies(elements, old.replace(",", ""), new.replace(",", ""))


def change_link(elements: list[Element], old: str) -> None:
    """Gives a new address to every link that has the old one."""
    for element in elements:
        if element.attributes.get("href") == old:
            element.attributes["href"] = f"/moved{old}"


def change_value(elements: list[Element], element: Element, reads: Reads, rng: random.Random) -> None:
    """Changes one element's value, and its copies among the page's elements."""
    old = element.text()
    if reads is Reads.URL:
        change_link(elements, element.attributes["href"])
    elif reads in AMOUNTS:
        new = scaled(old, rng.uniform(0.75, 0.95))
        replace_amount(elements, amount_in(old), amount_in(new))
        element.children = [new]
    else:
        new = reworded(old, rng)
        if len(old) >= SHORTEST_COPIED:
            replace_copies(elements, old, new)
        element.children = [new]


def change_values(page: Element, parts: list[Part], chances: dict[Reads, float], rng: random.Random) -> None:
    """Changes each value on the page with the chance that its type has."""
    elements = page.elements()
    for part in parts:
        for element in elements:
            if part.name in element.parts and rng.random() < chances.get(part.reads, 0):
                change_value(elements, element, part.reads, rng)
