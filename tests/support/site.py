"""A scriptable web site that really delays, drops and breaks, and logs what it is asked.

with Site() as site:
    site.page("/", links=["/flaky"])
    site.route("/flaky", Reply(503), Reply(body="fine now"))
    ...
    assert site.targets() == ["/", "/flaky", "/flaky"]
"""

import itertools
import ssl
import threading
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from html import escape
from http.client import responses

import trustme

from tests.support.server import Server


@dataclass
class Reply:
    status: int = 200
    # An iterable of bytes, endless if you like, is sent in chunks.
    body: bytes | str | Iterable[bytes] = b""
    # A dict or pairs. Content-Type is HTML unless given; a value of None leaves a header out.
    headers: dict | list = ()
    delay: float = 0  # seconds before anything is sent
    wait: threading.Event | None = None  # nothing is sent until it is set
    raw: bytes | Iterable[bytes] | None = None  # sent in place of the answer, before closing
    drop: bool = False  # close with no answer
    reset: bool = False  # close with a TCP reset, after `raw` if there is one
    drip: float = 0  # seconds before each byte of the body, or each chunk
    cut: int | None = None  # close after this many bytes of the body
    close: bool = False  # close after the answer, unannounced


@dataclass
class Hit:
    """One request. Times are seconds since the epoch."""

    method: str
    target: str  # the bytes as they came, decoded as Latin-1
    header_list: list[tuple[str, str]]
    connection: int
    client_port: int
    arrival: float  # by the kernel's clock, so a busy test cannot fake a short gap
    body: bytes = b""
    end: float | None = None  # just before the answer's last write; None while it is open

    @property
    def headers(self):
        """By lower-case name."""
        return {name.lower(): value for name, value in self.header_list}

    @property
    def path(self):
        return self.target.partition("?")[0]

    def header(self, name):
        return self.headers.get(name.lower())

    @classmethod
    def read_from(cls, peer):
        if (head := peer.read_head()) is None:
            return None
        first, *lines = head.decode("latin-1").split("\r\n")
        method, _, rest = first.partition(" ")
        fields = (line.partition(":") for line in lines)
        headers = [(name, value.strip()) for name, _, value in fields]
        target = rest.rpartition(" ")[0]
        hit = cls(method, target, headers, peer.number, peer.port, peer.arrival)
        hit.body = peer.read(int(hit.header("content-length") or 0))
        return hit


def html(links=(), title="A page"):
    anchors = "".join(f'<a href="{escape(link)}">link</a>' for link in links)
    return f"<!doctype html><html><head><title>{escape(title)}</title></head><body>{anchors}</body>"


def redirect(to, status=302):
    return Reply(status, headers={"Location": to})


@cache
def authority():
    """The CA that signs every test site's certificate."""
    return trustme.CA()


def tls_context(*names, **certificate_options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority().issue_cert(*names, **certificate_options).configure_cert(context)
    return context


class Site(Server):
    """`host` is a 127.x address or a name under localhost. `tls` is True or a server context."""

    def __init__(self, host="127.0.0.1", *, port=0, tls=False):
        address = "127.0.0.1" if host.endswith("localhost") else host
        if tls is True:
            tls = tls_context(host, *([] if host == address else [f"*.{host}"]))
        super().__init__(address, port, tls or None)
        self.host = host
        self.scheme = "https" if tls else "http"
        self.log = []
        self._routes = {}
        self._served = Counter()
        self._fallback = Reply(404, "Not found")
        self._lock = threading.Lock()

    @property
    def origin(self):
        return f"{self.scheme}://{self.host}:{self.port}"

    @property
    def ca_pem(self):
        return authority().cert_pem.bytes().decode()

    def url(self, target="/", host=None):
        return f"{self.scheme}://{host or self.host}:{self.port}{target}"

    def page(self, target, links=(), title=None, **reply_options):
        body = html(links, target if title is None else title)
        return self.route(target, Reply(body=body, **reply_options))

    def robots(self, text):
        return self.route("/robots.txt", Reply(body=text, headers={"Content-Type": "text/plain"}))

    def route(self, target, *replies):
        """One Reply or callable(hit) for each request from now on; the last repeats."""
        with self._lock:
            self._routes[target] = replies
            self._served[target] = 0
        return self.url(target)

    def fallback(self, reply):
        """A Reply or callable(hit) for every target with no route, /robots.txt too."""
        self._fallback = reply

    def targets(self):
        return [hit.target for hit in self._by_arrival() if hit.target != "/robots.txt"]

    def hits(self, target):
        return [hit for hit in self._by_arrival() if hit.target == target]

    def count(self, target):
        return len(self.hits(target))

    def gaps(self):
        return [b.arrival - a.arrival for a, b in itertools.pairwise(self._by_arrival())]

    def most_at_once(self):
        hits = list(self.log)
        changes = [(hit.arrival, 1) for hit in hits] + [(hit.end, -1) for hit in hits if hit.end]
        return max(itertools.accumulate(change for _, change in sorted(changes)), default=0)

    def serve(self, peer):
        while hit := Hit.read_from(peer):
            try:
                if not self._answer(peer, hit, self.reply_to(hit)):
                    return
            finally:
                hit.end = hit.end or time.time()

    def reply_to(self, hit):
        """Logs the request, and gives its route's next Reply."""
        with self._lock:
            self.log.append(hit)
            replies = self._routes.get(hit.target) or [self._fallback]
            reply = replies[min(self._served[hit.target], len(replies) - 1)]
            self._served[hit.target] += 1
        return reply(hit) if callable(reply) else reply

    def _by_arrival(self):
        return sorted(self.log, key=lambda hit: hit.arrival)

    def _answer(self, peer, hit, reply):
        """Returns whether the connection stays open."""
        while reply.wait and not reply.wait.wait(0.02):
            if self.stopping.is_set():
                return False
        if reply.delay and self.stopping.wait(reply.delay):
            return False
        if reply.reset:
            peer.reset_on_close()
        if reply.drop or (reply.reset and reply.raw is None):
            return False

        head, pieces = _encode(reply)
        if isinstance(pieces, bytes) and not reply.drip:
            hit.end = time.time()
            peer.send(head + pieces)
        else:
            last_write = time.time()
            peer.send(head)
            if isinstance(pieces, bytes):
                pieces = [bytes([byte]) for byte in pieces]
            for piece in pieces:
                if self.stopping.wait(reply.drip):
                    return False
                last_write = time.time()
                peer.send(piece)
            hit.end = last_write
        return reply.raw is None and reply.cut is None and not reply.close


def _encode(reply):
    """The head, and the body as bytes or an iterable of them."""
    if reply.raw is not None:
        return b"", reply.raw
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    defaults = {"Content-Type": "text/html; charset=utf-8"}
    if isinstance(body, bytes):
        defaults["Content-Length"] = len(body)
        body = body[: reply.cut]
    else:
        defaults["Transfer-Encoding"] = "chunked"
        chunks = (b"%x\r\n%s\r\n" % (len(piece), piece) for piece in body if piece)
        body = itertools.chain(chunks, [b"0\r\n\r\n"])
    headers = list(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)
    given = {name.lower() for name, _ in headers}
    headers += [header for header in defaults.items() if header[0].lower() not in given]

    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Odd')}".encode()]
    for name, value in headers:
        if value is not None:
            text = value if isinstance(value, bytes) else str(value).encode()
            lines.append(name.encode() + b": " + text)
    return b"\r\n".join(lines) + b"\r\n\r\n", body
