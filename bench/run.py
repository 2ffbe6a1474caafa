#!/usr/bin/env python3
"""Measures every figure in docs/performance.md, or those of the named benchmarks, and prints them as Markdown.

BENCH_RUNS sets the number of runs, BENCH_WITHOUT lists crawlers to leave out, and BENCH_ENGINE names a binary to use.
"""

import argparse
import os
import subprocess
from collections.abc import Callable

import many_hosts
import crawls
import monitoring
import rendering
import sandbox
import survey
import workers
from measure import CACHE, REPOSITORY

BENCHMARKS: dict[str, Callable[[], object]] = {
    "shop": crawls.plain,
    "tls": crawls.secure,
    "real": crawls.real,
    "scale": crawls.scale,
    "queue": many_hosts.queue,
    "rate": many_hosts.rate,
    "in-flight": many_hosts.in_flight,
    "start": many_hosts.start,
    "catalog": many_hosts.catalog,
    "sandbox": sandbox.sandbox,
    "builtins": sandbox.builtins,
    "swaps": sandbox.swaps,
    "outputs": monitoring.outputs,
    "million": monitoring.million,
    "every": monitoring.every,
    "survey": survey.run,
    "workers": workers.scaling,
    "database": workers.database_cost,
    "rendering": rendering.run,
    # It runs in the Python that has Playwright.
    "dashboard": lambda: subprocess.run(["python3", REPOSITORY / "bench/dashboard.py"], check=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark named {', '.join(unknown)}")
    CACHE.mkdir(parents=True, exist_ok=True)
    tools = [
        str(REPOSITORY / "tests/tools.sh"),
        "nginx",
        "time",
        "openssl",
        "manuals",
        "postgres",
        "dnsmasq",
        "chromium",
        "playwright",
    ]
    os.environ["PATH"] = subprocess.check_output(tools, text=True).strip()
    if "BENCH_ENGINE" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY, check=True)
    for name in names:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
