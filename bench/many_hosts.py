"""Many hosts, long queues and long runs."""

import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import servers
from measure import REPOSITORY, RUN_JOB, RUNS, job, memory, require, running, status, table, timed, wait_until

LISTED = "crawl.seeds_file = 'seeds'\n"


def write_seeds(folder: Path, served: servers.Hosts, hosts: int, pages: int, tail: str = "") -> None:
    with (folder / "seeds").open("w") as seeds:
        for page in range(pages):
            seeds.writelines(f"{served.url(host, page)}{tail}\n" for host in range(hosts))


def start_and_kill(folder: Path, served: servers.Hosts, linger: float = 0) -> tuple[float, float]:
    """Returns the seconds until the first request, and the peak memory."""
    served.asked.clear()
    start = time.monotonic()
    with running(RUN_JOB, folder) as engine:
        wait_until(lambda: served.asked, "the first request")
        time.sleep(linger)
        figures = served.asked[0][0] - start, memory(engine, "VmHWM")
    wait_until(lambda: served.waiting == 0, "the server is idle")
    time.sleep(0.1)
    return figures


def queue() -> None:
    rows: list[list[str | float]] = []
    for millions in [1, 5]:
        with servers.hosts(0.2) as served, job(LISTED) as folder:
            write_seeds(folder, served, 50_000, 20 * millions, "-classic-steel-kettle?colour=blue")
            (first, seeding), (again, resuming) = [start_and_kill(folder, served, linger=5) for _ in range(2)]
            require(status(folder)["queued"] > 0.99e6 * millions, "the queue is short")
            disk = (folder / ".engine/job/runs/1/log").stat().st_size / 2**20
            rows.append([millions * 1e6, f"{first:.1f} s", f"{again:.1f} s", max(seeding, resuming), disk])
    table("URLs over 50,000 hosts", ["Queued", "First start", "Resume after a kill", "Peak MB", "MB on disk"], rows)


def rate() -> None:
    hosts, pages = 2000, 20
    config = LISTED + "http.concurrency = 1000\nrate = { per_host = 1, burst = 1 }"
    with servers.hosts(0.2) as served, job(config) as folder:
        write_seeds(folder, served, hosts, pages)
        cost = timed(RUN_JOB, folder)
        require(status(folder)["fetched"] == hosts * pages, "pages are missing")
    times = defaultdict(list)
    for at, host in served.asked:
        times[host].append(at)
    # At the full rate, each page would come one second after the host's last request, starting from robots.txt.
    share = pages / (served.asked[-1][0] - served.asked[0][0])
    gaps = [later - earlier for each in times.values() for earlier, later in zip(each, each[1:], strict=False)]
    shortest_span = min(each[-1] - each[1] for each in times.values())
    table(
        f"{hosts:,} hosts at 200 ms and 1 request a second",
        ["Share of the permitted rate", "Busiest host, a second", "Shortest gap at the server", "Peak MB"],
        [[f"{share:.1%}", f"{(pages - 1) / shortest_span:.3f}", f"{min(gaps):.3f} s", cost.megabytes]],
    )


def in_flight() -> None:
    rows: list[list[str | float]] = []
    for limit, hosts, delay in [("$(ulimit -Hn)", 12_000, 4), ("256", 2000, 0.2)]:
        config = LISTED + "crawl.robots = false\nhttp.concurrency = 10000\nretry.max_retries = 0"
        with servers.hosts(delay) as served, job(config) as folder:
            write_seeds(folder, served, hosts, 2)
            cost = timed(["sh", "-c", f'ulimit -n {limit}; exec "$@"', "sh", *RUN_JOB], folder)
            counts = status(folder)
        shown = int(subprocess.check_output(f"echo {limit}", shell=True))
        rows.append([shown, served.most_waiting, counts["fetched"], counts["failed"], cost.megabytes])
    table("concurrency = 10000", ["Limit on open files", "Most in flight", "Fetched", "Failed", "Peak MB"], rows)


def start() -> None:
    with servers.hosts() as served:
        plugins = "plugin = [{ path = 'builtin:product' }]\noutput = [{ path = 'out.jsonl' }]"
        with job(f"crawl.seeds = {[served.url(0, page) for page in range(100)]}\n{plugins}") as folder:
            times = [start_and_kill(folder, served, linger=0.1)[0] for _ in range(1 + 3 * RUNS)][1:]
    table("A warm start with a plugin", ["To the first request"], [[f"{statistics.median(times) * 1000:.0f} ms"]])


def catalog() -> None:
    test = "cargo test --quiet --lib a_month_of_checkpoints -- --ignored --nocapture"
    # Each checkpoint is synced, which only a disk in memory does quickly enough.
    said = subprocess.check_output(test.split(), cwd=REPOSITORY, env=os.environ | {"TMPDIR": "/dev/shm"}, text=True)
    table("sled's folder over a month", ["Peak MB"], [[int(re.findall(r"peak bytes: (\d+)", said)[0]) / 2**20]])
