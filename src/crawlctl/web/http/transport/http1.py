"""The transport itself: connect, await the slot, write, and stream the answer.

httpx's own transport costs several times the CPU for each request, and refuses answers that
browsers read, such as a bare line feed in a chunk or a header line with no colon.
A server that turns HTTP/1.1 away gets httpx's HTTP/2, through the same dialer and pool.
"""

import asyncio
from contextlib import suppress
from typing import Self

import httpx

from crawlctl.web.http.errors import (
    BrokenBody,
    LengthsConflict,
    NoAnswer,
    NotHttp,
    ProxyRefusal,
    ProxyUnreachable,
    TlsAborted,
)
from crawlctl.web.http.routes import OriginParts, Proxy, Route, parse_proxy
from crawlctl.web.http.transport.body_reader import BodyReader
from crawlctl.web.http.transport.connection import Connection, request_head
from crawlctl.web.http.transport.dialer import Dialer
from crawlctl.web.http.transport.pool import ConnectionPool, Key
from crawlctl.web.http.transport.versions import Versions

# Only connections that the server had closed before the request reached it are replaced.
MAX_CONNECTIONS_PER_REQUEST = 3
MAX_ALERT_SECONDS = 1.0  # to hear why a server hung up

_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})
_DIRECT = Route()


class Http1Transport(httpx.AsyncBaseTransport):
    """It reads these extensions of a request, and needs none of them.

    slot     awaited on an open connection, which is then written to without suspending; awaited
             again if that connection has to be replaced. What it raises comes out unchanged.
    route    a Route; by default no proxy, any address and the system's CAs
    target   as in httpx: the bytes to send in place of the URL's path and query
    timeout  as in httpx; `read` covers writing too, and nothing waits for the pool
    trace    as in httpx, but told only of `connection.connect_tcp.started`

    A request's body is read into memory first, so that it goes out in the slot's one write.
    """

    def __init__(self) -> None:
        self._dialer = Dialer(self)
        self._pool = ConnectionPool()
        self._versions = Versions(self._dialer)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            origin = OriginParts.of(request.url)
        except ValueError:
            raise httpx.UnsupportedProtocol("A URL needs an http(s) origin.") from None
        route: Route = request.extensions.get("route", _DIRECT)
        key = origin, route
        for _ in range(MAX_CONNECTIONS_PER_REQUEST):
            connection = self._pool.take(key) or await self._dial(request, key)
            try:
                if connection.reused:
                    response = await self._exchange(connection, request, key)
                else:
                    response = await self._first_exchange(connection, request, key)
            except BaseException:
                self._pool.discard(connection)
                raise
            if response is None:
                self._pool.discard(connection)
                self._pool.discard_idle(key)  # the server has likely closed those too
            elif response.status_code == 407 and _forwarder(origin, route):
                await response.aclose()
                raise ProxyRefusal(response.status_code)
            else:
                return response
        raise httpx.ReadError("Every connection closed without an answer.")

    async def aclose(self) -> None:
        self._dialer.close()
        self._pool.close()
        await asyncio.sleep(0)  # the loop closes an aborted socket on its next turn

    async def _dial(self, request: httpx.Request, key: Key) -> Connection:
        origin, _ = key
        if trace := request.extensions.get("trace"):
            where = {"host": origin.host, "port": origin.port}
            await trace("connection.connect_tcp.started", where)
        try:
            async with asyncio.timeout(_timeout(request, "connect")):
                connection, http2 = await self._versions.dial(key)
        except TimeoutError:
            raise httpx.ConnectTimeout(f"No connection to {origin} in time.") from None
        self._pool.add(key, connection)
        if http2:
            from crawlctl.web.http.transport.http2 import Http2Session

            connection.http2 = Http2Session(connection, origin, self._pool)
        return connection

    async def _first_exchange(
        self, connection: Connection, request: httpx.Request, key: Key
    ) -> httpx.Response | None:
        """Also gives None when the server turns out to need the other version of HTTP."""
        if _forwarder(*key):  # the version is between the proxy and the server
            try:
                return await self._exchange(connection, request, key)
            except TlsAborted as error:
                raise ProxyUnreachable("The proxy refused our handshake.") from error
        try:
            response = await self._exchange(connection, request, key)
        except NotHttp as error:
            if self._versions.switches(key, connection, error):
                return None
            raise
        except NoAnswer:
            if connection.write_failed and connection.is_secure:
                await self._listen_for_alert(key)
            finds_http2 = await self._versions.finds_http2(key, connection, None)
            if finds_http2 and request.method in _IDEMPOTENT:
                return None
            raise
        return None if await self._versions.finds_http2(key, connection, response) else response

    async def _listen_for_alert(self, key: Key) -> None:
        """A failed write makes asyncio drop what it has not read, such as the server's reason.

        This raises that reason as TlsAborted, if a silent connection is given it again.
        """
        with suppress(httpx.ConnectError, httpx.ProxyError, NoAnswer, TimeoutError):
            async with asyncio.timeout(MAX_ALERT_SECONDS):
                silent, _ = await self._versions.dial(key)
                try:
                    await silent.receive_exactly(1)
                finally:
                    silent.abort()

    async def _exchange(
        self, connection: Connection, request: httpx.Request, key: Key
    ) -> httpx.Response | None:
        """None means that the server had closed the connection, and another may be tried."""
        patience = _timeout(request, "read")
        try:
            if connection.http2:
                return await connection.http2.exchange(request, patience)
            message = await _message(request, *key)
            if slot := request.extensions.get("slot"):
                await slot()
            if connection.is_open:
                connection.send(message)
            elif not connection.answered:  # an overloaded server may answer unasked, and close
                connection.raise_tls_error()
                return None
            head, start = await connection.receive_head(patience)
        except (NoAnswer, TlsAborted):
            if connection.reused and request.method in _IDEMPOTENT:
                return None
            raise

        reader = BodyReader(head, request.method)
        reader.feed(start)
        return httpx.Response(
            head.status,
            headers=head.fields,
            stream=_Body(self._pool, connection, reader, patience),
            extensions={
                "http_version": head.http_version.encode(),
                "reason_phrase": head.raw_phrase,
            },
        )


