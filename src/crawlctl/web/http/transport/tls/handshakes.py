"""Trying a failed handshake again in a way that a browser would have tried at once."""

import asyncio
import math
import ssl
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

import httpx

from crawlctl.web.http.routes import OriginParts, Route
from crawlctl.web.http.transport.caches import Lru, SingleFlight
from crawlctl.web.http.transport.connection import Connection
from crawlctl.web.http.transport.tls.contexts import (
    HOSTNAME_MISMATCH,
    TlsSettings,
    chain_sent,
    new_context,
)
from crawlctl.web.http.transport.tls.issuers import ChainSearch, IssuerDownloads
from crawlctl.web.http.transport.tls.names import covers

MAX_RETRIES = 8  # for one connection
CACHED_CONTEXTS = 64
REMEMBERED_SERVERS = 1000  # only those that need more than the usual settings

# OpenSSL's codes for a failed verification.
_KEY_TOO_SMALL = frozenset({66, 67})
_NO_WAY_TO_A_ROOT = frozenset({2, 7, 9, 10, 19, 20, 21})  # an issuer is missing, wrong or expired

Connect = Callable[[ssl.SSLContext], Awaitable[Connection]]


class Handshakes:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        """`transport` downloads the intermediates that servers leave out."""
        self._downloads = IssuerDownloads(transport)
        self._contexts: SingleFlight[TlsSettings, ssl.SSLContext] = SingleFlight(
            CACHED_CONTEXTS, lambda _: math.inf
        )
        self._what_worked: Lru[tuple[OriginParts, TlsSettings], TlsSettings] = Lru(
            REMEMBERED_SERVERS
        )

    async def context(self, settings: TlsSettings) -> ssl.SSLContext:
        return await self._contexts.get(settings, lambda: asyncio.to_thread(new_context, settings))

    async def secure(
        self, connect: Connect, origin: OriginParts, usual: TlsSettings, issuer_route: Route
    ) -> Connection:
        """Calls `connect` until a handshake works, or raises the last one's error."""
        key = origin, usual
        if known := self._what_worked.get(key):
            with suppress(ssl.SSLError):  # the server may have a new certificate
                return await connect(await self.context(known))
            self._what_worked.forget(key)
        try:
            return await connect(await self.context(usual))
        except ssl.SSLError as error:
            connection, settings = await self._retry(connect, origin, usual, issuer_route, error)
        self._what_worked.put(key, settings)
        return connection

    def close(self) -> None:
        self._downloads.close()
        self._contexts.close()

    async def _retry(
        self,
        connect: Connect,
        origin: OriginParts,
        settings: TlsSettings,
        issuer_route: Route,
        error: ssl.SSLError,
    ) -> tuple[Connection, TlsSettings]:
        search = ChainSearch(lambda url: self._downloads.get(url, issuer_route))
        sent = chain_sent(error)
        async with aclosing(search.chains(sent)) as chains:
            for _ in range(MAX_RETRIES):
                code = getattr(error, "verify_code", None)
                if _has_small_key(error) and not settings.small_keys:
                    settings = replace(settings, small_keys=True)
                elif code == HOSTNAME_MISMATCH and not settings.browser_names:
                    if not (sent and covers(sent[0], origin.host.rstrip("."))):
                        break
                    settings = replace(settings, browser_names=True)
                elif code in _NO_WAY_TO_A_ROOT and (chain := await anext(chains, None)):
                    settings = replace(settings, intermediates=chain)
                else:
                    break
                try:
                    return await connect(await self.context(settings)), settings
                except ssl.SSLError as next_error:
                    error = next_error
        raise error


def _has_small_key(error: ssl.SSLError) -> bool:
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_code in _KEY_TOO_SMALL
    return getattr(error, "reason", None) == "DH_KEY_TOO_SMALL"
