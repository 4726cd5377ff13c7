"""nginx on one loopback port. Its access log is the record of what a contender did."""

import os
import shutil
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from bench import BenchError, Unavailable
from bench.judge import LOG_FORMAT, Hit, parse_log
from bench.processes import background, wait_until
from bench.sites import ASSETS, OWN_NUMBER, OWN_URL, PORT

LOOPBACK = "127.0.0.1"
HANGING = "hanging"  # a host whose name starts so answers robots.txt and nothing else
SHARED_PAGES = 100
RESET = 444  # nginx's status for ending a connection without an answer
FAILS_EVERY = 4  # as in _FAILING_ONCE
ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")

# With no master, nginx stays the user who started it, and so can read that user's files.
_CONFIG = """
{modules}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
    types {{ text/html html; text/css css; text/javascript js; application/json json; }}
    default_type text/plain;
    log_format judged '{log_format}';
    access_log access.log judged;
    log_not_found off;
    sendfile on;
    tcp_nopush on;
    keepalive_requests 1000000;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    limit_req_zone $uri zone=seen:16m rate=1r/m;
    reset_timedout_connection on;
    server {{
        listen {address} backlog=4096;
        root "{root}";
        location = /robots.txt {{ return 200 "User-agent: *\\nDisallow: /private/\\n"; }}
        location {assets} {{ expires 1y; charset utf-8; }}
        location ~ [.]gz$ {{ default_type text/html; add_header Content-Encoding gzip; }}
        {locations}
    }}
}}
"""
# `always` sends gzip to a contender that did not ask for it too, so that none is spared the work.
_SECURE = """
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        ssl_protocols TLSv1.3;
        gzip_static always;
"""
# Page 1234 of any host is file 34.
_SHARED_FILES = f"""
        location @page {{
            rewrite "^/p/\\d*?([1-9]?\\d)\\.html$" /p/$1.html break;
        }}
        sub_filter {OWN_URL} $host$request_uri;
"""
_OWN_LINKS = f"""
        if ($host ~ (\\d+)) {{ set $number $1; }}
        sub_filter_once off;
        sub_filter {PORT} $server_port;
        sub_filter {OWN_NUMBER} $number;
"""
_NEW_COOKIE = 'add_header Set-Cookie "visit=$request_id; Path=/";'
_AT_ONCE = "location / { try_files /none @page; }"
_AFTER_A_WAIT = """
        location / {{
            set $wait {latency};
            if ($host ~ ^{hanging}) {{ set $wait 3600; }}
            echo_sleep $wait;
            echo_exec @page;
        }}
"""
# The rate limit is nginx's only memory: a page's first request passes it and fails, and the next is
# turned away to the file. The pattern is for numbers that 4 divides.
_FAILING_ONCE = """
        location ~ "^/p/([048]|[0-9]*([02468][048]|[13579][26]))[.]html$" {{
            limit_req zone=seen;
            limit_req_log_level info;
            error_page 503 = @file;
            try_files /none @failure;
        }}
        location @file {{ }}
        location @failure {{ return {status}; }}
"""


@dataclass(frozen=True)
class Flakiness:
    status: int  # of the first answer for a quarter of the pages
    is_on: bool  # off, it is the healthy site to compare with

    @property
    def locations(self) -> str:
        # A client sends again at once when a kept-alive connection is reset, which is no retry.
        closing = "keepalive_timeout 0;" if self.status == RESET else ""
        return closing + (_FAILING_ONCE.format(status=self.status) if self.is_on else "")


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    log: Path
    ca_file: Path | None = None  # of the CA that signed its certificate, if it speaks TLS

    @property
    def scheme(self) -> str:
        return "https" if self.ca_file else "http"

    def url(self, path: str, host: str = LOOPBACK) -> str:
        return f"{self.scheme}://{host}:{self.port}{path}"

    def hits(self) -> list[Hit]:
        """The requests that have ended."""
        # nginx does one thing at a time, so once it answers this it has logged all earlier answers.
        with self._connect() as connection:
            connection.sendall(b"HEAD /robots.txt HTTP/1.0\r\n\r\n")
            connection.recv(1024)
        return parse_log(self.log.read_text(), self.scheme)

    def _connect(self) -> socket.socket:
        plain = socket.create_connection((LOOPBACK, self.port), timeout=10)
        if self.ca_file is None:
            return plain
        context = ssl.create_default_context(cafile=self.ca_file)
        return context.wrap_socket(plain, server_hostname=LOOPBACK)


def find_nginx() -> str:
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        raise Unavailable("nginx is missing: apt-get install nginx-light")
    return program


@contextmanager
def serve(
    root: Path,
    *,
    many_origins: bool = False,
    crossing: bool = False,
    cookies: bool = False,
    latency: float = 0,
    flakiness: Flakiness | None = None,
    secure: bool = False,
) -> Iterator[Server]:
    """Serve a folder. With `many_origins`, every host has endless pages made from its first 100.

    `crossing` fills in the links of sites.crossing_site. With `cookies`, every answer sets one.
    A `secure` server speaks TLS, and sends the `.gz` file that lies beside each page.
    """
    modules = locations = ""
    files = _SHARED_FILES + (_OWN_LINKS if crossing else "") + (_NEW_COOKIE if cookies else "")
    if many_origins and latency:
        if not ECHO_MODULE.exists():
            raise Unavailable("nginx cannot delay answers: apt-get install libnginx-mod-http-echo")
        modules = f"load_module {ECHO_MODULE};"
        locations = files + _AFTER_A_WAIT.format(latency=latency, hanging=HANGING)
    elif many_origins:
        locations = files + _AT_ONCE
    elif flakiness:
        locations = flakiness.locations

    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="crawlctl-bench-nginx-") as name:
        folder = Path(name)
        config, errors = folder / "nginx.conf", folder / "error.log"
        ca_file = _certify(folder) if secure else None
        config.write_text(
            _CONFIG.format(
                modules=modules,
                log_format=LOG_FORMAT,
                address=f"{LOOPBACK}:{port}" + (" ssl" if secure else ""),
                root=root,
                assets=ASSETS,
                locations=locations + (_SECURE if secure else ""),
            )
        )
        command = [find_nginx(), "-p", name, "-c", str(config), "-e", "stderr"]
        with background(command, errors) as process:
            # It writes its pid once it is listening.
            wait_until(lambda: _has_ended(process) or (folder / "nginx.pid").exists(), "nginx")
            if _has_ended(process):
                raise BenchError(f"nginx did not start: {errors.read_text()}")
            yield Server(process.pid, port, folder / "access.log", ca_file)


def _certify(folder: Path) -> Path:
    """Write the server's key and certificate. Returns the file of the CA that signed it."""
    ca, ca_file = trustme.CA(), folder / "ca.pem"
    ca.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    ca.cert_pem.write_to_path(ca_file)
    return ca_file


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    return process.poll() is not None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
