"""Hooks are functions in plugin.py with which a plugin steers the crawl. Mark each with `@hook`.

start(out: Output)
    Is called once for each run. Its requests are seeds.
prepare(request: Attempt)
    Is called before each attempt, and returns a dict of headers to add, or None.
judge(page: Page)
    Returns "retry" or "reject" for a response that is not the page that was wanted, and otherwise None.
filter_link(link: Link)
    Returns False to drop a link, or another URL to follow in its place. Anything else keeps it.
transform(record: dict)
    Is given each record of the plugins above this one. It returns a record, several records, or None to drop it.
failed(failure: Failure, out: Output)
    Is called when a request has failed for good or is barred.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., object])

_HOOK_NAMES = ("start", "prepare", "judge", "filter_link", "transform", "failed")

#: The functions that have been marked, by name.
HOOKS: dict[str, Callable[..., Any]] = {}


def hook(function: _Function) -> _Function:
    """Makes a function the hook of its name. Without this mark, a function of that name is the plugin's own."""
    if function.__name__ not in _HOOK_NAMES:
        raise ValueError(f"a hook must have one of these names: {', '.join(_HOOK_NAMES)}")
    HOOKS[function.__name__] = function
    return function


@dataclasses.dataclass
class Attempt:
    """A request that is about to be sent."""

    #: The URL.
    url: str
    #: The HTTP method, in upper case.
    method: str
    #: The body, which may be empty.
    body: bytes
    #: The headers that a plugin set when it made the request, with their names in lower case.
    headers: dict[str, str]
    #: The value that `Output.follow` attached to the request, or None.
    context: Any
    #: The current time, in RFC 3339 form and UTC.
    now: str
    #: The same time, in milliseconds since 1970.
    unix_millis: int


@dataclasses.dataclass
class Link:
    """A link that the crawl would follow."""

    #: The absolute URL, without a fragment.
    url: str
    #: The link's text, or else the `alt` of its image. It may be empty.
    text: str
    #: The `rel` attribute, which is empty if there is none.
    rel: str
    #: The URL of the page that has the link.
    from_url: str
    #: The depth that the link leads to.
    depth: int


@dataclasses.dataclass
class Failure:
    """A request that has failed for good, or that the crawl's rules bar."""

    #: The URL that was requested, before redirects.
    url: str
    #: The page log's name for the error, such as "http", or the rule that bars the request, such as "off_site".
    error: str
    #: The status of the last response, or None if there was none.
    status: int | None
    #: The value that `Output.follow` attached to the request, or None.
    context: Any
