"""What an open dashboard costs a crawl, and how it copes with a large graph."""

import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import servers
from crawls import PRODUCTS, config, shop_of
from measure import RUN_JOB, RUNS, job, memory, require, running, status, table, timed, wait_until
from playwright.sync_api import Page, sync_playwright

PAN = """async () => {
  const [canvas, start] = [document.querySelector("canvas"), performance.now()];
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
  await frame();
  const moved = performance.now() - start;
  while (canvas.style.transform) await frame();
  return [moved, performance.now() - start];
}"""


@contextmanager
def browser() -> Iterator[Page]:
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        yield chromium.new_page(viewport={"width": 1366, "height": 768})


@contextmanager
def served(command: list[str | Path], folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    log = folder / "log"
    with log.open("w") as stderr, running(command, folder, stderr=stderr) as engine:
        wait_until(lambda: "token=" in log.read_text(), "the dashboard starts")
        yield engine, re.findall(r"http://\S+", log.read_text())[0]


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def cost() -> None:
    root, _ = shop_of(10_000)
    runs: dict[str, list[tuple[float, float]]] = {view: [] for view in ["", "overview", "graph"]}
    with servers.nginx(root) as site, browser() as page:
        for _ in range(RUNS):
            for view, costs in runs.items():
                with (
                    job(config(site.url, site, PRODUCTS)) as folder,
                    served([*RUN_JOB[:-1], "--ui=0"], folder) as (engine, url),
                ):
                    start = time.monotonic()
                    if view:
                        page.goto(f"{url}#{view}")
                    while "stays open" not in (folder / "log").read_text():
                        time.sleep(0.05)
                    costs.append((cpu_seconds(engine), time.monotonic() - start))
                    page.goto("about:blank")
                    require(status(folder)["records"] == 10_000, "records are missing")
    (cpu, wall), *others = ([statistics.median(each) for each in zip(*costs, strict=True)] for costs in runs.values())
    table(
        f"What an open view adds to a crawl of the shop with --ui, which takes {cpu:.1f} CPU-seconds and {wall:.1f} s",
        ["", "The engine's CPU time", "Wall time, with Chromium on the same cores"],
        [
            [view, f"{a / cpu - 1:+.0%}", f"{b / wall - 1:+.0%}"]
            for view, (a, b) in zip(list(runs)[1:], others, strict=True)
        ],
    )


def large_graph() -> None:
    def tree(path: bytes) -> bytes:
        first = 8 * int(path[1:] if path[1:].isdigit() else 0) + 1
        return b"".join(b"<a href=/%d></a>" % child for child in range(first, min(first + 8, 50_000)))

    with servers.hosts(page=tree) as site, browser() as page:
        settings = f"crawl = {{ seeds = ['{site.url(0, 0)}'], keep_links = true }}\nrate.per_host = 0"
        with job(settings) as folder:
            timed(RUN_JOB, folder)
            with served([RUN_JOB[0], "ui", "job.toml", "0"], folder) as (engine, url):
                start, times = time.monotonic(), []
                page.goto(f"{url}#graph")
                for sign in ["text=50,000 nodes", "canvas[aria-busy=false]"]:
                    page.wait_for_selector(sign, timeout=300_000)
                    times.append(f"{time.monotonic() - start:.1f} s")
                pans = zip(*(page.evaluate(PAN) for _ in range(9)), strict=True)
                times += [f"{statistics.median(each):.0f} ms" for each in pans]
                heads = ["Shown", "Settled", "A pan moves", "And is redrawn", "The engine's MB"]
                table("A graph of 50,000 nodes with no GPU", heads, [[*times, memory(engine, "VmHWM")]])


if __name__ == "__main__":
    cost()
    large_graph()
