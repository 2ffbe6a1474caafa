"""Runs the `engine` program: its stdout is yielded, its messages are logged, and its failure is raised."""

import atexit
import collections
import contextlib
import importlib.metadata
import io
import json
import logging
import os
import subprocess
import threading
import weakref
from collections.abc import Generator, Iterable, Sequence
from typing import IO, TypeAlias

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


Lines: TypeAlias = Generator[bytes, None, None]

# The engines that may still be running.
OPEN_OUTPUTS: "weakref.WeakSet[Lines]" = weakref.WeakSet()


def run_engine(arguments: Sequence[str], input_line: bytes = b"", *, stops_itself: bool = False) -> Lines:
    """Starts the engine when the first line is asked for, and yields each line that it prints.

    If the generator is closed or interrupted, the engine is ended before that returns. One that `stops_itself` is asked
    to through its stdin and waited for, and any other is killed.
    """
    lines = read_lines(arguments, input_line, stops_itself)
    OPEN_OUTPUTS.add(lines)
    return lines


@atexit.register
def end_engines() -> None:
    """Ends each engine while Python still runs the thread that reads its stderr."""
    for lines in list(OPEN_OUTPUTS):
        # A generator that another thread is running cannot be closed. Its engine stops when this process has gone.
        with contextlib.suppress(ValueError):
            lines.close()


def read_lines(arguments: Sequence[str], input_line: bytes, stops_itself: bool) -> Lines:
    """Is the generator that `run_engine` returns."""
    owner = os.getpid()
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
                # A process that has been forked from the owner leaves the engine alone.
                if stops_itself and os.getpid() == owner:
                    stop_and_drain(process.stdin, process.stdout)
                    process.wait()
            finally:
                # This also answers a second Ctrl-C. A crawl that is killed loses nothing.
                process.kill()
                process.wait()
                failure = messages.failure()
    if process.returncode != 0:
        raise error_for(process.returncode, failure)


def stop_and_drain(stdin: IO[bytes], stdout: IO[bytes]) -> None:
    """Asks the engine to stop, and discards what it still prints, since a full pipe would keep it from stopping."""
    with contextlib.suppress(OSError), stdin:
        stdin.write(b"stop\n")
    while stdout.read(io.DEFAULT_BUFFER_SIZE):
        pass
