"""One GET, written at the moment of its slot, with every size and wait bounded.

aiohttp opens and pools the connections and takes bodies apart. Its session is not used: that cannot
wait between connecting and writing, drops a bare `?`, and repeats requests on its own.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Self

from aiohttp import ClientError, StreamReader
from aiohttp.http import HttpProcessingError

from crawlctl.rules.errors import PermanentFailure, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.web import failures
from crawlctl.web.connections import (
    ConnectionPool,
    Route,
    basic_authorization,
    parse_proxy,
    wire_of,
)
from crawlctl.web.decompress import (
    ACCEPT_ENCODING,
    Ending,
    decompress,
    encoded_limit,
    known_codings,
)
from crawlctl.web.heads import Head, HeadTooLarge, NotHttp
from crawlctl.web.wire import Wire

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
# Outside 2xx the status is the answer, so little is spent on the body.
MAX_ERROR_BODY_BYTES = 64 * 1024
MAX_ERROR_BODY_SECONDS = 2.0
# Only connections that closed before the request reached them are replaced.
MAX_CONNECTIONS_PER_REQUEST = 3

_URL = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#]*)([^#]*)")
_LINE_BREAK = re.compile(r"[\0\r\n]")
_NETWORK_ERRORS = (OSError, ClientError, HttpProcessingError, NotHttp, HeadTooLarge)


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
            except (*_NETWORK_ERRORS, ValueError) as error:
                raise failures.connect_failure(error, exchange.route, request.timeout) from None
            time_left -= time.monotonic() - started

            try:
                wire = wire_of(connection)
                wire.set_response_params(read_until_eof=True, auto_decompress=False)
                await slot()
                started = time.monotonic()
                response = await exchange.run(wire, time_left)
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
        if wire.is_connected() and wire.transport is not None:
            if wire.reused:
                wire.expect_answer()
            wire.transport.write(self._message())
        elif not wire.answered:
            return None
        written = time.monotonic()

        try:
            async with asyncio.timeout(time_left):
                _, stream = await wire.read()
        except _NETWORK_ERRORS as error:
            if wire.reused and not wire.answered and not isinstance(error, TimeoutError):
                return None
            raise failures.head_failure(
                error, self.route, self._request.timeout, wire.answered
            ) from None
        head = wire.head
        assert head is not None
        if head.status == 407 and self._forwarded:
            raise failures.proxy_refusal(head.status, self.route)

        time_left -= time.monotonic() - written
        if not self._request.read_body:
            body = b""
            wire.force_close()
        elif 200 <= head.status < 300:
            body = await self._page(wire, head, stream, time_left)
        else:
            body = await self._error_page(wire, head, stream, time_left)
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

    async def _page(self, wire: Wire, head: Head, stream: StreamReader, seconds: float) -> bytes:
        request, host = self._request, self.route.host
        if wire.lengths_conflict:
            raise TransientFailure(
                Reason.BAD_RESPONSE, f"{host} sent Content-Length headers that disagree."
            )
        codings = known_codings(head.tokens("content-encoding"))
        limit = encoded_limit(request.max_bytes) if codings else request.max_bytes
        if request.overflow == "fail" and (wire.length or 0) > limit:
            raise self._too_large()

        raw, error = await _read(wire, stream, limit, seconds)
        if error is not None:
            raise failures.body_failure(error, self.route, request.timeout)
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
        if ending is Ending.CUT_SHORT or (ending is Ending.FLUSHED and wire.ends_at_close):
            raise failures.body_failure(EOFError(), self.route, request.timeout)
        return body

    async def _error_page(
        self, wire: Wire, head: Head, stream: StreamReader, seconds: float
    ) -> bytes:
        """Whatever of the body comes quickly and decodes."""
        limit = min(self._request.max_bytes, MAX_ERROR_BODY_BYTES)
        raw, _ = await _read(wire, stream, limit, min(seconds, MAX_ERROR_BODY_SECONDS))
        body, _ = decompress(raw, known_codings(head.tokens("content-encoding")), limit)
        return body[:limit]

    def _too_large(self) -> VisitError:
        return PermanentFailure(
            Reason.BODY_TOO_LARGE,
            f"The body from {self.route.host} is over {self._request.max_bytes:,} bytes "
            "(see --max-page-size).",
        )


async def _read(
    wire: Wire, stream: StreamReader, limit: int, seconds: float
) -> tuple[bytes, Exception | None]:
    """The body up to its end or just past `limit`, and the error if one came first."""
    body = bytearray()
    failure: Exception | None = None
    try:
        async with asyncio.timeout(seconds):
            while len(body) <= limit and (piece := await stream.readany()):
                body += piece
    except _NETWORK_ERRORS as error:
        failure = error
    if failure is not None or len(body) > limit:
        wire.force_close()
    elif wire.ends_at_close and wire.was_reset:
        failure = ConnectionResetError()
    return bytes(body), failure
