"""One GET, written at the moment of its slot, with every size and wait bounded.

aiohttp opens and pools the connections. Its session is not used: that cannot wait between
connecting and writing, drops a bare `?`, and repeats requests on its own.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

from aiohttp import ClientError
from aiohttp.http import HttpProcessingError

from crawlctl.rules.errors import PermanentFailure, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http import failures
from crawlctl.web.http.connections import (
    ConnectionPool,
    Route,
    basic_authorization,
    parse_proxy,
    wire_of,
)
from crawlctl.web.http.decompress import (
    ACCEPT_ENCODING,
    Ending,
    decompress,
    encoded_limit,
    known_codings,
)
from crawlctl.web.http.framing import BodyReader, BrokenBody
from crawlctl.web.http.heads import HeadReader, HeadTooLarge, NotHttp, ResponseHead
from crawlctl.web.http.wire import Wire

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
# Outside 2xx the status is the answer, so little is spent on the body.
MAX_ERROR_BODY_BYTES = 64 * 1024
MAX_ERROR_BODY_SECONDS = 2.0
# Only connections that closed before the request reached them are replaced.
MAX_CONNECTIONS_PER_REQUEST = 3

_URL = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#]*)([^#]*)")
_LINE_BREAK = re.compile(r"[\0\r\n]")
_CONNECT_ERRORS = (OSError, ValueError, ClientError, HttpProcessingError)


@dataclass(slots=True)
class Request:
    url: str  # already normal; sent byte for byte
    headers: list[tuple[str, str]]  # Host, Accept and Accept-Encoding are added unless given
    timeout: float  # for connecting and the whole response, but not for the slot
    max_bytes: int  # after decompression
    allow_private: bool
    proxy: str | None = None
    ca_pem: str | None = None  # trusted as well as the system's CAs and SSL_CERT_FILE
    overflow: Literal["fail", "cut"] = "fail"  # "cut" keeps the first max_bytes
    read_body: bool = True


@dataclass(slots=True)
class Response:
    status: int
    phrase: str
    http_version: str  # "HTTP/1.0" or "HTTP/1.1"
    headers: list[tuple[str, str]]  # lower-case names, in order; no NUL or lone surrogate
    body: bytes  # decompressed
    request_headers: list[tuple[str, str]]  # as sent, less the proxy's credentials
    elapsed: float  # seconds from the write to the last byte
    location: str | None  # unresolved

    def header(self, name: str) -> str | None:
        """The first value of a header."""
        name = name.lower()
        return next((value for key, value in self.headers if key == name), None)


class HttpClient:
    """One for each worker process. It follows no redirect and keeps no cookie."""

    async def __aenter__(self) -> Self:
        self._pool = ConnectionPool()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._pool.close()

    async def get(self, request: Request, slot: Callable[[], Awaitable[None]]) -> Response:
        """Connect, await `slot`, and write at once. Raises a VisitError, or what `slot` raised.

        When the server had already closed the connection, another is opened and `slot` is awaited
        again.
        """
        exchange = _Exchange(request)
        time_left = request.timeout
        for tries in range(1, MAX_CONNECTIONS_PER_REQUEST + 1):
            started = time.monotonic()
            try:
                async with asyncio.timeout(time_left):
                    connection = await self._pool.acquire(exchange.route, fresh=tries > 1)
            except _CONNECT_ERRORS as error:
                raise failures.connect_failure(error, exchange.route, request.timeout) from None
            time_left -= time.monotonic() - started

            try:
                await slot()
                started = time.monotonic()
                response = await exchange.run(wire_of(connection), time_left)
            except BaseException:
                self._pool.discard(connection)
                raise
            if response is not None:
                self._pool.release(connection)
                return response
            self._pool.discard(connection)
            time_left -= time.monotonic() - started
        raise failures.head_failure(ConnectionError(), exchange.route, request.timeout, False)


class _Exchange:
    """A request's bytes, and the reading of its answer."""

    def __init__(self, request: Request) -> None:
        parts = _URL.match(request.url)
        if parts is None:
            raise ValueError("a request needs a normal http(s) URL")
        scheme, userinfo, host, self._target = parts.groups()
        self.route = Route(scheme + host, request.allow_private, request.proxy, request.ca_pem)
        self._request = request
        self._forwarded = bool(request.proxy) and scheme == "http://"

        defaults = [("Accept", ACCEPT), ("Accept-Encoding", ACCEPT_ENCODING)]
        if userinfo:
            defaults.append(("Authorization", basic_authorization(userinfo)))
        given = {name.lower() for name, _ in request.headers}
        self._headers = [] if "host" in given else [("Host", host)]
        self._headers += [(name, _LINE_BREAK.sub(" ", value)) for name, value in request.headers]
        self._headers += [header for header in defaults if header[0].lower() not in given]

    async def run(self, wire: Wire, time_left: float) -> Response | None:
        """Write without suspending first. None means that the connection was already closed."""
        if wire.is_connected():
            wire.send(self._message())
        elif not wire.answered:
            return None
        written = time.monotonic()

        try:
            async with asyncio.timeout(time_left):
                head, start = await _read_head(wire)
        except (OSError, NotHttp, HeadTooLarge) as error:
            if wire.reused and not wire.answered and not isinstance(error, TimeoutError):
                return None
            raise failures.head_failure(
                error, self.route, self._request.timeout, wire.answered
            ) from None
        if head.status == 407 and self._forwarded:
            raise failures.proxy_refusal(head.status, self.route)

        time_left -= time.monotonic() - written
        reader = BodyReader(head)
        if not self._request.read_body:
            body = b""
        elif 200 <= head.status < 300:
            body = await self._page(wire, head, reader, start, time_left)
        else:
            body = await self._error_page(wire, head, reader, start, time_left)
        if not (self._request.read_body and reader.leaves_connection_usable):
            wire.force_close()
        return Response(
            status=head.status,
            phrase=head.phrase,
            http_version=head.http_version,
            headers=head.headers,
            body=body,
            request_headers=self._headers,
            elapsed=time.monotonic() - written,
            location=head.location,
        )

    def _message(self) -> bytes:
        target, headers = self._target, self._headers
        if not target.startswith("/"):
            target = "/" + target
        if self._forwarded:
            target = self.route.origin + target
            if authorization := parse_proxy(self.route.proxy or "").authorization:
                headers = [*headers, ("Proxy-Authorization", authorization)]
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers])
        return f"GET {target} HTTP/1.1\r\n{lines}\r\n".encode(errors="replace")

    async def _page(
        self, wire: Wire, head: ResponseHead, reader: BodyReader, start: bytes, seconds: float
    ) -> bytes:
        request, host = self._request, self.route.host
        if reader.lengths_conflict:
            raise TransientFailure(
                Reason.BAD_RESPONSE, f"{host} sent Content-Length headers that disagree."
            )
        codings = known_codings(head.tokens("content-encoding"))
        limit = encoded_limit(request.max_bytes) if codings else request.max_bytes
        if request.overflow == "fail" and (reader.length or 0) > limit:
            raise self._too_large()

        try:
            await _read_body(wire, reader, start, limit, seconds)
        except (OSError, BrokenBody) as error:
            raise failures.body_failure(error, self.route, request.timeout) from None
        raw = bytes(reader.body)
        body, ending = decompress(raw, codings, request.max_bytes)
        if ending is Ending.CORRUPT:
            label = ", ".join(dict.fromkeys(codings))
            raise PermanentFailure(
                Reason.BAD_ENCODING, f"The body from {host} is labelled {label} but is not that."
            )
        if ending is Ending.OVER_LIMIT or len(raw) > limit:
            if request.overflow == "fail":
                raise self._too_large()
            return body[: request.max_bytes]
        if ending is Ending.CUT_SHORT or (ending is Ending.FLUSHED and reader.ends_at_close):
            raise failures.body_failure(EOFError(), self.route, request.timeout)
        return body

    async def _error_page(
        self, wire: Wire, head: ResponseHead, reader: BodyReader, start: bytes, seconds: float
    ) -> bytes:
        """Whatever of the body comes quickly and decodes."""
        limit = min(self._request.max_bytes, MAX_ERROR_BODY_BYTES)
        with suppress(OSError, BrokenBody):
            await _read_body(wire, reader, start, limit, min(seconds, MAX_ERROR_BODY_SECONDS))
        codings = known_codings(head.tokens("content-encoding"))
        body, _ = decompress(bytes(reader.body), codings, limit)
        return body[:limit]

    def _too_large(self) -> VisitError:
        return PermanentFailure(
            Reason.BODY_TOO_LARGE,
            f"The body from {self.route.host} is over {self._request.max_bytes:,} bytes "
            "(see --max-page-size).",
        )


async def _read_head(wire: Wire) -> tuple[ResponseHead, bytes]:
    """The head, and the start of the body."""
    reader = HeadReader()
    while data := await wire.receive():
        if whole := reader.feed(data):
            return whole
    raise ConnectionError


async def _read_body(
    wire: Wire, reader: BodyReader, start: bytes, limit: int, seconds: float
) -> None:
    """Feed the reader up to the body's end, or just past `limit`."""
    reader.feed(start)
    if reader.whole:
        return
    async with asyncio.timeout(seconds):
        while not reader.whole and len(reader.body) <= limit:
            if data := await wire.receive():
                reader.feed(data)
            else:
                reader.feed_close()
