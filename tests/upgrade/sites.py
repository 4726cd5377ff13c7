"""The sites that are crawled across an upgrade."""

import gzip
import itertools
import threading
from collections import Counter

import psutil

from tests.support.changing import with_etag
from tests.support.site import Reply, Site, html, redirect

PROSE = "Words enough to pass for the main content of a page, with a comma or two. " * 5
ARTICLE = f"""<!doctype html><html lang="en"><title>Crème &amp; sugar</title>
<link rel="canonical" href="/article"><nav><a href="/">Home</a></nav>
<main><h1>Crème <em>brûlée</em></h1><p>{PROSE}<a href="/gone" rel="nofollow">A link</a></p>
<ul><li>one<li>two</ul><pre><code>x = 1</code></pre>
<table><tr><th>size<th>price<tr><td>small<td>3</table></main><footer>Small print</footer>"""


def sitemap(urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


def serve_every_outcome(site):
    """Returns the seed."""
    latin = {"Content-Type": "text/html; charset=iso-8859-1"}
    zipped = gzip.compress(ARTICLE.encode())
    site.robots("User-agent: *\nAllow: /\nDisallow: /private\n")
    site.route("/sitemap.xml", Reply(body=sitemap([site.page("/listed")])))
    replies = {
        "/article": Reply(body=ARTICLE),
        "/copy": Reply(body=zipped, headers={"Content-Encoding": "gzip"}),
        "/latin": Reply(
            body="<title>Café</title><h1>Déjà vu</h1>".encode("latin-1"), headers=latin
        ),
        "/notes.txt": Reply(body="Plain words.", headers={"Content-Type": "text/plain"}),
        "/hidden": Reply(body='<meta name="robots" content="noindex"><h1>Hidden</h1>'),
        "/moved": redirect("/article", 301),
        "/locked": Reply(403),
        "/broken": Reply(500),
    }
    for path, reply in replies.items():
        site.route(path, reply)
    return site.page("/", [*replies, "/gone", "/private", "/excluded", "http://other.localhost/"])


def serve_unchanging(site):
    return site.route("/", with_etag(html()))


class HeldSite(Site):
    """Holds a crawl midway. Until `go_on`, later pages do not answer; until `heal`, some fail."""

    PAGES = tuple(f"/{number}" for number in range(40))
    FAILING = 2
    ANSWERED_AT_ONCE = 8

    def __init__(self):
        super().__init__()
        self.successes = Counter()
        self._going_on = threading.Event()
        self._failing = set()
        self._is_healed = False
        self.go_on = self._going_on.set
        self.robots("")
        self.fallback(self._reply)

    def heal(self):
        self._is_healed = True

    def is_holding(self):
        return self.successes.total() > self.ANSWERED_AT_ONCE

    def _reply(self, hit):
        if hit.target != "/" and len(self._failing) < self.FAILING:
            self._failing.add(hit.target)
        if hit.target in self._failing and not self._is_healed:
            return Reply(500)
        self.successes[hit.target] += 1
        body = html(self.PAGES if hit.target == "/" else ["/"])
        return Reply(body=body, wait=self._going_on if self.is_holding() else None)


class SharedSite(Site):
    """Holds a crawl midway until `go_on`, then grows until `stop_growing`.

    Page n links to 2n and 2n + 1. Every tenth page fails once.
    """

    ANSWERED_AT_ONCE = 4

    def __init__(self, answer_seconds):
        super().__init__()
        self.expected = Counter(["/1"])  # requests for each page that has been linked
        self._senders = []
        self._sender_of = {}  # by connection
        self._workers = []
        self._answer_seconds = answer_seconds
        self._going_on = threading.Event()
        self._is_growing = True
        self.robots("")
        self.fallback(self._reply)

    def is_holding(self):
        return len(self.targets()) > self.ANSWERED_AT_ONCE

    def go_on(self, *workers):
        self._workers = [psutil.Process(worker.pid) for worker in workers]
        self._going_on.set()

    def hand_overs(self):
        """How often a request came from another worker than the one before, since `go_on`."""
        return sum(a != b for a, b in itertools.pairwise(filter(None, self._senders)))

    def stop_growing(self):
        self._is_growing = False

    def _reply(self, hit):
        if hit.connection not in self._sender_of and self._workers:
            self._sender_of[hit.connection] = self._owner(hit.client_port)
        self._senders.append(self._sender_of.get(hit.connection))
        number = int(hit.target[1:])
        if number % 10 == 0 and self.count(hit.target) == 1:
            self.expected[hit.target] += 1
            return Reply(500)
        links = [f"/{2 * number}", f"/{2 * number + 1}"] if self._is_growing else []
        self.expected.update(links)
        wait = self._going_on if self.is_holding() else None
        return Reply(body=html(links), wait=wait, delay=self._answer_seconds)

    def _owner(self, port):
        for worker in self._workers:
            if any(each.laddr.port == port for each in worker.net_connections("tcp4")):
                return worker.pid
        return None
