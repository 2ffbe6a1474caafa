"""The commands that run the other crawlers. Each crawler is installed from its registry on first use."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from measure import CACHE, REPOSITORY, Command

PEERS = REPOSITORY / "bench/peers"


class Task(NamedTuple):
    """What a crawler must do. The spider program receives it as JSON."""

    # The CSS selector for each field of a record. With no fields, the crawler only follows links.
    fields: dict[str, str]
    # Records come only from pages whose URL contains this text.
    match: str = ""
    # If this is set, only links that contain it are followed.
    include: str | None = None


def ensure_installed(name: str, install_script: str) -> Path:
    """Returns a folder in the cache, after running the shell script in it unless the script has succeeded before."""
    folder = CACHE / name
    if not (folder / "done").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(f"{install_script} && touch done", shell=True, cwd=folder, check=True)
    return folder


@cache
def build_rust_peers() -> Path:
    """Builds the crawlers that are written in Rust, and returns the folder of their binaries."""
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(CACHE / "rust")]
    subprocess.run(command, cwd=PEERS / "rust", check=True)
    return CACHE / "rust/release"


def peer_command(name: str, url: str, task: Task) -> Command:
    """Returns the command with which a crawler does a task. Only spider can crawl a site other than the shop."""
    shop_arguments = [url, "out.jsonl", "extract" if task.fields else "links"]
    match name:
        case "Scrapy":
            folder = ensure_installed("scrapy", f"{sys.executable} -m venv . && bin/pip -q install 'scrapy==2.19.*'")
            return [folder / "bin/python", PEERS / "scrapy_peer.py", *shop_arguments]
        case "Crawlee":
            folder = ensure_installed("crawlee", "npm install --silent --prefix . @crawlee/cheerio@3.18")
            # Node looks for packages beside the script.
            script = shutil.copyfile(PEERS / "crawlee_peer.mjs", folder / "peer.mjs")
            return ["node", script, *shop_arguments]
        case "bare loop":
            return [build_rust_peers() / "bare", url]
        case _:
            parser = "dom" if name == "spider" else "stream"
            return [build_rust_peers() / "spider", url, json.dumps(task._asdict()), parser]
