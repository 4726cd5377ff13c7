"""Where a request goes, and by which way."""

from base64 import b64encode
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import unquote_to_bytes

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Route:
    """The `route` extension of a request: what its crawl allows and trusts."""

    allow_private: bool = True
    proxy: str | None = field(default=None, repr=False)  # it may hold a password
    ca_pem: str | None = None  # trusted as well as the system's CAs and SSL_CERT_FILE
    insecure: bool = False  # the origin's certificate is not checked
    client_pem: str | None = field(default=None, repr=False)  # a certificate and its key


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
        return f"{self.scheme}://{self.authority}".removesuffix(f":{_DEFAULT_PORTS[self.scheme]}")


@dataclass(frozen=True, slots=True)
class Proxy:
    origin: OriginParts
    headers: tuple[tuple[bytes, bytes], ...] = field(repr=False)  # its credentials, if any


@lru_cache(maxsize=64)
def parse_proxy(proxy: str) -> Proxy:
    """Raises a ValueError that does not quote the proxy."""
    try:
        url = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
    except httpx.InvalidURL:
        raise ValueError("not a URL") from None
    if not (url.username or url.password):
        return Proxy(OriginParts.of(url), ())
    authorization = basic_authorization(url.userinfo.decode())
    return Proxy(OriginParts.of(url), ((b"Proxy-Authorization", authorization.encode()),))


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
