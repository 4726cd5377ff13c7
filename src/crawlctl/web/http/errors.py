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


class SocksRefusal(httpx.ProxyError):
    """`words` follow the proxy's name. With `of_target`, another address may fare better."""

    def __init__(self, words: str, *, of_target: bool = False) -> None:
        super().__init__(f"The proxy {words}.")
        self.words = words
        self.of_target = of_target


class NoAnswer(httpx.ReadError):
    """The connection ended while more was expected."""


class TlsAborted(httpx.ReadError):
    """TLS ended the connection after the handshake. The cause is the ssl.SSLError."""


class NotHttp(httpx.RemoteProtocolError):
    """The bytes, which begin with `start`, are no HTTP response."""

    def __init__(self, message: str, start: bytes = b"") -> None:
        super().__init__(message)
        self.start = start


class HeadTooLarge(httpx.RemoteProtocolError):
    """The head is over MAX_HEAD_BYTES, or over the `limit` that is named."""

    def __init__(self, message: str, limit: str | None = None) -> None:
        super().__init__(message)
        self.limit = limit


class HeadCutShort(httpx.RemoteProtocolError):
    """The connection ended within the head."""


class BrokenBody(httpx.RemoteProtocolError):
    """The body ended early, or its chunks make no sense."""


class LengthsConflict(httpx.RemoteProtocolError):
    """Content-Length headers disagree, so nobody can say where the body ends."""
