"""Outputs, exports, comparisons and unattended runs."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import servers
from many_hosts import LISTED, write_seeds
from crawls import PRODUCTS, config, shop_of
from measure import (
    ENGINE,
    REPOSITORY,
    RUN_JOB,
    RUNS,
    Cost,
    job,
    median,
    memory,
    require,
    running,
    status,
    table,
    timed,
    wait_until,
)

FILES = ["out.jsonl", "out.jsonl.gz", "out.json", "out.csv", "out.parquet", "out.db"]


@contextmanager
def postgres() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        script, port = REPOSITORY / "tests/postgres.sh", str(servers.free_port())
        subprocess.run([script, "start", folder, port], check=True)
        try:
            yield f"postgres://engine:s3cret-word@localhost:{port}/postgres"
        finally:
            subprocess.run([script, "stop", folder, port], check=True)


def label(path: str) -> str:
    return path.removeprefix("out").partition(":")[0]


def outputs() -> None:
    root, _ = shop_of(10_000)
    with servers.nginx(root) as served, postgres() as database:
        runs: dict[str, list[Cost]] = {path: [] for path in ["none", *FILES, database]}
        for _ in range(2 * RUNS + 1):
            for path, costs in runs.items():
                with job(config(served.url, served, PRODUCTS, "-" if path == "none" else path)) as folder:
                    costs.append(timed(RUN_JOB + ["--set=output.0.kind=none"] * (path == "none"), folder))
                    require(status(folder)["records"] == 10_000, "records are missing")
    base, *others = map(median, runs.values())
    table(
        "What an output adds to extracting from the shop",
        ["", "CPU time", "Wall time"],
        [
            [label(path), f"{cost.cpu / base.cpu - 1:+.0%}", f"{cost.wall / base.wall - 1:+.0%}"]
            for path, cost in zip(list(runs)[1:], others, strict=True)
        ],
    )


def million() -> None:
    """A thousand pages of a thousand products, of which one in a hundred has a new price in the second run."""
    rise = 0

    def page(path: bytes) -> bytes:
        card = b"<p><b>%s-%d</b><i>%d.99</i><u>Classic steel kettle</u>"
        return b"".join(card % (path[1:], n, n + rise * (n % 100 == 0)) for n in range(1000))

    fields = "{ sku = 'b', price = { css = 'i', type = 'price' }, name = 'u' }"
    plugin = f"plugin = [{{ path = 'builtin:select', key = 'sku', config = {{ each = 'p', fields = {fields} }} }}]"
    with (
        servers.hosts(page=page) as served,
        postgres() as database,
        job(f"{LISTED}rate.per_host = 0\n{plugin}") as folder,
    ):
        write_seeds(folder, served, 1, 1000)
        costs = {"A first run": timed(RUN_JOB, folder)}
        rise = 1
        costs["A second, with its comparison"] = timed(RUN_JOB, folder)
        changes = subprocess.check_output([ENGINE, "changes", "job.toml", "--json"], cwd=folder)
        require(status(folder)["records"] == 1e6 and changes.count(b"\n") == 1e4, "the records or changes are wrong")
        for path in [*FILES, database]:
            costs[f"Export to {label(path)}"] = timed([ENGINE, "export", "job.toml", "--to", path], folder)
    rows: list[list[str | float]] = [[name, f"{cost.wall:.1f} s", cost.megabytes] for name, cost in costs.items()]
    table("A million records", ["", "Time", "Peak MB"], rows)


def every() -> None:
    plugin = "plugin = [{ path = 'builtin:seo' }]\noutput = [{ path = 'out.db' }, { path = 'out.csv' }]"
    with servers.hosts() as served, job(f"keep_runs = 3\n{LISTED}rate.per_host = 0\n{plugin}") as folder:
        write_seeds(folder, served, 5, 19)
        served_in_a_run, sizes = 5 * 20, []
        with running([*RUN_JOB, "--every", "1ms"], folder) as engine:
            for runs in range(1, 501):
                wait_until(lambda: len(served.asked) >= runs * served_in_a_run, "the run ends")  # noqa: B023
                sizes.append(memory(engine))
                time.sleep(0.001)
    peaks = [max(sizes[end - 50 : end]) for end in [50, 250, 500]]
    table("--every", ["MB by run 50", "By run 250", "By run 500"], [peaks])