class _Body(httpx.AsyncByteStream):
    """Still compressed. Closing it frees the connection, which is kept if the body was read."""

    def __init__(
        self,
        pool: ConnectionPool,
        connection: Connection,
        reader: BodyReader,
        patience: float | None,
    ) -> None:
        self._pool = pool
        self._connection = connection
        self._reader = reader
        self._patience = patience
        self._is_closed = False

    def __aiter__(self) -> Self:
        if self._reader.lengths_conflict:
            raise LengthsConflict("The Content-Length headers disagree.")
        return self

    async def __anext__(self) -> bytes:
        reader = self._reader
        while not (reader.body or reader.whole):
            if reader.is_broken:
                raise BrokenBody("The body ended early, or its chunks make no sense.")
            if data := await self._connection.receive(self._patience):
                reader.feed(data)
            else:
                reader.feed_close()
        if not reader.body:
            raise StopAsyncIteration
        return reader.take()

    async def aclose(self) -> None:
        if self._is_closed:  # by now the connection may be serving another request
            return
        self._is_closed = True
        if self._reader.leaves_connection_usable:
            self._pool.release(self._connection)
        else:
            self._pool.discard(self._connection)


async def _message(request: httpx.Request, origin: OriginParts, route: Route) -> bytes:
    target: bytes = request.extensions.get("target") or request.url.raw_path
    headers = request.headers.raw
    if proxy := _forwarder(origin, route):
        target = str(origin).encode() + target
        headers += proxy.headers
    head = request_head(request.method, target, headers)
    names = {name.lower() for name, _ in headers}
    if b"transfer-encoding" in names:
        body = await request.aread()
        return head + (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
    return head + await request.aread() if b"content-length" in names else head


def _forwarder(origin: OriginParts, route: Route) -> Proxy | None:
    """The proxy, if it reads the request and forwards it. TLS and SOCKS have a tunnel instead."""
    if not route.proxy or origin.scheme != "http":
        return None
    proxy = parse_proxy(route.proxy)
    return None if proxy.is_socks else proxy


def _timeout(request: httpx.Request, step: str) -> float | None:
    timeouts: dict[str, float | None] = request.extensions.get("timeout", {})
    return timeouts.get(step)
