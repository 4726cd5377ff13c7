"""HTTP/2 by httpcore, which is httpx's own, on a connection that our dialer has opened.

A connection carries one request at a time, so that limits on connections mean what they do on
HTTP/1.1. Only a worker that meets such a server imports this module.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Self, cast

import h2.exceptions
import httpcore
import httpx

from crawlctl.web.http.errors import BrokenBody, HeadTooLarge, NotHttp
from crawlctl.web.http.routes import OriginParts
from crawlctl.web.http.transport.connection import Connection
from crawlctl.web.http.transport.pool import ConnectionPool
from crawlctl.web.http.transport.versions import FRAME_HEADER_BYTES, GOAWAY, MAX_FRAME_BYTES

# httpcore lets some of h2's errors out, and a ValueError for a status that is no number.
_PROTOCOL_ERRORS = (httpcore.ProtocolError, h2.exceptions.H2Error, ValueError)


class _Unsent(Exception):
    """The server has not acted on the request, and never will on this connection."""


class Http2Session:
    def __init__(self, connection: Connection, origin: OriginParts, pool: ConnectionPool) -> None:
        self._connection = connection
        self._pool = pool
        self._origin = httpcore.Origin(origin.scheme.encode(), origin.host.encode(), origin.port)
        self._frames = _Frames(connection)
        self._http2 = httpcore.AsyncHTTP2Connection(self._origin, self._frames)

    async def exchange(
        self, request: httpx.Request, patience: float | None
    ) -> httpx.Response | None:
        """None means that the server did not take the request, so another connection may."""
        slot: Callable[[], Awaitable[None]] | None = request.extensions.get("slot")
        in_slot = sent = False

        async def trace(event: str, details: dict[str, Any]) -> None:
            nonlocal in_slot, sent
            if event == "http2.send_request_headers.started":
                self._frames.stream_id = details["stream_id"]
                in_slot = True
                if slot:
                    await slot()
                in_slot = False
                outgoing.headers = request.headers.raw  # the slot may have changed them
                if not self._connection.is_open:
                    self._connection.raise_tls_error()
                    raise _Unsent
            elif event == "http2.send_request_headers.complete":
                sent = True

        origin = self._origin
        target = request.extensions.get("target") or request.url.raw_path
        outgoing = httpcore.Request(
            request.method,
            httpcore.URL(scheme=origin.scheme, host=origin.host, port=origin.port, target=target),
            headers=request.headers.raw,
            content=await request.aread(),
            extensions={"trace": trace, "timeout": {"read": patience}},
        )
        try:
            answer = await self._http2.handle_async_request(outgoing)
        except (_Unsent, httpcore.ConnectionNotAvailable):
            return None
        except _PROTOCOL_ERRORS as error:
            if in_slot:
                raise
            raise (_fault_in_head(error) if sent else _refused_headers()) from None
        finally:
            del outgoing.extensions["trace"]  # it refers back to the request, which makes a cycle
        return httpx.Response(
            answer.status,
            headers=answer.headers,
            stream=_Body(answer, self._end_request),
            extensions={"http_version": b"HTTP/2"},
        )

    def _end_request(self, is_whole: bool) -> None:
        if is_whole and self._http2.is_available() and not self._frames.is_going_away:
            self._pool.release(self._connection)
        else:
            self._pool.discard(self._connection)


class _Frames(httpcore.AsyncNetworkStream):
    """Hands httpcore one frame at a time, and keeps GOAWAY from it.

    With GOAWAY a server says which requests it will still answer, as nginx does on a connection's
    thousandth. httpcore would drop those answers.
    """

    def __init__(self, connection: Connection) -> None:
        self.stream_id = 0  # of the present request
        self.is_going_away = False
        self._connection = connection

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while True:
            await asyncio.sleep(0)  # or a flood of tiny frames would hold up the event loop
            header = await self._connection.receive_exactly(FRAME_HEADER_BYTES, timeout)
            if (length := int.from_bytes(header[:3])) > MAX_FRAME_BYTES:
                raise NotHttp("The answer is not HTTP/2.", header)
            payload = await self._connection.receive_exactly(length, timeout)
            if header[3] != GOAWAY:
                return header + payload
            self.is_going_away = True
            if int.from_bytes(payload[:4]) < self.stream_id:
                raise _Unsent

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if buffer and self._connection.is_open:  # or else the read that follows fails
            self._connection.send(buffer)

    async def aclose(self) -> None:
        self._connection.abort()


class _Body(httpx.AsyncByteStream):
    """Still compressed. Closing it frees the connection, which is kept if the body was read."""

    def __init__(self, answer: httpcore.Response, on_close: Callable[[bool], None]) -> None:
        self._answer = answer
        self._pieces = cast(AsyncGenerator[bytes], aiter(cast(Any, answer.stream)))
        self._on_close = on_close
        self._is_whole = False
        self._is_closed = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        try:
            return await anext(self._pieces)
        except StopAsyncIteration:
            self._is_whole = True
            raise
        except (_Unsent, *_PROTOCOL_ERRORS):
            raise BrokenBody("The body ended early, or its frames make no sense.") from None

    async def aclose(self) -> None:
        if self._is_closed:  # by now the connection may be serving another request
            return
        self._is_closed = True
        try:
            await self._pieces.aclose()
            await self._answer.aclose()
        finally:
            self._on_close(self._is_whole)


def _fault_in_head(error: Exception) -> httpx.RemoteProtocolError:
    """httpcore calls each of h2's errors local, even one in what the server sent."""
    if isinstance(error.__context__, h2.exceptions.DenialOfServiceError):
        return HeadTooLarge("The headers are over httpcore's limit.", "64 KiB of headers")
    return httpx.RemoteProtocolError("The server reset the request, or broke HTTP/2's rules.")


def _refused_headers() -> httpx.LocalProtocolError:
    return httpx.LocalProtocolError("HTTP/2 does not allow one of the request's headers.")
