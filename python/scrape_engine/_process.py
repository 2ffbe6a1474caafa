"""Runs the `engine` program: its stdout is yielded, its messages are logged, and its failure is raised."""

import collections
import contextlib
import importlib.metadata
import io
import json
import logging
import os
import subprocess
import threading
from collections.abc import Generator, Iterable, Sequence
from typing import IO

from ._errors import EngineError, error_for

LOGGER = logging.getLogger("scrape_engine")
LOG_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
# How many of the last messages an exception may hold.
MAX_KEPT_MESSAGES = 50


def find_engine() -> str:
    """Returns the program that the variable SCRAPE_ENGINE names, or else the one that came with this package."""
    if chosen := os.environ.get("SCRAPE_ENGINE"):
        return chosen
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("scrape-engine") or []:
            if file.name in ("engine", "engine.exe") and os.path.isfile(str(file.locate())):
                return os.path.normpath(str(file.locate()))
    raise EngineError("the `engine` program is missing; install the wheel again, or set SCRAPE_ENGINE to its path")


class Messages:
    """Reads the engine's stderr on a thread, so that the engine never waits for it."""

    def __init__(self, stderr: Iterable[bytes]) -> None:
        self._errors: collections.deque[str] = collections.deque(maxlen=MAX_KEPT_MESSAGES)
        self._warnings: collections.deque[str] = collections.deque(maxlen=MAX_KEPT_MESSAGES)
        self._thread = threading.Thread(target=self._read, args=[stderr], daemon=True)
        self._thread.start()

    def _read(self, stderr: Iterable[bytes]) -> None:
        for line in stderr:
            try:
                entry = json.loads(line)
                level = LOG_LEVELS[entry["level"]]
                text = entry["message"]
            except (ValueError, KeyError, TypeError):
                # A mistake in the arguments is reported as plain text.
                self._errors.append(line.decode(errors="replace").rstrip())
                continue
            LOGGER.log(level, "%s", text)
            if level == logging.ERROR:
                self._errors.append(text)
            elif level == logging.WARNING:
                self._warnings.append(text)

    def failure(self) -> str:
        """Waits for the end of stderr, and returns the errors or, if there were none, the warnings."""
        self._thread.join()
        return "\n".join(self._errors or self._warnings).removeprefix("error: ")


def run_engine(arguments: Sequence[str], input_line: bytes = b"", *, stops_itself: bool = False) -> Generator[bytes, None, None]:
    """Starts the engine, and yields each line that it prints.

    If the generator is closed or interrupted, the engine is ended before that returns. One that `stops_itself` when its
    stdin closes is waited for, and any other is killed.
    """
    command = [find_engine(), "--log-format=json", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin and process.stdout and process.stderr
        messages = Messages(process.stderr)
        try:
            # An engine that has exited already says why on stderr.
            with contextlib.suppress(OSError):
                process.stdin.write(input_line)
                process.stdin.flush()
            # `yield from` would close stdout along with the generator.
            for line in process.stdout:  # noqa: UP028
                yield line
            process.wait()
        finally:
            try:
                if stops_itself:
                    close_and_drain(process.stdin, process.stdout)
                    process.wait()
            finally:
                # This also answers a second Ctrl-C. A crawl that is killed loses nothing.
                process.kill()
                process.wait()
                failure = messages.failure()
    if process.returncode != 0:
        raise error_for(process.returncode, failure)


def close_and_drain(stdin: IO[bytes], stdout: IO[bytes]) -> None:
    """Asks the engine to stop, and discards what it still prints, since a full pipe would keep it from stopping."""
    with contextlib.suppress(OSError):
        stdin.close()
    while stdout.read(io.DEFAULT_BUFFER_SIZE):
        pass
