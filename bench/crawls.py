"""Benchmarks of whole crawls from nginx, compared with other crawlers. The records of every crawl are checked."""

import gzip
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import shop
from measure import (
    CACHE,
    RUN_JOB,
    RUNS,
    Cost,
    Row,
    job_folder,
    median_cost,
    print_table,
    read_records,
    require,
    run_timed,
)
from peer_commands import Task, peer_command
from servers import NginxSite, nginx

LINKS_TASK = Task(fields={})
PRODUCTS_TASK = Task(fields={"title": "h1", "price": ".buy .price", "sku": ".buy .sku"}, match="/p/")
# The number of products in the shop, unless a benchmark asks for another size.
SHOP_PRODUCTS = 10_000
DEBIAN_MANUALS = [Path("/usr/share/doc/python3.11/html"), Path("/usr/share/doc/postgresql-doc-15/html")]
# A run of one of these takes a minute, so each of them runs only once.
SLOW_CRAWLERS = ["Scrapy", "Crawlee"]
EXCLUDED_CRAWLERS = os.environ.get("BENCH_WITHOUT", "").split(",")

# A function that returns whether a crawl's records are correct.
RecordCheck = Callable[[list[Any]], bool]


class CrawlResult(NamedTuple):
    """The number of pages that nginx served to a crawler, and what the crawl cost."""

    pages: int
    cost: Cost


def engine_config(url: str, site: NginxSite, task: Task, output: str = "out.jsonl") -> str:
    """Returns the config with which the engine does a task."""
    include_patterns = [re.escape(task.include)] if task.include else []
    crawl_config = f"""
        crawl = {{ seeds = ["{url}"], include = {json.dumps(include_patterns)} }}
        http = {{ concurrency = 64, ca_file = "{site.certificate}" }}
        rate = {{ per_host = 0, host_concurrency = 64 }}
    """
    if not task.fields:
        return crawl_config

    fields = ", ".join(f'{name} = "{css}"' for name, css in task.fields.items())
    plugin_config = f"""
        plugin = [{{ path = "builtin:select", match = "{task.match or "."}", config.fields = {{ {fields} }} }}]
        output = [{{ path = "{output}" }}]
    """
    return crawl_config + plugin_config


def crawl(crawler: str, url: str, site: NginxSite, task: Task, check: RecordCheck) -> CrawlResult:
    """Runs one crawler once, and checks its records."""
    command = RUN_JOB if crawler == "engine" else peer_command(crawler, url, task)
    with job_folder(engine_config(url, site, task)) as folder:
        site.access_log.write_text("")
        cost = run_timed(command, folder)
        if task.fields:
            require(check(read_records(folder)), f"{crawler} gave wrong records")

        statuses = site.access_log.read_text().split()
        return CrawlResult(statuses.count("200"), cost)


def compare(
    title: str, peers: Sequence[str], site: NginxSite, task: Task, check: RecordCheck, start_path: str = ""
) -> None:
    """Runs the engine and its peers in turn on one task, and prints their median costs."""
    url = site.url + start_path
    # This first crawl also fills the page cache and compiles the plugin.
    pages = crawl("engine", url, site, task, check).pages

    crawlers = [crawler for crawler in ["engine", *peers] if crawler not in EXCLUDED_CRAWLERS]
    costs: dict[str, list[Cost]] = {crawler: [] for crawler in crawlers}
    for run in range(RUNS):
        for crawler in crawlers:
            if run > 0 and crawler in SLOW_CRAWLERS:
                continue
            result = crawl(crawler, url, site, task, check)
            fetched_the_same = 0.99 < result.pages / pages < 1.01
            require(fetched_the_same, f"{crawler} fetched {result.pages} pages, and the engine {pages}")
            costs[crawler].append(result.cost)

    engine_cost = median_cost(costs["engine"])
    rows: list[Row] = []
    for crawler in crawlers:
        cost = median_cost(costs[crawler])
        relative_cpu = f"{cost.cpu_seconds / engine_cost.cpu_seconds:.1f}×"
        rows.append([crawler, pages / cost.cpu_seconds, pages / cost.wall_seconds, cost.peak_mb, relative_cpu])

    mode = "extracting" if task.fields else "links only"
    headings = ["", "Pages a CPU-second", "Pages a second", "Peak MB", "CPU against the engine"]
    print_table(f"{title}, {mode}: {pages:,} pages", headings, rows)


def shop_root(products: int = SHOP_PRODUCTS) -> Path:
    """Returns the folder of a shop, which is generated on first use."""
    root = CACHE / f"shop-{products}"
    shop.write(root, products)
    return root


