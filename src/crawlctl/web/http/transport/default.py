"""The transport itself: it finds a request a connection, in the version that the server takes."""

import asyncio
from contextlib import suppress

import httpx

from crawlctl.web.http.errors import (
    NoAnswer,
    NotHttp,
    ProxyRefusal,
    ProxyUnreachable,
    TlsAborted,
)
from crawlctl.web.http.routes import OriginParts, Route
from crawlctl.web.http.transport import http1
from crawlctl.web.http.transport.connection import Connection
from crawlctl.web.http.transport.dialer import Dialer
from crawlctl.web.http.transport.pool import ConnectionPool, Key
from crawlctl.web.http.transport.versions import Versions

# Only connections that the server had closed before the request reached it are replaced.
MAX_CONNECTIONS_PER_REQUEST = 3
MAX_ALERT_SECONDS = 1.0  # to hear why a server hung up

_IDEMPOTENT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})
_DIRECT = Route()


class DefaultTransport(httpx.AsyncBaseTransport):
    """It reads these extensions of a request, and needs none of them.

    slot     awaited on an open connection, which is then written to without suspending; awaited
             again if that connection has to be replaced. What it raises comes out unchanged.
             It may change the request's headers.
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
            elif response.status_code == 407 and route.forwarder(origin):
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
        origin, route = key
        if route.forwarder(origin):  # the version is between the proxy and the server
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
            return await http1.exchange(connection, request, key, self._pool, patience)
        except (NoAnswer, TlsAborted):
            if connection.reused and request.method in _IDEMPOTENT:
                return None
            raise


def _timeout(request: httpx.Request, step: str) -> float | None:
    timeouts: dict[str, float | None] = request.extensions.get("timeout", {})
    return timeouts.get(step)
