"""A benchmark of a survey of many sites, with DNS, TLS and a full set of Wappalyzer rules."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from crawls import shop_root
from measure import (
    REPOSITORY,
    RUN_JOB,
    RUNS,
    Cost,
    background_process,
    job_folder,
    median_cost,
    print_table,
    require,
    run_timed,
    wait_until,
)
from servers import PUBLIC_SUFFIX, NginxSite, free_port, is_listening, nginx

SITES = 10_000
# Counts the sites whose server was recognised and whose certificate was trusted.
COUNT_COMPLETE_SITES = (
    "SELECT count(*) FROM site JOIN technology USING (_url) WHERE name = 'Nginx' AND certificate_trusted"
)


def wappalyzer_rules() -> Path:
    """Fetches the Wappalyzer package if it is missing, and returns its folder."""
    search_path = subprocess.check_output([REPOSITORY / "tests/tools.sh", "wappalyzer"], text=True)
    # The script prints a PATH whose first entry is inside the package.
    return Path(search_path.split(":")[0]).parent


def survey_sites(site: NginxSite, dns_port: int, rules: Path) -> Cost:
    """Surveys one nginx under many domain names, and checks the results."""
    config = f"""
        crawl.seeds_file = "seeds"
        http = {{ allow_private = true, ca_file = "{site.certificate}" }}
        survey = {{ resolvers = "127.0.0.1:{dns_port}", rules = "{rules}" }}
        output = [{{ path = "out.db" }}]
    """
    with job_folder(config) as folder:
        urls = [site.url.replace("127.0.0.1", f"s{number}.{PUBLIC_SUFFIX}") for number in range(SITES)]
        (folder / "seeds").write_text("\n".join(urls))
        cost = run_timed(RUN_JOB, folder)

        with closing(sqlite3.connect(folder / "out.db")) as database:
            complete_sites = database.execute(COUNT_COMPLETE_SITES).fetchone()[0]
        require(complete_sites == SITES, "rows are missing")
        return cost


def run() -> None:
    """Measures the speed and the memory of the survey."""
    rules = wappalyzer_rules()
    dns_port = free_port()
    # This DNS server resolves every name to loopback, and forwards nothing.
    dnsmasq = f"dnsmasq -d -C /dev/null -p {dns_port} -a 127.0.0.1 -z -R -h --local=/#/ --address=/#/127.0.0.1"

    with job_folder() as root, background_process(dnsmasq.split(), root, stderr=subprocess.DEVNULL):
        shutil.copy(shop_root() / "p/0.html", root / "index.html")
        wait_until(lambda: is_listening(dns_port), "dnsmasq starts")
        with nginx(root, secure=True) as site:
            costs = [survey_sites(site, dns_port, rules) for _ in range(RUNS)]

    cost = median_cost(costs)
    print_table(
        f"A survey of {SITES:,} sites",
        ["Sites a second", "Sites a CPU-second", "Peak MB"],
        [[SITES / cost.wall_seconds, SITES / cost.cpu_seconds, cost.peak_mb]],
    )
