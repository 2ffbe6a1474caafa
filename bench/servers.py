"""The servers that the benchmarks use. All of them listen on loopback only."""

import asyncio
import resource
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from measure import REPOSITORY, background_process, job_folder, wait_until

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 16384; }}
http {{
    log_format short $status; access_log access.log short; log_not_found off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on; keepalive_requests 1000000; default_type text/html; charset utf-8;
    server {{ root {root}; listen 127.0.0.1:{port} backlog=4096 {options}; }}
}}
"""
TLS_AND_GZIP = "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3; gzip_static on"
# Under a public suffix, one wildcard certificate covers many registered domains.
# Only the benchmark's own dnsmasq is asked for these names.
PUBLIC_SUFFIX = "co.uk"
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
    f"-subj /CN=bench -addext subjectAltName=IP:127.0.0.1,DNS:*.{PUBLIC_SUFFIX}"
)
# The config line that makes a job read the file that `write_seeds` writes.
SEEDS_FILE_CONFIG = "crawl.seeds_file = 'seeds'\n"

# A function that returns the body of the page at a path.
PageBuilder = Callable[[bytes], bytes]


def free_port() -> int:
    """Returns a TCP port that is not in use."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    """Returns whether a local port accepts connections."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class NginxSite(NamedTuple):
    """A running nginx. Its access log has one line for each response, which holds only the status."""

    url: str
    access_log: Path
    certificate: Path


@contextmanager
def nginx(root: Path, secure: bool = False) -> Iterator[NginxSite]:
    """Serves the files under `root`. A secure site uses TLS, and sends the .gz copy of a file that has one."""
    port = free_port()
    scheme = "https" if secure else "http"
    options = TLS_AND_GZIP if secure else ""

    with job_folder() as folder:
        (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, root=root, options=options))
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
        with background_process(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], folder):
            wait_until(lambda: is_listening(port), "nginx starts")
            yield NginxSite(f"{scheme}://127.0.0.1:{port}/", folder / "access.log", folder / "cert.pem")


@contextmanager
def postgres() -> Iterator[str]:
    """Starts an empty PostgreSQL server, and yields its URL."""
    script = REPOSITORY / "tests/postgres.sh"
    port = str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([script, "start", folder, port], check=True)
        try:
            yield f"postgres://engine:s3cret-word@localhost:{port}/postgres"
        finally:
            subprocess.run([script, "stop", folder, port], check=True)


class ReceivedRequest(NamedTuple):
    """When a request arrived, on the monotonic clock, and the host that it named."""

    time: float
    host: bytes


class VirtualHosts:
    """One server that acts as any number of hosts under .localhost. It logs each request, and answers after a delay."""

    def __init__(self, delay_seconds: float, build_page: PageBuilder) -> None:
        self.delay_seconds = delay_seconds
        self.build_page = build_page
        self.port = free_port()
        self.requests: list[ReceivedRequest] = []
        self.in_flight = 0
        self.max_in_flight = 0

    def url(self, host: int, page: int) -> str:
        """Returns the URL of a numbered page on a numbered host."""
        return f"http://h{host}.localhost:{self.port}/{page}"


class Connection(asyncio.Protocol):
    """One connection to the virtual hosts. It understands only requests that have no body and are not pipelined."""

    def __init__(self, server: VirtualHosts) -> None:
        self.server = server
        self.buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Keeps the transport, for sending responses."""
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        """Collects a request, and schedules its response once it is complete."""
        self.buffer += data
        if not self.buffer.endswith(b"\r\n\r\n"):
            return
        request = self.buffer
        self.buffer = b""

        server = self.server
        host = request.partition(b"Host: ")[2].partition(b":")[0]
        server.requests.append(ReceivedRequest(time.monotonic(), host))
        server.in_flight += 1
        server.max_in_flight = max(server.max_in_flight, server.in_flight)

        path = request.split(b" ", 2)[1]
        asyncio.get_running_loop().call_later(server.delay_seconds, self.respond, server.build_page(path))

    def respond(self, body: bytes) -> None:
        """Sends a page, unless the client has closed the connection."""
        self.server.in_flight -= 1
        if self.transport.is_closing():
            return
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.transport.write(head + body)


def title_page(path: bytes) -> bytes:
    """Builds a page that has only a title."""
    return b"<title>%s</title>" % path


def page_number(path: bytes) -> int:
    """Returns the number in a path such as /12, or 0 for any other path."""
    name = path[1:]
    return int(name) if name.isdigit() else 0


def raise_open_file_limit() -> None:
    """Lets this process open as many connections as the system allows."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


@contextmanager
def virtual_hosts(delay_seconds: float = 0, build_page: PageBuilder = title_page) -> Iterator[VirtualHosts]:
    """Runs the virtual hosts in a background thread."""
    raise_open_file_limit()
    server = VirtualHosts(delay_seconds, build_page)
    loop = asyncio.new_event_loop()
    listen = loop.create_server(lambda: Connection(server), "127.0.0.1", server.port, backlog=16384)
    listener = loop.run_until_complete(listen)

    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        listener.close()


def write_seeds(folder: Path, server: VirtualHosts, hosts: int, pages_per_host: int, suffix: str = "") -> None:
    """Writes a seeds file in which the hosts take turns. The suffix is added to every URL."""
    with (folder / "seeds").open("w") as seeds:
        for page in range(pages_per_host):
            seeds.writelines(f"{server.url(host, page)}{suffix}\n" for host in range(hosts))
