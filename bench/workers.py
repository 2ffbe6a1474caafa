"""Benchmarks of workers that share a crawl, and of what each page costs their database."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from measure import RUN_JOB, Row, background_process, job_folder, job_status, print_table, require
from servers import SEEDS_FILE_CONFIG, page_number, postgres, virtual_hosts, write_seeds

PLUGIN_CONFIG = "plugin = [{ path = 'builtin:select', config.fields.title = 'title' }]\n"
MENU_LINKS = 10
CHILDREN_PER_PAGE = 10


def shared_job_config(database: str) -> str:
    """Returns the start of a config for a job whose state is in PostgreSQL."""
    return f"state = '{database}'\n{SEEDS_FILE_CONFIG}{PLUGIN_CONFIG}"


def run_workers(folder: Path, count: int) -> float:
    """Runs the job with `count` workers, and returns the seconds until all of them have ended."""
    start = time.monotonic()
    with ExitStack() as stack:
        workers = []
        for _ in range(count):
            workers.append(stack.enter_context(background_process(RUN_JOB, folder, stdout=subprocess.DEVNULL)))
        for worker in workers:
            require(worker.wait() == 0, "a worker failed")
    return time.monotonic() - start


def scaling() -> None:
    """Measures how much faster four workers are than one, when the limit is their concurrency."""
    hosts = 400
    pages_per_host = 20
    pages = hosts * pages_per_host

    seconds_by_count = {}
    for count in [1, 4]:
        with virtual_hosts(delay_seconds=0.2) as server, postgres() as database:
            config = shared_job_config(database) + "http.concurrency = 32\nrate.per_host = 0"
            with job_folder(config) as folder:
                write_seeds(folder, server, hosts, pages_per_host)
                seconds_by_count[count] = run_workers(folder, count)
                require(job_status(folder)["records"] == pages, "records are missing")

    rows: list[Row] = []
    for count, seconds in seconds_by_count.items():
        speedup = seconds_by_count[1] / seconds
        rows.append([count, pages / seconds, f"{speedup:.2f}×"])
    headings = ["Workers", "Pages a second", "Against one"]
    print_table("Workers with 32 requests in flight each, at 200 ms", headings, rows)


def query(database: str, sql: str) -> str:
    """Runs a query that returns one value."""
    return subprocess.check_output(["psql", "-XAtc", sql, database], text=True).strip()


def database_cpu_seconds(database: str) -> float:
    """Returns the CPU time of all the server's processes, including those that have ended."""
    data_directory = Path(query(database, "SHOW data_directory"))
    postmaster = (data_directory / "postmaster.pid").read_text().split()[0]
    children = subprocess.check_output(["pgrep", "-P", postmaster], text=True).split()

    ticks = 0
    for pid in [postmaster, *children]:
        stat_file = Path(f"/proc/{pid}/stat")
        if not stat_file.exists():
            continue
        # The process's name is in parentheses, and may contain spaces.
        fields_after_name = stat_file.read_text().rpartition(")")[2].split()
        # These are the user and system times of the process, and then those of its children that have ended.
        ticks += sum(int(field) for field in fields_after_name[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def tree_page(path: bytes, pages_per_host: int) -> bytes:
    """Builds one page of a site whose links form a tree. Every page also has the same menu."""
    number = page_number(path)
    first_child = CHILDREN_PER_PAGE * number + 1
    children = range(first_child, min(first_child + CHILDREN_PER_PAGE, pages_per_host))
    links = b"".join(b"<a href=/%d></a>" % target for target in [*range(MENU_LINKS), *children])
    return b"<title>Page %d</title>%s" % (number, links)


def measure_database(urls: int) -> Row:
    """Crawls `urls` pages with one worker, and returns the table's row of costs for each page."""
    hosts = 100
    pages_per_host = urls // hosts
    with virtual_hosts(build_page=lambda path: tree_page(path, pages_per_host)) as server, postgres() as database:
        with job_folder(shared_job_config(database) + "rate.per_host = 0") as folder:
            write_seeds(folder, server, hosts, pages_per_host=1)
            cpu_before = database_cpu_seconds(database)
            wal_start = query(database, "SELECT pg_current_wal_lsn()")
            run_workers(folder, 1)
            cpu_seconds = database_cpu_seconds(database) - cpu_before
            require(job_status(folder)["records"] == urls, "records are missing")

        disk_bytes = float(query(database, "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"))
        wal_bytes = float(query(database, f"SELECT pg_current_wal_lsn() - '{wal_start}'"))
    return [urls, cpu_seconds / urls * 1e6, disk_bytes / urls, wal_bytes / urls]


def database_cost() -> None:
    """Measures the database's CPU time, disk space and write-ahead log for each page, at two sizes of crawl."""
    rows = [measure_database(100_000), measure_database(1_000_000)]
    print_table("The database's cost for each page", ["URLs", "CPU, µs", "Bytes on disk", "Bytes of WAL"], rows)