def shop_check(products: int = SHOP_PRODUCTS) -> RecordCheck:
    """Returns a check that there is exactly one correct record for each product of a shop."""
    expected = [shop.product(number) for number in range(products)]

    def check(records: list[Any]) -> bool:
        actual = []
        for record in records:
            actual.append({name: record[name] for name in PRODUCTS_TASK.fields})
        actual.sort(key=lambda record: str(record["sku"]))
        return actual == expected

    return check


def shop_over_http() -> None:
    """Compares all the crawlers on the shop."""
    check = shop_check()
    with nginx(shop_root()) as site:
        compare("The shop", ["spider", *SLOW_CRAWLERS, "bare loop"], site, LINKS_TASK, check)
        compare("The shop", ["spider", "spider with no DOM", *SLOW_CRAWLERS], site, PRODUCTS_TASK, check)


def shop_over_tls() -> None:
    """Compares the engine with spider on the shop, served with TLS and gzip."""
    root = shop_root()
    for page in list(root.rglob("*.html")):
        compressed = page.with_suffix(".html.gz")
        if not compressed.exists():
            compressed.write_bytes(gzip.compress(page.read_bytes(), compresslevel=6))

    check = shop_check()
    with nginx(root, secure=True) as site:
        for task in [LINKS_TASK, PRODUCTS_TASK]:
            compare("The shop over TLS with gzip", ["spider"], site, task, check)


def compare_on_real_pages(title: str, root: Path, start_paths: list[str], include: str) -> None:
    """Compares the engine with spider on the pages under `root`.

    These pages have no known correct records, so each crawl must agree with the first one on nearly all their titles.
    """
    links = "".join(f'<a href="/{path}">{path}</a>' for path in start_paths)
    (root / "start.html").write_text(f"<!doctype html><html><title>Start</title><body>{links}</body></html>")
    expected_titles: dict[str, str] = {}

    def check(records: list[Any]) -> bool:
        titles = {}
        for record in records:
            words = (record["title"] or "").split()
            titles[record["_url"]] = " ".join(words)
        if not expected_titles:
            expected_titles.update(titles)

        matching_urls = [url for url, expected in expected_titles.items() if titles.get(url) == expected]
        return len(matching_urls) > 0.98 * len(expected_titles)

    with nginx(root) as site:
        for fields in [{}, {"title": "title", "heading": "h1", "opening": "div p"}]:
            compare(title, ["spider"], site, Task(fields, include=include), check, "start.html")


def load_saved_pages() -> list[bytes]:
    """Returns the .html and .html.gz pages in the folders that BENCH_PAGES lists, if it is set."""
    files: list[Path] = []
    for folder in os.environ.get("BENCH_PAGES", "").split(os.pathsep):
        if folder:
            files.extend(Path(folder).rglob("*.html*"))

    pages = []
    for file in sorted(files):
        content = file.read_bytes()
        pages.append(gzip.decompress(content) if file.suffix == ".gz" else content)
    return pages


def real_pages() -> None:
    """Compares the engine with spider on two copies of Debian's manuals, and on the saved pages if there are any."""
    with job_folder() as root:
        start_paths = []
        for number, manual in enumerate(DEBIAN_MANUALS * 2):
            (root / str(number)).symlink_to(manual)
            start_paths.append(f"{number}/index.html")
        compare_on_real_pages("Debian's manuals", root, start_paths, ".html")

    saved_pages = load_saved_pages()
    if not saved_pages:
        return
    with job_folder() as root:
        names = []
        for number, page in enumerate(saved_pages * 10):
            name = f"{number}.saved-page.html"
            (root / name).write_bytes(page)
            names.append(name)
        compare_on_real_pages(f"{len(saved_pages)} saved pages, ten times over", root, names, ".saved-page.html")


def larger_shop() -> None:
    """Measures how the engine's speed and memory change when the shop is ten times as large."""
    rows: list[Row] = []
    for products in [10_000, 100_000]:
        check = shop_check(products)
        with nginx(shop_root(products)) as site:
            results = [crawl("engine", site.url, site, PRODUCTS_TASK, check) for _ in range(RUNS)]

        pages = results[0].pages
        cost = median_cost([result.cost for result in results])
        rows.append([pages, pages / cost.cpu_seconds, pages / cost.wall_seconds, cost.peak_mb])
    print_table("A larger shop, extracting", ["Pages", "Pages a CPU-second", "Pages a second", "Peak MB"], rows)
