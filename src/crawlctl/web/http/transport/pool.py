"""Keeping connections between requests."""

import asyncio
import time
from collections import OrderedDict, deque

from crawlctl.web.http.routes import OriginParts, Route
from crawlctl.web.http.transport.connection import Connection

MAX_IDLE_CONNECTIONS = 512
MAX_IDLE_SECONDS = 30.0

# With the route in it, a connection opened with more trust never serves a request with less.
Key = tuple[OriginParts, Route]


class ConnectionPool:
    """Each connection is busy, from `add` or `take` until `release` or `discard`, or else idle."""

    def __init__(self) -> None:
        self._busy: dict[Connection, Key] = {}
        # Both have the longest idle first.
        self._idle: OrderedDict[Connection, tuple[Key, float]] = OrderedDict()  # and its expiry
        self._idle_by_key: dict[Key, deque[Connection]] = {}
        self._expiry_timer: asyncio.TimerHandle | None = None
        self._is_closed = False

    def add(self, key: Key, connection: Connection) -> None:
        self._busy[connection] = key

    def take(self, key: Key) -> Connection | None:
        while key in self._idle_by_key:
            connection = self._pop_idle(key)
            if connection.is_open:
                self._busy[connection] = key
                return connection
            connection.abort()
        return None

    def release(self, connection: Connection) -> None:
        """Keep a connection whose answer was read, if it can carry another request."""
        if self._is_closed or not connection.rest():
            self.discard(connection)
            return
        key = self._busy.pop(connection)
        self._idle[connection] = key, time.monotonic() + MAX_IDLE_SECONDS
        self._idle_by_key.setdefault(key, deque()).append(connection)
        if self._expiry_timer is None or len(self._idle) > MAX_IDLE_CONNECTIONS:
            self._trim()

    def discard(self, connection: Connection) -> None:
        self._busy.pop(connection, None)
        connection.abort()

    def discard_idle(self, key: Key) -> None:
        while key in self._idle_by_key:
            self._pop_idle(key).abort()

    def close(self) -> None:
        self._is_closed = True
        for connection in (*self._busy, *self._idle):
            connection.abort()
        self._busy.clear()
        self._idle.clear()
        self._idle_by_key.clear()
        self._trim()

    def _pop_idle(self, key: Key) -> Connection:
        waiting = self._idle_by_key[key]
        connection = waiting.popleft()
        if not waiting:
            del self._idle_by_key[key]
        del self._idle[connection]
        return connection

    def _trim(self) -> None:
        """Close the idle connections that are over a limit, and set the timer for the next."""
        if self._expiry_timer is not None:
            self._expiry_timer.cancel()
            self._expiry_timer = None
        while self._idle:
            key, expires_at = next(iter(self._idle.values()))
            seconds = expires_at - time.monotonic()
            if seconds > 0 and len(self._idle) <= MAX_IDLE_CONNECTIONS:
                self._expiry_timer = asyncio.get_running_loop().call_later(seconds, self._trim)
                return
            self._pop_idle(key).abort()
