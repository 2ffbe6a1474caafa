#!/usr/bin/env python3
"""Measures every figure in docs/performance.md, or those of the named benchmarks, and prints them as Markdown.

BENCH_RUNS sets the number of runs, BENCH_WITHOUT lists crawlers to leave out, and BENCH_ENGINE names a binary to use.
"""

import argparse
import os
import subprocess
from collections.abc import Callable

import api
import crawls
import hooks
import jobs
import many_hosts
import monitoring
import rendering
import repairs
import sandbox
import service
import survey
import workers
from measure import CACHE, REPOSITORY

# The tools that the benchmarks need, by their names in tests/tools.sh.
TOOLS = ["nginx", "time", "openssl", "manuals", "postgres", "dnsmasq", "chromium", "playwright"]


def run_dashboard_benchmarks() -> None:
    """Runs dashboard.py in another process, since only the Python that is on the tools' PATH has Playwright."""
    subprocess.run(["python3", REPOSITORY / "bench/dashboard.py"], check=True)


BENCHMARKS: dict[str, Callable[[], None]] = {
    "shop": crawls.shop_over_http,
    "tls": crawls.shop_over_tls,
    "real": crawls.real_pages,
    "scale": crawls.larger_shop,
    "queue": many_hosts.long_queue,
    "rate": many_hosts.rate_limit,
    "in-flight": many_hosts.requests_in_flight,
    "start": many_hosts.warm_start,
    "catalog": many_hosts.catalog_size,
    "sandbox": sandbox.call_overhead,
    "builtins": sandbox.builtin_plugins,
    "repairs": repairs.run,
    "hooks": hooks.run,
    "swaps": sandbox.plugin_swaps,
    "outputs": monitoring.output_cost,
    "million": monitoring.million_records,
    "every": monitoring.scheduled_runs,
    "revisits": jobs.revisits,
    "downloads": jobs.downloads,
    "serve": service.run,
    "api": api.run,
    "survey": survey.run,
    "workers": workers.scaling,
    "database": workers.database_cost,
    "rendering": rendering.run,
    "dashboard": run_dashboard_benchmarks,
}


def main() -> None:
    """Fetches the tools, builds the engine, and runs the chosen benchmarks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    unknown = set(names) - set(BENCHMARKS)
    if unknown:
        parser.error(f"there is no benchmark named {', '.join(unknown)}")

    CACHE.mkdir(parents=True, exist_ok=True)
    tools_path = subprocess.check_output([REPOSITORY / "tests/tools.sh", *TOOLS], text=True)
    os.environ["PATH"] = tools_path.strip()
    if "BENCH_ENGINE" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=REPOSITORY, check=True)

    for name in names:
        BENCHMARKS[name]()


if __name__ == "__main__":
    main()
