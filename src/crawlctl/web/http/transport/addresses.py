"""Where a host is, and whether a crawl may go there."""

import asyncio
import socket
import time
from collections import OrderedDict, deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

# A look-up blocks a thread until the name server answers. Threads start only as needed.
MAX_LOOKUPS_AT_ONCE = 512
DNS_CACHE_SECONDS = 300
DNS_CACHE_HOSTS = 10_000

_NAT64 = IPv6Network("64:ff9b::/96")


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


def is_localhost(host: str) -> bool:
    """Whether `host` is a name that always means this machine (RFC 6761)."""
    return f".{host}".rstrip(".").endswith(".localhost")


class _Cached(NamedTuple):
    addresses: deque[str]
    expires_at: float


class Resolver:
    """The system's resolver, cached, on threads of its own so that slow names delay no other."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_LOOKUPS_AT_ONCE, thread_name_prefix="dns")
        self._cache: OrderedDict[str, _Cached] = OrderedDict()  # the one unused for longest first
        self._lookups: dict[str, asyncio.Future[deque[str]]] = {}

    async def resolve(self, host: str) -> list[str]:
        """The IP addresses to try. Each call starts at the next, which spreads the load."""
        if host.rstrip(".") == "localhost":  # development servers listen on either
            return ["127.0.0.1", "::1"]
        if is_localhost(host):
            return ["127.0.0.1"]
        if is_address(host):
            return [host]

        cached = self._cache.get(host)
        if cached and time.monotonic() < cached.expires_at:
            self._cache.move_to_end(host)
            addresses = cached.addresses
        else:
            lookup = self._lookups.get(host) or self._start_lookup(host)
            await asyncio.wait([lookup])  # so a caller that gives up cancels it for no other
            addresses = lookup.result()
        in_order = list(addresses)
        addresses.rotate(-1)
        return in_order

    def close(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _start_lookup(self, host: str) -> asyncio.Future[deque[str]]:
        loop = asyncio.get_running_loop()
        lookup = self._lookups[host] = loop.run_in_executor(self._threads, _look_up, host)
        lookup.add_done_callback(partial(self._end_lookup, host))
        return lookup

    def _end_lookup(self, host: str, lookup: asyncio.Future[deque[str]]) -> None:
        del self._lookups[host]
        if lookup.cancelled() or lookup.exception():
            return
        self._cache[host] = _Cached(lookup.result(), time.monotonic() + DNS_CACHE_SECONDS)
        self._cache.move_to_end(host)
        if len(self._cache) > DNS_CACHE_HOSTS:
            self._cache.popitem(last=False)


def _look_up(host: str) -> deque[str]:
    if host.endswith(".."):  # a URL may end in many dots, and a DNS name in one
        host = host.rstrip(".") + "."
    # As bytes, because Python's IDNA codec refuses some names that URLs allow.
    found = socket.getaddrinfo(host.encode(), None, socket.AF_UNSPEC, socket.SOCK_STREAM)
    return deque(str(address[0]) for *_, address in found)


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
