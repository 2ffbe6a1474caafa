"""The module that `engine plugin build` compiles. It turns plugin.py's functions into the engine's exports.

Each exception becomes a message, with the line of the author's code if it is known.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import TypeVar

import plugin
import scrape
from componentize_py_types import Err, Ok
from scrape_hooks import HOOKS, Attempt, Failure, Link
from wit_world import exports
from wit_world.exports import config_check, failure_hook, judge_hook, link_hook, prepare_hook
from wit_world.imports import host

_T = TypeVar("_T")

#: The functions that the engine can call, by their names in Python.
_FUNCTIONS = dict(HOOKS)
if callable(_extract := getattr(plugin, "extract", None)):
    _FUNCTIONS["extract"] = _extract
if not _FUNCTIONS:
    raise SystemExit("plugin.py defines no function named `extract`, and marks no hook with @hook")

#: The prefix of the paths of the author's files in a traceback.
_PLUGIN_FOLDER = os.path.dirname(plugin.__file__) + "/"


def _error_location(error: BaseException) -> str | None:
    """Returns the innermost place in the author's code where an error arose, such as `plugin.py:12`."""
    location = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        if path.startswith(_PLUGIN_FOLDER):
            location = f"{path.removeprefix(_PLUGIN_FOLDER)}:{line}"
    return location


def _describe_error(error: BaseException) -> str:
    """Returns a message for an exception, such as `KeyError: 'price' (plugin.py:12)`."""
    location = _error_location(error)
    message = f"{type(error).__name__}: {error}"
    return message if location is None else f"{message} ({location})"


def _to_host_problem(problem: scrape.Problem) -> config_check.Problem:
    """Converts a problem to the record of the engine's interface, in which a position in a list is a string."""
    path = [str(key) for key in problem.path]
    return config_check.Problem(path, problem.message, problem.help)


def _call(work: Callable[[], _T]) -> _T:
    """Runs some of the author's code. An exception becomes an `Err` with the message that the engine logs."""
    try:
        return work()
    except Exception as error:
        raise Err(_describe_error(error)) from None
    finally:
        # The instance is dropped after the call, and anything still buffered would be lost.
        sys.stdout.flush()


def _call_with_output(name: str, *arguments: object) -> None:
    """Calls a function that must give its results to its `Output`."""

    def work() -> None:
        if _FUNCTIONS[name](*arguments) is not None:
            raise TypeError(f"`{name}` must give its records to out.emit, and return or yield nothing")

    _call(work)


def _parse_context(context: str | None) -> object:
    """Parses a request's context. Another plugin may have set one that is not JSON, which stays a string."""
    try:
        return json.loads(context or "null")
    except ValueError:
        return context


# componentize-py finds each of the classes below by its name. wit/plugin.wit documents their methods.


class Manifest(exports.Manifest):
    """The `manifest` export."""

    def functions(self) -> list[str]:
        return ["filter-links" if name == "filter_link" else name for name in _FUNCTIONS]


class Extractor(exports.Extractor):
    """The `extractor` export."""

    def extract(self, page: host.Page, out: host.Output) -> None:
        _call_with_output("extract", scrape.Page(page), scrape.Output(out))


class StartHook(exports.StartHook):
    """The `start-hook` export."""

    def start(self, out: host.Output) -> None:
        _call_with_output("start", scrape.Output(out))


class PrepareHook(exports.PrepareHook):
    """The `prepare-hook` export."""

    def prepare(self, request: prepare_hook.Attempt) -> list[tuple[str, str]]:
        context = _parse_context(request.context)
        attempt = Attempt(
            request.url, request.method, request.body, dict(request.headers), context, request.now, request.unix_millis
        )

        def work() -> list[tuple[str, str]]:
            headers = _FUNCTIONS["prepare"](attempt) or {}
            if any(isinstance(value, bytes) for value in headers.values()):
                raise TypeError("a header is bytes; write it with .hex() or to_base64")
            return [(str(name), str(value)) for name, value in headers.items() if value is not None]

        return _call(work)


class JudgeHook(exports.JudgeHook):
    """The `judge-hook` export."""

    def judge(self, page: host.Page) -> judge_hook.Verdict:
        def work() -> judge_hook.Verdict:
            verdict = _FUNCTIONS["judge"](scrape.Page(page)) or "accept"
            if verdict not in ("accept", "retry", "reject"):
                raise ValueError(f'`judge` must return "retry", "reject" or None, not {verdict!r}')
            return judge_hook.Verdict[verdict.upper()]

        return _call(work)


def _filter_link(link: Link) -> link_hook.LinkAction:
    answer = _FUNCTIONS["filter_link"](link)
    if answer is False:
        return link_hook.LinkAction_Skip()
    return link_hook.LinkAction_Replace(answer) if isinstance(answer, str) else link_hook.LinkAction_Keep()


class LinkHook(exports.LinkHook):
    """The `link-hook` export."""

    def filter_links(self, page_url: str, depth: int, links: list[link_hook.Link]) -> list[link_hook.LinkAction]:
        return _call(lambda: [_filter_link(Link(link.url, link.text, link.rel, page_url, depth)) for link in links])


def _transform(record: str) -> Ok[list[str]] | Err[str]:
    def work() -> list[str]:
        returned = _FUNCTIONS["transform"](json.loads(record))
        records = returned if isinstance(returned, list | tuple | Iterator) else [returned]
        return [scrape._to_json(each) for each in records if each is not None]

    try:
        return Ok(_call(work))
    except Err as error:
        return error


class TransformHook(exports.TransformHook):
    """The `transform-hook` export."""

    def transform(self, records: list[str]) -> list[Ok[list[str]] | Err[str]]:
        return [_transform(record) for record in records]


class FailureHook(exports.FailureHook):
    """The `failure-hook` export."""

    def failed(self, failure: failure_hook.Failure, out: host.Output) -> None:
        converted = Failure(failure.url, failure.error, failure.status, _parse_context(failure.context))
        _call_with_output("failed", converted, scrape.Output(out))


class ConfigCheck(exports.ConfigCheck):
    """The `config-check` export."""

    def check(self) -> list[config_check.Problem]:
        """Returns the problems that the plugin's optional `check()` finds. An exception in it is a problem too."""
        try:
            if not hasattr(plugin, "check"):
                return []
            problems: list[scrape.Problem] = plugin.check() or []
            return [_to_host_problem(problem) for problem in problems]
        except Exception as error:
            return [config_check.Problem([], _describe_error(error), None)]
