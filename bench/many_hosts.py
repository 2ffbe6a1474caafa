"""Benchmarks of many hosts, long queues, start-up time and long runs."""

import itertools
import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from measure import (
    BYTES_PER_MB,
    REPOSITORY,
    RUN_JOB,
    RUNS,
    Row,
    background_process,
    job_folder,
    job_status,
    peak_resident_mb,
    print_table,
    require,
    run_timed,
    wait_until,
)
from servers import SEEDS_FILE_CONFIG, VirtualHosts, virtual_hosts, write_seeds


class Startup(NamedTuple):
    """What it cost the engine to start a job."""

    seconds_to_first_request: float
    peak_mb: float


def start_and_kill(folder: Path, server: VirtualHosts, run_seconds: float) -> Startup:
    """Starts the job, lets it run for `run_seconds` after its first request, and kills it."""
    server.requests.clear()
    start = time.monotonic()
    with background_process(RUN_JOB, folder) as engine:
        wait_until(lambda: server.requests, "the first request")
        time.sleep(run_seconds)
        startup = Startup(server.requests[0].time - start, peak_resident_mb(engine))

    # A late request from this process must not be taken for the first request of the next.
    wait_until(lambda: server.in_flight == 0, "the server is idle")
    time.sleep(0.1)
    return startup


def long_queue() -> None:
    """Measures starting and resuming a job that has millions of URLs in its queue."""
    hosts = 50_000
    rows: list[Row] = []
    for urls in [1_000_000, 5_000_000]:
        with virtual_hosts(delay_seconds=0.2) as server, job_folder(SEEDS_FILE_CONFIG) as folder:
            write_seeds(folder, server, hosts, urls // hosts, suffix="-classic-steel-kettle?colour=blue")
            first = start_and_kill(folder, server, run_seconds=5)
            resumed = start_and_kill(folder, server, run_seconds=5)
            require(job_status(folder)["queued"] > 0.99 * urls, "the queue is short")
            disk_mb = (folder / ".engine/job/runs/1/log").stat().st_size / BYTES_PER_MB

        first_time = f"{first.seconds_to_first_request:.1f} s"
        resume_time = f"{resumed.seconds_to_first_request:.1f} s"
        rows.append([urls, first_time, resume_time, max(first.peak_mb, resumed.peak_mb), disk_mb])

    headings = ["Queued", "First start", "Resume after a kill", "Peak MB", "MB on disk"]
    print_table(f"URLs over {hosts:,} hosts", headings, rows)


def rate_limit() -> None:
    """Measures how close a crawl of many hosts comes to their rate limit, as the server sees it."""
    hosts = 2000
    pages_per_host = 20
    config = SEEDS_FILE_CONFIG + "http.concurrency = 1000\nrate = { per_host = 1, burst = 1 }"
    with virtual_hosts(delay_seconds=0.2) as server, job_folder(config) as folder:
        write_seeds(folder, server, hosts, pages_per_host)
        cost = run_timed(RUN_JOB, folder)
        require(job_status(folder)["fetched"] == hosts * pages_per_host, "pages are missing")

    times_by_host: dict[bytes, list[float]] = defaultdict(list)
    for request in server.requests:
        times_by_host[request.host].append(request.time)

    gaps = []
    for times in times_by_host.values():
        for earlier, later in itertools.pairwise(times):
            gaps.append(later - earlier)

    # At the full rate, each page would come one second after the host's last request, starting from robots.txt.
    crawl_seconds = server.requests[-1].time - server.requests[0].time
    share_of_limit = pages_per_host / crawl_seconds
    # A host's first request is for robots.txt, so its first page is at index 1.
    shortest_span = min(times[-1] - times[1] for times in times_by_host.values())
    highest_rate = (pages_per_host - 1) / shortest_span
    print_table(
        f"{hosts:,} hosts at 200 ms and 1 request a second",
        ["Share of the permitted rate", "Busiest host, a second", "Shortest gap at the server", "Peak MB"],
        [[f"{share_of_limit:.1%}", f"{highest_rate:.3f}", f"{min(gaps):.3f} s", cost.peak_mb]],
    )


def crawl_with_file_limit(file_limit: str, hosts: int, delay_seconds: float) -> Row:
    """Crawls at a very high concurrency, and returns the table's row. `file_limit` is a shell expression."""
    config = SEEDS_FILE_CONFIG + "crawl.robots = false\nhttp.concurrency = 10000\nretry.max_retries = 0"
    with virtual_hosts(delay_seconds) as server, job_folder(config) as folder:
        write_seeds(folder, server, hosts, pages_per_host=2)
        cost = run_timed(["sh", "-c", f'ulimit -n {file_limit}; exec "$@"', "sh", *RUN_JOB], folder)
        status = job_status(folder)

    max_open_files = int(subprocess.check_output(f"echo {file_limit}", shell=True))
    return [max_open_files, server.max_in_flight, status["fetched"], status["failed"], cost.peak_mb]


def requests_in_flight() -> None:
    """Measures how many requests the engine keeps in flight, with a high and with a low limit on open files."""
    rows = [
        crawl_with_file_limit("$(ulimit -Hn)", hosts=12_000, delay_seconds=4),
        crawl_with_file_limit("256", hosts=2000, delay_seconds=0.2),
    ]
    print_table("concurrency = 10000", ["Limit on open files", "Most in flight", "Fetched", "Failed", "Peak MB"], rows)


def warm_start() -> None:
    """Measures the time to the first request, for a job whose plugin has been compiled before."""
    plugin_config = "plugin = [{ path = 'builtin:product' }]\noutput = [{ path = 'out.jsonl' }]"
    with virtual_hosts() as server:
        seeds = [server.url(0, page) for page in range(100)]
        with job_folder(f"crawl.seeds = {seeds}\n{plugin_config}") as folder:
            # The first start compiles the plugin, and is not counted.
            start_and_kill(folder, server, run_seconds=0.1)
            startups = [start_and_kill(folder, server, run_seconds=0.1) for _ in range(3 * RUNS)]

    seconds = statistics.median(startup.seconds_to_first_request for startup in startups)
    print_table("A warm start with a plugin", ["To the first request"], [[f"{seconds * 1000:.0f} ms"]])


def catalog_size() -> None:
    """Measures how large the catalog grows over a month of checkpoints, by running an ignored unit test."""
    command = "cargo test --quiet --lib a_month_of_checkpoints -- --ignored --nocapture"
    # Each checkpoint is synced, which only a file system in memory does quickly enough.
    environment = os.environ | {"TMPDIR": "/dev/shm"}
    output = subprocess.check_output(command.split(), cwd=REPOSITORY, env=environment, text=True)

    peak_bytes = int(re.findall(r"peak bytes: (\d+)", output)[0])
    print_table("sled's folder over a month", ["Peak MB"], [[peak_bytes / BYTES_PER_MB]])
