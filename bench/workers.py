"""Workers that share a crawl, and what each page costs their database."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import servers
from many_hosts import LISTED, write_seeds
from measure import RUN_JOB, job, require, running, status, table
from monitoring import postgres

PLUGIN = "plugin = [{ path = 'builtin:select', config.fields.title = 'title' }]\n"


def crawl(folder: Path, workers: int) -> float:
    start = time.monotonic()
    with ExitStack() as stack:
        started = [stack.enter_context(running(RUN_JOB, folder, stdout=subprocess.DEVNULL)) for _ in range(workers)]
        require(all(worker.wait() == 0 for worker in started), "a worker failed")
    return time.monotonic() - start


def scaling() -> None:
    hosts, pages, times = 400, 20, {}
    for workers in [1, 4]:
        with servers.hosts(0.2) as served, postgres() as database:
            with job(f"state = '{database}'\n{LISTED}{PLUGIN}http.concurrency = 32\nrate.per_host = 0") as folder:
                write_seeds(folder, served, hosts, pages)
                times[workers] = crawl(folder, workers)
                require(status(folder)["records"] == hosts * pages, "records are missing")
    rows: list[list[str | float]] = [
        [count, hosts * pages / each, f"{times[1] / each:.2f}×"] for count, each in times.items()
    ]
    table("Workers with 32 requests in flight each, at 200 ms", ["Workers", "Pages a second", "Against one"], rows)


def ask(database: str, sql: str) -> str:
    return subprocess.check_output(["psql", "-XAtc", sql, database], text=True).strip()


def server_cpu(database: str) -> float:
    """Of the server's processes, those that have ended included."""
    head = (Path(ask(database, "SHOW data_directory")) / "postmaster.pid").read_text().split()[0]
    family = [head, *subprocess.check_output(["pgrep", "-P", head], text=True).split()]
    stats = [path.read_text() for pid in family if (path := Path(f"/proc/{pid}/stat")).exists()]
    return sum(int(ticks) for stat in stats for ticks in stat.rpartition(")")[2].split()[11:15]) / os.sysconf(
        "SC_CLK_TCK"
    )


def database_cost() -> None:
    hosts, rows = 100, []
    for urls in [100_000, 1_000_000]:

        def page(path: bytes, each: int = urls // hosts) -> bytes:
            """A tree, with a menu that every page has."""
            number = int(path[1:]) if path[1:].isdigit() else 0
            links = [*range(10), *range(10 * number + 1, min(10 * number + 11, each))]
            return b"<title>Page %d</title>" % number + b"".join(b"<a href=/%d></a>" % link for link in links)

        with servers.hosts(page=page) as served, postgres() as database:
            with job(f"state = '{database}'\n{LISTED}{PLUGIN}rate.per_host = 0") as folder:
                write_seeds(folder, served, hosts, 1)
                before, log_start = server_cpu(database), ask(database, "SELECT pg_current_wal_lsn()")
                crawl(folder, 1)
                cpu = server_cpu(database) - before
                require(status(folder)["records"] == urls, "records are missing")
            size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            disk, log = (float(ask(database, sql)) for sql in [size, f"SELECT pg_current_wal_lsn() - '{log_start}'"])
        rows.append([urls, cpu / urls * 1e6, disk / urls, log / urls])
    table("The database's cost for each page", ["URLs", "CPU, µs", "Bytes on disk", "Bytes of WAL"], rows)
