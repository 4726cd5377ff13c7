"""Where a host is, and whether a crawl may go there."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from aiohttp import AddrInfoType
from aiohttp.abc import AbstractResolver, ResolveResult

# A look-up blocks a thread until the name server answers. Threads start only as needed.
MAX_LOOKUPS_AT_ONCE = 512

_NAT64 = IPv6Network("64:ff9b::/96")


class PrivateAddress(OSError):
    """The guard refused an address."""


def is_private(host: str) -> bool:
    """Whether `host` is an IP address outside the public internet. A name is not."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif inner := address.ipv4_mapped or address.sixtofour:
            address = inner
        elif address.is_site_local:
            return True
    return not address.is_global or address.is_multicast or address.is_reserved


def public_socket(address_info: AddrInfoType) -> socket.socket:
    """A socket for the very address about to be dialled, so no DNS answer can slip past."""
    family, kind, protocol, _, address = address_info
    if is_private(str(address[0])):
        # With one message for all addresses, a host that has several fails with this type.
        raise PrivateAddress("private address")
    return socket.socket(family, kind, protocol)


class Resolver(AbstractResolver):
    """The system's resolver, on threads of its own so that slow names delay nothing else."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_LOOKUPS_AT_ONCE, thread_name_prefix="dns")

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        name = host.rstrip(".")
        if name == "localhost":  # development servers listen on either
            found = [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")]
        elif name.endswith(".localhost"):  # RFC 6761
            found = [(socket.AF_INET, "127.0.0.1")]
        else:
            # As bytes, because Python's IDNA codec refuses some names that URLs allow.
            infos = await asyncio.get_running_loop().run_in_executor(
                self._threads, socket.getaddrinfo, host.encode(), port, family, socket.SOCK_STREAM
            )
            found = [(info[0], str(info[4][0])) for info in infos]
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=address_family,
                proto=socket.IPPROTO_TCP,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address_family, address in found
        ]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
