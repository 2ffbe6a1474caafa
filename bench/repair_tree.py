"""A small HTML tree that the benchmark of repairs can edit. The engine parses each page first, as a browser would."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser

from measure import ENGINE, job_folder

VOID_TAGS = set("area base br col embed hr img input link meta param source track wbr".split())
RAW_TEXT_TAGS = {"script", "style"}
# These elements mean something only directly inside a certain parent, so they cannot be wrapped or moved.
BOUND_TAGS = set("caption colgroup col thead tbody tfoot tr td th li dt dd option optgroup".split())

WHOLE_PAGE_CONFIG = """
crawl.seeds = ["http://127.0.0.1/"]
plugin = [{ path = "builtin:select", config.fields.page = { css = "html", type = "html" } }]
"""


@dataclass(eq=False)
class Element:
    """An element. `parts` names the parts of the config that should read it, and is never written to a page."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element | str"] = field(default_factory=list)
    parts: frozenset[str] = frozenset()
    parent: "Element | None" = None

    def __post_init__(self) -> None:
        for child in self.children:
            if isinstance(child, Element):
                child.parent = self

    @property
    def classes(self) -> list[str]:
        """The names in the class attribute."""
        return self.attributes.get("class", "").split()

    def add_class(self, name: str) -> None:
        """Adds a class, unless the element has it."""
        if name not in self.classes:
            self.attributes["class"] = " ".join([*self.classes, name])

    def elements(self) -> list["Element"]:
        """Returns this element and all those inside it, in document order."""
        found = []
        pending = [self]
        while pending:
            element = pending.pop()
            found.append(element)
            for child in reversed(element.children):
                if isinstance(child, Element):
                    pending.append(child)
        return found

    def ancestors(self) -> list["Element"]:
        """Returns the elements around this one, nearest first."""
        found = []
        element = self.parent
        while element:
            found.append(element)
            element = element.parent
        return found

    def texts(self) -> Iterator[tuple["Element", int, str]]:
        """Yields the parent, the position and the collapsed text of each text node that a reader sees."""
        for position, child in enumerate(self.children):
            if isinstance(child, Element):
                if child.tag not in RAW_TEXT_TAGS:
                    yield from child.texts()
            elif child.strip():
                yield self, position, " ".join(child.split())

    def text(self) -> str:
        """Returns the text inside the element, with a space between text nodes."""
        return " ".join(text for _, _, text in self.texts())

    def path(self) -> str:
        """Returns the tags from the root down to this element."""
        return "/".join(element.tag for element in reversed([self, *self.ancestors()]))

    def find(self, tag: str) -> "Element":
        """Returns the first element with the tag, which must exist."""
        return next(element for element in self.elements() if element.tag == tag)

    def read_by(self, part: str) -> list["Element"]:
        """Returns the elements that the named part should read."""
        return [element for element in self.elements() if part in element.parts]

    def insert(self, position: int, child: "Element") -> None:
        """Adds a child that has no parent."""
        child.parent = self
        self.children.insert(position, child)

    def replace_with(self, *replacements: "Element") -> None:
        """Takes the element out of the tree, and puts the replacements, which may include it, in its place."""
        parent = self.parent
        assert parent, "the root cannot be replaced"
        position = parent.children.index(self)
        parent.children[position : position + 1] = replacements
        self.parent = None
        for replacement in replacements:
            replacement.parent = parent

    def wrap_in(self, wrapper: "Element") -> None:
        """Puts an empty element around this one."""
        self.replace_with(wrapper)
        wrapper.insert(0, self)

    def copy(self) -> "Element":
        """Returns a deep copy that has no parent."""
        children = [child if isinstance(child, str) else child.copy() for child in self.children]
        return Element(self.tag, dict(self.attributes), children, self.parts)

    def html(self) -> str:
        """Returns the element as HTML."""
        pieces = ["<", self.tag]
        for name, value in self.attributes.items():
            pieces.append(f' {name}="{escape(value)}"')
        pieces.append(">")
        for child in self.children:
            if isinstance(child, Element):
                pieces.append(child.html())
            else:
                pieces.append(child if self.tag in RAW_TEXT_TAGS else escape(child, quote=False))
        if self.tag not in VOID_TAGS:
            pieces.append(f"</{self.tag}>")
        return "".join(pieces)


class TreeBuilder(HTMLParser):
    """Builds a tree from HTML in which every tag is explicit. Comments are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.document = Element("document")
        self.current = self.document

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, {name: value or "" for name, value in attrs})
        self.current.insert(len(self.current.children), element)
        if tag not in VOID_TAGS:
            self.current = element

    def handle_endtag(self, tag: str) -> None:
        for element in [self.current, *self.current.ancestors()]:
            if element.tag == tag and element.parent:
                self.current = element.parent
                return

    def handle_data(self, data: str) -> None:
        children = self.current.children
        if children and isinstance(children[-1], str):
            children[-1] += data
        else:
            children.append(data)


def parse(page: bytes) -> Element:
    """Returns the page's `html` element."""
    with job_folder(WHOLE_PAGE_CONFIG) as folder:
        (folder / "page.html").write_bytes(page)
        command = [str(ENGINE), "try", "job.toml", "page.html"]
        output = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)

    builder = TreeBuilder()
    builder.feed(json.loads(output)["page"])
    builder.close()
    root = builder.document.find("html")
    root.parent = None
    return root
