"""One exchange in HTTP/1.1: await the slot, write, and stream the answer.

httpx's own costs several times the CPU for each request, and refuses answers that browsers read,
such as a bare line feed in a chunk or a header line with no colon.
"""

from typing import Self

import httpx

from crawlctl.web.http.errors import BrokenBody, LengthsConflict
from crawlctl.web.http.routes import OriginParts, Route
from crawlctl.web.http.transport.body_reader import BodyReader
from crawlctl.web.http.transport.connection import Connection, request_head
from crawlctl.web.http.transport.pool import ConnectionPool, Key


async def exchange(
    connection: Connection,
    request: httpx.Request,
    key: Key,
    pool: ConnectionPool,
    patience: float | None,
) -> httpx.Response | None:
    """None means that the server had closed the connection before the request was written."""
    body = await _framed_body(request)
    if slot := request.extensions.get("slot"):
        await slot()
    if connection.is_open:
        connection.send(_message(request, body, *key))
    elif not connection.answered:  # an overloaded server may answer unasked, and close
        connection.raise_tls_error()
        return None
    head, start = await connection.receive_head(patience)
    reader = BodyReader(head, request.method)
    reader.feed(start)
    return httpx.Response(
        head.status,
        headers=head.fields,
        stream=_Body(pool, connection, reader, patience),
        extensions={"http_version": head.http_version.encode(), "reason_phrase": head.raw_phrase},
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


def _message(request: httpx.Request, body: bytes, origin: OriginParts, route: Route) -> bytes:
    target: bytes = request.extensions.get("target") or request.url.raw_path
    headers = request.headers.raw
    if proxy := route.forwarder(origin):
        target = str(origin).encode() + target
        headers += proxy.headers
    return request_head(request.method, target, headers) + body


async def _framed_body(request: httpx.Request) -> bytes:
    names = {name.lower() for name, _ in request.headers.raw}
    if b"transfer-encoding" in names:
        body = await request.aread()
        return (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
    return await request.aread() if b"content-length" in names else b""
