#!/usr/bin/env python3
"""Measures how often `engine repair` mends a config after a redesign, and how often it writes a wrong one.

BENCH_LABELLED names a folder with two sets of real pages, `examples` and `listing`. Each has its pages as .html.gz
files and their labels in ground-truth.json.gz. The benchmark needs only the engine and Python's standard library.

A case crawls a site on loopback, redesigns it, changes some values, crawls it again and runs `engine repair --write`.
The written config then reads every page, including some that were never served, both as they are that day and after
all values have changed. Each part (a field, `each` or `next`) that the redesign broke or that repair changed is:

  mended      changed, and every value is right
  left        unchanged
  incomplete  changed, and some values are missing but none is wrong
  wrong       changed, and some value is wrong

Parts that are gone from the page cannot be mended, and are counted apart. Leaving one is right, and so is reading a
true copy of its value from elsewhere on the page.

Modelled: new names for all classes and ids, wrappers, moved blocks, new tags, "was" prices, list prices, related
items, and fields that go. In half of the cases the parts keep classes of their own, and in the others only the real
markup is left. A value that changes does so in each exact copy, including the title, meta tags and scripts.

Not modelled: new formats or labels for values, values that are split up or move into attributes or scripts, new
URLs for pages, rows that come and go, a redesign of only some pages, selectors that begin to read a wrong value, and
configs with `key`, `regex`, nested fields or detail pages. The pagers are generated. A copy that is reworded or
shortened stays as it was. A field is not judged on a page where its labelled element was not found. Every part that
is still on the page counts as one that can be mended, even if the crawled pages cannot tell it from a decoy.
"""

import argparse
import gc
import itertools
import os
import random
import signal
import statistics
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import CACHE, Row, job_folder, print_table, require
from repair_case import Case, Result, Verdict, page_server, reads_truth, run_case
from repair_config import AMOUNTS
from repair_details import detail_sites
from repair_listings import listing_sites
from repair_redesigns import KINDS, KINDS_FOR_AMOUNTS
from repair_sites import Site

# There are more listings than other sites, so each gets only some kinds of redesign.
KINDS_PER_LISTING = 2
# Trees of pages are large and full of cycles, so Python's usual threshold spends much of the time collecting.
ALLOCATIONS_PER_COLLECTION = 200_000
HEADINGS = ["", "Parts", "Mended", "Left", "Incomplete", "Wrong", "Mended share", "Wrong share"]


def load_sites(set_aside: bool, only: str | None = None) -> Iterator[Site]:
    """Yields the third of the sites that is set aside, or the others."""
    folder = Path(os.environ["BENCH_LABELLED"])
    yield from detail_sites(folder / "examples", set_aside, only)
    yield from listing_sites(folder / "listing", set_aside, only)


def make_case(site: Site, kind: str, seed: int) -> Case:
    """Returns a case. Its settings alternate from one kind to the next, in an order that depends on the site."""
    settings = list(itertools.product(["css", "xpath"], [True, False], [True, False]))
    random.Random(f"{seed} {site.name}").shuffle(settings)
    language, archive, keep_marks = settings[list(KINDS).index(kind) % len(settings)]
    return Case(site, kind, seed, language, archive, keep_marks)


def print_progress(results: list[Result]) -> None:
    """Prints one case's verdicts and the time of its repair to stderr."""
    if results:
        verdicts = " ".join(result.verdict.value for result in results)
        print(f"{results[0].case.name} {results[0].repair_seconds:.1f} s: {verdicts}", file=sys.stderr)


