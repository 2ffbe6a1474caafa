"""Write an extractor for the scraping engine as one function, `extract(page, out)`, in plugin.py."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import json as _json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

from componentize_py_types import Err
from wit_world.imports import host

__all__ = ["Element", "Output", "Page", "Problem", "config", "log"]

_T = TypeVar("_T")


def config() -> dict[str, Any]:
    """The plugin's `config` table. Call this inside `extract` or `check`, not at the top of the file."""
    table: dict[str, Any] = _json.loads(host.config())
    return table


def log(message: object, level: Literal["debug", "info", "warn", "error"] = "info") -> None:
    """Shows a line to the user, with the plugin's name and the page."""
    host.log(host.Level[level.upper()], str(message))


@dataclasses.dataclass
class Problem:
    """One mistake in the config, as returned in a list by an optional `check()`."""

    message: str
    #: The keys that lead to the value, so that the engine can show its line.
    path: Sequence[str | int] = ()
    help: str | None = None


def _searching(search: Callable[[str], _T], css: str) -> _T:
    try:
        return search(css)
    except Err as error:
        raise ValueError(error.value) from None


def _wrap(handle: host.Element | None) -> Element | None:
    return None if handle is None else Element(handle)


def _wrap_nodes(nodes: list[host.Node]) -> list[Element | str]:
    return [node.value if isinstance(node, host.Node_Text) else Element(node.value) for node in nodes]


class _Searchable:
    _handle: host.Page | host.Element

    def select(self, css: str) -> list[Element]:
        """The elements that match a CSS selector, in document order."""
        return [Element(handle) for handle in _searching(self._handle.select, css)]

    def select_first(self, css: str) -> Element | None:
        return _wrap(_searching(self._handle.select_first, css))

    def xpath(self, expression: str) -> list[Element | str]:
        """What an XPath 1.0 expression finds. Attributes, strings, numbers and truths come as text."""
        return _wrap_nodes(_searching(self._handle.xpath, expression))

    def text_of(self, css: str) -> str:
        """The text of the first match, or an empty string."""
        found = self.select_first(css)
        return found.text if found else ""


class Element(_Searchable):
    """One element of the page. Two are equal when they are the same element."""

    _handle: host.Element

    def __init__(self, handle: host.Element) -> None:
        self._handle = handle

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Element) and self._handle.id() == other._handle.id()

    def __hash__(self) -> int:
        return self._handle.id()

    def __repr__(self) -> str:
        return self.html

    @property
    def tag(self) -> str:
        return self._handle.tag()

    @property
    def text(self) -> str:
        """The text as a reader sees it: white space collapsed, and no scripts or styles."""
        return self._handle.text()

    @property
    def raw_text(self) -> str:
        """Every text node inside, unchanged."""
        return self._handle.raw_text()

    @property
    def html(self) -> str:
        """The element as HTML, with its own tags."""
        return self._handle.html()

    @property
    def inner_html(self) -> str:
        return self._handle.inner_html()

    def attr(self, name: str) -> str | None:
        return self._handle.attr(name)

    @property
    def attributes(self) -> dict[str, str]:
        return dict(self._handle.attributes())

    def matches(self, css: str) -> bool:
        return _searching(self._handle.matches, css)

    @property
    def parent(self) -> Element | None:
        return _wrap(self._handle.parent())

    @property
    def children(self) -> list[Element]:
        return [Element(handle) for handle in self._handle.children()]

    @property
    def child_nodes(self) -> list[Element | str]:
        return _wrap_nodes(self._handle.child_nodes())

    @property
    def previous_sibling(self) -> Element | None:
        return _wrap(self._handle.previous_sibling())

    @property
    def next_sibling(self) -> Element | None:
        return _wrap(self._handle.next_sibling())


class Page(_Searchable):
    """One response."""

    _handle: host.Page

    def __init__(self, handle: host.Page) -> None:
        self._handle = handle

    @property
    def url(self) -> str:
        """The address that answered, after redirects."""
        return self._handle.url()

    @property
    def requested_url(self) -> str:
        return self._handle.requested_url()

    @property
    def depth(self) -> int:
        return self._handle.depth()

    @property
    def context(self) -> Any:
        """What `Output.follow` attached to the request for this page, or None."""
        return _json.loads(self._handle.context() or "null")

    @property
    def responses(self) -> list[tuple[str, Any]]:
        """For a rendered page, the URL and body of each JSON response that its scripts loaded."""
        return [(url, _json.loads(text)) for url, text in self._handle.responses()]

    @property
    def fetched_at(self) -> str:
        return self._handle.fetched_at()

    @property
    def status(self) -> int:
        return self._handle.status()

    def header(self, name: str) -> str | None:
        return self._handle.header(name)

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Pairs of a name in lower case and a value. A name may repeat."""
        return self._handle.headers()

    @property
    def media_type(self) -> str:
        return self._handle.media_type()

    @property
    def text(self) -> str:
        """The body, decoded from its charset."""
        return self._handle.text()

    @property
    def content(self) -> bytes:
        """The body, decompressed but not decoded."""
        return self._handle.bytes()

    def json(self) -> Any:
        return _json.loads(self.text)

    @property
    def root(self) -> Element:
        return Element(self._handle.root())

    def resolve(self, link: str | None) -> str | None:
        """A link made absolute, or None if it is missing or not a URL."""
        return None if link is None else self._handle.resolve(link)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Element):
        return value.text
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _to_json(value: object) -> str:
    return _json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class Output:
    """Collects one page's results. The engine keeps them only if `extract` raises nothing."""

    def __init__(self, handle: host.Output) -> None:
        self._handle = handle

    def emit(self, kind: str, record: object) -> None:
        """Adds a record: a dict or a dataclass, in which no name starts with `_`."""
        if not isinstance(kind, str):
            raise TypeError('emit takes a kind and a record, as in out.emit("product", {"name": name})')
        self._handle.emit(kind, _to_json(record))

    def follow(
        self,
        url: str,
        *,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
        body: str | bytes | None = None,
        json: object = None,
        form: Mapping[str, object] | None = None,
        context: object = None,
        priority: Literal["high", "normal", "low"] = "normal",
    ) -> None:
        """Queues a request: a GET, or a POST if it has a `body`, `json` or `form`. The URL may be relative."""
        if not isinstance(url, str):
            raise TypeError(f"follow takes a URL, not {url!r}")
        if priority not in ("high", "normal", "low"):
            raise ValueError(f'a priority is "high", "normal" or "low", not {priority!r}')
        request = host.Request(url)
        request.set_priority(host.Priority[priority.upper()])
        if json is not None:
            body = _to_json(json)
            request.set_header("content-type", "application/json")
        elif form is not None:
            body = urlencode(form, doseq=True)
            request.set_header("content-type", "application/x-www-form-urlencoded")
        if body is not None:
            request.set_body(body.encode() if isinstance(body, str) else body)
        request.set_method(method or ("GET" if body is None else "POST"))
        for name, value in (headers or {}).items():
            request.set_header(name, str(value))
        if context is not None:
            request.set_context(_to_json(context))
        self._handle.follow(request)
