"""Which version of HTTP a server gets: 1.1, unless it turns that away and takes HTTP/2."""

import asyncio
import ssl
from contextlib import suppress

import httpx

from crawlctl.web.http.errors import NotHttp
from crawlctl.web.http.transport.caches import Lru
from crawlctl.web.http.transport.connection import Connection
from crawlctl.web.http.transport.dialer import Dialer
from crawlctl.web.http.transport.pool import Key

MAX_OFFER_SECONDS = 5.0  # to find out whether a server takes HTTP/2
REMEMBERED_SERVERS = 10_000  # only those about which there was doubt

# From RFC 9113.
FRAME_HEADER_BYTES = 9
MAX_FRAME_BYTES = 16_384
SETTINGS, GOAWAY = 4, 7
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, SETTINGS, 0, 0, 0, 0, 0])


class Versions:
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._needs_http2: Lru[Key, bool] = Lru(REMEMBERED_SERVERS)

    async def dial(self, key: Key) -> tuple[Connection, bool]:
        """A connection, and whether it is for HTTP/2."""
        http2 = bool(self._needs_http2.get(key))
        try:
            return await self._dialer.dial(*key, http2), http2
        except httpx.ConnectError as error:
            if not _refuses_protocol(error):
                raise
        connection = await self._dialer.dial(*key, not http2)
        self._needs_http2.put(key, not http2)
        return connection, not http2

    def switches(self, key: Key, connection: Connection, error: NotHttp) -> bool:
        """Whether the answer was in the other version, which the server gets from now on."""
        is_other = (
            error.start.startswith(b"HTTP/1") if connection.http2 else _opens_http2(error.start)
        )
        if is_other:
            self._needs_http2.put(key, not connection.http2)
        return is_other

    async def finds_http2(
        self, key: Key, connection: Connection, first_answer: httpx.Response | None
    ) -> bool:
        """Whether the server has just turned HTTP/1.1 away, and takes HTTP/2. It is asked once."""
        if connection.http2 or not _hints_at_http2(first_answer, connection):
            return False
        if self._needs_http2.get(key) is None:
            with suppress(httpx.TransportError, TimeoutError):
                async with asyncio.timeout(MAX_OFFER_SECONDS):
                    trial = await self._dialer.dial(*key, http2=True)
                    try:
                        self._needs_http2.put(key, await _offer_http2(trial))
                    finally:
                        trial.abort()
        return bool(self._needs_http2.get(key))


def _refuses_protocol(error: httpx.ConnectError) -> bool:
    """Whether the handshake ended in the alert no_application_protocol."""
    cause = error.__cause__
    if type(error) is not httpx.ConnectError or not isinstance(cause, ssl.SSLError):
        return False
    # Older builds of Python and OpenSSL have only a number for it.
    return "no application protocol" in str(cause) or "reason(1120)" in str(cause)


def _hints_at_http2(response: httpx.Response | None, connection: Connection) -> bool:
    """Whether a connection's first answer, or the lack of one, is a reason to `_offer_http2`."""
    agreed_on_nothing = connection.is_secure and connection.protocol is None
    if response is None:
        return agreed_on_nothing
    if response.status_code == 426:
        upgrade = response.headers.get("upgrade", "").lower()
        return "h2" in upgrade or "http/2" in upgrade or (agreed_on_nothing and not upgrade)
    if response.status_code == 403:  # Node.js up to version 18
        return agreed_on_nothing and response.http_version == "HTTP/1.0"
    return response.status_code == 505


async def _offer_http2(connection: Connection) -> bool:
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
