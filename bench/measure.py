"""Runs programs, measures them and prints the results. A benchmark whose results are wrong exits with no figures."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Command = Sequence[str | Path]
Row = Sequence[str | float]

REPOSITORY = Path(__file__).resolve().parent.parent
# The generated sites, the other crawlers and the scratch folders are kept here.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "scrape-engine-bench"
ENGINE = Path(os.environ.get("BENCH_ENGINE", REPOSITORY / "target/release/engine")).resolve()
# The number of times that a measurement is repeated.
RUNS = int(os.environ.get("BENCH_RUNS", "3"))

# The commands that run the job in the current folder, with and without the engine's messages.
RUN_JOB_WITH_LOG: Command = [ENGINE, "run", "job.toml"]
RUN_JOB: Command = [*RUN_JOB_WITH_LOG, "--quiet"]

WAIT_TIMEOUT_SECONDS = 120
KB_PER_MB = 1024
BYTES_PER_MB = 1024 * KB_PER_MB


class Cost(NamedTuple):
    """The resources that one run of a program used."""

    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def median_cost(costs: Sequence[Cost]) -> Cost:
    """Returns the median of each field."""
    return Cost(
        wall_seconds=statistics.median(cost.wall_seconds for cost in costs),
        cpu_seconds=statistics.median(cost.cpu_seconds for cost in costs),
        peak_mb=statistics.median(cost.peak_mb for cost in costs),
    )


def run_timed(command: Command, folder: Path) -> Cost:
    """Runs a command in `folder` until it ends, and returns its cost. The command must succeed."""
    # Peak memory comes from GNU time, because a direct child's ru_maxrss starts at this process's own peak.
    wrapped = ["time", "-o", "peak", "-f", "%M", *command]
    start = time.monotonic()
    process = subprocess.Popen(wrapped, cwd=folder, stdout=subprocess.DEVNULL)
    _, exit_status, usage = os.wait4(process.pid, 0)
    wall_seconds = time.monotonic() - start
    require(exit_status == 0, f"{command[0]} failed")

    peak_kb = int((folder / "peak").read_text())
    return Cost(wall_seconds, usage.ru_utime + usage.ru_stime, peak_kb / KB_PER_MB)


def require(condition: bool, problem: str) -> None:
    """Exits with a message about `problem` unless the condition holds."""
    if not condition:
        raise SystemExit(f"the benchmark is void: {problem}")


@contextmanager
def job_folder(config: str = "") -> Iterator[Path]:
    """Creates a scratch folder on the cache's disk, with the config in it as job.toml."""
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        Path(folder, "job.toml").write_text(config)
        yield Path(folder)


@contextmanager
def background_process(command: Command, folder: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a command in `folder`, and kills it when the block ends. The options are those of `subprocess.Popen`."""
    process = subprocess.Popen(command, cwd=folder, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def job_status(folder: Path) -> Any:
    """Returns what `engine status --json` reports for the job in `folder`."""
    output = subprocess.check_output([ENGINE, "status", "job.toml", "--json"], cwd=folder)
    return json.loads(output)


def read_records(folder: Path) -> list[Any]:
    """Returns the records in the folder's out.jsonl."""
    with (folder / "out.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def proc_field_mb(pid: int, file_name: str, field: str) -> float:
    """Reads a line such as "VmRSS: 1234 kB" from one of a process's files in /proc, and returns megabytes."""
    text = Path(f"/proc/{pid}/{file_name}").read_text()
    after_label = text.split(f"{field}:")[1]
    return int(after_label.split()[0]) / KB_PER_MB


def resident_mb(process: subprocess.Popen[bytes]) -> float:
    """Returns a running process's current resident memory."""
    return proc_field_mb(process.pid, "status", "VmRSS")


def peak_resident_mb(process: subprocess.Popen[bytes]) -> float:
    """Returns the most resident memory that a running process has had."""
    return proc_field_mb(process.pid, "status", "VmHWM")


def wait_until(condition: Callable[[], object], description: str) -> None:
    """Polls until the condition is true, and exits if that takes too long."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting until {description}")
        time.sleep(0.001)


def format_increase(value: float, baseline: float) -> str:
    """Formats the change from the baseline as a signed percentage."""
    return f"{value / baseline - 1:+.0%}"


def format_extra_cost(cost: Cost, baseline: Cost) -> tuple[str, str]:
    """Formats how much more CPU time, and how much more wall-clock time, `cost` is than `baseline`."""
    extra_cpu = format_increase(cost.cpu_seconds, baseline.cpu_seconds)
    extra_wall = format_increase(cost.wall_seconds, baseline.wall_seconds)
    return extra_cpu, extra_wall


def print_table(title: str, headings: Sequence[str], rows: Iterable[Row]) -> None:
    """Prints a Markdown table. Numbers are rounded to whole ones."""
    print(f"\n{title}\n")
    separator = ["---"] * len(headings)
    for row in [headings, separator, *rows]:
        cells = [value if isinstance(value, str) else f"{value:,.0f}" for value in row]
        print("| " + " | ".join(cells) + " |", flush=True)


class Dashboard(NamedTuple):
    """A running engine that serves the dashboard, with the dashboard's URL and the file of the engine's messages."""

    engine: subprocess.Popen[bytes]
    url: str
    log: Path


@contextmanager
def start_dashboard(command: Command, folder: Path) -> Iterator[Dashboard]:
    """Starts the engine, and waits until it has printed the dashboard's URL."""
    log = folder / "log"
    with log.open("w") as stderr, background_process(command, folder, stderr=stderr) as engine:
        wait_until(lambda: "token=" in log.read_text(), "the dashboard starts")
        url = re.findall(r"http://\S+", log.read_text())[0]
        yield Dashboard(engine, url, log)
