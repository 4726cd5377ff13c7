"""Completing a chain that a server sent in part, from the URLs in its certificates.

A certificate may say where its issuer's is (RFC 5280, 4.2.2.1: "AIA"). All that is found here is
only a candidate: the next handshake verifies the chain, up to a root that was trusted before.
"""

import asyncio
import warnings
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

import httpx

from crawlctl.web.http.routes import Route
from crawlctl.web.http.transport.addresses import is_localhost
from crawlctl.web.http.transport.caches import SingleFlight
from crawlctl.web.http.transport.tls.contexts import is_intermediate

MAX_INTERMEDIATES = 4  # in one chain
MAX_DOWNLOADS = 5  # for one chain
MAX_CERTIFICATES = 16  # read from one download, or from one handshake
MAX_DOWNLOAD_BYTES = 64 * 1024
MAX_DOWNLOAD_SECONDS = 10.0
MAX_REDIRECTS = 3
CACHED_DOWNLOADS = 256
CACHE_SECONDS = 3600.0
FAILURE_CACHE_SECONDS = 60.0


@dataclass(frozen=True, slots=True)
class Certificate:
    der: bytes
    subject: str
    issuer: str
    issuer_urls: tuple[str, ...]
    is_current: bool

    @classmethod
    def parse(cls, der: bytes) -> Self | None:
        from cryptography import x509

        try:
            parsed = x509.load_der_x509_certificate(der)
            urls = [
                access.access_location.value
                for extension in parsed.extensions
                if isinstance(extension.value, x509.AuthorityInformationAccess)
                for access in extension.value
                if access.access_method == x509.oid.AuthorityInformationAccessOID.CA_ISSUERS
                and isinstance(access.access_location, x509.UniformResourceIdentifier)
            ]
            return cls(
                der,
                parsed.subject.rfc4514_string().casefold(),
                parsed.issuer.rfc4514_string().casefold(),
                tuple(url for url in urls if url.lower().startswith("http://")),
                parsed.not_valid_before_utc <= datetime.now(UTC) <= parsed.not_valid_after_utc,
            )
        except Exception:  # a malformed certificate raises errors of many kinds
            return None


Certificates = tuple[Certificate, ...]


class IssuerDownloads:
    """As in Chromium they use plain HTTP only, so that none needs a chain of its own."""

    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport
        self._cache: SingleFlight[tuple[str, Route], Certificates] = SingleFlight(
            CACHED_DOWNLOADS, lambda found: CACHE_SECONDS if found else FAILURE_CACHE_SECONDS
        )

    async def get(self, url: str, route: Route) -> Certificates:
        """The intermediates at a URL. There are none if anything goes wrong."""
        return await self._cache.get((url, route), lambda: self._download(url, route))

    def close(self) -> None:
        self._cache.close()

    async def _download(self, url: str, route: Route) -> Certificates:
        with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, TimeoutError):
            async with asyncio.timeout(MAX_DOWNLOAD_SECONDS):
                return _intermediates(_unpack(await self._fetch(httpx.URL(url), route)))
        return ()

    async def _fetch(self, url: httpx.URL, route: Route) -> bytes:
        for _ in range(1 + MAX_REDIRECTS):
            # The transport guards addresses, but leaves names to a proxy that resolves them.
            is_barred = is_localhost(url.raw_host.decode()) and not route.allow_private
            if url.scheme != "http" or is_barred:
                break
            request = httpx.Request(
                "GET", url, headers={"User-Agent": "crawlctl"}, extensions={"route": route}
            )
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if not response.has_redirect_location:
                    return await _body(response) if response.status_code == 200 else b""
                url = url.join(response.headers["location"])
        return b""


@dataclass(slots=True)
class ChainSearch:
    """A depth-first search for the ways from a server's certificate towards a root."""

    download: Callable[[str], Awaitable[Certificates]]
    _known: list[Certificate] = field(default_factory=list)
    _urls: set[str] = field(default_factory=set)
    _seen: set[Certificate] = field(default_factory=set)

    async def chains(self, sent: list[bytes]) -> AsyncGenerator[tuple[bytes, ...]]:
        """Intermediates to try. It downloads more only once the caller has found those wanting."""
        leaf = Certificate.parse(sent[0]) if sent else None
        if leaf and leaf.is_current:
            self._known += _intermediates(sent[1:])
            async for chain in self._above(leaf, (), has_failed=True):
                yield chain

    async def _above(
        self, child: Certificate, chain: tuple[bytes, ...], has_failed: bool
    ) -> AsyncGenerator[tuple[bytes, ...]]:
        """`has_failed`: so far this is the way that OpenSSL took by itself."""
        if len(chain) == MAX_INTERMEDIATES:
            return
        for url in (None, *child.issuer_urls):  # first among those at hand
            if url:
                if url in self._urls or len(self._urls) == MAX_DOWNLOADS:
                    continue
                self._urls.add(url)
                self._known += await self.download(url)
                has_failed = False
            for issuer in [each for each in self._known if each.subject == child.issuer]:
                if issuer in self._seen:
                    continue
                self._seen.add(issuer)
                if not has_failed:
                    yield (*chain, issuer.der)
                async for longer in self._above(issuer, (*chain, issuer.der), has_failed):
                    yield longer
                has_failed = False


async def _body(response: httpx.Response) -> bytes:
    assert isinstance(response.stream, httpx.AsyncByteStream)
    body = bytearray()
    async for piece in response.stream:
        body += piece
        if len(body) > MAX_DOWNLOAD_BYTES:
            return b""
    return bytes(body)


def _unpack(body: bytes) -> list[bytes]:
    """CAs publish DER, PEM and PKCS#7, under any Content-Type."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    readers: list[Callable[[bytes], list[x509.Certificate]]] = [
        lambda der: [x509.load_der_x509_certificate(der)],
        x509.load_pem_x509_certificates,
        pkcs7.load_der_pkcs7_certificates,
        pkcs7.load_pem_pkcs7_certificates,
    ]
    for read in readers:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it warns of BER
            return [each.public_bytes(Encoding.DER) for each in read(body)]
    return []


def _intermediates(ders: list[bytes]) -> Certificates:
    parsed = (Certificate.parse(der) for der in ders[:MAX_CERTIFICATES] if is_intermediate(der))
    return tuple(each for each in parsed if each and each.is_current)
