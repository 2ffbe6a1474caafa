"""Tests of the Python package, against the engine that SCRAPE_ENGINE names or else the installed one."""

import concurrent.futures
import json
import logging
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import scrape_engine
from jupyter_client.manager import start_new_kernel

PRODUCT_COUNT = 240


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shop(rate=1000, **tables):
    return {
        "crawl": {"seeds": ["http://demo.localhost/"], "discover_sitemaps": True, "exclude": ["/cart", "sort="]},
        "rate": {"per_host": rate, "host_concurrency": 8},
        "plugin": [{"path": "builtin:product", "key": "sku"}],
        **tables,
    }


def engine(*arguments):
    return subprocess.run([sys.executable, "-m", "scrape_engine", *arguments], capture_output=True, text=True)


def status(folder):
    (folder / "crawl.toml").write_text("")
    return json.loads(engine("status", "crawl.toml", "--json").stdout)


def test_a_dict_is_crawled_and_its_outputs_are_written_too(tmp_path):
    config = shop(output=[{"path": tmp_path / "all.jsonl"}, {"path": "-"}])

    records = list(scrape_engine.crawl(config))

    assert len({record["sku"] for record in records}) == len(records) == PRODUCT_COUNT
    assert records == [json.loads(line) for line in (tmp_path / "all.jsonl").read_text("utf-8").splitlines()]


def test_a_file_is_crawled_with_overrides_whatever_its_name(tmp_path):
    (tmp_path / "-a shop.toml").write_text('name = "shop"\n[[plugin]]\npath = "builtin:product"')
    overrides = ['crawl.seeds=["demo.localhost/p/1"]', "crawl.max_pages=1"]

    assert [record["sku"] for record in scrape_engine.crawl("-a shop.toml", overrides=overrides)] == ["DEMO-0001"]


def test_text_in_a_dict_stays_text():
    text = 'Crème "${HOME}"\n😀'
    plugin = {"path": "echo.js", "config": {"text": text}}
    with open("echo.js", "w") as script:
        script.write("export function extract(page, out, config) { out.emit('echo', { text: config.text }); }")
    config = {"crawl": {"seeds": ["http://demo.localhost/"], "max_pages": 1}, "plugin": [plugin]}

    assert [record["text"] for record in scrape_engine.crawl(config)] == [text]


def test_leaving_the_loop_stops_the_crawl_and_the_next_call_gives_the_whole_run(tmp_path):
    for record in scrape_engine.crawl(shop(rate=5)):
        first = record
        break

    assert status(tmp_path)["state"] == "stopped"
    records = list(scrape_engine.crawl(shop()))
    assert records[0] == first
    assert len(records) == PRODUCT_COUNT
    assert status(tmp_path)["run"] == 1


def test_the_crawl_stops_when_python_is_killed(tmp_path):
    code = f"import scrape_engine\nfor record in scrape_engine.crawl({shop(rate=5)!r}): print(1, flush=True)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        python.kill()

    deadline = time.monotonic() + 120
    while (state := status(tmp_path)["state"]) == "running" and time.monotonic() < deadline:
        time.sleep(0.01)
    assert state == "stopped"


def test_a_script_that_ends_during_a_crawl_stops_it(tmp_path):
    code = f"import scrape_engine\nrecords = scrape_engine.crawl({shop(rate=5)!r})\nnext(records)"

    ended = subprocess.run([sys.executable, "-c", code], capture_output=True)

    assert (ended.returncode, ended.stderr) == (0, b"")
    assert status(tmp_path)["state"] == "stopped"


def test_leaving_the_loop_stops_the_crawl_although_a_pool_of_processes_has_started(tmp_path):
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        for record in scrape_engine.crawl(shop(rate=5)):
            assert pool.submit(len, record).result() == len(record)
            break

        assert status(tmp_path)["state"] == "stopped"


