"""Measures what a Rust plugin's `filterLink` and `transform` add to extracting from the shop."""

import subprocess
from pathlib import Path

from crawls import PRODUCTS_TASK, engine_config, shop_check, shop_root
from measure import (
    CACHE,
    REPOSITORY,
    RUN_JOB,
    RUNS,
    Cost,
    format_extra_cost,
    job_folder,
    median_cost,
    print_table,
    read_records,
    require,
    run_timed,
)
from servers import NginxSite, nginx

WASM_TARGET = "wasm32-unknown-unknown"


def build_plugin() -> Path:
    """Builds the example in plugins/examples/tidy, and returns its file."""
    path = subprocess.check_output([REPOSITORY / "tests/tools.sh", "rust-wasm"], text=True).strip()
    target_folder = CACHE / "plugins"
    command = ["cargo", "build", "--quiet", "--locked", "--package", "tidy-example", "--profile", "plugin"]
    command += ["--target", WASM_TARGET, "--target-dir", str(target_folder)]
    subprocess.run(["env", f"PATH={path}", *command], cwd=REPOSITORY, check=True)
    return target_folder / WASM_TARGET / "plugin/tidy_example.wasm"


def crawl_shop(site: NginxSite, plugin: Path | None) -> Cost:
    """Extracts the shop's products, with or without the plugin below `builtin:select`, and checks the records."""
    config = engine_config(site.url, site, PRODUCTS_TASK)
    if plugin:
        config = config.replace("} }]", f"}} }}, {{ path = '{plugin}' }}]")
    with job_folder(config) as folder:
        cost = run_timed(RUN_JOB, folder)
        records = read_records(folder)
    require(shop_check()(records), "the records are wrong")
    require(all(("amount" in record) == bool(plugin) for record in records), "the records were not transformed")
    return cost


def run() -> None:
    """Runs the two crawls in turn, so that a change in the machine's speed affects both."""
    plugin = build_plugin()
    without_hooks = []
    with_hooks = []
    with nginx(shop_root()) as site:
        # This first crawl compiles the plugin.
        crawl_shop(site, plugin)
        for _ in range(2 * RUNS + 1):
            without_hooks.append(crawl_shop(site, None))
            with_hooks.append(crawl_shop(site, plugin))

    extra_cost = format_extra_cost(median_cost(with_hooks), median_cost(without_hooks))
    print_table("What two hooks add to extracting from the shop", ["CPU time", "Wall time"], [[*extra_cost]])
