"""Benchmarks of a run that reuses the pages of an earlier one, and of downloads."""

import hashlib
from pathlib import Path

import shop
from crawls import PRODUCTS_TASK, engine_config, shop_check, shop_root
from measure import (
    BYTES_PER_MB,
    RUN_JOB,
    RUNS,
    Cost,
    Row,
    job_folder,
    job_status,
    median_cost,
    print_table,
    read_records,
    require,
    run_timed,
)
from servers import nginx

KNOWN_PRODUCTS = 100_000
NEW_PRODUCTS = 100
REVISIT_CONFIG = """
    revisit = [{ match = "/p/", after = "never" }]
"""
FILE_SIZES_MB = [1, 2048]


def folder_mb(folder: Path) -> float:
    """Returns the size of all the files under a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / BYTES_PER_MB


def add_products(root: Path) -> None:
    """Adds the new products to a site that has the shop's folders, and links to them from its home page."""
    (root / "new/p").mkdir(parents=True)
    links = []
    for number in range(KNOWN_PRODUCTS, KNOWN_PRODUCTS + NEW_PRODUCTS):
        (root / f"new/p/{number}.html").write_text(shop.product_page(number, KNOWN_PRODUCTS), "utf-8")
        links.append(f'<a href="/new/p/{number}.html">New</a>')
    with (root / "index.html").open("a", encoding="utf-8") as home_page:
        home_page.write("".join(links))


def two_runs() -> list[tuple[Cost, int, float]]:
    """Crawls the shop, adds products and crawls it again. Returns each run's cost, requests and added state."""
    known_root = shop_root(KNOWN_PRODUCTS)
    results = []
    with job_folder() as root:
        root.chmod(0o755)
        for name in ["p", "c"]:
            (root / name).symlink_to(known_root / name)
        (root / "index.html").write_bytes((known_root / "index.html").read_bytes())

        with nginx(root) as site, job_folder(engine_config(site.url, site, PRODUCTS_TASK) + REVISIT_CONFIG) as folder:
            for products in [KNOWN_PRODUCTS, KNOWN_PRODUCTS + NEW_PRODUCTS]:
                if products > KNOWN_PRODUCTS:
                    add_products(root)
                state_mb = folder_mb(folder / ".engine")
                cost = run_timed(RUN_JOB, folder)
                require(shop_check(products)(read_records(folder)), "the records are wrong")
                results.append((cost, job_status(folder)["fetched"], folder_mb(folder / ".engine") - state_mb))
            require(job_status(folder)["reused"] == KNOWN_PRODUCTS, "known pages were fetched again")
    return results


def revisits() -> None:
    """Measures a run that finds a few new pages among many known ones, against the run that read those."""
    samples = [two_runs() for _ in range(RUNS)]
    costs = [median_cost([sample[index][0] for sample in samples]) for index in range(2)]

    rows: list[Row] = []
    for name, cost, (_, fetched, added_mb) in zip(["First", "Second"], costs, samples[0], strict=True):
        share = f"{cost.cpu_seconds / costs[0].cpu_seconds:.1%}"
        rows.append([name, fetched, f"{cost.cpu_seconds:.1f} s", share, cost.peak_mb, added_mb])
    headings = ["Run", "Pages fetched", "CPU time", "Against the first", "Peak MB", "MB added to the state"]
    print_table(f"{NEW_PRODUCTS} new products among {KNOWN_PRODUCTS:,} known ones", headings, rows)


def downloads() -> None:
    """Measures the download of a small file and of a large one."""
    rows: list[Row] = []
    for size_mb in FILE_SIZES_MB:
        with job_folder() as root, nginx(root) as site:
            root.chmod(0o755)
            with (root / "file.bin").open("wb") as file:
                file.truncate(size_mb * BYTES_PER_MB)
            config = f"""
                crawl.seeds = "{site.url}file.bin"
                download = [{{ match = "bin", to = "files" }}]
                output = [{{ path = "out.jsonl" }}]
            """
            with job_folder(config) as folder:
                cost = run_timed(RUN_JOB, folder)
                (record,) = read_records(folder)
                with (folder / record["path"]).open("rb") as saved:
                    is_right = hashlib.file_digest(saved, "sha256").hexdigest() == record["sha256"]
                require(is_right and record["bytes"] == size_mb * BYTES_PER_MB, "the file is wrong")
        rows.append([size_mb, f"{cost.wall_seconds:.1f} s", cost.peak_mb])
    print_table("One download", ["Its size in MB", "Time", "Peak MB"], rows)
