"""Serving a built site on loopback, as static hosts do."""

import mimetypes
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from crawlctl.client.local_paths import PAGE_ENDINGS
from crawlctl.local.home import LOOPBACK

INDEXES = ("index.html", "index.htm")
# It is shown at whichever path is missing, so its links are no fault where they fail from its own.
_ERROR_PAGE = "404.html"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.served: set[Path] = set()
        self.outside: set[str] = set()  # what was asked for, and is a link that leaves the folder

    def file_at(self, path: str) -> Path | None:
        """The file for a URL's path, which is unescaped."""
        names = (
            [path + index for index in INDEXES] if path.endswith("/") else [path, f"{path}.html"]
        )
        return next(filter(None, map(self._file, names)), None)

    def pages(self) -> Iterator[tuple[str, Path]]:
        """The path in a URL of each HTML file, and the file."""
        for parent, folders, files in os.walk(self.path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in sorted(files):
                path = f"/{Path(parent, name).relative_to(self.path).as_posix()}"
                is_page = name.lower().endswith(PAGE_ENDINGS) and name != _ERROR_PAGE
                if is_page and (file := self._file(path)):
                    yield quote(os.fsencode(path)), file

    def first_page(self) -> str | None:
        """The path at which a check begins: the home page, even if that lies under a prefix."""
        paths = [path for path, _ in self.pages()]
        homes = [path[: path.rindex("/") + 1] for path in paths if Path(path).name in INDEXES]
        return min(homes or paths, key=lambda path: path.count("/"), default=None)

    def _file(self, path: str) -> Path | None:
        with suppress(OSError, ValueError):  # a name that is too long, or holds a NUL
            file = Path(os.path.realpath(f"{self.path}/{path}"))
            if file.is_relative_to(self.path):
                return file if file.is_file() else None
            if ".." not in path.split("/") and file.exists():
                self.outside.add(path)
        return None


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024  # as many as --per-origin may open at once

    def __init__(self, folder: Folder) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.folder = folder


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or each answer would wait 40 ms between its head and its body

    def handle(self) -> None:
        with suppress(ConnectionError):  # the crawler has read all that it wants
            super().handle()

    def do_GET(self) -> None:
        escaped, question_mark, query = self.path.partition("?")
        folder, path = self.server.folder, os.fsdecode(unquote_to_bytes(escaped))
        file = folder.file_at(path)
        if file and path == "/robots.txt":  # a preview's may forbid everything
            self._head(200, "text/plain")
        elif file:
            self._send(file, path)
        elif not path.endswith("/") and folder.file_at(f"{path}/"):
            self._head(301, location=f"./{escaped.rpartition('/')[2]}/{question_mark}{query}")
        else:
            self._head(404)

    def _send(self, file: Path, path: str) -> None:
        try:
            opened = file.open("rb")
        except OSError:
            self._head(403)
            return
        with opened:
            self.server.folder.served.add(file)
            media_type, packing = mimetypes.guess_type(file.name)
            media_type = None if packing else media_type or mimetypes.guess_type(path)[0]
            self._head(200, media_type, os.fstat(opened.fileno()).st_size)
            shutil.copyfileobj(opened, self.wfile)

    def _head(
        self, status: int, media_type: str | None = None, length: int = 0, location: str = ""
    ) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type or "application/octet-stream")
        self.send_header("Content-Length", str(length))
        if location:
            self.send_header("Location", location)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Progress has the terminal."""


@contextmanager
def serving(folder: Folder) -> Iterator[str]:
    """Gives its origin."""
    with _Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
