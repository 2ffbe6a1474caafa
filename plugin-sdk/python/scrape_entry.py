"""The module that `engine plugin build` compiles. It turns plugin.py's functions into the engine's exports.

Each exception becomes a message, with the line of the author's code if it is known.
"""

import os
import sys
import traceback
from collections.abc import Callable

import plugin
import scrape
from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import config_check
from wit_world.imports import host

if not callable(getattr(plugin, "extract", None)):
    raise SystemExit("plugin.py defines no function named `extract`")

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


class Extractor(exports.Extractor):
    """The `extractor` export. componentize-py finds it by this name."""

    def extract(self, page: host.Page, out: host.Output) -> None:
        """Runs the plugin on one page. `Err` holds the message that the engine logs."""
        try:
            extract: Callable[[scrape.Page, scrape.Output], object] = plugin.extract
            returned = extract(scrape.Page(page), scrape.Output(out))
            if returned is not None:
                raise TypeError("`extract` must give its records to out.emit, and return or yield nothing")
        except Exception as error:
            raise Err(_describe_error(error)) from None
        finally:
            # The instance is dropped after the call, and anything still buffered would be lost.
            sys.stdout.flush()


class ConfigCheck(exports.ConfigCheck):
    """The `config-check` export. componentize-py finds it by this name."""

    def check(self) -> list[config_check.Problem]:
        """Returns the problems that the plugin's optional `check()` finds. An exception in it is a problem too."""
        try:
            if not hasattr(plugin, "check"):
                return []
            problems: list[scrape.Problem] = plugin.check() or []
            return [_to_host_problem(problem) for problem in problems]
        except Exception as error:
            return [config_check.Problem([], _describe_error(error), None)]
