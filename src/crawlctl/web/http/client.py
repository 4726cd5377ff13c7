"""One request through an httpx transport, in its slot, with every size and wait bounded.

The transport is called directly. `httpx.AsyncClient` would add much CPU to each request, and it
raises on a Location that it cannot parse even when it follows no redirect.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, Self

import httpx

from crawlctl.web.http.bodies import (
    MAX_ARCHIVED_ERROR_BYTES,
    MAX_ERROR_BODY_BYTES,
    Reserve,
    read_error_page,
    read_page,
)
from crawlctl.web.http.decompress import ACCEPT_ENCODING
from crawlctl.web.http.failures import Failures
from crawlctl.web.http.heads import ResponseHead, header_bytes
from crawlctl.web.http.routes import Route, basic_authorization
from crawlctl.web.http.slots import RequestProgress, Slot, Stage
from crawlctl.web.http.transport.default import DefaultTransport

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

_URL = re.compile(r"(https?://)(?:([^/?#]*)@)?([^/?#]*)/?([^#]*)")
_LINE_BREAK = re.compile(r"[\0\r\n]")
# nginx completes the handshake without a good client certificate, and answers with these pages.
_NGINX_REFUSES_CLIENT = re.compile(
    rb"<title>400 (No required SSL certificate was sent|The SSL certificate error)</title>"
)
_NO_BODY = httpx.ByteStream(b"")

Headers = list[tuple[str, str]]


@dataclass(slots=True)
class Request:
    url: str  # already normal; sent byte for byte
    headers: Headers  # Host, Accept and Accept-Encoding are added unless given
    timeout: float  # for connecting and the whole response, but not for the slot
    max_bytes: int  # after decompression
    allow_private: bool
    proxy: str | None = None
    ca_pem: str | None = None  # trusted as well as the system's CAs and SSL_CERT_FILE
    insecure: bool = False
    client_pem: str | None = field(default=None, repr=False)  # a certificate and its key
    overflow: Literal["fail", "cut"] = "fail"  # "cut" keeps the first max_bytes
    read_body: bool = True
    archives_errors: bool = False  # so more is read of a body outside 2xx
    reserve: Reserve | None = None
    body: bytes | None = None
    method: str | None = None  # by default GET, or POST if there is a body
    # Asked in the slot, since a site may renew a cookie while a request waits for its turn.
    latest_cookie: Callable[[], str | None] | None = None


@dataclass(slots=True)
class Response:
    status: int
    phrase: str
    http_version: str  # such as "HTTP/1.1"
    headers: Headers  # lower-case names, in order; no NUL or lone surrogate
    body: bytes  # decompressed
    request_headers: Headers  # as sent, less the proxy's credentials
    elapsed: float  # seconds from the write to the last byte
    location: str | None  # unresolved
    is_cut: bool = False  # outside 2xx, only so much of a body is read as comes quickly

    def header(self, name: str) -> str | None:
        """The first value of a header."""
        name = name.lower()
        return next((value for key, value in self.headers if key == name), None)


class HttpClient:
    """One for each worker process. It follows no redirect and keeps no cookie.

    Deadlines, size limits, decompression and typed failures hold with any `transport`. A transport
    has two duties, which DefaultTransport describes: to await the `slot` extension just before it
    writes, and to keep to the `route`. httpx's own do the first, through `trace`, but know no
    route: they take their proxy and CAs when they are made, and dial any address.
    """

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._transport = transport or DefaultTransport()
        self._skipped_a_slot = False

    async def __aenter__(self) -> Self:
        await self._transport.__aenter__()
        return self

    async def __aexit__(self, *exc_info: Any) -> None:
        await self._transport.__aexit__(*exc_info)

    async def fetch(self, request: Request, slot: Slot) -> Response:
        """Connect, await `slot`, and write at once. Raises a VisitError, or what `slot` raised.

        When the server had already closed the connection, another is opened and `slot` is awaited
        again.
        """
        if self._skipped_a_slot:
            raise self._slot_skipped()
        parts = _URL.match(request.url)
        if parts is None:
            raise ValueError("a request needs a normal http(s) URL")
        scheme, userinfo, host, path = parts.groups()
        headers = _headers(request, host, userinfo)
        failures = Failures(host, request.timeout, request.proxy, bool(request.client_pem))

        async def slot_with_cookie() -> None:
            await slot()
            cookie = request.latest_cookie and request.latest_cookie()
            if cookie and ("Cookie", cookie) not in headers:
                headers[:] = [header for header in headers if header[0].lower() != "cookie"]
                headers.append(("Cookie", _LINE_BREAK.sub(" ", cookie)))
                outgoing.headers = httpx.Headers(_encoded(headers))

        progress = RequestProgress(slot_with_cookie, request.timeout)
        outgoing = self._httpx_request(request, scheme + host, f"/{path}", headers, progress)

        try:
            async with progress.deadline:
                answer = await self._transport.handle_async_request(outgoing)
                try:
                    if progress.stage is not Stage.SENT:
                        self._skipped_a_slot = True
                        raise self._slot_skipped()
                    progress.stage = Stage.ANSWERED
                    head = ResponseHead.of(answer)
                    body, is_cut = await _read_body(request, answer, head, failures, progress)
                finally:
                    await answer.aclose()
        except (httpx.TransportError, TimeoutError) as error:
            if progress.stage is Stage.IN_SLOT:
                raise
            raise failures.at(progress.stage, error) from None
        finally:
            outgoing.extensions = {}  # the slot refers back to the request, which makes a cycle
        if head.status == 400 and scheme == "https://" and _NGINX_REFUSES_CLIENT.search(body):
            raise failures.client_certificate()
        return Response(
            status=head.status,
            phrase=head.phrase,
            http_version=head.http_version,
            headers=head.headers,
            body=body,
            request_headers=headers,
            elapsed=time.monotonic() - progress.sent_at,
            location=head.location,
            is_cut=is_cut,
        )

    def _httpx_request(
        self,
        request: Request,
        origin: str,
        target: str,
        headers: Headers,
        progress: RequestProgress,
    ) -> httpx.Request:
        route = Route(
            request.allow_private,
            request.proxy,
            request.ca_pem,
            request.insecure,
            request.client_pem,
        )
        extensions = {"slot": progress.slot, "trace": progress.trace, "route": route}
        url, raw_target = _origin_url(origin), target.encode(errors="replace")
        # Parsing each whole URL would add a fifth to the client's CPU, and ours needs no such URL.
        if type(self._transport) is not DefaultTransport:
            with suppress(httpx.InvalidURL):  # such as one over 64 KiB
                url = httpx.URL(origin + target)
        # Only where the URL gives other bytes, because httpx's own proxies mishandle `target`.
        if url.raw_path != raw_target:
            extensions["target"] = raw_target
        return httpx.Request(
            request.method or ("GET" if request.body is None else "POST"),
            url,
            headers=_encoded(headers),
            # Given a stream, httpx adds no header of its own.
            stream=httpx.ByteStream(request.body) if request.body else _NO_BODY,
            extensions=extensions,
        )

    def _slot_skipped(self) -> RuntimeError:
        return RuntimeError(
            f"{type(self._transport).__name__} sent a request outside its slot, and gets no more; "
            "it must await request.extensions['slot']() just before it writes."
        )


@lru_cache(maxsize=4096)
def _origin_url(origin: str) -> httpx.URL:
    return httpx.URL(origin)


def _headers(request: Request, host: str, userinfo: str | None) -> Headers:
    defaults = [("Accept", ACCEPT), ("Accept-Encoding", ACCEPT_ENCODING)]
    if userinfo:
        defaults.append(("Authorization", basic_authorization(userinfo)))
    if request.body is not None:
        defaults.append(("Content-Length", str(len(request.body))))
    given = {name.lower() for name, _ in request.headers}
    headers = [] if "host" in given else [("Host", host)]
    headers += [(name, _LINE_BREAK.sub(" ", value)) for name, value in request.headers]
    headers += [header for header in defaults if header[0].lower() not in given]
    return headers


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), header_bytes(value)) for name, value in headers]


async def _read_body(
    request: Request,
    answer: httpx.Response,
    head: ResponseHead,
    failures: Failures,
    progress: RequestProgress,
) -> tuple[bytes, bool]:
    if not request.read_body:
        return b"", False

    async def reserve(size: int) -> None:
        if request.reserve:
            await progress.excuse(request.reserve(size))

    if 200 <= head.status < 300:
        may_cut = request.overflow == "cut"
        body = await read_page(
            answer, head, failures, reserve, max_bytes=request.max_bytes, may_cut=may_cut
        )
        return body, False
    most = MAX_ARCHIVED_ERROR_BYTES if request.archives_errors else MAX_ERROR_BODY_BYTES
    limit = min(request.max_bytes, most)
    if (size := min(limit, max(head.body_lengths(), default=limit))) > MAX_ERROR_BODY_BYTES:
        await reserve(size)
    seconds = progress.deadline.stop()  # the status is in, so running out of time is no failure
    return await read_error_page(answer, head, limit=limit, seconds=seconds)
