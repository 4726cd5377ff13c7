"""httpx's exceptions, made finer where a failure's reason or sentence depends on it.

No message quotes a header, a password or anything that a server sent.
"""

import httpx


class PrivateAddress(httpx.ConnectError):
    """The route allows only public addresses, and the host has none."""


class ProxyUnreachable(httpx.ConnectError):
    """Connecting failed on the way to the proxy, and not beyond it."""


class ProxyRefusal(httpx.ProxyError):
    def __init__(self, status: int) -> None:
        super().__init__(f"The proxy answered {status}.")
        self.status = status


class NotHttp(httpx.RemoteProtocolError):
    """The bytes are no HTTP response."""


class HeadTooLarge(httpx.RemoteProtocolError):
    """The head is over MAX_HEAD_BYTES."""


class HeadCutShort(httpx.RemoteProtocolError):
    """The connection ended within the head."""


class BrokenBody(httpx.RemoteProtocolError):
    """The body ended early, or its chunks make no sense."""


class LengthsConflict(httpx.RemoteProtocolError):
    """Content-Length headers disagree, so nobody can say where the body ends."""
