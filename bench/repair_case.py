"""Runs one case of the benchmark of repairs: a crawl, a redesign, a second crawl, a repair and its judgement."""

import random
import subprocess
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from measure import ENGINE, require
from repair_config import AMOUNTS, PLUGIN_OPTIONS, Part, Reads, write_config
from repair_judge import Judge, Mistakes, Truth, number_rows, read_truth
from repair_redesigns import Redesign, steps_of
from repair_sites import Site
from repair_tree import Element
from repair_values import ALL_CHANGES, SALE_CHANGES, USUAL_CHANGES, change_values

COMMAND_TIMEOUT_SECONDS = 120


class Verdict(Enum):
    """What became of one part."""

    MENDED = "mended"
    LEFT = "left"
    INCOMPLETE = "incomplete"
    WRONG = "wrong"


@dataclass
class Case:
    """One redesign of one site. `keep_marks` says whether the parts still have classes of their own afterwards."""

    site: Site
    kind: str
    seed: int
    language: str
    archive: bool
    keep_marks: bool

    @property
    def name(self) -> str:
        """The name by which a user chooses the case."""
        return f"{self.site.name}:{self.kind}"


class Result(NamedTuple):
    """The verdict on one part, with the first mistake, what repair printed and how long it took."""

    case: Case
    part: Part
    is_gone: bool
    verdict: Verdict
    mistake: str
    message: str
    repair_seconds: float


class Version(NamedTuple):
    """A page at one time, and its true values."""

    page: Element
    truth: Truth


class Server(NamedTuple):
    """A loopback server's address, and the pages that it serves by their paths."""

    origin: str
    pages: dict[str, bytes]


