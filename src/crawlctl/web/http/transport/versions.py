"""Telling a server that speaks only HTTP/2 by how it turns HTTP/1.1 away."""

import ssl

import httpx

from crawlctl.web.http.errors import NotHttp
from crawlctl.web.http.transport.connection import Connection

# From RFC 9113.
FRAME_HEADER_BYTES = 9
MAX_FRAME_BYTES = 16_384
SETTINGS, GOAWAY = 4, 7
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, SETTINGS, 0, 0, 0, 0, 0])


def refuses_protocol(error: httpx.ConnectError) -> bool:
    """Whether the handshake ended in the alert no_application_protocol."""
    cause = error.__cause__
    if type(error) is not httpx.ConnectError or not isinstance(cause, ssl.SSLError):
        return False
    # Older builds of Python and OpenSSL have only a number for it.
    return "no application protocol" in str(cause) or "reason(1120)" in str(cause)


def is_other_version(error: httpx.TransportError, *, sent_http2: bool) -> bool:
    """Whether the server answered in the version of HTTP that the request was not in."""
    if not isinstance(error, NotHttp):
        return False
    return error.start.startswith(b"HTTP/1") if sent_http2 else _opens_http2(error.start)


def hints_at_http2(response: httpx.Response | None, connection: Connection) -> bool:
    """Whether a connection's first answer, or the lack of one, is a reason to `offer_http2`."""
    agreed_on_nothing = connection.is_secure and connection.protocol is None
    if response is None:
        return agreed_on_nothing
    if response.status_code == 426:
        upgrade = response.headers.get("upgrade", "").lower()
        return "h2" in upgrade or "http/2" in upgrade or (agreed_on_nothing and not upgrade)
    if response.status_code == 403:  # Node.js up to version 18
        return agreed_on_nothing and response.http_version == "HTTP/1.0"
    return response.status_code == 505


async def offer_http2(connection: Connection) -> bool:
    """Whether the server takes it, on a connection that was dialled for it. Requests no page."""
    if connection.is_secure:
        return connection.protocol == "h2"
    if connection.is_open:
        connection.send(_PREFACE)
    try:
        return _opens_http2(await connection.receive_exactly(FRAME_HEADER_BYTES))
    except httpx.ReadError:
        return False


def _opens_http2(start: bytes) -> bool:
    """A short frame about the whole connection, which is stream 0."""
    return start[:1] == b"\0" and start[5:9] == bytes(4) and start[3] in (SETTINGS, GOAWAY)
