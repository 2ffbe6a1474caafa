"""Where `engine plugin build` starts: it turns plugin.py's functions into the exports that the engine calls."""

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

_OWN_FOLDER = os.path.dirname(plugin.__file__) + "/"


def _explain(error: BaseException) -> str:
    """`KeyError: 'price' (plugin.py:12)`"""
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
    own = [place.removeprefix(_OWN_FOLDER) for place in places if place.startswith(_OWN_FOLDER)]
    return f"{type(error).__name__}: {error}" + (f" ({own[-1]})" if own else "")


class Extractor(exports.Extractor):
    def extract(self, page: host.Page, out: host.Output) -> None:
        try:
            extract: Callable[[scrape.Page, scrape.Output], object] = plugin.extract
            if extract(scrape.Page(page), scrape.Output(out)) is not None:
                raise TypeError("`extract` must give its records to out.emit, and return or yield nothing")
        except Exception as error:
            raise Err(_explain(error)) from None
        finally:
            sys.stdout.flush()


class ConfigCheck(exports.ConfigCheck):
    def check(self) -> list[config_check.Problem]:
        try:
            found: list[scrape.Problem] = getattr(plugin, "check", list)() or []
            return [config_check.Problem([str(key) for key in each.path], each.message, each.help) for each in found]
        except Exception as error:
            return [config_check.Problem([], _explain(error), None)]
