"""Opening a connection: the private-address guard, TCP by happy eyeballs, a tunnel, and TLS."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from aiohappyeyeballs import AddrInfoType, pop_addr_infos_interleave, start_connection

from crawlctl.web.http.errors import PrivateAddress, ProxyUnreachable, SocksRefusal
from crawlctl.web.http.routes import OriginParts, Proxy, Route, parse_proxy
from crawlctl.web.http.transport.addresses import Resolver, is_localhost, is_private
from crawlctl.web.http.transport.connection import Connection
from crawlctl.web.http.transport.tls.contexts import TlsSettings
from crawlctl.web.http.transport.tls.handshakes import Handshakes
from crawlctl.web.http.transport.tunnels import open_tunnel

NEXT_ADDRESS_SECONDS = 0.25  # an address's head start over the next (RFC 8305)
MAX_ADDRESSES_BY_SOCKS = 4  # tried in turn


class Dialer:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        """`transport` downloads the intermediates that servers leave out."""
        self._resolver = Resolver()
        self._handshakes = Handshakes(transport)

    async def dial(self, origin: OriginParts, route: Route, http2: bool = False) -> Connection:
        """Raises httpx's exceptions. A ConnectError has the system's error as its cause."""
        try:
            return await self._dial(origin, route, http2)
        except (OSError, ValueError) as error:
            raise httpx.ConnectError(f"Could not connect to {origin}.") from error

    def close(self) -> None:
        self._resolver.close()
        self._handshakes.close()

    async def _dial(self, origin: OriginParts, route: Route, http2: bool) -> Connection:
        proxy = parse_proxy(route.proxy) if route.proxy else None
        if proxy and proxy.resolves_names:  # so only a literal address can be checked
            hosts = [origin.host]
        else:
            hosts = await self._resolver.resolve(origin.host)
        # Only the addresses checked here are dialled, so no later DNS answer can slip past.
        allowed = [host for host in hosts if route.allow_private or not is_private(host)]
        if not allowed:
            raise PrivateAddress(f"{origin} is at a private address.")

        async def connect(tls: ssl.SSLContext | None) -> Connection:
            if proxy:
                return await self._through(proxy, route, origin, allowed, tls)
            return await _direct(origin, allowed, tls)

        if origin.scheme == "http":
            return await connect(None)
        settings = TlsSettings(route.ca_pem, route.insecure, route.client_pem, http2)
        # Leave to crawl a public site is no leave to go wherever its certificate points.
        is_inside = route.allow_private and all(is_private(h) or is_localhost(h) for h in allowed)
        issuer_route = Route(is_inside, route.proxy, route.ca_pem)
        return await self._handshakes.secure(connect, origin, settings, issuer_route)

    async def _through(
        self,
        proxy: Proxy,
        route: Route,
        origin: OriginParts,
        hosts: list[str],
        tls: ssl.SSLContext | None,
    ) -> Connection:
        async def connect(host: str) -> Connection:
            connection = await self._reach(proxy, route.ca_pem)
            with _aborted_on_failure(connection):
                if tls or proxy.is_socks:
                    await open_tunnel(connection, proxy, origin._replace(host=host))
                if tls:
                    await connection.start_tls(tls, _server_name(origin))
            return connection

        *others, last = hosts[:MAX_ADDRESSES_BY_SOCKS]
        for host in others:
            try:
                return await connect(host)
            except SocksRefusal as refusal:
                if not refusal.of_target:
                    raise
        return await connect(last)

    async def _reach(self, proxy: Proxy, ca_pem: str | None) -> Connection:
        """The user chose the proxy, so it may be at any address. It is always verified."""
        try:
            is_secure = proxy.origin.scheme == "https"
            tls = await self._handshakes.context(TlsSettings(ca_pem)) if is_secure else None
            return await _direct(proxy.origin, await self._resolver.resolve(proxy.origin.host), tls)
        except OSError as error:
            raise ProxyUnreachable(f"Could not connect to the proxy {proxy.origin}.") from error


async def _direct(
    origin: OriginParts, addresses: list[str], tls: ssl.SSLContext | None
) -> Connection:
    candidates = [_candidate(address, origin.port) for address in addresses]
    if tls is None:
        return await _tcp(candidates)
    server_name = _server_name(origin)
    connection = await _tcp(candidates)
    while True:
        try:
            with _aborted_on_failure(connection):
                await connection.start_tls(tls, server_name)
            return connection
        except OSError as error:  # the handshake may work with another of the host's servers
            pop_addr_infos_interleave(candidates)
            if not candidates:
                raise
            try:
                connection = await _tcp(candidates)
            except OSError:
                raise error from None  # it says more


async def _tcp(candidates: list[AddrInfoType]) -> Connection:
    sock = await start_connection(candidates, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
    _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=sock)
    return connection


@contextmanager
def _aborted_on_failure(connection: Connection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.abort()
        raise


def _candidate(address: str, port: int) -> AddrInfoType:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    # asyncio turns Nagle's algorithm off only on a socket that names its protocol.
    return family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port)


def _server_name(origin: OriginParts) -> str:
    """Certificates and SNI name a host without its trailing dot. Raises ValueError."""
    # An empty name would turn the check of the certificate's name off.
    return (origin.host.rstrip(".") or origin.host).encode("idna").decode()