def run_all(set_aside: bool, seed: int) -> list[Result]:
    """Runs every case."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    general_kinds = [kind for kind in KINDS if kind not in KINDS_FOR_AMOUNTS]
    listing_kinds = itertools.cycle(general_kinds)
    results = []
    with page_server() as server:
        for site in load_sites(set_aside):
            with job_folder() as folder:
                if not reads_truth(site, folder, server.origin):
                    print("A site is skipped, because its first config does not read the labelled values.")
                    continue

            if site.is_listing:
                kinds = list(itertools.islice(listing_kinds, KINDS_PER_LISTING))
            elif any(part.reads in AMOUNTS for part in site.parts):
                kinds = list(KINDS)
            else:
                kinds = general_kinds
            for kind in kinds:
                with job_folder() as folder:
                    of_case = run_case(make_case(site, kind, seed), folder, server)
                if not set_aside:
                    print_progress(of_case)
                results += of_case
    return results


def count_row(label: str, results: list[Result]) -> Row:
    """Counts the verdicts. The share that is mended is of the parts that are not gone."""
    counts = Counter(result.verdict for result in results)
    mendable = [result for result in results if not result.is_gone]
    mended = sum(result.verdict is Verdict.MENDED for result in mendable)
    mended_share = f"{mended / len(mendable):.1%}" if mendable else ""
    wrong_share = f"{counts[Verdict.WRONG] / len(results):.1%}" if results else ""
    return [label, len(results), *(counts[verdict] for verdict in Verdict), mended_share, wrong_share]


def print_totals(results: list[Result]) -> None:
    """Prints the counts of all parts."""
    rows = [
        count_row("Still on the page", [result for result in results if not result.is_gone]),
        count_row("Gone", [result for result in results if result.is_gone]),
        count_row("All", results),
    ]
    seconds = {result.case.name: result.repair_seconds for result in results}
    sites = {result.case.site.name for result in results}
    print_table(f"Repairs after {len(seconds)} redesigns of {len(sites)} sites", HEADINGS, rows)
    times = [statistics.median(seconds.values()), max(seconds.values()), sum(seconds.values())]
    print_table("Time in `engine repair`", ["Median", "Longest", "In all"], [[f"{time:.1f} s" for time in times]])


def print_groups(title: str, results: list[Result], group_of: Callable[[Result], str]) -> None:
    """Prints the counts of each group."""
    rows = []
    for group in sorted(set(map(group_of, results))):
        rows.append(count_row(group, [result for result in results if group_of(result) == group]))
    print_table(title, HEADINGS, rows)


def print_breakdown(results: list[Result]) -> None:
    """Prints the counts for each kind of redesign, type of part and setting."""
    print_groups("By redesign", results, lambda one: one.case.kind + (", the part itself" if one.is_gone else ""))
    print_groups("By part", results, lambda one: one.part.reads.value)
    print_groups("By language", results, lambda one: one.case.language)
    print_groups("By archive", results, lambda one: "on" if one.case.archive else "off")
    print_groups("By the parts' own classes", results, lambda one: "kept" if one.case.keep_marks else "dropped")


def is_failure(result: Result) -> bool:
    """Says whether repair should have done something else."""
    return result.verdict is not Verdict.MENDED and not (result.is_gone and result.verdict is Verdict.LEFT)


def print_cases(results: list[Result]) -> None:
    """Prints the verdicts of each case, and repair's message."""
    for name, group in itertools.groupby(results, lambda result: result.case.name):
        of_case = list(group)
        case = of_case[0].case
        print(f"\n{name} ({case.language}, archive={case.archive}, keep_marks={case.keep_marks})")
        for result in of_case:
            gone = " (gone)" if result.is_gone else ""
            print(f"  {result.verdict.value}: {result.part.name}{gone} {result.mistake}")
        print(textwrap.indent(of_case[0].message.rstrip(), "    | "))


def run_one(name: str, seed: int, folder: Path, serve: bool) -> None:
    """Runs one case in a new folder, which is kept."""
    site_name, _, kind = name.partition(":")
    sites = list(load_sites(set_aside=False, only=site_name))
    require(bool(sites) and kind in KINDS, f"there is no case named {name}")
    require(not folder.exists(), f"{folder} already exists")
    folder.mkdir(parents=True)
    with page_server() as server:
        print_cases(run_case(make_case(sites[0], kind, seed), folder, server))
        if serve:
            print(f"\nThe new pages are at {server.origin} until you press Ctrl-C.", flush=True)
            signal.pause()


def run() -> None:
    """Runs the benchmark on the sites that are not set aside, if there are pages for it."""
    if "BENCH_LABELLED" not in os.environ:
        print("\nThe benchmark of repairs is skipped, because BENCH_LABELLED is not set.")
        return
    results = run_all(set_aside=False, seed=0)
    print_totals(results)
    print_breakdown(results)


def main() -> None:
    """Runs the benchmark, or one case of it, with the options on the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--set-aside", action="store_true", help="run only the sites set aside, and print only totals")
    mode.add_argument("--failures", action="store_true", help="also list the parts that were not mended")
    mode.add_argument("--case", metavar="SITE:KIND", help=f"run one case; the kinds are {', '.join(KINDS)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="with --case, a new folder for its files")
    parser.add_argument("--serve", action="store_true", help="with --case, go on serving the new pages")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other redesigns")
    options = parser.parse_args()
    if "BENCH_LABELLED" not in os.environ:
        parser.error("set BENCH_LABELLED to the folder of labelled pages")
    if bool(options.case) != bool(options.keep):
        parser.error("--case and --keep need each other")

    CACHE.mkdir(parents=True, exist_ok=True)
    if options.case:
        run_one(options.case, options.seed, options.keep, options.serve)
        return

    results = run_all(options.set_aside, options.seed)
    print_totals(results)
    if not options.set_aside:
        print_breakdown(results)
    if options.failures:
        print_cases([result for result in results if is_failure(result)])


if __name__ == "__main__":
    main()
