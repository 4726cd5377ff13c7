"""Asking a proxy for a connection to somewhere else: by HTTP's CONNECT, or by SOCKS5."""

import httpx
from socksio import ProtocolError, socks5

from crawlctl.web.http.errors import ProxyRefusal, ProxyUnreachable, SocksRefusal, TlsAborted
from crawlctl.web.http.routes import OriginParts, Proxy
from crawlctl.web.http.transport.connection import Connection, request_head

MAX_SOCKS_FIELD_BYTES = 255

_ANONYMOUS = socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
_PASSWORD = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD


async def open_tunnel(connection: Connection, proxy: Proxy, target: OriginParts) -> None:
    """Raises httpx's exceptions."""
    if not proxy.is_socks:
        await _connect(connection, proxy, target)
        return
    if any(len(each) > MAX_SOCKS_FIELD_BYTES for each in (target.host, *(proxy.login or ()))):
        raise SocksRefusal(f"takes no host, user or password over {MAX_SOCKS_FIELD_BYTES} bytes")
    try:
        await _socks_log_in(connection, proxy)
        await _socks_connect(connection, target)
    except (ProtocolError, httpx.ReadError):
        raise SocksRefusal("gave no SOCKS5 answer; check the scheme and port in --proxy") from None


async def _connect(connection: Connection, proxy: Proxy, target: OriginParts) -> None:
    authority = target.authority.encode()
    _send(connection, request_head("CONNECT", authority, [(b"Host", authority), *proxy.headers]))
    try:
        head, _ = await connection.receive_head(patience=None)
    except TlsAborted as error:
        raise ProxyUnreachable("The proxy refused our handshake.") from error
    except httpx.TransportError as error:
        raise httpx.ProxyError("The proxy did not answer CONNECT.") from error
    if head.status // 100 != 2:
        raise ProxyRefusal(head.status)


async def _socks_log_in(connection: Connection, proxy: Proxy) -> None:
    methods = [_ANONYMOUS, _PASSWORD] if proxy.login else [_ANONYMOUS]
    _send(connection, socks5.SOCKS5AuthMethodsRequest(methods).dumps())
    method = socks5.SOCKS5AuthReply.loads(await connection.receive_exactly(2)).method
    if method == _ANONYMOUS:
        return
    if not proxy.login:
        raise SocksRefusal("wants a login; put user:password@ in --proxy")
    if method != _PASSWORD:
        raise SocksRefusal("takes no password from this machine, or wants another kind of login")
    _send(connection, socks5.SOCKS5UsernamePasswordRequest(*proxy.login).dumps())
    if not socks5.SOCKS5UsernamePasswordReply.loads(await connection.receive_exactly(2)).success:
        raise SocksRefusal("refused the login; check the user and password in --proxy")


async def _socks_connect(connection: Connection, target: OriginParts) -> None:
    command = socks5.SOCKS5CommandRequest.from_address(
        socks5.SOCKS5Command.CONNECT, (target.host, target.port)
    )
    _send(connection, command.dumps())
    # socksio parses whole replies only. The fourth byte gives the kind of the address that follows.
    start = await connection.receive_exactly(5)
    rest = {1: 3, 4: 15}.get(start[3], start[4]) + 2
    code = socks5.SOCKS5Reply.loads(start + await connection.receive_exactly(rest)).reply_code
    if code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        raise SocksRefusal(f'answered "{code.name.replace("_", " ").lower()}"', of_target=True)


def _send(connection: Connection, message: bytes) -> None:
    if connection.is_open:  # or else the read that follows fails
        connection.send(message)
