"""Benchmarks of `engine serve`: idle crawls, crawls that run at once, many runs, and one crawl's speed."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from crawls import PRODUCTS_TASK, engine_config, shop_check, shop_root
from measure import (
    ENGINE,
    RUN_JOB,
    RUNS,
    Cost,
    Row,
    background_process,
    format_extra_cost,
    job_folder,
    median_cost,
    peak_resident_mb,
    print_table,
    read_records,
    require,
    resident_mb,
    run_timed,
    wait_until,
)
from servers import NginxSite, free_port, is_listening, nginx

IDLE_CRAWLS = 100
IDLE_SECONDS = 60
BUSY_CRAWLS = 30
# The crawls that run at once each read a whole shop of this many products.
SMALL_SHOP_PRODUCTS = 200
# The idle crawls and the repeating ones read a shop of this many products.
TINY_SHOP_PRODUCTS = 25
REPEATING_CRAWLS = 10
# The total numbers of runs after which the process is measured.
RUN_COUNTS = [200, 1000, 2000]
# How long to let the process settle before it is measured. Threads for blocking work end after ten idle seconds.
SETTLING_SECONDS = 12
POLL_SECONDS = 0.2


class Server(NamedTuple):
    """A running `engine serve`."""

    process: subprocess.Popen[bytes]
    port: int

    def request(self, path: str, method: str = "GET") -> Any:
        """Calls a route, and returns its JSON."""
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", method=method)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def wait_for_runs(self, run: int) -> None:
        """Waits until every crawl has finished this run, and checks that all are healthy."""

        def have_finished() -> bool:
            time.sleep(POLL_SECONDS)
            return all(crawl["run"] == run and crawl["state"] == "finished" for crawl in self.request("/api/crawls"))

        wait_until(have_finished, f"every crawl has finished run {run}")
        require(all(crawl["health"] == "ok" for crawl in self.request("/api/crawls")), "a crawl is not healthy")

    def cpu_seconds(self) -> float:
        """Returns the CPU time that the process has used."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = fields[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def count(self, kind: str) -> int:
        """Returns the number of the process's threads for "task", or of its open files for "fd"."""
        return len(os.listdir(f"/proc/{self.process.pid}/{kind}"))


@contextmanager
def serve(folder: Path) -> Iterator[Server]:
    """Serves the configs in a folder."""
    port = free_port()
    with background_process([ENGINE, "serve", "--quiet", "--listen", str(port)], folder) as process:
        wait_until(lambda: is_listening(port), "the server listens")
        yield Server(process, port)


@contextmanager
def shop_crawls(site: NginxSite, count: int, settings: str) -> Iterator[Path]:
    """Creates a folder of crawls, each of which reads the shop's products under a host name of its own."""
    with job_folder() as folder:
        (folder / "job.toml").unlink()
        for number in range(count):
            url = site.url.replace("127.0.0.1", f"shop{number}.localhost")
            (folder / f"shop{number}.toml").write_text(f"""
                {settings}
                crawl.seeds = ["{url}"]
                plugin = [{{ path = "builtin:product", key = "sku" }}]
                output = [{{ path = "shop{number}.csv" }}]
            """)
        yield folder


def idle_crawls(site: NginxSite) -> None:
    """Measures a server whose crawls have all run once, first as it is and then after a restart."""
    rows: list[Row] = []
    with shop_crawls(site, IDLE_CRAWLS, "schedule = '1d'\nrate.per_host = 0") as folder:
        for label in ["After all have run at once", "After a restart"]:
            with serve(folder) as server:
                server.wait_for_runs(1)
                time.sleep(SETTLING_SECONDS)
                cpu_before = server.cpu_seconds()
                time.sleep(IDLE_SECONDS)
                share = (server.cpu_seconds() - cpu_before) / IDLE_SECONDS
                rows.append([label, resident_mb(server.process), f"{share:.2%}"])
    print_table(f"{IDLE_CRAWLS} idle crawls", ["When", "MB", "Share of a core"], rows)


def busy_crawls(site: NginxSite) -> None:
    """Measures crawls that all run at once, at a polite rate and as fast as they can."""
    rows: list[Row] = []
    for label, rate in [("10 a second", 10), ("No limit", 0)]:
        settings = f"schedule = '1d'\nrate.per_host = {rate}"
        with shop_crawls(site, BUSY_CRAWLS, settings) as folder, serve(folder) as server:
            server.wait_for_runs(1)
            records = [crawl["records"] for crawl in server.request("/api/crawls")]
            require(min(records) >= SMALL_SHOP_PRODUCTS, "a crawl lacks records")
            rows.append([label, peak_resident_mb(server.process)])
    print_table(f"{BUSY_CRAWLS} crawls at once", ["Each host's rate", "Peak MB"], rows)


def many_runs(site: NginxSite) -> None:
    """Measures what a server holds on to as its runs add up."""
    rows: list[Row] = []
    settings = "keep_runs = 3\nrate.per_host = 0"
    with shop_crawls(site, REPEATING_CRAWLS, settings) as folder, serve(folder) as server:
        for run in range(1, RUN_COUNTS[-1] // REPEATING_CRAWLS + 1):
            for number in range(REPEATING_CRAWLS):
                server.request(f"/api/crawls/shop{number}/runs", "POST")
            server.wait_for_runs(run)
            if run * REPEATING_CRAWLS in RUN_COUNTS:
                time.sleep(SETTLING_SECONDS)
                megabytes = resident_mb(server.process)
                rows.append([run * REPEATING_CRAWLS, megabytes, server.count("task"), server.count("fd")])
    print_table("Many runs", ["Runs", "MB", "Threads", "Open files"], rows)


def served_cost(folder: Path) -> Cost:
    """Starts a server, and returns what it has cost by the time that its one crawl has finished."""
    start = time.monotonic()
    with serve(folder) as server:
        # The server stores this once the run has ended, and looking for it costs the server nothing.
        wait_until((folder / ".engine/job/schedule").exists, "the run has ended")
        return Cost(time.monotonic() - start, server.cpu_seconds(), peak_resident_mb(server.process))


def single_crawl() -> None:
    """Compares one large crawl under `engine serve` with the same crawl under `engine run`."""
    run_costs = []
    served_costs = []
    with nginx(shop_root()) as site:
        config = "schedule = '1d'\n" + engine_config(site.url, site, PRODUCTS_TASK)
        # The first pair fills the page cache and compiles the plugin.
        for _ in range(1 + 2 * RUNS + 1):
            with job_folder(config) as folder:
                run_costs.append(run_timed(RUN_JOB, folder))
            with job_folder(config) as folder:
                served_costs.append(served_cost(folder))
                require(shop_check()(read_records(folder)), "the server gave wrong records")
    extra = format_extra_cost(median_cost(served_costs[1:]), median_cost(run_costs[1:]))
    print_table("One crawl, compared with engine run", ["CPU time", "Wall-clock time"], [extra])


def run() -> None:
    """Runs all of these benchmarks."""
    single_crawl()
    with nginx(shop_root(SMALL_SHOP_PRODUCTS)) as site:
        busy_crawls(site)
    with nginx(shop_root(TINY_SHOP_PRODUCTS)) as site:
        idle_crawls(site)
        many_runs(site)
