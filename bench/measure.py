"""Running a program and measuring it."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scrape-engine-bench"
ENGINE = Path(os.environ.get("BENCH_ENGINE", REPOSITORY / "target/release/engine")).resolve()
RUNS = int(os.environ.get("BENCH_RUNS", "3"))
RUN_JOB: list[str | Path] = [ENGINE, "run", "job.toml", "--quiet"]

Command = Sequence[str | Path]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def timed(command: Command, folder: Path) -> Cost:
    start = time.monotonic()
    # Peak memory comes from GNU time: a direct child's ru_maxrss starts at this process's peak.
    measured = ["time", "-o", "peak", "-f", "%M", *command]
    _, status, usage = os.wait4(subprocess.Popen(measured, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    wall = time.monotonic() - start
    require(status == 0, f"{command[0]} failed")
    return Cost(wall, usage.ru_utime + usage.ru_stime, int((folder / "peak").read_text()) / 1024)


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise SystemExit(f"the benchmark is void: {problem}")


@contextmanager
def job(config: str) -> Iterator[Path]:
    """A scratch folder on the cache's disk, with the config in it as job.toml."""
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "job.toml").write_text(config)
        yield Path(folder)


@contextmanager
def running(command: Command, folder: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, cwd=folder, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def status(folder: Path) -> Any:
    return json.loads(subprocess.check_output([ENGINE, "status", "job.toml", "--json"], cwd=folder))


def records(folder: Path) -> list[Any]:
    with (folder / "out.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def memory(process: subprocess.Popen[bytes], line: str = "VmRSS") -> float:
    """Resident megabytes now, or with VmHWM at their peak."""
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{line}:")[1].split()[0]) / 1024


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(0.001)


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    def cell(value: str | float) -> str:
        return value if isinstance(value, str) else f"{value:,.0f}"

    print(f"\n{title}\n")
    for row in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
