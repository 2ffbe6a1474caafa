"""Tests of the Windows build under Wine. windows.sh builds it, and names it in SCRAPE_ENGINE."""

import contextlib
import functools
import http.server
import json
import os
import subprocess
import threading
from pathlib import Path

import pytest
import scrape_engine

ENGINE = Path(os.environ["SCRAPE_ENGINE"])
SHOP = """
crawl = { seeds = ["http://demo.localhost/c/kitchen"], include = ["/c/kitchen", "/p/"], archive = true }
rate.per_host = 1000
plugin = [{ path = "builtin:product", key = "sku" }]
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    folder = tmp_path / "Crème shop"
    folder.mkdir()
    monkeypatch.chdir(folder)


def engine(*arguments, status=0):
    ended = subprocess.run([ENGINE, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert ended.returncode == status, ended.stderr
    return ended.stdout + ended.stderr


def line_count(path):
    return len(Path(path).read_text().splitlines())


@contextlib.contextmanager
def held_open(path):
    with subprocess.Popen(
        [ENGINE.with_name("hold_open"), path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline().strip() == b"open"
        yield


def test_the_demo_runs_twice_and_its_changes_are_found():
    engine("demo")
    engine("run", r"engine-demo\prices.toml")

    assert line_count("engine-demo/prices.jsonl") == 240
    assert "20 changed" in engine("changes", r"engine-demo\prices.toml")


def test_a_crawl_goes_on_while_a_spreadsheet_holds_its_output_and_the_next_start_writes_it():
    Path("shop.toml").write_text(SHOP + 'output = [{ path = "out.csv" }]')
    engine("run", "shop.toml")
    first_run = Path("out.csv").read_text()

    with held_open("out.csv"):
        printed = engine("run", "shop.toml", status=1)
    assert "open in another program" in printed
    assert Path("out.csv").read_text() == first_run
    assert len(engine("export", "shop.toml", "--run=2").splitlines()) == 40

    engine("run", "shop.toml")
    assert json.loads(engine("status", "shop.toml", "--json"))["run"] == 2
    assert Path("out.csv").read_text() != first_run
    assert line_count("out.csv") == 41
    assert sorted(path.name for path in Path().glob("out.*")) == ["out.csv"]


def test_a_running_crawl_holds_its_lock_and_is_resumed_after_a_torn_write():
    Path("shop.toml").write_text(SHOP + 'output = [{ path = "out.jsonl" }]')
    with contextlib.closing(scrape_engine.crawl("shop.toml", overrides=["rate.per_host=2"])) as records:
        next(records)
        assert "already running" in engine("run", "shop.toml", status=1)
    with next(Path().glob(".engine/shop/runs/1/log")).open("ab") as log:
        log.write(b"torn")

    assert "cut short" in engine("run", "shop.toml")
    assert line_count("out.jsonl") == 40


def test_old_runs_are_removed_and_files_are_downloaded_and_written_into_folders():
    Path("site").mkdir()
    Path("site/index.html").write_text('<title>A</title><main><p>Some text.</p><a href="con.bin">file</a></main>')
    Path("site/con.bin").write_bytes(bytes(range(256)) * 100)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        Path("job.toml").write_text(f"""
            keep_runs = 1
            crawl.seeds = ["http://127.0.0.1:{server.server_port}/"]
            plugin = [{{ path = "builtin:content" }}]
            download = [{{ match = '\\.bin$', to = "files" }}]
            output = [{{ path = "pages/" }}]
        """)
        for _ in range(3):
            engine("run", "job.toml")
        server.shutdown()

    assert [path.read_bytes() for path in Path("files").rglob("*.bin")] == [Path("site/con.bin").read_bytes()]
    assert ["Some text." in path.read_text() for path in Path("pages").rglob("*.md")] == [True]
    assert not Path(".engine/job/runs/1").exists()
    assert list(Path(".engine/job/downloads").iterdir()) == []


def test_two_outputs_whose_names_differ_only_in_case_are_refused():
    Path("shop.toml").write_text(SHOP + 'output = [{ path = "out.csv" }, { path = "Out.csv" }]')

    assert "two outputs write to" in engine("check", "shop.toml", status=2)


def test_the_browser_gets_its_pipes():
    browser = f"browser.path='Z:{ENGINE.with_name('mock_browser.exe')}'"

    assert "the mock has no tabs" in engine("scrape", "demo.localhost", "--render", "--set", browser, status=1)


def test_tools_are_found_where_windows_installs_them():
    for path in [".venv/Scripts/componentize-py.exe", "node_modules/.bin/componentize-qjs.cmd"]:
        Path(path).parent.mkdir(parents=True)
        Path(path).touch()

    found = [line for line in engine("doctor").splitlines() if line.startswith("found")]
    assert [line.rpartition("\\")[2] for line in found] == ["componentize-py.exe", "componentize-qjs.cmd"]