@contextmanager
def page_server() -> Iterator[Server]:
    """Serves pages on loopback until the block ends."""
    pages: dict[str, bytes] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = pages.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Listener(ThreadingHTTPServer):
        # The default of five would drop some of the engine's simultaneous connections.
        request_queue_size = 64

    with Listener(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield Server(f"http://127.0.0.1:{listener.server_port}", pages)
        finally:
            listener.shutdown()


def part_to_remove(case: Case) -> Part:
    """Chooses the part that goes in a redesign which removes one: `next`, or an amount, or else any field."""
    parts = case.site.parts
    preferred = [part for part in parts if part.reads in AMOUNTS or part.reads is Reads.NEXT]
    return random.Random(f"{case.seed} {case.name}").choice(preferred or parts)


def redesigned(case: Case, path: str, later: bool) -> Version:
    """Returns a page on the day of the repair, or later, when every value has changed."""
    site = case.site
    seed = f"{case.seed} {case.name}"
    rng = random.Random(f"{seed} {path}")
    page = site.pages[path].copy()
    change_values(page, site.parts, SALE_CHANGES if case.kind == "sale" else USUAL_CHANGES, rng)
    if later:
        change_values(page, site.parts, ALL_CHANGES, rng)
    truth = read_truth(site, page)

    redesign = Redesign(site, path, page, seed, part_to_remove(case))
    for step in steps_of(case.kind, case.keep_marks):
        step(redesign)
    return Version(page, truth)


def save_page(folder: Path, stage: str, path: str, page: Element) -> str:
    """Writes a page into the stage's subfolder, and returns the file's relative name."""
    file = f"{stage}/{path.strip('/').replace('/', '-')}.html"
    (folder / stage).mkdir(exist_ok=True)
    (folder / file).write_text(f'<!DOCTYPE html><meta charset="utf-8">{page.html()}', encoding="utf-8")
    return file


def publish(server: Server, folder: Path, stage: str, pages: dict[str, Element]) -> None:
    """Saves the pages, and serves them in place of any others."""
    server.pages.clear()
    for path, page in pages.items():
        server.pages[path] = (folder / save_page(folder, stage, path, page)).read_bytes()


def run_engine(folder: Path, log_name: str, command: str, *options: str) -> int:
    """Runs a command on the folder's job, saves all that it prints, and returns its exit status."""
    with (folder / log_name).open("w") as log:
        arguments = [str(ENGINE), command, "job.toml", *options]
        return subprocess.run(arguments, cwd=folder, stdout=log, stderr=log, timeout=COMMAND_TIMEOUT_SECONDS).returncode


def run_repair(folder: Path) -> str:
    """Repairs the folder's job, and returns what the engine printed. A repair that takes too long mends nothing."""
    try:
        status = run_engine(folder, "repair.log", "repair", "--write")
    except subprocess.TimeoutExpired:
        return f"The repair was stopped after {COMMAND_TIMEOUT_SECONDS} seconds."
    require(status in {0, 1}, "a repair crashed")
    return (folder / "repair.log").read_text()


def setting_of(part: Part, config: str) -> Any:
    """Returns what a config says about the part."""
    options = tomllib.loads(config)["plugin"][0]["config"]
    return options.get(part.name) if part.reads in PLUGIN_OPTIONS else options["fields"].get(part.name)


def find_mistakes(site: Site, folder: Path, origin: str, stages: dict[str, dict[str, Version]]) -> dict[str, Mistakes]:
    """Returns the mistakes that the folder's config makes on every page of the stages."""
    judge = Judge(site, folder, origin)
    for stage, versions in stages.items():
        for path, version in versions.items():
            number_rows(version.page)
            judge.check_page(save_page(folder, stage, path, version.page), path, version.truth)
    return judge.mistakes


def reads_truth(site: Site, folder: Path, origin: str) -> bool:
    """Says whether the first config, in both languages, reads the true values from the old pages."""
    old = {path: Version(page.copy(), read_truth(site, page)) for path, page in site.pages.items()}
    for language in ["css", "xpath"]:
        (folder / "job.toml").write_text(write_config(site.parts, [origin], language, archive=False))
        if find_mistakes(site, folder, origin, {"old": old}):
            return False
    return True


def verdict_on(changed: bool, mistakes: Mistakes) -> Verdict:
    """Returns the verdict on a part."""
    if not changed:
        return Verdict.LEFT
    if mistakes.wrong:
        return Verdict.WRONG
    return Verdict.INCOMPLETE if mistakes.missing else Verdict.MENDED


def run_case(case: Case, folder: Path, server: Server) -> list[Result]:
    """Runs the case in an empty folder. A part that the redesign did not break has a result only if it was changed."""
    site = case.site
    seeds = [server.origin + path for path in site.seeds]
    old_config = write_config(site.parts, seeds, case.language, case.archive)
    (folder / "job.toml").write_text(old_config)
    (folder / "old.toml").write_text(old_config)
    publish(server, folder, "old", {path: site.pages[path] for path in site.crawled})
    require(run_engine(folder, "run-1.log", "run") == 0, "a first crawl failed")

    today = {path: redesigned(case, path, later=False) for path in site.pages}
    publish(server, folder, "new", {path: today[path].page for path in site.crawled})
    run_engine(folder, "run-2.log", "run")
    start = time.monotonic()
    message = run_repair(folder)
    seconds = time.monotonic() - start
    new_config = (folder / "job.toml").read_text()

    mistakes: dict[str, Mistakes] = {}
    if new_config != old_config:
        later = {path: redesigned(case, path, later=True) for path in site.pages}
        mistakes = find_mistakes(site, folder, server.origin, {"judged-today": today, "judged-later": later})

    results = []
    for part in site.parts:
        elements = [element for version in today.values() for element in version.page.read_by(part.name)]
        changed = setting_of(part, new_config) != setting_of(part, old_config)
        if elements and not changed and all(map(part.matches, elements)):
            continue
        own = mistakes.get(part.name, Mistakes())
        first_mistake = next(iter(own.wrong + own.missing), "") if changed else ""
        results.append(Result(case, part, not elements, verdict_on(changed, own), first_mistake, message, seconds))
    return results
