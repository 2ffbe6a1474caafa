"""Benchmarks of what an open dashboard costs a crawl, and of how it handles a large graph. They need Playwright."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crawls import PRODUCTS_TASK, SHOP_PRODUCTS, engine_config, shop_root
from measure import (
    ENGINE,
    RUN_JOB,
    RUN_JOB_WITH_LOG,
    RUNS,
    Cost,
    Dashboard,
    Row,
    format_extra_cost,
    job_folder,
    job_status,
    median_cost,
    peak_resident_mb,
    print_table,
    require,
    run_timed,
    start_dashboard,
)
from playwright.sync_api import Page, sync_playwright
from servers import NginxSite, nginx, page_number, virtual_hosts

GRAPH_NODES = 50_000
CHILDREN_PER_NODE = 8
GRAPH_TIMEOUT_MS = 300_000
PANS = 9

# Pans the graph once. A slow canvas is first moved with a CSS transform, which is removed when it is redrawn.
PAN_SCRIPT = """async () => {
  const canvas = document.querySelector("canvas");
  const start = performance.now();
  const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
  await nextFrame();
  const movedMs = performance.now() - start;
  while (canvas.style.transform) await nextFrame();
  return { movedMs, redrawnMs: performance.now() - start };
}"""


@contextmanager
def browser_page() -> Iterator[Page]:
    """Opens a tab in Chromium, with no GPU."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        yield chromium.new_page(viewport={"width": 1366, "height": 768})


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """Returns the CPU time that a running process has used."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    user_ticks = int(fields[13])
    system_ticks = int(fields[14])
    return (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")


def crawl_with_view(site: NginxSite, page: Page, view: str | None) -> Cost:
    """Crawls the shop while the browser shows a view of the dashboard, or nothing if `view` is None."""
    with (
        job_folder(engine_config(site.url, site, PRODUCTS_TASK)) as folder,
        start_dashboard([*RUN_JOB_WITH_LOG, "--ui=0"], folder) as dashboard,
    ):
        start = time.monotonic()
        if view:
            page.goto(f"{dashboard.url}#{view}")
        # The engine prints this when the crawl has ended.
        while "stays open" not in dashboard.log.read_text():
            time.sleep(0.05)
        cost = Cost(
            wall_seconds=time.monotonic() - start,
            cpu_seconds=cpu_seconds(dashboard.engine),
            peak_mb=peak_resident_mb(dashboard.engine),
        )

        page.goto("about:blank")
        require(job_status(folder)["records"] == SHOP_PRODUCTS, "records are missing")
        return cost


def open_view_cost() -> None:
    """Measures how much --ui slows a crawl, and how much an open view adds to that."""
    plain_runs = []
    baseline_runs = []
    runs_by_view: dict[str, list[Cost]] = {"overview": [], "graph": []}
    with nginx(shop_root()) as site, browser_page() as page:
        for _ in range(RUNS):
            with job_folder(engine_config(site.url, site, PRODUCTS_TASK)) as folder:
                plain_runs.append(run_timed(RUN_JOB, folder))
            baseline_runs.append(crawl_with_view(site, page, None))
            for view, runs in runs_by_view.items():
                runs.append(crawl_with_view(site, page, view))

    baseline = median_cost(baseline_runs)
    rows: list[Row] = []
    for view, runs in runs_by_view.items():
        rows.append([view, *format_extra_cost(median_cost(runs), baseline)])

    print_table(
        "What an open view adds to a crawl of the shop with --ui, "
        f"which takes {baseline.cpu_seconds:.1f} CPU-seconds and {baseline.wall_seconds:.1f} s",
        ["", "The engine's CPU time", "Wall time, with Chromium on the same cores"],
        rows,
    )
    plain = median_cost(plain_runs)
    ratio = f"{baseline.cpu_seconds / plain.cpu_seconds:.2f}×"
    headings = ["CPU-seconds without", "CPU-seconds with", "CPU with --ui, against without"]
    print_table("What --ui costs", headings, [[f"{plain.cpu_seconds:.1f}", f"{baseline.cpu_seconds:.1f}", ratio]])


def tree_page(path: bytes) -> bytes:
    """Builds one page of a site whose links form a tree."""
    first_child = CHILDREN_PER_NODE * page_number(path) + 1
    children = range(first_child, min(first_child + CHILDREN_PER_NODE, GRAPH_NODES))
    return b"".join(b"<a href=/%d></a>" % child for child in children)


def measure_graph(page: Page, dashboard: Dashboard) -> Row:
    """Opens the Graph view and pans it, and returns the table's row."""
    start = time.monotonic()
    page.goto(f"{dashboard.url}#graph")
    page.wait_for_selector(f"text={GRAPH_NODES:,} nodes", timeout=GRAPH_TIMEOUT_MS)
    shown_seconds = time.monotonic() - start
    page.wait_for_selector("canvas[aria-busy=false]", timeout=GRAPH_TIMEOUT_MS)
    settled_seconds = time.monotonic() - start

    pans = [page.evaluate(PAN_SCRIPT) for _ in range(PANS)]
    moved_ms = statistics.median(pan["movedMs"] for pan in pans)
    redrawn_ms = statistics.median(pan["redrawnMs"] for pan in pans)
    return [
        f"{shown_seconds:.1f} s",
        f"{settled_seconds:.1f} s",
        f"{moved_ms:.0f} ms",
        f"{redrawn_ms:.0f} ms",
        peak_resident_mb(dashboard.engine),
    ]


def large_graph() -> None:
    """Measures how quickly the Graph view shows and pans a large finished crawl."""
    with virtual_hosts(build_page=tree_page) as server, browser_page() as page:
        config = f"crawl = {{ seeds = ['{server.url(0, 0)}'], keep_links = true }}\nrate.per_host = 0"
        with job_folder(config) as folder:
            run_timed(RUN_JOB, folder)
            with start_dashboard([ENGINE, "ui", "job.toml", "0"], folder) as dashboard:
                row = measure_graph(page, dashboard)

    headings = ["Shown", "Settled", "A pan moves", "And is redrawn", "The engine's MB"]
    print_table(f"A graph of {GRAPH_NODES:,} nodes with no GPU", headings, [row])


if __name__ == "__main__":
    open_view_cost()
    large_graph()
