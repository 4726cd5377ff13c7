"""nginx on one loopback port. Its access log is the record of what a contender did."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError, Unavailable
from bench.judge import LOG_FORMAT, Hit, parse_log
from bench.processes import background, wait_until
from bench.sites import OWN_URL

LOOPBACK = "127.0.0.1"
HANGING = "hanging"  # a host whose name starts so answers robots.txt and nothing else
SHARED_PAGES = 100
ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")

# With no master, nginx stays the user who started it, and so can read that user's files.
_CONFIG = """
{modules}
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
    types {{ text/html html; }}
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
    server {{
        listen {address} backlog=4096;
        root "{root}";
        location = /robots.txt {{ return 200 "User-agent: *\\nDisallow: /private/\\n"; }}
        {locations}
    }}
}}
"""
# Page 1234 of any host is file 34.
_SHARED_FILES = f"""
        location @page {{
            rewrite "^/p/\\d*?([1-9]?\\d)\\.html$" /p/$1.html break;
            sub_filter {OWN_URL} $host$request_uri;
        }}
"""
_AT_ONCE = "location / { try_files /none @page; }"
_AFTER_A_WAIT = """
        location / {{
            set $wait {latency};
            if ($host ~ ^{hanging}) {{ set $wait 3600; }}
            echo_sleep $wait;
            echo_exec @page;
        }}
"""


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    log: Path

    def url(self, path: str, host: str = LOOPBACK) -> str:
        return f"http://{host}:{self.port}{path}"

    def hits(self) -> list[Hit]:
        """The requests that have ended."""
        # nginx does one thing at a time, so once it answers this it has logged all earlier answers.
        with socket.create_connection((LOOPBACK, self.port), timeout=10) as connection:
            connection.sendall(b"HEAD /robots.txt HTTP/1.0\r\n\r\n")
            connection.recv(1024)
        return parse_log(self.log.read_text())


def find_nginx() -> str:
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        raise Unavailable("nginx is missing: apt-get install nginx-light")
    return program


@contextmanager
def serve(root: Path, *, many_origins: bool = False, latency: float = 0) -> Iterator[Server]:
    """Serve a folder. With `many_origins`, every host has endless pages made from its first 100."""
    modules = locations = ""
    if many_origins and latency:
        if not ECHO_MODULE.exists():
            raise Unavailable("nginx cannot delay answers: apt-get install libnginx-mod-http-echo")
        modules = f"load_module {ECHO_MODULE};"
        locations = _SHARED_FILES + _AFTER_A_WAIT.format(latency=latency, hanging=HANGING)
    elif many_origins:
        locations = _SHARED_FILES + _AT_ONCE

    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="crawlctl-bench-nginx-") as name:
        folder = Path(name)
        config, errors = folder / "nginx.conf", folder / "error.log"
        config.write_text(
            _CONFIG.format(
                modules=modules,
                log_format=LOG_FORMAT,
                address=f"{LOOPBACK}:{port}",
                root=root,
                locations=locations,
            )
        )
        command = [find_nginx(), "-p", name, "-c", str(config), "-e", "stderr"]
        with background(command, errors) as process:
            # It writes its pid once it is listening.
            wait_until(lambda: _has_ended(process) or (folder / "nginx.pid").exists(), "nginx")
            if _has_ended(process):
                raise BenchError(f"nginx did not start: {errors.read_text()}")
            yield Server(process.pid, port, folder / "access.log")


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    return process.poll() is not None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
