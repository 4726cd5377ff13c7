"""Proxies for tests, HTTP and SOCKS5, which lead to loopback only."""

import select
import socket
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from tests.support.server import Server
from tests.support.site import Hit


class Proxy(Server):
    """`ports` maps a port that is asked for to a test site's, which can so stand on 80 or 443."""

    def __init__(self, user=None, password="", ports=None):
        super().__init__()
        self.ports = ports or {}
        self.user = user
        self.password = password
        self.log = []

    @property
    def url(self):
        """With the right credentials."""
        login = f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user else ""
        return f"http://{login}{self.address}:{self.port}"

    def serve(self, peer):
        if (hit := Hit.read_from(peer)) is None:
            return
        self.log.append(hit)
        expected = "Basic " + b64encode(f"{self.user}:{self.password}".encode()).decode()
        if self.user and hit.header("proxy-authorization") != expected:
            _refuse(peer, 407)
            return
        tunnel = hit.method == "CONNECT"
        url = urlsplit(f"//{hit.target}" if tunnel else hit.target)
        if (address := _loopback(url.hostname)) is None:
            _refuse(peer, 403)
            return
        try:
            port = url.port or 80
            upstream = socket.create_connection((address, self.ports.get(port, port)))
        except OSError:
            _refuse(peer, 502)
            return
        with upstream:
            if tunnel:
                peer.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                upstream.sendall(_forwarded(hit, url))
            _relay(peer, upstream, both_ways=tunnel)


class SocksProxy(Server):
    """`log` has each host and port that was asked for. Answers go out a byte at a time."""

    def __init__(self, user=None, password=""):
        super().__init__()
        self.user = user
        self.password = password
        self.log = []

    def url(self, scheme="socks5h"):
        """With the right credentials."""
        login = f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user else ""
        return f"{scheme}://{login}{self.address}:{self.port}"

    def serve(self, peer):
        def counted():
            return peer.read(int.from_bytes(peer.read(1)))

        def answer(*values):
            for value in values:
                peer.send(bytes([value]))

        method = 2 if self.user else 0
        if peer.read(1) != b"\5" or method not in counted():
            answer(5, 255)
            return
        answer(5, method)
        if self.user:
            peer.read(1)
            is_right = (counted().decode(), counted().decode()) == (self.user, self.password)
            answer(1, 0 if is_right else 1)
            if not is_right:
                return
        kind = peer.read(4)[3]
        host = counted().decode() if kind == 3 else str(ip_address(peer.read(4 * kind)))
        port = int.from_bytes(peer.read(2))
        self.log.append((host, port))
        bound = (3, 5, *b"proxy", 0, 0)
        if (address := _loopback(host)) is None:
            answer(5, 2, 0, *bound)
            return
        try:
            upstream = socket.create_connection((address, port))
        except OSError:
            answer(5, 5, 0, *bound)
            return
        with upstream:
            answer(5, 0, 0, *bound)
            _relay(peer, upstream, both_ways=True)


def _loopback(host):
    if host == "localhost" or host.endswith(".localhost"):
        return "127.0.0.1"
    try:
        return host if ip_address(host).is_loopback else None
    except ValueError:
        return None


def _refuse(peer, status):
    peer.send(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)


def _forwarded(hit, url):
    target = hit.target.removeprefix(f"http://{url.netloc}")
    headers = "".join(
        f"{name}: {value}\r\n"
        for name, value in hit.header_list
        if not name.lower().startswith("proxy-")
    )
    return f"{hit.method} {target} HTTP/1.1\r\n{headers}\r\n".encode("latin-1")


def _relay(peer, upstream, both_ways):
    """Outside a tunnel a connection carries one request, and its answer says so."""
    announced = both_ways
    while True:
        readable, _, _ = select.select([peer.sock, upstream], [], [])
        data = readable[0].recv(65536)
        if not data or (readable[0] is peer.sock and not both_ways):
            return
        if readable[0] is peer.sock:
            upstream.sendall(data)
        else:
            peer.send(data if announced else data.replace(b"\n", b"\nConnection: close\r\n", 1))
            announced = True
