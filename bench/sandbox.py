"""What the sandbox and the built-ins cost, and how a crawl takes a swap."""

import signal
import statistics
import time

import servers
from many_hosts import LISTED, write_seeds
from crawls import saved_pages
from measure import (
    ENGINE,
    REPOSITORY,
    RUN_JOB,
    RUNS,
    job,
    memory,
    records,
    require,
    running,
    status,
    table,
    timed,
    wait_until,
)

# A Rust plugin on the SDK, which reads two elements and emits one record.
PROBE = REPOSITORY / "tests/probe/probe.wasm"


def sandbox() -> None:
    pages = 20_000
    config = LISTED + f"crawl.archive = true\nrate.per_host = 0\nplugin = [{{ path = '{PROBE}' }}]"
    with servers.hosts() as served, job(config) as folder:
        write_seeds(folder, served, 20, pages // 20)
        timed(RUN_JOB, folder)

        def replay(pattern: str, wanted: int) -> float:
            cost = timed([ENGINE, "replay", "job.toml", "--quiet", "--set", f"plugin.0.match={pattern}"], folder)
            require(status(folder)["records"] == wanted, "the replay gave other records")
            return cost.cpu

        extra = statistics.median(replay("http", pages) - replay("nothing", 0) for _ in range(RUNS))
    table("A Rust plugin on a tiny page", ["CPU for a page"], [[f"{extra / pages * 1e6:.0f} µs"]])


def builtins() -> None:
    """Parsing is included, and what an empty page costs is not."""
    rows: list[list[str | float]] = []
    with job("") as folder:

        def cpu(plugin: str, page: bytes) -> float:
            (folder / "page.html").write_bytes(page)
            return timed(["sh", "-c", f'"$0" try builtin:{plugin} page.html 2>/dev/null', ENGINE], folder).cpu * 1000

        for plugin in ["product", "article"] if (saved := saved_pages()) else []:
            start = statistics.median(cpu(plugin, b"<p>") for _ in range(21))
            costs = [cpu(plugin, page) - start for page in saved]
            rows.append([plugin, f"{statistics.median(costs):.1f} ms", f"{max(costs):.0f} ms"])
    table(f"CPU for each of {len(saved)} saved pages", ["", "Median", "Most"], rows)


def swaps() -> None:
    config = LISTED + "rate.per_host = 20\nplugin = [{ path = 'p.wasm' }]\noutput = [{ path = 'out.jsonl' }]"
    with servers.hosts() as served, job(config) as folder:
        write_seeds(folder, served, 10, 10_000)
        (folder / "p.wasm").write_bytes(PROBE.read_bytes())
        log, delays, sizes = folder / "log", [], []
        with log.open("w") as stderr, running(RUN_JOB[:-1], folder, stderr=stderr) as engine:
            wait_until(lambda: len(served.asked) > 100, "the crawl is under way")
            for number in range(1, 101):
                # A custom section with a new name makes it code that has never been compiled.
                name, start = b"%020d" % time.time_ns(), time.monotonic()
                (folder / "p.wasm").write_bytes(PROBE.read_bytes() + bytes([0, len(name) + 1, len(name)]) + name)
                wait_until(lambda: log.read_text().count("is swapped") == number, "the swap")  # noqa: B023
                delays.append(time.monotonic() - start)
                sizes.append(memory(engine))
            time.sleep(0.5)
            engine.send_signal(signal.SIGINT)
            require(engine.wait() == 130, "the crawl did not stop cleanly")
        found, asked = records(folder), len(served.asked) - 10
        require(len({record["_url"] for record in found}) == len(found) == asked, "pages were lost or repeated")
        require(len({record["_plugin_hash"] for record in found}) == 101, "a version made no record")
    table(
        f"100 swaps over {asked:,} pages, none lost or repeated",
        ["From saving to live, median", "Longest", "MB after 10", "After 50", "After 100"],
        [[f"{statistics.median(delays):.2f} s", f"{max(delays):.2f} s", sizes[9], sizes[49], sizes[99]]],
    )
