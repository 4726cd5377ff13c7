"""Opening a connection: TCP by happy eyeballs, the private-address guard, TLS and tunnels."""

import asyncio
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import httpx
from aiohappyeyeballs import AddrInfoType, pop_addr_infos_interleave, start_connection

from crawlctl.web.http.errors import PrivateAddress, ProxyRefusal, ProxyUnreachable
from crawlctl.web.http.routes import OriginParts, Proxy, Route, parse_proxy
from crawlctl.web.http.transport.addresses import Resolver, is_private
from crawlctl.web.http.transport.connection import Connection, request_head

NEXT_ADDRESS_SECONDS = 0.25  # an address's head start over the next (RFC 8305)


class Dialer:
    def __init__(self) -> None:
        self._resolver = Resolver()
        self._tls_context = lru_cache(maxsize=64)(_tls_context)

    async def dial(self, origin: OriginParts, route: Route) -> Connection:
        """Raises httpx's exceptions. A ConnectError has the system's error as its cause."""
        try:
            if route.proxy:
                return await self._through(parse_proxy(route.proxy), origin, route)
            return await self._direct(origin, route.allow_private, route.ca_pem)
        except (OSError, ValueError) as error:
            raise httpx.ConnectError(f"Could not connect to {origin}.") from error

    def close(self) -> None:
        self._resolver.close()

    async def _direct(
        self, origin: OriginParts, allow_private: bool, ca_pem: str | None
    ) -> Connection:
        tls = self._tls_context(ca_pem) if origin.scheme == "https" else None
        addresses = await self._resolver.resolve(origin.host)
        # Only the addresses checked here are dialled, so no later DNS answer can slip past.
        allowed = [address for address in addresses if allow_private or not is_private(address)]
        if not allowed:
            raise PrivateAddress(f"{origin} is at a private address.")
        server_name = _server_name(origin) if tls else ""
        candidates = [_candidate(address, origin.port) for address in allowed]
        while True:
            sock = await start_connection(candidates, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
            _, connection = await asyncio.get_running_loop().create_connection(
                Connection, sock=sock
            )
            try:
                with _aborted_on_failure(connection):
                    if tls:
                        await connection.start_tls(tls, server_name)
                return connection
            except OSError:  # the handshake may work with another of the host's servers
                pop_addr_infos_interleave(candidates)
                if not candidates:
                    raise

    async def _through(self, proxy: Proxy, origin: OriginParts, route: Route) -> Connection:
        # The proxy resolves names, so only a literal address can be checked.
        if not route.allow_private and is_private(origin.host):
            raise PrivateAddress(f"{origin} is a private address.")
        try:
            # The user chose the proxy, so it may be at any address.
            connection = await self._direct(proxy.origin, allow_private=True, ca_pem=route.ca_pem)
        except OSError as error:
            raise ProxyUnreachable(f"Could not connect to the proxy {proxy.origin}.") from error
        if origin.scheme == "https":
            with _aborted_on_failure(connection):
                await _open_tunnel(connection, proxy, origin)
                await connection.start_tls(self._tls_context(route.ca_pem), _server_name(origin))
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


async def _open_tunnel(connection: Connection, proxy: Proxy, origin: OriginParts) -> None:
    target = origin.authority.encode()
    if connection.is_open:
        connection.send(request_head("CONNECT", target, [(b"Host", target), *proxy.headers]))
    try:
        head, _ = await connection.receive_head(patience=None)
    except httpx.TransportError as error:
        raise httpx.ProxyError("The proxy did not answer CONNECT.") from error
    if head.status // 100 != 2:
        raise ProxyRefusal(head.status)


def _server_name(origin: OriginParts) -> str:
    """Certificates and SNI name a host without its trailing dot. Raises ValueError."""
    # An empty name would turn the check of the certificate's name off.
    return (origin.host.rstrip(".") or origin.host).encode("idna").decode()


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
