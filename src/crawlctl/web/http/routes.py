"""Where a request goes, and by which way."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import unquote_to_bytes

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SOCKS = ("socks5", "socks5h")
_SOCKS_PORT = 1080


@dataclass(frozen=True, slots=True)
class Route:
    """The `route` extension of a request: what its crawl allows and trusts."""

    allow_private: bool = True
    proxy: str | None = field(default=None, repr=False)  # it may hold a password
    ca_pem: str | None = None  # trusted as well as the system's CAs and SSL_CERT_FILE
    insecure: bool = False  # the origin's certificate is not checked
    client_pem: str | None = field(default=None, repr=False)  # a certificate and its key

    def forwarder(self, origin: "OriginParts") -> "Proxy | None":
        """The proxy, if it reads a request and forwards it. TLS and SOCKS have a tunnel instead."""
        if not self.proxy or origin.scheme != "http":
            return None
        proxy = parse_proxy(self.proxy)
        return None if proxy.is_socks else proxy


class OriginParts(NamedTuple):
    scheme: str
    host: str  # ASCII; an IPv6 address has no brackets
    port: int

    @classmethod
    def of(cls, url: httpx.URL) -> Self:
        # Not `url.host`, which raises on names that browsers open, such as emoji domains.
        scheme, host, port = url.scheme, url.raw_host.decode(), url.port
        if scheme not in _DEFAULT_PORTS or not host or not 0 <= (port or 0) <= 65_535:
            raise ValueError("not an http(s) origin")
        return cls(scheme, host, _DEFAULT_PORTS[scheme] if port is None else port)

    @property
    def authority(self) -> str:
        """Host and port, even the default one."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        default_port = f":{_DEFAULT_PORTS.get(self.scheme)}"
        return f"{self.scheme}://{self.authority}".removesuffix(default_port)


@dataclass(frozen=True, slots=True)
class Proxy:
    origin: OriginParts
    login: tuple[bytes, bytes] | None = field(repr=False)  # a user and a password

    @property
    def is_socks(self) -> bool:
        return self.origin.scheme in _SOCKS

    @property
    def resolves_names(self) -> bool:
        return self.origin.scheme != "socks5"

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        """Its credentials, for an HTTP proxy."""
        if self.login is None:
            return []
        return [(b"Proxy-Authorization", b"Basic " + b64encode(b":".join(self.login)))]


@lru_cache(maxsize=1024)
def parse_proxy(proxy: str) -> Proxy:
    """Raises a ValueError that does not quote the proxy."""
    try:
        url = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
    except httpx.InvalidURL:
        raise ValueError("not a URL") from None
    if url.scheme in _SOCKS and url.raw_host and 0 <= (url.port or 0) <= 65_535:
        origin = OriginParts(url.scheme, url.raw_host.decode().lower(), url.port or _SOCKS_PORT)
    else:
        origin = OriginParts.of(url)
    user, _, password = map(unquote_to_bytes, url.userinfo.partition(b":"))
    return Proxy(origin, (user, password) if user or password else None)


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
