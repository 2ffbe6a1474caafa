"""Benchmarks of the plugin sandbox, the built-in plugins, and swapping a plugin during a crawl."""

import signal
import statistics
import time
from pathlib import Path

from crawls import load_saved_pages
from measure import (
    ENGINE,
    REPOSITORY,
    RUN_JOB,
    RUN_JOB_WITH_LOG,
    RUNS,
    Row,
    background_process,
    job_folder,
    job_status,
    print_table,
    read_records,
    require,
    resident_mb,
    run_timed,
    wait_until,
)
from servers import SEEDS_FILE_CONFIG, virtual_hosts, write_seeds

# A Rust plugin that uses the SDK. It reads two elements and emits one record.
PROBE_PLUGIN = REPOSITORY / "tests/probe/probe.wasm"
SWAPS = 100
INTERRUPTED_EXIT_CODE = 130


def replay_cpu_seconds(folder: Path, url_pattern: str, expected_records: int) -> float:
    """Replays the job's archive with the plugin limited to the URLs that match, and returns the CPU time."""
    cost = run_timed([ENGINE, "replay", "job.toml", "--quiet", "--set", f"plugin.0.match={url_pattern}"], folder)
    require(job_status(folder)["records"] == expected_records, "the replay gave other records")
    return cost.cpu_seconds


def call_overhead() -> None:
    """Measures one call to a plugin, by comparing a replay that calls it for every page with one that never does."""
    hosts = 20
    pages = 20_000
    config = SEEDS_FILE_CONFIG + f"crawl.archive = true\nrate.per_host = 0\nplugin = [{{ path = '{PROBE_PLUGIN}' }}]"

    differences = []
    with virtual_hosts() as server, job_folder(config) as folder:
        write_seeds(folder, server, hosts, pages // hosts)
        run_timed(RUN_JOB, folder)
        for _ in range(RUNS):
            with_plugin = replay_cpu_seconds(folder, "http", expected_records=pages)
            without_plugin = replay_cpu_seconds(folder, "nothing", expected_records=0)
            differences.append(with_plugin - without_plugin)

    micros_per_page = statistics.median(differences) / pages * 1e6
    print_table("A Rust plugin on a tiny page", ["CPU for a page"], [[f"{micros_per_page:.0f} µs"]])


def builtin_cpu_ms(folder: Path, plugin: str, page: bytes) -> float:
    """Returns the CPU time of `engine try` with a built-in plugin on one page."""
    (folder / "page.html").write_bytes(page)
    cost = run_timed(["sh", "-c", f'"$0" try builtin:{plugin} page.html 2>/dev/null', ENGINE], folder)
    return cost.cpu_seconds * 1000


def builtin_plugins() -> None:
    """Measures some built-ins on the saved pages. Parsing is included, and an empty page's cost is subtracted."""
    pages = load_saved_pages()
    plugins = ["product", "article", "content", "list"] if pages else []

    rows: list[Row] = []
    with job_folder() as folder:
        for plugin in plugins:
            # The two kinds of run take turns, so that a change in the machine's speed affects both.
            page_ms = []
            empty_page_ms = []
            for page in pages:
                empty_page_ms.append(builtin_cpu_ms(folder, plugin, b"<p>"))
                page_ms.append(builtin_cpu_ms(folder, plugin, page))
            costs_ms = [cost - statistics.median(empty_page_ms) for cost in page_ms]
            rows.append([plugin, f"{statistics.median(costs_ms):.1f} ms", f"{max(costs_ms):.0f} ms"])
    print_table(f"CPU for each of {len(pages)} saved pages", ["", "Median", "Most"], rows)


def unique_plugin() -> bytes:
    """Returns the probe plugin with a newly named custom section, so that the engine has never compiled it."""
    name = b"%020d" % time.time_ns()
    custom_section_id = 0
    section_size = len(name) + 1
    return PROBE_PLUGIN.read_bytes() + bytes([custom_section_id, section_size, len(name)]) + name


def swap_plugin(plugin_file: Path, log: Path, swap_number: int) -> float:
    """Saves a new version of the plugin, and returns the seconds until the engine logs the swap."""
    start = time.monotonic()
    plugin_file.write_bytes(unique_plugin())
    wait_until(lambda: log.read_text().count("is swapped") == swap_number, "the swap")
    return time.monotonic() - start


def plugin_swaps() -> None:
    """Measures the delay and the memory of many swaps during one crawl, and checks that no page is lost or repeated."""
    hosts = 10
    config = SEEDS_FILE_CONFIG + "rate.per_host = 20\nplugin = [{ path = 'p.wasm' }]\noutput = [{ path = 'out.jsonl' }]"

    delays = []
    samples_mb = []
    with virtual_hosts() as server, job_folder(config) as folder:
        write_seeds(folder, server, hosts, pages_per_host=10_000)
        plugin_file = folder / "p.wasm"
        plugin_file.write_bytes(PROBE_PLUGIN.read_bytes())

        log = folder / "log"
        with log.open("w") as stderr, background_process(RUN_JOB_WITH_LOG, folder, stderr=stderr) as engine:
            wait_until(lambda: len(server.requests) > 100, "the crawl is under way")
            for swap_number in range(1, SWAPS + 1):
                delays.append(swap_plugin(plugin_file, log, swap_number))
                samples_mb.append(resident_mb(engine))

            # The last version needs time to produce a record.
            time.sleep(0.5)
            engine.send_signal(signal.SIGINT)
            require(engine.wait() == INTERRUPTED_EXIT_CODE, "the crawl did not stop cleanly")

        records = read_records(folder)
        # One request to each host was for robots.txt.
        pages = len(server.requests) - hosts

    urls = {record["_url"] for record in records}
    require(len(urls) == len(records) == pages, "pages were lost or repeated")
    versions = {record["_plugin_hash"] for record in records}
    require(len(versions) == SWAPS + 1, "a version made no record")

    median_delay = f"{statistics.median(delays):.2f} s"
    print_table(
        f"{SWAPS} swaps over {pages:,} pages, none lost or repeated",
        ["From saving to live, median", "Longest", "MB after 10", "After 50", "After 100"],
        [[median_delay, f"{max(delays):.2f} s", samples_mb[9], samples_mb[49], samples_mb[99]]],
    )
