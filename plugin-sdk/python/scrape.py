"""Write an extractor for the scraping engine as one function, `extract(page, out)`, in plugin.py.

The engine calls it once for each page, in a fresh instance, so nothing in memory reaches the next page. The function
reads a `Page`, and gives its records and requests to an `Output`.

scrape_hooks.py has the hooks with which a plugin steers the crawl, and scrape_values.py has the engine's readers of
prices and dates.
"""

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
    """Returns the plugin's `config` table. Call this inside a function, not at the top of the file."""
    table: dict[str, Any] = _json.loads(host.config())
    return table


def log(message: object, level: Literal["debug", "info", "warn", "error"] = "info") -> None:
    """Shows a line to the user, with the plugin's name and the page's URL."""
    host.log(host.Level[level.upper()], str(message))


@dataclasses.dataclass
class Problem:
    """One mistake in the config, as returned in a list by an optional `check()`."""

    #: What is wrong.
    message: str
    #: The keys that lead to the value, so that the engine can show its line.
    path: Sequence[str | int] = ()
    #: A likely fix.
    help: str | None = None


def _run_query(search: Callable[[str], _T], query: str) -> _T:
    """Runs a selector or an XPath expression, and raises a ValueError if the engine finds it invalid."""
    try:
        return search(query)
    except Err as error:
        raise ValueError(error.value) from None


def _wrap_optional(handle: host.Element | None) -> Element | None:
    """Wraps the handle of an element that may be missing."""
    return None if handle is None else Element(handle)


def _wrap_nodes(nodes: list[host.Node]) -> list[Element | str]:
    """Converts the engine's nodes to strings and elements."""
    return [node.value if isinstance(node, host.Node_Text) else Element(node.value) for node in nodes]


class _Searchable:
    """The searches that a page and an element share. Each raises a ValueError if its query is invalid."""

    _handle: host.Page | host.Element

    def select(self, css: str) -> list[Element]:
        """Returns the descendants that match a CSS selector, in document order."""
        handles = _run_query(self._handle.select, css)
        return [Element(handle) for handle in handles]

    def select_first(self, css: str) -> Element | None:
        """Returns the first descendant that matches a CSS selector, or None."""
        handle = _run_query(self._handle.select_first, css)
        return _wrap_optional(handle)

    def xpath(self, expression: str) -> list[Element | str]:
        """Returns what an XPath 1.0 expression finds. Attributes, strings, numbers and booleans come as strings."""
        nodes = _run_query(self._handle.xpath, expression)
        return _wrap_nodes(nodes)

    def text_of(self, css: str) -> str:
        """Returns the text of the first descendant that matches a CSS selector, or an empty string."""
        element = self.select_first(css)
        return "" if element is None else element.text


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
        """The tag name, in lower case for HTML."""
        return self._handle.tag()

    @property
    def text(self) -> str:
        """The text as a reader sees it: with white space collapsed and trimmed, and without scripts or styles."""
        return self._handle.text()

    @property
    def raw_text(self) -> str:
        """Every text node inside the element, joined and unchanged, like the DOM's `textContent`."""
        return self._handle.raw_text()

    @property
    def html(self) -> str:
        """The element as HTML, including its start and end tags."""
        return self._handle.html()

    @property
    def inner_html(self) -> str:
        """The element's content as HTML, without its start and end tags."""
        return self._handle.inner_html()

    def attr(self, name: str) -> str | None:
        """Returns the value of an attribute, or None if the element lacks it."""
        return self._handle.attr(name)

    @property
    def attributes(self) -> dict[str, str]:
        """Every attribute, as a dict from names to values."""
        return dict(self._handle.attributes())

    def matches(self, css: str) -> bool:
        """Returns whether this element matches a CSS selector."""
        return _run_query(self._handle.matches, css)

    @property
    def parent(self) -> Element | None:
        """The element that contains this one, or None for the root."""
        return _wrap_optional(self._handle.parent())

    @property
    def children(self) -> list[Element]:
        """The elements directly inside this one, in order."""
        return [Element(handle) for handle in self._handle.children()]

    @property
    def child_nodes(self) -> list[Element | str]:
        """The elements and the text directly inside this one, in order."""
        return _wrap_nodes(self._handle.child_nodes())

    @property
    def previous_sibling(self) -> Element | None:
        """The element before this one in its parent, or None."""
        return _wrap_optional(self._handle.previous_sibling())

    @property
    def next_sibling(self) -> Element | None:
        """The element after this one in its parent, or None."""
        return _wrap_optional(self._handle.next_sibling())


