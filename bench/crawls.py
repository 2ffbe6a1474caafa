"""Whole crawls from nginx, beside other crawlers. Every record is checked."""

import gzip
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import peer_commands
import shop
from measure import CACHE, RUN_JOB, RUNS, Cost, job, median, records, require, table, timed
from peer_commands import Task
from servers import Served, nginx

LINKS = Task({})
PRODUCTS = Task({"title": "h1", "price": ".buy .price", "sku": ".buy .sku"}, match="/p/")
DEBIAN_MANUALS = [Path("/usr/share/doc/python3.11/html"), Path("/usr/share/doc/postgresql-doc-15/html")]
# A run of these takes a minute, so each gets one.
SLOW = ["Scrapy", "Crawlee"]
LEFT_OUT = os.environ.get("BENCH_WITHOUT", "").split(",")

Check = Callable[[list[Any]], bool]


def config(url: str, served: Served, task: Task, output: str = "out.jsonl") -> str:
    text = f"""
        crawl = {{ seeds = ["{url}"], include = {json.dumps([re.escape(task.include)] if task.include else [])} }}
        http = {{ concurrency = 64, ca_file = "{served.certificate}" }}
        rate = {{ per_host = 0, host_concurrency = 64 }}
    """
    fields = ", ".join(f'{name} = "{css}"' for name, css in task.fields.items())
    plugin = f"""
        plugin = [{{ path = "builtin:select", match = "{task.match or "."}", config.fields = {{ {fields} }} }}]
        output = [{{ path = "{output}" }}]
    """
    return text + (plugin if task.fields else "")


def crawl(name: str, url: str, served: Served, task: Task, check: Check) -> tuple[int, Cost]:
    """Also returns how many pages nginx served."""
    command = RUN_JOB if name == "engine" else peer_commands.command(name, url, task)
    with job(config(url, served, task)) as folder:
        served.log.write_text("")
        cost = timed(command, folder)
        require(not task.fields or check(records(folder)), f"{name} gave wrong records")
        return served.log.read_text().split().count("200"), cost


def compare(title: str, names: Sequence[str], served: Served, task: Task, check: Check, start: str = "") -> None:
    runs: dict[str, list[Cost]] = {name: [] for name in ["engine", *names] if name not in LEFT_OUT}
    # This also fills the page cache and compiles the plugin.
    pages, _ = crawl("engine", served.url + start, served, task, check)
    for turn in range(RUNS):
        for name in [name for name in runs if turn == 0 or name not in SLOW]:
            fetched, cost = crawl(name, served.url + start, served, task, check)
            require(0.99 < fetched / pages < 1.01, f"{name} fetched {fetched} pages, and the engine {pages}")
            runs[name].append(cost)
    costs = {name: median(each) for name, each in runs.items()}
    table(
        f"{title}, {'extracting' if task.fields else 'links only'}: {pages:,} pages",
        ["", "Pages a CPU-second", "Pages a second", "Peak MB", "CPU against the engine"],
        [
            [name, pages / cost.cpu, pages / cost.wall, cost.megabytes, f"{cost.cpu / costs['engine'].cpu:.1f}×"]
            for name, cost in costs.items()
        ],
    )


def shop_of(products: int) -> tuple[Path, Check]:
    root = CACHE / f"shop-{products}"
    shop.write(root, products)
    wanted = [shop.product(number) for number in range(products)]

    def check(found: list[Any]) -> bool:
        own_fields = [{name: record[name] for name in PRODUCTS.fields} for record in found]
        return sorted(own_fields, key=lambda record: str(record["sku"])) == wanted

    return root, check


def plain() -> None:
    root, check = shop_of(10_000)
    with nginx(root) as served:
        compare("The shop", ["spider", *SLOW, "bare loop"], served, LINKS, check)
        compare("The shop", ["spider", "spider with no DOM", *SLOW], served, PRODUCTS, check)


def secure() -> None:
    root, check = shop_of(10_000)
    for page in [page for page in root.rglob("*.html") if not page.with_suffix(".html.gz").exists()]:
        page.with_suffix(".html.gz").write_bytes(gzip.compress(page.read_bytes(), 6))
    with nginx(root, secure=True) as served:
        for task in [LINKS, PRODUCTS]:
            compare("The shop over TLS with gzip", ["spider"], served, task, check)


def compare_on_real(title: str, root: Path, starts: list[str], include: str) -> None:
    """Nobody has labelled these pages, so each crawler must agree with the first on their titles."""
    links = "".join(f'<a href="/{start}">{start}</a>' for start in starts)
    (root / "start.html").write_text(f"<!doctype html><html><title>Start</title><body>{links}</body></html>")
    first: dict[str, str] = {}

    def check(found: list[Any]) -> bool:
        titles = {record["_url"]: " ".join((record["title"] or "").split()) for record in found}
        first.update({} if first else titles)
        return sum(titles.get(url) == title for url, title in first.items()) > 0.98 * len(first)

    with nginx(root) as served:
        for fields in [{}, {"title": "title", "heading": "h1", "opening": "div p"}]:
            compare(title, ["spider"], served, Task(fields, include=include), check, "start.html")


def saved_pages() -> list[bytes]:
    """BENCH_PAGES may list folders of them, as .html or .html.gz."""
    folders = [Path(folder) for folder in os.environ.get("BENCH_PAGES", "").split(os.pathsep) if folder]
    files = sorted(file for folder in folders for file in folder.rglob("*.html*"))
    return [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files]


def real() -> None:
    with job("") as root:
        for number, manual in enumerate(DEBIAN_MANUALS * 2):
            (root / str(number)).symlink_to(manual)
        compare_on_real("Debian's manuals", root, [f"{number}/index.html" for number in range(4)], ".html")
    if saved := saved_pages():
        with job("") as root:
            names = [f"{number}.saved-page.html" for number in range(10 * len(saved))]
            for name, page in zip(names, saved * 10, strict=True):
                (root / name).write_bytes(page)
            compare_on_real(f"{len(saved)} saved pages, ten times over", root, names, ".saved-page.html")


def scale() -> None:
    rows = []
    for products in [10_000, 100_000]:
        root, check = shop_of(products)
        with nginx(root) as served:
            pages, costs = zip(
                *[crawl("engine", served.url, served, PRODUCTS, check) for _ in range(RUNS)], strict=True
            )
        cost = median(costs)
        rows.append([pages[0], pages[0] / cost.cpu, pages[0] / cost.wall, cost.megabytes])
    table("A larger shop, extracting", ["Pages", "Pages a CPU-second", "Pages a second", "Peak MB"], rows)
