"""A benchmark of pages that a script builds, compared with Crawlee's Playwright crawler on the same browser."""

import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from measure import (
    RUN_JOB,
    Command,
    Row,
    background_process,
    job_folder,
    print_table,
    proc_field_mb,
    read_records,
    require,
)
from peer_commands import PEERS, ensure_installed
from servers import SEEDS_FILE_CONFIG, NginxSite, nginx

PAGES = 200
PAGE_HTML = """<!doctype html><title>Shop</title><body><script type=module>
const { name } = await (await fetch("/data.json")).json();
document.body.innerHTML = `<h1>${name} ${location.search}</h1>` + "<p><a href=#>Another product</a> $9.99".repeat(200);
</script>"""
CONFIG = """
crawl.follow_links = false
rate = { per_host = 0, host_concurrency = 4 }
render = [{ wait_for = "h1" }]
plugin = [{ path = "builtin:select", config.fields.title = "h1" }]
output = [{ path = "out.jsonl" }]
"""


def process_tree_mb(pid: int) -> float:
    """Returns the memory of a process and its descendants, with shared memory counted once."""
    try:
        total = proc_field_mb(pid, "smaps_rollup", "Pss")
        for children_file in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children_file.read_text().split():
                total += process_tree_mb(int(child))
    except (OSError, IndexError):
        # The process ended while it was being read.
        return 0
    return total


def wait_and_sample_memory(process: subprocess.Popen[bytes]) -> float:
    """Waits for a process to end, and returns the highest memory of its tree, sampled once a second."""
    peak_mb = 0.0
    while process.poll() is None:
        peak_mb = max(peak_mb, process_tree_mb(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
    return peak_mb


def crawlee_command() -> Command:
    """Installs Crawlee's Playwright crawler if it is missing, and returns the command that runs it."""
    install_script = "npm install --silent --prefix . @crawlee/playwright@3.18 playwright@1"
    folder = ensure_installed("crawlee-playwright", install_script)
    script = shutil.copyfile(PEERS / "playwright_peer.mjs", folder / "peer.mjs")
    return ["node", script, str(shutil.which("chromium"))]


def render_pages(crawler: str, command: Command, site: NginxSite) -> Row:
    """Renders every page with one crawler, checks its records, and returns the table's row."""
    with job_folder(SEEDS_FILE_CONFIG + CONFIG) as folder:
        urls = [f"{site.url}?{number}" for number in range(PAGES)]
        (folder / "seeds").write_text("\n".join(urls))

        start = time.monotonic()
        with background_process(command, folder) as process:
            peak_mb = wait_and_sample_memory(process)
        pages_per_second = PAGES / (time.monotonic() - start)

        titles = {record["title"] for record in read_records(folder)}
        expected_titles = {f"Kettle ?{number}" for number in range(PAGES)}
        require(titles == expected_titles, f"{crawler} gave wrong records")
    return [crawler, f"{pages_per_second:.1f}", peak_mb]


def run() -> None:
    """Measures the speed and the memory of both crawlers."""
    crawlee = crawlee_command()
    with job_folder() as root:
        (root / "index.html").write_text(PAGE_HTML)
        (root / "data.json").write_text('{"name": "Kettle"}')
        with nginx(root) as site:
            rows = [render_pages("engine", RUN_JOB, site), render_pages("Crawlee", crawlee, site)]
    print_table(f"Rendering {PAGES} pages in 4 tabs", ["", "Pages a second", "Peak MB, with the browser"], rows)
