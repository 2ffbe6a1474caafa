"""Makes paged listings, by spreading the rows of one real listing over several pages and adding a pager."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from repair_config import Part, Reads, chain_from_block, chain_from_row
from repair_sites import Site, is_set_aside, load_labels, load_page, local_link, own_element
from repair_tree import Element

# The section and the number of each page. The crawl reads /list, and nothing in it links to /archive.
PAGES = [("/list", 1), ("/list", 2), ("/list", 3), ("/list", 4), ("/archive", 2)]
LAST_PAGE = 4
FEWEST_ROWS = 3 * len(PAGES)
MOST_ROWS = 8 * len(PAGES)


def find_rows(page: Element, item_links: set[str]) -> dict[Element, Element]:
    """Maps each row to its link. A row is the largest element that links to only one item."""
    links = [element for element in page.elements() if element.attributes.get("href") in item_links]
    items_inside: defaultdict[Element, set[str]] = defaultdict(set)
    for link in links:
        for ancestor in link.ancestors():
            items_inside[ancestor].add(link.attributes["href"])

    rows: dict[Element, Element] = {}
    for link in links:
        around = [ancestor for ancestor in link.ancestors() if len(items_inside[ancestor]) == 1]
        if around:
            rows.setdefault(around[-1], link)
    return rows


def place_in_row(row: Element, element: Element) -> str:
    """Describes where an element is in its row, by the tag and the position at each level."""
    steps = []
    while element is not row and element.parent:
        siblings = [child for child in element.parent.children if isinstance(child, Element)]
        steps.append(f"{element.tag}[{siblings.index(element)}]")
        element = element.parent
    return " ".join(steps)


def alike_rows(rows: dict[Element, Element]) -> list[Element]:
    """Returns the largest group of sibling rows that have their links in the same place."""
    groups = defaultdict(list)
    for row, link in rows.items():
        groups[row.parent, row.tag, place_in_row(row, link)].append(row)
    return max(groups.values(), key=len, default=[])


def find_titles(rows: list[Element]) -> dict[Element, Element]:
    """Maps rows to their titles. Those are at the place with the most distinct texts, or else the first such place."""
    places: defaultdict[str, dict[Element, Element]] = defaultdict(dict)
    for row in rows:
        for parent, _, text in row.texts():
            if parent is not row and len(parent.children) == 1 and any(letter.isalpha() for letter in text):
                places[place_in_row(row, parent)][row] = parent

    variety = Counter({place: len({title.text() for title in titles.values()}) for place, titles in places.items()})
    return places[variety.most_common(1)[0][0]] if variety else {}


def separate_link_texts(links: list[Element]) -> None:
    """Gives a link's text an element of its own where it shares the link with an icon or the like."""
    for link in links:
        for parent, position, _ in list(link.texts()):
            own_element(parent, position)


def make_pager(section: str, number: int) -> Element:
    """Returns a pager. On the last page it has no link to a next one."""
    entries = []
    if number > 1:
        entries.append(Element("a", {"href": f"{section}/{number - 1}"}, ["Previous"]))
    for other in range(1, LAST_PAGE + 1):
        if other == number:
            entries.append(Element("span", {"class": "current"}, [str(other)]))
        else:
            entries.append(Element("a", {"href": f"{section}/{other}"}, [str(other)]))
    if number < LAST_PAGE:
        entries.append(Element("a", {"href": f"{section}/{number + 1}"}, ["Next"], frozenset({"next"})))
    return Element("ul", {"class": "pager"}, [Element("li", children=[entry]) for entry in entries])


def split_into_pages(whole: Element, each: Part, next_link: Part) -> dict[str, Element]:
    """Returns copies of the page, each with a share of the rows and a pager."""
    rows_per_page = min(len(whole.read_by(each.name)), MOST_ROWS) // len(PAGES)
    pages = {}
    for index, (section, number) in enumerate(PAGES):
        page = whole.copy()
        rows = page.read_by(each.name)
        block = each.block(rows[0])
        block.replace_with(block, Element("nav", children=[make_pager(section, number)]))
        for link in page.read_by(next_link.name):
            next_link.put_on(link)
        for position, row in enumerate(rows):
            if position // rows_per_page != index:
                row.replace_with()
        pages[f"{section}/{number}"] = page
    return pages


def remove_other_rows(page: Element, rows: list[Element], kept: list[Element]) -> None:
    """Removes the unmarked rows and their lookalikes, since a selector that reads them is not at fault."""
    usual_path = kept[0].path()
    for element in page.elements():
        if element in kept or not element.parent:
            continue
        is_lookalike = element.tag == kept[0].tag and element.classes == kept[0].classes
        is_lookalike = is_lookalike and element.path() == usual_path
        has_link = is_lookalike and any(inner.tag == "a" for inner in element.elements())
        if has_link or element in rows:
            element.replace_with()


def make_site(name: str, page: Element, item_links: set[str]) -> Site | None:
    """Returns the paged listing, or None if the page has too few rows that are alike."""
    links = find_rows(page, item_links)
    separate_link_texts(list(links.values()))
    titles = find_titles(alike_rows(links))
    rows = list(titles)
    if len(rows) < FEWEST_ROWS:
        return None
    remove_other_rows(page, list(links), rows)

    first = rows[0]
    each = Part("each", Reads.EACH, chain_from_block(first))
    title = Part("title", Reads.TEXT, chain_from_row(first, titles[first]), in_row=True)
    link = Part("link", Reads.URL, chain_from_row(first, links[first]), in_row=True)
    next_link = Part("next", Reads.NEXT, ("ul", "li", "a"))
    for row in rows:
        each.put_on(row)
        title.put_on(titles[row])
        link.put_on(links[row])

    pages = split_into_pages(page, each, next_link)
    crawled = list(pages)[:LAST_PAGE]
    return Site(name, [each, title, link, next_link], pages, seeds=crawled[:1], crawled=crawled)


def listing_sites(folder: Path, set_aside: bool, only: str | None) -> Iterator[Site]:
    """Yields the listings that are set aside, or the others. `only` names a single site."""
    for page_name, labels in load_labels(folder).items():
        url = labels["url"]
        host = (urlsplit(url).hostname or "").removeprefix("www.")
        name = f"{host}-{page_name[:4]}"
        if is_set_aside(host) != set_aside or only not in {None, name} or len(labels["items"]) < FEWEST_ROWS:
            continue
        item_links = {local_link(url, item) for item in labels["items"]} - {"#"}
        site = make_site(name, load_page(folder, page_name, url), item_links)
        if site:
            yield site