def test_ctrl_c_in_a_notebook_stops_the_crawl_and_leaves_the_kernel_working(tmp_path):
    kernel, client = start_new_kernel(cwd=str(tmp_path))
    try:
        client.execute(f"import scrape_engine\nfor record in scrape_engine.crawl({shop(rate=5)!r}): print(1)")
        while client.get_iopub_msg(timeout=120)["msg_type"] != "stream":
            pass
        kernel.interrupt_kernel()
        assert client.get_shell_msg(timeout=120)["content"]["ename"] == "KeyboardInterrupt"
        assert status(tmp_path)["state"] == "stopped"

        resume = f"assert len(list(scrape_engine.crawl({shop()!r}))) == {PRODUCT_COUNT}"
        client.execute(resume, stop_on_error=False)
        reply = client.get_shell_msg(timeout=120)["content"]
        # A kernel drops what it is sent just after an error.
        while reply["status"] == "aborted":
            reply = client.execute(resume, reply=True, timeout=120)["content"]
        assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_mistake_in_the_config_is_raised_with_the_engines_advice():
    with pytest.raises(scrape_engine.ConfigError, match="did you mean `max_pages`") as raised:
        list(scrape_engine.crawl(shop(), overrides=["crawl.max_page=1"]))
    assert raised.value.status == 2

    with pytest.raises(scrape_engine.ConfigError, match="absent.toml"):
        list(scrape_engine.crawl("absent.toml"))
    with pytest.raises(scrape_engine.ConfigError, match=re.escape("config['rate']['per_host'] is nan")):
        list(scrape_engine.crawl(shop(rate=float("nan"))))
    with pytest.raises(TypeError, match="must be a list"):
        list(scrape_engine.crawl(shop(), overrides="crawl.max_pages=1"))


def test_a_failed_check_is_raised_after_the_last_record(caplog):
    records = []
    with pytest.raises(scrape_engine.CheckError, match="1,?000"):
        records.extend(scrape_engine.crawl(shop(check=[{"kind": "product", "min_records": 1000}])))

    assert len(records) == PRODUCT_COUNT
    assert any(entry.levelno == logging.WARNING for entry in caplog.records)


def test_one_page_is_read_as_markdown_or_as_records(tmp_path):
    assert "Classic Kettle" in scrape_engine.scrape("demo.localhost/p/1")
    assert [record["sku"] for record in scrape_engine.extract("builtin:product", "demo.localhost/p/1")] == ["DEMO-0001"]

    page = tmp_path / "page.html"
    page.write_text("<h1>Crème</h1>", "utf-8")
    assert scrape_engine.extract("builtin:select", page, overrides=["config.fields.name=h1"])[0]["name"] == "Crème"


def test_a_page_that_is_missing_is_an_error():
    with pytest.raises(scrape_engine.EngineError, match="404"):
        scrape_engine.scrape("demo.localhost/absent")
    with pytest.raises(scrape_engine.EngineError, match="404"):
        scrape_engine.extract("builtin:product", "demo.localhost/absent")


def test_a_stored_run_becomes_a_typed_data_frame():
    with pytest.raises(scrape_engine.EngineError, match="no run"):
        scrape_engine.read_polars(shop())
    first_prices = [record["price"] for record in scrape_engine.crawl(shop())]
    second_prices = [record["price"] for record in scrape_engine.crawl(shop())]

    assert sorted(first_prices) != sorted(second_prices)
    assert scrape_engine.read_pandas(shop())["price"].tolist() == second_prices
    assert scrape_engine.read_polars(shop(), run=1, kind="product")["price"].to_list() == first_prices


def test_objects_become_text_and_an_empty_column_can_be_compared_with_a_number():
    Path("a.js").write_text("export function extract(page, out) { out.emit('a', { now: 1, was: null, by: { n: 1 } }) }")
    config = {"crawl": {"seeds": ["http://demo.localhost/"], "max_pages": 1}, "plugin": [{"path": "a.js"}]}
    list(scrape_engine.crawl(config))

    for frame in [scrape_engine.read_pandas(config), scrape_engine.read_polars(config)]:
        assert frame["by"].to_list() == ['{"n":1}']
        assert not (frame["was"] > frame["now"]).any()


def test_a_run_with_no_record_becomes_an_empty_data_frame():
    config = {"crawl": {"seeds": ["http://demo.localhost/"], "max_pages": 1}}

    assert list(scrape_engine.crawl(config)) == []
    assert len(scrape_engine.read_pandas(config)) == len(scrape_engine.read_polars(config)) == 0


def test_the_module_runs_the_engine_and_passes_its_status_on():
    assert engine("--version").stdout.startswith("engine ")
    assert engine("check", "absent.toml").returncode == 2


def test_the_manuals_examples_work():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    names = {}

    exec("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), names)

    assert names["products"][0]["name"] in names["markdown"]
    assert len(names["prices"]) == len(names["first_prices"]) > 0
