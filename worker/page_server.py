"""A few pages over HTTP. The standard library speaks the protocol; the event loop makes each page.

So a worker whose loop is stuck answers nothing, and fails its health check.
"""

import asyncio
import logging
import socket
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

CLIENT_SECONDS = 30  # of silence, before a client's thread is freed

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    content_type: str = "text/plain; charset=utf-8"


Pages = Mapping[str, Callable[[], Coroutine[Any, Any, Reply]]]  # by path


@contextmanager
def serving_pages(host: str, port: int, pages: Pages) -> Iterator[None]:
    """On each address of `host`, from the running loop. Raises OSError if it cannot listen."""
    found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    with ExitStack() as stack:
        for family, *_, address in set(found):
            stack.enter_context(_Server(socket.create_server(address, family=family), pages))
        yield


class _Server(ThreadingTCPServer):
    daemon_threads = True
    timeout = 0  # `handle_request` runs on the loop, so it must not wait

    def __init__(self, listener: socket.socket, pages: Pages) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self._pages = pages
        self._in_progress: set[asyncio.Task[Any]] = set()
        self._loop = asyncio.get_running_loop()
        listener.setblocking(False)
        self._loop.add_reader(listener.fileno(), self.handle_request)

    def reply_to(self, path: str) -> Reply:
        """Called on a client's thread."""
        if path not in self._pages:
            return Reply(b"not found\n", 404)
        try:
            return asyncio.run_coroutine_threadsafe(self._make(path), self._loop).result()
        except CancelledError:
            return Reply(b"stopping\n", 503)
        except Exception:
            log.exception("Could not make the page %s.", path)
            return Reply(b"failed; see the worker's log\n", 500)

    async def _make(self, path: str) -> Reply:
        task = asyncio.current_task()
        assert task
        self._in_progress.add(task)
        task.add_done_callback(self._in_progress.discard)
        return await self._pages[path]()

    def server_close(self) -> None:
        self._loop.remove_reader(self.fileno())
        for task in self._in_progress:
            task.cancel()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = CLIENT_SECONDS

    def handle(self) -> None:
        with suppress(OSError):  # the client went away
            super().handle()

    def do_GET(self) -> None:
        reply = self.server.reply_to(self.path.partition("?")[0])
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """No access log: it would put lines that are not JSON among the worker's."""
