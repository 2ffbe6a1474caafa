"""A survey of many sites, with DNS, TLS and a full rule set."""

import shutil
import sqlite3
import subprocess
from pathlib import Path

import servers
from crawls import shop_of
from measure import REPOSITORY, RUN_JOB, RUNS, job, median, require, running, table, timed, wait_until

SITES = 10_000
WHOLE = "SELECT count(*) FROM site JOIN technology USING (_url) WHERE name = 'Nginx' AND certificate_trusted"


def run() -> None:
    path = subprocess.check_output([REPOSITORY / "tests/tools.sh", "wappalyzer"], text=True)
    rules, port, costs = Path(path.split(":")[0]).parent, servers.free_port(), []
    dnsmasq = f"dnsmasq -d -C /dev/null -p {port} -a 127.0.0.1 -z -R -h --local=/#/ --address=/#/127.0.0.1"
    with job("") as root, running(dnsmasq.split(), root, stderr=subprocess.DEVNULL):
        shutil.copy(shop_of(10_000)[0] / "p/0.html", root / "index.html")
        wait_until(lambda: servers.is_listening(port), "dnsmasq starts")
        with servers.nginx(root, secure=True) as served:
            config = f"""
                crawl.seeds_file = "seeds"
                http = {{ allow_private = true, ca_file = "{served.certificate}" }}
                survey = {{ resolvers = "127.0.0.1:{port}", rules = "{rules}" }}
                output = [{{ path = "out.db" }}]
            """
            for _ in range(RUNS):
                with job(config) as folder:
                    urls = (served.url.replace("127.0.0.1", f"s{number}.{servers.SUFFIX}") for number in range(SITES))
                    (folder / "seeds").write_text("\n".join(urls))
                    costs.append(timed(RUN_JOB, folder))
                    require(
                        sqlite3.connect(folder / "out.db").execute(WHOLE).fetchone()[0] == SITES, "rows are missing"
                    )
    cost = median(costs)
    table(
        f"A survey of {SITES:,} sites",
        ["Sites a second", "Sites a CPU-second", "Peak MB"],
        [[SITES / cost.wall, SITES / cost.cpu, cost.megabytes]],
    )
