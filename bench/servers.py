"""The servers that are crawled, all on loopback."""

import asyncio
import resource
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from measure import job, running, wait_until

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 16384; }}
http {{
    log_format short $status; access_log access.log short; log_not_found off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    sendfile on; keepalive_requests 1000000; default_type text/html; charset utf-8;
    server {{ root {root}; listen 127.0.0.1:{port} backlog=4096 {more}; }}
}}
"""
TLS_AND_GZIP = "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3; gzip_static on"
# A public suffix, so that one certificate covers many registered domains. Only the benchmark's own dnsmasq is asked.
SUFFIX = "co.uk"
MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
    f"-subj /CN=bench -addext subjectAltName=IP:127.0.0.1,DNS:*.{SUFFIX}"
)


class Served(NamedTuple):
    url: str
    log: Path
    certificate: Path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(root: Path, secure: bool = False) -> Iterator[Served]:
    port = free_port()
    with job("") as home:
        (home / "nginx.conf").write_text(NGINX.format(port=port, root=root, more=TLS_AND_GZIP if secure else ""))
        subprocess.run(MAKE_CERTIFICATE.split(), cwd=home, check=True, capture_output=True)
        with running(["nginx", "-p", home, "-c", "nginx.conf", "-e", "stderr"], home):
            wait_until(lambda: is_listening(port), "nginx starts")
            yield Served(f"http{'s' * secure}://127.0.0.1:{port}/", home / "access.log", home / "cert.pem")


class Hosts:
    """Any number of hosts under .localhost, which answer after a delay and note when they were asked."""

    def __init__(self, delay: float, page: Callable[[bytes], bytes]) -> None:
        self.delay, self.page, self.port = delay, page, free_port()
        self.asked: list[tuple[float, bytes]] = []
        self.waiting = self.most_waiting = 0

    def url(self, host: int, page: int) -> str:
        return f"http://h{host}.localhost:{self.port}/{page}"


class Connection(asyncio.Protocol):
    def __init__(self, hosts: Hosts) -> None:
        self.hosts, self.received = hosts, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        hosts, self.received = self.hosts, self.received + data
        if self.received.endswith(b"\r\n\r\n"):
            request, self.received = self.received, b""
            hosts.asked.append((time.monotonic(), request.partition(b"Host: ")[2].partition(b":")[0]))
            hosts.waiting += 1
            hosts.most_waiting = max(hosts.most_waiting, hosts.waiting)
            asyncio.get_running_loop().call_later(hosts.delay, self.answer, hosts.page(request.split(b" ", 2)[1]))

    def answer(self, body: bytes) -> None:
        self.hosts.waiting -= 1
        if not self.transport.is_closing():
            self.transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
            )


@contextmanager
def hosts(
    delay: float = 0, page: Callable[[bytes], bytes] = lambda path: b"<title>%s</title>" % path
) -> Iterator[Hosts]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    served, loop = Hosts(delay, page), asyncio.new_event_loop()
    server = loop.run_until_complete(
        loop.create_server(lambda: Connection(served), "127.0.0.1", served.port, backlog=16384)
    )
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield served
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