class Page(_Searchable):
    """One HTTP response. The engine parses its HTML when a plugin first asks for an element."""

    _handle: host.Page

    def __init__(self, handle: host.Page) -> None:
        self._handle = handle

    @property
    def url(self) -> str:
        """The final URL, after redirects."""
        return self._handle.url()

    @property
    def requested_url(self) -> str:
        """The URL that was requested, before redirects."""
        return self._handle.requested_url()

    @property
    def depth(self) -> int:
        """The number of links between a seed and this page. A seed has depth 0."""
        return self._handle.depth()

    @property
    def context(self) -> Any:
        """The value that `Output.follow` attached to the request for this page, or None."""
        return _json.loads(self._handle.context() or "null")

    @property
    def input(self) -> dict[str, str] | None:
        """The row of an `[[input]]` that this page stems from, as each column's text by its heading, or None."""
        row: dict[str, str] | None = _json.loads(self._handle.input() or "null")
        return row

    @property
    def responses(self) -> list[tuple[str, Any]]:
        """The URL and parsed body of each JSON response that the page's scripts loaded, if a browser rendered it."""
        return [(url, _json.loads(text)) for url, text in self._handle.responses()]

    @property
    def fetched_at(self) -> str:
        """The time at which the response arrived, in RFC 3339 form and UTC."""
        return self._handle.fetched_at()

    @property
    def status(self) -> int:
        """The HTTP status code."""
        return self._handle.status()

    def header(self, name: str) -> str | None:
        """Returns the value of the first response header with this name, ignoring case, or None."""
        return self._handle.header(name)

    @property
    def headers(self) -> list[tuple[str, str]]:
        """The response headers as (name, value) pairs. Names are in lower case, and may repeat."""
        return self._handle.headers()

    @property
    def media_type(self) -> str:
        """The media type without parameters, such as `text/html`. It is sniffed if the server sent none."""
        return self._handle.media_type()

    @property
    def text(self) -> str:
        """The body as text, decoded from its charset."""
        return self._handle.text()

    @property
    def content(self) -> bytes:
        """The body as bytes, decompressed but not decoded."""
        return self._handle.bytes()

    def json(self) -> Any:
        """Parses the body as JSON. It raises a ValueError if the body is not JSON."""
        return _json.loads(self.text)

    @property
    def root(self) -> Element:
        """The `html` element."""
        return Element(self._handle.root())

    def resolve(self, link: str | None) -> str | None:
        """Makes a link absolute, against the page's base URL. It returns None if the link is missing or invalid."""
        return None if link is None else self._handle.resolve(link)

    def extract(self, builtin: str, config: Mapping[str, object] | None = None) -> list[dict[str, Any]]:
        """Runs a built-in plugin, such as "builtin:product", on this page, and returns its records.

        The built-in's requests are not made. If it fails, this raises a ValueError.
        """
        try:
            records = self._handle.extract(builtin, _to_json(config or {}))
        except Err as error:
            raise ValueError(error.value) from None
        return [_json.loads(record) for record in records]


def _to_serializable(value: object) -> object:
    """Converts a value that the `json` module cannot write to one that it can."""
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
    """Serializes a value as compact JSON. NaN and infinity raise a ValueError, since JSON has neither."""
    return _json.dumps(value, default=_to_serializable, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class Output:
    """Collects one call's results. The engine keeps them only if the call raises nothing."""

    def __init__(self, handle: host.Output) -> None:
        self._handle = handle

    def emit(self, kind: str, record: object) -> None:
        """Adds a record. `kind` names its type, such as "product".

        The record is a dict or a dataclass, in which no field's name starts with `_`. Besides JSON's types, a value may
        be an element (written as its text), a date or time, a Decimal, a set or another dataclass.
        """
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
        """Queues a request. It obeys the same scope, robots rules, rate and limits as a link.

        Args:
            url: The URL, which may be relative to the page.
            method: The HTTP method. The default is GET, or POST if there is a `body`, `json` or `form`.
            headers: The request headers. They override the content type of `json` or `form`.
            body: A body to send as it is.
            json: A value to send as JSON. It takes precedence over `form` and `body`.
            form: Fields to send URL-encoded, where a list repeats its field. It takes precedence over `body`.
            context: A JSON value that comes back as the response's `Page.context`.
            priority: The request's place in its host's queue, where links are normal.
        """
        if not isinstance(url, str):
            raise TypeError(f"follow takes a URL, not {url!r}")

        request = host.Request(url)
        if json is not None:
            body = _to_json(json)
            request.set_header("content-type", "application/json")
        elif form is not None:
            body = urlencode(form, doseq=True)
            request.set_header("content-type", "application/x-www-form-urlencoded")
        if body is not None:
            request.set_body(body.encode() if isinstance(body, str) else body)

        default_method = "GET" if body is None else "POST"
        request.set_method(method or default_method)
        self._queue(request, headers, context, priority)

    def submit(
        self,
        form: Element,
        values: Mapping[str, object] | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        context: object = None,
        priority: Literal["high", "normal", "low"] = "normal",
    ) -> None:
        """Queues the request that a browser makes when a `form` element is submitted, with its hidden fields.

        In `values`, a string or a number replaces a field's value, a list gives it several, a bool checks or unchecks a
        box, and None leaves the field out. The other arguments are those of `follow`. It raises a ValueError if the
        element is not a form, or if the form's action is not an HTTP or HTTPS URL.
        """
        if not isinstance(form, Element):
            raise TypeError(f"submit takes a form element, not {form!r}")
        try:
            request = form._handle.form_request(_to_json(dict(values or {})))
        except Err as error:
            raise ValueError(error.value) from None
        self._queue(request, headers, context, priority)

    def _queue(self, request: host.Request, headers: Mapping[str, str] | None, context: object, priority: str) -> None:
        """Sets the options that `follow` and `submit` share, and hands the request to the engine."""
        if priority not in ("high", "normal", "low"):
            raise ValueError(f'a priority is "high", "normal" or "low", not {priority!r}')

        request.set_priority(host.Priority[priority.upper()])
        for name, value in (headers or {}).items():
            request.set_header(name, str(value))
        if context is not None:
            request.set_context(_to_json(context))

        self._handle.follow(request)
