"""Pages that a script builds, beside Crawlee's Playwright crawler on the same browser."""

import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import servers
from many_hosts import LISTED
from measure import RUN_JOB, job, records, require, running, table
from peer_commands import PEERS, installed

PAGES = 200
PAGE = """<!doctype html><title>Shop</title><body><script type=module>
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


def family_megabytes(pid: int) -> float:
    """Of a process and all under it, with shared memory counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return own + sum(family_megabytes(int(child)) for child in children.split())
    return 0


def run() -> None:
    home = installed("crawlee-playwright", "npm install --silent --prefix . @crawlee/playwright@3.18 playwright@1")
    peer = [
        "node",
        str(shutil.copyfile(PEERS / "playwright_peer.mjs", home / "peer.mjs")),
        str(shutil.which("chromium")),
    ]
    rows: list[list[str | float]] = []
    with job("") as root:
        (root / "index.html").write_text(PAGE)
        (root / "data.json").write_text('{"name": "Kettle"}')
        with servers.nginx(root) as served:
            for name, command in [("engine", list(map(str, RUN_JOB))), ("Crawlee", peer)]:
                with job(LISTED + CONFIG) as folder:
                    (folder / "seeds").write_text("\n".join(f"{served.url}?{number}" for number in range(PAGES)))
                    start, peak = time.monotonic(), 0.0
                    with running(command, folder) as process:
                        while process.poll() is None:
                            peak = max(peak, family_megabytes(process.pid))
                            with suppress(subprocess.TimeoutExpired):
                                process.wait(1)
                    speed = PAGES / (time.monotonic() - start)
                    titles = {record["title"] for record in records(folder)}
                    require(titles == {f"Kettle ?{number}" for number in range(PAGES)}, f"{name} gave wrong records")
                    rows.append([name, f"{speed:.1f}", peak])
    table(f"Rendering {PAGES} pages in 4 tabs", ["", "Pages a second", "Peak MB, with the browser"], rows)
