"""The sample site of `crawlctl demo`: a few pages, and one of each thing that goes wrong."""

import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from crawlctl.local.home import LOOPBACK

_TEAS = ("assam", "darjeeling", "sencha", "oolong", "rooibos")
_PAGES = {
    "/": ("The tea shop", ["/teas/", "/about", "/old-shop", "/offers", "/admin/"]),
    "/teas/": ("Our teas", [f"/teas/{tea}?utm_source=list" for tea in _TEAS] + ["/teas/earl-grey"]),
    "/about": ("About us", ["/", "https://example.com/our-supplier"]),
    "/offers": ("This week's offers", ["/teas/sencha"]),
    "/admin/": ("Staff only", []),
} | {f"/teas/{tea}": (tea.capitalize(), ["/", "/teas/"]) for tea in _TEAS}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, asked: Counter[str], *connection: Any) -> None:
        self.asked = asked
        super().__init__(*connection)

    def do_GET(self) -> None:
        self.asked[self.path] += 1
        if self.path == "/robots.txt":
            self._answer(200, "User-agent: *\nDisallow: /admin/\n", "text/plain")
        elif self.path == "/old-shop":
            self._answer(301, "", location="/teas/")
        elif self.path == "/offers" and self.asked[self.path] <= 2:
            self._answer(500, "Please try again.")
        elif self.path in _PAGES:
            title, links = _PAGES[self.path]
            items = "".join(f'<li><a href="{link}">{link}</a></li>' for link in links)
            self._answer(
                200,
                f"<!doctype html><title>{title}</title><main><h1>{title}</h1>"
                f"<p>A page of the sample site that crawlctl demo serves.</p></main>"
                f"<nav><ul>{items}</ul></nav>",
            )
        else:
            self._answer(404, "No such page.")

    def _answer(self, status: int, text: str, kind: str = "text/html", location: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Progress has the terminal."""


def address_for_workers(database_socket: int) -> str:
    """Our end of a connection to PostgreSQL. Workers reach that server, and so most likely this.

    It is loopback for the local stack, and the container's own address under Compose.
    """
    with socket.socket(fileno=socket.dup(database_socket)) as connection:
        return str(connection.getsockname()[0]) if connection.family == socket.AF_INET else LOOPBACK


@contextmanager
def sample_site(address: str) -> Iterator[str]:
    """Serve it, and give its URL."""
    with ThreadingHTTPServer((address, 0), partial(_Handler, Counter())) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{address}:{server.server_port}/"
        finally:
            server.shutdown()
