"""A bad link to PostgreSQL: a loopback relay that throttles, delays, and loses a COMMIT's answer.

with Relay(database_url, megabits=10, latency=0.05) as link:
    database = Database(link.url)
    link.lose_commit_answer(carrying=b'"has_page"')
    ...
    assert link.answers_lost == 1
"""

import queue
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.server import Server

CHUNK = 4096  # connections take turns on the link, with this many bytes each
COMMITTED = b"C\0\0\0\x0bCOMMIT\0"  # the protocol's CommandComplete message


class Relay(Server):
    """`megabits` a second and `latency` are for each direction, and may be changed at any time.

    All connections share the bandwidth. With None it has no limit.
    """

    def __init__(self, database_url, megabits=None, latency=0.0):
        super().__init__()
        self.megabits = megabits
        self.latency = latency
        self.bytes_uploaded = 0
        self.answers_lost = 0
        self._target = urlsplit(database_url)
        assert self._target.hostname.startswith("127."), "tests stay on loopback"
        self._free_at = {"up": 0.0, "down": 0.0}
        self._doomed = None
        self._lock = threading.Lock()

    @property
    def url(self):
        login, at, _ = self._target.netloc.rpartition("@")
        return self._target._replace(netloc=f"{login}{at}{self.address}:{self.port}").geturl()

    def lose_commit_answer(self, carrying=b""):
        """The next transaction that sends these bytes commits, but its connection breaks first.

        A prepared statement's text is sent only once, so name a part of a parameter. None disarms.
        """
        self._doomed = carrying

    def serve(self, peer):
        is_doomed = False

        def going_up(data, recent):
            nonlocal is_doomed
            with self._lock:
                self.bytes_uploaded += len(data)
                is_doomed |= self._doomed is not None and self._doomed in recent
            return True

        def coming_down(data, recent):
            nonlocal is_doomed
            if is_doomed and COMMITTED in recent[-len(data) - len(COMMITTED) + 1 :]:
                is_doomed = False
                with self._lock:
                    if self._doomed is not None:
                        self._doomed = None
                        self.answers_lost += 1
                        return False
            return True

        with (
            socket.create_connection((self._target.hostname, self._target.port)) as server,
            ThreadPoolExecutor(1) as thread,
        ):
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answering = thread.submit(self._carry, "down", server, peer.sock, coming_down)
            self._carry("up", peer.sock, server, going_up)
            answering.result()

    def _carry(self, direction, source, sink, passes):
        """Until either end closes, or `passes(chunk, the chunk and what came before)` is false."""
        on_the_way = queue.SimpleQueue()
        delivering = threading.Thread(target=_deliver, args=[on_the_way, source, sink], daemon=True)
        delivering.start()
        recent = b""
        with suppress(OSError):
            while not self.stopping.is_set() and (data := source.recv(CHUNK)):
                recent = recent[-200:] + data
                if not passes(data, recent):
                    break
                _sleep_until(self._take_turn(direction, len(data)))
                on_the_way.put((time.perf_counter() + self.latency, data))
        on_the_way.put(None)
        delivering.join()

    def _take_turn(self, direction, size):
        """When so many more bytes will have gone onto the link."""
        with self._lock:
            seconds = size * 8 / (self.megabits * 1e6) if self.megabits else 0
            self._free_at[direction] = max(self._free_at[direction], time.perf_counter()) + seconds
            return self._free_at[direction]


def _deliver(on_the_way, source, sink):
    with suppress(OSError):
        for arrival, data in iter(on_the_way.get, None):
            _sleep_until(arrival)
            sink.sendall(data)
    for sock in (source, sink):
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)


def _sleep_until(moment):
    """By a clock that tests/engine does not replace."""
    if (seconds := moment - time.perf_counter()) > 0:
        time.sleep(seconds)
