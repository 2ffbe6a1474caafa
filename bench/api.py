"""Benchmarks of the HTTP API: what it adds to one scrape, many callers at once, and a slow site beside a fast one."""

import http.client
import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from crawls import load_saved_pages
from measure import ENGINE, background_process, job_folder, peak_resident_mb, print_table, require, wait_until
from servers import free_port, is_listening, nginx, virtual_hosts

CALLERS = 64
SCRAPES_PER_CALLER = 60
SLOW_SITE_SECONDS = 10
SETTINGS = ["http.allow_private=true", "rate.per_host=0", f"rate.host_concurrency={CALLERS}"]
# A saved page that is rendered asks for its own site's scripts. Those requests go to a proxy that is not there.
STAY_ON_LOOPBACK = ['site."127.0.0.1".http.proxies=[]', 'site."localhost".http.proxies=[]']


def milliseconds_of_scrapes(port: int, urls: list[str]) -> list[float]:
    """Scrapes the URLs one after another on one connection, and returns how long each took."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    times = []
    for url in urls:
        start = time.perf_counter()
        connection.request("POST", "/v2/scrape", json.dumps({"url": url}))
        response = connection.getresponse()
        body = response.read()
        times.append(1000 * (time.perf_counter() - start))
        require(response.status == http.HTTPStatus.OK and b'"markdown"' in body, f"{url} gave {body[:200]!r}")
    return times


def run() -> None:
    """Measures the API on the saved pages. The callers and the site run on the same machine as the server."""
    pages = load_saved_pages()
    if not pages:
        print("The benchmark of the API needs BENCH_PAGES.")
        return
    port = free_port()
    settings = [*SETTINGS, *STAY_ON_LOOPBACK, f"http.proxies=http://127.0.0.1:{free_port()}"]
    command = [str(ENGINE), "serve", "--listen", str(port), *(f"--set={setting}" for setting in settings)]

    with (
        job_folder() as root,
        nginx(root) as site,
        virtual_hosts(SLOW_SITE_SECONDS) as slow_site,
        background_process(command, root, stderr=subprocess.DEVNULL) as server,
        ThreadPoolExecutor(CALLERS) as callers,
    ):
        for number, page in enumerate(pages):
            (root / f"{number}.html").write_bytes(page)
        urls = [f"{site.url}{number}.html" for number in range(len(pages))]
        wait_until(lambda: is_listening(port), "the server listens")
        milliseconds_of_scrapes(port, urls)
        alone = statistics.median(milliseconds_of_scrapes(port, urls))

        shares = [
            [urls[(caller + CALLERS * turn) % len(urls)] for turn in range(SCRAPES_PER_CALLER)]
            for caller in range(CALLERS)
        ]
        start = time.perf_counter()
        scrape_count = sum(map(len, callers.map(milliseconds_of_scrapes, [port] * CALLERS, shares)))
        rate = scrape_count / (time.perf_counter() - start)
        peak = peak_resident_mb(server)

        waiting = [callers.submit(milliseconds_of_scrapes, port, [slow_site.url(0, page)]) for page in range(CALLERS)]
        wait_until(lambda: slow_site.in_flight > 0, "the slow site has a request")
        beside_slow_site = statistics.median(milliseconds_of_scrapes(port, urls))
        require(not any(call.done() for call in waiting), "the slow site has answered too soon")

    rows = [
        ["One caller, median of whole scrapes", f"{alone:.1f} ms"],
        [f"The same, while {CALLERS} others wait for a slow site", f"{beside_slow_site:.1f} ms"],
        [f"{CALLERS} callers", f"{rate:.0f} scrapes a second, peak {peak:.0f} MB"],
    ]
    print_table(f"The API on {len(pages)} saved pages", ["Job", "Result"], rows)
