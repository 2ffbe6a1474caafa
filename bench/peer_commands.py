"""The other crawlers. Each is installed from its registry on first use."""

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
    """The fields to read from pages whose URL holds `match`, following only links that hold `include`."""

    fields: dict[str, str]
    match: str = ""
    include: str | None = None


def installed(name: str, script: str) -> Path:
    home = CACHE / name
    if not (home / "done").exists():
        home.mkdir(exist_ok=True)
        subprocess.run(f"{script} && touch done", shell=True, cwd=home, check=True)
    return home


@cache
def rust_programs() -> Path:
    build = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(CACHE / "rust")]
    subprocess.run(build, cwd=PEERS / "rust", check=True)
    return CACHE / "rust/release"


def command(name: str, url: str, task: Task) -> Command:
    """Scrapy, Crawlee and the bare loop know only the shop."""
    shop_job = [url, "out.jsonl", "extract" if task.fields else "links"]
    match name:
        case "Scrapy":
            home = installed("scrapy", f"{sys.executable} -m venv . && bin/pip -q install 'scrapy==2.19.*'")
            return [home / "bin/python", PEERS / "scrapy_peer.py", *shop_job]
        case "Crawlee":
            home = installed("crawlee", "npm install --silent --prefix . @crawlee/cheerio@3.18")
            return ["node", shutil.copyfile(PEERS / "crawlee_peer.mjs", home / "peer.mjs"), *shop_job]
        case "bare loop":
            return [rust_programs() / "bare", url]
        case _:
            return [
                rust_programs() / "spider",
                url,
                json.dumps(task._asdict()),
                "dom" if name == "spider" else "stream",
            ]
