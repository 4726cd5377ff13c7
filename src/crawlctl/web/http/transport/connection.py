"""One connection: a request's bytes go out, and the answer's are handed over as they came."""

import asyncio
import ssl
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import httpx

from crawlctl.web.http.errors import HeadCutShort, NoAnswer, TlsAborted
from crawlctl.web.http.heads import ResponseHead
from crawlctl.web.http.transport.head_reader import HeadReader

if TYPE_CHECKING:
    from crawlctl.web.http.transport.http2 import Http2Session

MAX_UNREAD_BYTES = 128 * 1024  # small, since every connection may be waiting for memory at once

_TLS_CLOSED = (ssl.SSLEOFError, ssl.SSLZeroReturnError)  # browsers do not insist on close_notify


def request_head(method: str, target: bytes, headers: Sequence[tuple[bytes, bytes]]) -> bytes:
    fields = b"".join([b"%b: %b\r\n" % header for header in headers])
    head = b"%b %b HTTP/1.1\r\n%b\r\n" % (method.encode(), target, fields)
    if not head.count(b"\r") == head.count(b"\n") == len(headers) + 2:
        raise httpx.LocalProtocolError("A header or the target holds a line break.")
    return head


class Connection(asyncio.Protocol):
    """Its methods raise httpx's exceptions. `patience` is the longest silence, in seconds."""

    # Requests are written to the topmost layer, but pausing and aborting act on TCP. A paused TLS
    # layer of uvloop's goes on reading, and drops what it holds when the server then closes.
    _tcp: asyncio.Transport
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.reused = False
        self.answered = False  # whether any byte has come since the last answer ended
        self.write_failed = False
        self.is_secure = False
        self.protocol: str | None = None  # what the last TLS handshake agreed on (ALPN)
        self.http2: Http2Session | None = None
        self._tls_error: ssl.SSLError | None = None
        self._idle = False
        self._unread = bytearray()
        self._ended = False
        self._was_reset = False
        self._arrival: asyncio.Future[None] | None = None

    @property
    def is_open(self) -> bool:
        return not (self._ended or self._transport.is_closing())

    def send(self, request: bytes) -> None:
        self._idle = False
        self._transport.write(request)
        self.write_failed = self._tcp.is_closing()

    async def receive_head(self, patience: float | None) -> tuple[ResponseHead, bytes]:
        """The head, and the bytes that came after it."""
        reader = HeadReader()
        while data := await self._next_bytes(patience):
            if whole := reader.feed(data):
                return whole
        self.raise_tls_error()
        if self.answered:
            raise HeadCutShort("The connection closed within the headers.")
        raise NoAnswer("The connection closed without an answer.")

    async def receive(self, patience: float | None) -> bytes:
        """The next bytes, or none once the server has closed in good order."""
        data = await self._next_bytes(patience)
        if not data and self._was_reset:
            raise httpx.ReadError("The connection was reset.")
        return data

    async def receive_exactly(self, size: int, patience: float | None = None) -> bytes:
        """For a few bytes: `size` is under MAX_UNREAD_BYTES."""
        while len(self._unread) < size:
            if self._ended:
                self.raise_tls_error()
                raise NoAnswer("The connection closed early.")
            if not self._tcp.is_closing():
                self._tcp.resume_reading()
            self._arrival = asyncio.get_running_loop().create_future()
            await (self._arrival if patience is None else _within(patience, self._arrival))
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def raise_tls_error(self) -> None:
        """If one ended the connection. TLS 1.3 refuses a client only after the handshake."""
        if self._tls_error:
            raise TlsAborted("TLS ended the connection.") from self._tls_error

    async def start_tls(self, context: ssl.SSLContext, server_name: str) -> None:
        """Add a layer of TLS, on TCP or within a tunnel. Raises OSError."""
        if self._unread:  # a TLS server never speaks first; OpenSSL would give the same reason
            error = ssl.SSLError()
            error.reason = "WRONG_VERSION_NUMBER"
            raise error
        self.answered = False
        secured = self.is_open and await asyncio.get_running_loop().start_tls(
            self._transport, self, context, server_hostname=server_name
        )
        if not secured:
            raise ConnectionResetError
        self._transport, self.is_secure = secured, True
        self.protocol = secured.get_extra_info("ssl_object").selected_alpn_protocol()

    def rest(self) -> bool:
        """The answer is read. Returns whether the connection can carry another request."""
        self.reused = self._idle = True
        self.answered = False
        if self.http2 and self.is_open:  # `receive_exactly` may have left it paused
            self._tcp.resume_reading()
        return self.is_open and not self._unread

    def abort(self) -> None:
        """Close at once. A graceful close could wait long for a TLS peer."""
        if not self._ended:
            self._was_reset = True  # or a reader could take this for the body's end
            self._end()
            self._tcp.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._idle:  # such as the 408 with which some servers end an idle connection
            self.abort()
            return
        self.answered = True
        self._unread += data
        if len(self._unread) > MAX_UNREAD_BYTES:
            self._tcp.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        if isinstance(exc, ssl.SSLError) and not isinstance(exc, _TLS_CLOSED):
            self._tls_error = exc
        self._was_reset |= isinstance(exc, ConnectionResetError) or self._tls_error is not None
        self._end()

    async def _next_bytes(self, patience: float | None) -> bytes:
        if not (self._unread or self._ended):
            self._arrival = asyncio.get_running_loop().create_future()
            await (self._arrival if patience is None else _within(patience, self._arrival))
        data = bytes(self._unread)
        self._unread.clear()
        if len(data) > MAX_UNREAD_BYTES and not self._tcp.is_closing():
            self._tcp.resume_reading()
        return data

    def _end(self) -> None:
        self._ended = True
        self._wake()

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)


async def _within(seconds: float, arrival: asyncio.Future[None]) -> None:
    try:
        async with asyncio.timeout(seconds):
            await arrival
    except TimeoutError:
        raise httpx.ReadTimeout("The server fell silent.") from None
