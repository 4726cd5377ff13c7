"""Opening and keeping connections: TCP, TLS and proxy tunnels, on aiohttp's connector."""

import asyncio
import os
import ssl
from base64 import b64encode
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import cast
from urllib.parse import unquote_to_bytes

from aiohttp import ClientRequest, ClientTimeout, SocketFactoryType, TCPConnector
from aiohttp.connector import Connection
from yarl import URL

from crawlctl.web.http.addresses import PrivateAddress, Resolver, is_private, public_socket
from crawlctl.web.http.wire import Wire

MAX_IDLE_CONNECTIONS = 512
MAX_IDLE_SECONDS = 30.0
DNS_CACHE_SECONDS = 300
DNS_CACHE_HOSTS = 10_000

_NO_TIMEOUT = ClientTimeout()  # the caller's deadline covers connecting


@dataclass(frozen=True, slots=True)
class Route:
    """How to reach an origin."""

    origin: str
    allow_private: bool
    proxy: str | None
    ca_pem: str | None

    @property
    def host(self) -> str:
        return self.origin.partition("://")[2]


@dataclass(frozen=True, slots=True)
class Proxy:
    url: URL  # without credentials, so that no message can hold them
    authorization: str | None


@lru_cache(maxsize=64)
def parse_proxy(proxy: str) -> Proxy:
    url = URL(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise ValueError("not an http(s) proxy")
    credentials = f"{url.raw_user or ''}:{url.raw_password or ''}"
    return Proxy(url.origin(), basic_authorization(credentials) if credentials != ":" else None)


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


def wire_of(connection: Connection) -> Wire:
    return cast(Wire, connection.protocol)


class _Connector(TCPConnector):
    def __init__(self, resolver: Resolver, socket_factory: SocketFactoryType | None) -> None:
        super().__init__(
            limit=0,
            resolver=resolver,
            socket_factory=socket_factory,
            keepalive_timeout=MAX_IDLE_SECONDS,
            ttl_dns_cache=DNS_CACHE_SECONDS,
            dns_cache_max_size=DNS_CACHE_HOSTS,
        )
        self._factory = partial(Wire, loop=asyncio.get_running_loop())  # type: ignore[assignment]


class ConnectionPool:
    """Connections by route. One opened with more trust is never handed to a route with less."""

    def __init__(self) -> None:
        self._resolver = Resolver()
        self._anywhere = _Connector(self._resolver, None)
        self._public_only = _Connector(self._resolver, public_socket)
        self._idle: OrderedDict[Wire, None] = OrderedDict()
        self._tls_context = lru_cache(maxsize=64)(_tls_context)
        self._dial_plan = lru_cache(maxsize=1024)(self._make_dial_plan)

    async def acquire(self, route: Route, *, fresh: bool) -> Connection:
        plan = self._dial_plan(route)
        if route.proxy and not route.allow_private and is_private(plan.url.raw_host or ""):
            raise PrivateAddress
        # The user chose the proxy, so it may be at any address.
        connector = self._anywhere if route.allow_private or route.proxy else self._public_only
        while True:
            connection = await connector.connect(plan, [], _NO_TIMEOUT)
            wire = wire_of(connection)
            self._idle.pop(wire, None)
            if not (fresh and wire.reused):
                return connection
            self.discard(connection)

    def release(self, connection: Connection) -> None:
        """Keep a connection whose answer was read, if it can carry another request."""
        wire = wire_of(connection)
        if wire.should_close:
            self.discard(connection)
            return
        wire.rest()
        connection.release()
        self._idle[wire] = None
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            self._idle.popitem(last=False)[0].abort()

    def discard(self, connection: Connection) -> None:
        if connection.protocol is not None:
            connection.protocol.abort()  # a graceful close could wait long for a TLS peer
        connection.close()

    async def close(self) -> None:
        await self._anywhere.close()
        await self._public_only.close()
        await self._resolver.close()

    def _make_dial_plan(self, route: Route) -> ClientRequest:
        """aiohttp takes the place to connect to in the form of a request. It is never sent."""
        proxy = parse_proxy(route.proxy) if route.proxy else None
        secure = route.origin.startswith("https:") or (proxy and proxy.url.scheme == "https")
        # aiohttp would add Host on first use, and so change the key of the pooled connection.
        proxy_headers = {"Host": route.host}
        if proxy and proxy.authorization:
            proxy_headers["Proxy-Authorization"] = proxy.authorization
        return ClientRequest(
            "GET",
            URL(route.origin, encoded=True),
            headers={"Host": route.host},
            loop=asyncio.get_running_loop(),
            ssl=self._tls_context(route.ca_pem) if secure else True,
            proxy=proxy.url if proxy else None,
            proxy_headers=proxy_headers if proxy else None,
        )


def _tls_context(ca_pem: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # browsers accept such certificates
    context.set_alpn_protocols(["http/1.1"])
    if os.environ.get("SSL_CERT_FILE"):  # OpenSSL reads it in place of the system's file
        with suppress(OSError):
            context.load_verify_locations(ssl.get_default_verify_paths().openssl_cafile)
    if ca_pem:
        # Bundles have comments in any script, and `cadata` must be ASCII.
        context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())
    return context
