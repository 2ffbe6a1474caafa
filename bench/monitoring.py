"""Benchmarks of outputs, exports, comparisons between runs, and scheduled runs."""

import json
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

from crawls import PRODUCTS_TASK, SHOP_PRODUCTS, engine_config, shop_root
from measure import (
    ENGINE,
    RUN_JOB,
    RUNS,
    Cost,
    Row,
    background_process,
    format_extra_cost,
    job_folder,
    job_status,
    median_cost,
    peak_resident_mb,
    print_table,
    require,
    resident_mb,
    run_timed,
    start_dashboard,
    wait_until,
)
from servers import SEEDS_FILE_CONFIG, NginxSite, VirtualHosts, nginx, postgres, virtual_hosts, write_seeds

OUTPUT_FILES = ["out.jsonl", "out.jsonl.gz", "out.json", "out.csv", "out.xlsx", "out.parquet", "out.db"]
PRODUCTS_PER_PAGE = 1000
RECORD_QUERIES = {
    "With a condition, sorted by a number": {"where": "price < 500", "sort": "price", "descending": "1"},
    "With a search, sorted by text": {"q": "kettle steel", "sort": "sku", "descending": "1"},
}
# Memory is reported as the highest of this many samples.
MEMORY_WINDOW_RUNS = 50


def output_label(path: str) -> str:
    """Returns the short name of an output: a file's extension, or the scheme of a database's URL."""
    return path.removeprefix("out").partition(":")[0]


def crawl_shop(site: NginxSite, output: str | None) -> Cost:
    """Extracts the shop's products to an output, or writes them nowhere if `output` is None."""
    command = list(RUN_JOB)
    if output is None:
        output = "-"
        command.append("--set=output.0.kind=none")

    with job_folder(engine_config(site.url, site, PRODUCTS_TASK, output)) as folder:
        cost = run_timed(command, folder)
        require(job_status(folder)["records"] == SHOP_PRODUCTS, "records are missing")
        return cost


def output_cost() -> None:
    """Measures what each kind of output adds to a crawl."""
    with nginx(shop_root()) as site, postgres() as database:
        baseline_costs = []
        costs_by_output: dict[str, list[Cost]] = {output: [] for output in [*OUTPUT_FILES, database]}
        for _ in range(2 * RUNS + 1):
            baseline_costs.append(crawl_shop(site, None))
            for output, costs in costs_by_output.items():
                costs.append(crawl_shop(site, output))

    baseline = median_cost(baseline_costs)
    rows: list[Row] = []
    for output, costs in costs_by_output.items():
        rows.append([output_label(output), *format_extra_cost(median_cost(costs), baseline)])
    print_table("What an output adds to extracting from the shop", ["", "CPU time", "Wall time"], rows)


def product_listing(path: bytes, price_rise: int) -> bytes:
    """Builds a page of products, of which one in a hundred costs `price_rise` more than usual."""
    page_name = path[1:]
    cards = []
    for number in range(PRODUCTS_PER_PAGE):
        price = number + price_rise if number % 100 == 0 else number
        cards.append(b"<p><b>%s-%d</b><i>%d.99</i><u>Classic steel kettle</u>" % (page_name, number, price))
    return b"".join(cards)


def measure_record_pages(folder: Path, name: str, query: dict[str, str]) -> Row:
    """Asks a dashboard that has just started for a page of records twice, and then for the next page."""
    times_ms = []
    with start_dashboard([ENGINE, "ui", "job.toml", "0"], folder) as dashboard:
        for page in [1, 1, 2]:
            url = f"{dashboard.url.partition('?')[0]}api/records?{urlencode(query)}&page={page}"
            start = time.monotonic()
            with urlopen(url) as response:
                require(len(json.load(response)["rows"]) == 50, "the page is not full")
            times_ms.append(1000 * (time.monotonic() - start))
        return [name, *(f"{ms:,.0f} ms" for ms in times_ms), peak_resident_mb(dashboard.engine)]


def million_records() -> None:
    """Measures two runs of a million records, between which one price in a hundred changes, and then each export."""
    fields = "{ sku = 'b', price = { css = 'i', type = 'price' }, name = 'u' }"
    plugin = f"plugin = [{{ path = 'builtin:select', key = 'sku', config = {{ each = 'p', fields = {fields} }} }}]"
    costs: dict[str, Cost] = {}
    with (
        virtual_hosts(build_page=lambda path: product_listing(path, price_rise=0)) as server,
        postgres() as database,
        job_folder(f"{SEEDS_FILE_CONFIG}rate.per_host = 0\n{plugin}") as folder,
    ):
        write_seeds(folder, server, hosts=1, pages_per_host=1000)
        costs["A first run"] = run_timed(RUN_JOB, folder)
        server.build_page = lambda path: product_listing(path, price_rise=1)
        costs["A second, with its comparison"] = run_timed(RUN_JOB, folder)

        changes = subprocess.check_output([ENGINE, "changes", "job.toml", "--json"], cwd=folder)
        is_correct = job_status(folder)["records"] == 1_000_000 and changes.count(b"\n") == 10_000
        require(is_correct, "the records or changes are wrong")

        for output in [*OUTPUT_FILES, database]:
            export = run_timed([ENGINE, "export", "job.toml", "--to", output], folder)
            costs[f"Export to {output_label(output)}"] = export
        selection = ["--where", "price < 500", "--sort", "-price", "--to", "sorted.jsonl"]
        costs["Export half of them, sorted"] = run_timed([ENGINE, "export", "job.toml", *selection], folder)
        page_rows = [measure_record_pages(folder, name, query) for name, query in RECORD_QUERIES.items()]

    rows: list[Row] = [[name, f"{cost.wall_seconds:.1f} s", cost.peak_mb] for name, cost in costs.items()]
    print_table("A million records", ["", "Time", "Peak MB"], rows)
    headings = ["", "The first time", "The second time", "The next page", "Peak MB"]
    print_table("One page of a million records in the dashboard", headings, page_rows)


def wait_for_requests(server: VirtualHosts, count: int) -> None:
    """Waits until the server has received `count` requests in all."""
    wait_until(lambda: len(server.requests) >= count, "the run ends")


def scheduled_runs() -> None:
    """Measures whether memory grows over 500 runs of one process with --every."""
    hosts = 5
    pages_per_host = 19
    # Each run also fetches every host's robots.txt.
    requests_per_run = hosts * (pages_per_host + 1)
    plugin = "plugin = [{ path = 'builtin:seo' }]\noutput = [{ path = 'out.db' }, { path = 'out.csv' }]"
    config = f"keep_runs = 3\n{SEEDS_FILE_CONFIG}rate.per_host = 0\n{plugin}"

    samples_mb = []
    with virtual_hosts() as server, job_folder(config) as folder:
        write_seeds(folder, server, hosts, pages_per_host)
        with background_process([*RUN_JOB, "--every", "1ms"], folder) as engine:
            for run in range(1, 501):
                wait_for_requests(server, run * requests_per_run)
                samples_mb.append(resident_mb(engine))
                time.sleep(0.001)

    peaks = [max(samples_mb[run - MEMORY_WINDOW_RUNS : run]) for run in [50, 250, 500]]
    print_table("--every", ["MB by run 50", "By run 250", "By run 500"], [peaks])
