"""Two crawls to disturb, and the judgement of how they ended."""

import asyncio
import hashlib
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

from crawlctl.engine.batch.backpressure import MAX_UNCOMMITTED
from crawlctl.store.database import Database
from crawlctl.store.objects import MARKER
from crawlctl.store.queries import bodies, crawls, sweeping
from crawlctl.store.queue import batches
from tests.faults.faults import HARMLESS
from tests.support.crawling import Run, until
from tests.support.site import Reply, Site, html, redirect

PER_ORIGIN = 4
DELAY = 0.1
FAILURES = [Reply(500), Reply(503), Reply(reset=True)]
_PACKS = """
SELECT body_folder, ARRAY(SELECT name FROM pack WHERE crawl_id = c.id) AS packs
FROM crawl c WHERE body_folder IS NOT NULL
"""


class Scene:
    """One crawl takes a tangled site at full speed. The other is paced, and has a page budget."""

    def __init__(self, stack, seed, size=1):
        self.stack = stack
        self.seed = seed
        self.pages, self.budget = 300 * size, 50 * size
        self.committed = []  # before each fault: when, and the URLs that had ended
        self.frozen_at = []
        self.harmful_faults = 0
        self.flaky_share = 0  # of the pages that are first requested from now on
        self.failures = []  # that flaky pages have answered with
        self.padded = None  # the URL of the last page that was padded
        self._padding = None
        self._scripts = {}  # by URL: the replies that are to come, of which the last repeats
        self._chance = random.Random(seed)
        self._lock = threading.Lock()
        self._sites = ExitStack()

    def __enter__(self):
        self.tangle = self._sites.enter_context(Site())
        self.paced = self._sites.enter_context(Site())
        _weave(self.tangle, self.pages, self.seed, self._serve)
        self.paced.robots("")
        self.paced.fallback(
            lambda hit: self._serve(
                self.paced.url(hit.path), Reply(body=html(f"{hit.path}{n}" for n in range(3)))
            )
        )
        return self

    def __exit__(self, *_):
        self._sites.close()

    def start(self):
        self.crawls = [
            self.stack.start(self.tangle.url("/0"), per_origin=PER_ORIGIN, max_depth=self._depth),
            self.stack.start(self.paced.url("/p"), delay=DELAY, max_pages=self.budget),
        ]
        until(lambda: len(self.tangle.log) > 20 and len(self.paced.log) > 3)

    @property
    def _depth(self):
        return 4 + self.pages // 600

    def running(self):
        rows = self.stack.sql("SELECT name FROM crawl WHERE state = 'running'")
        return [crawl for crawl in self.crawls if crawl.name in {row.name for row in rows}]

    def strike(self, fault, chance):
        ended = self.ended()
        self.committed.append((time.time(), ended))
        self.harmful_faults += fault not in HARMLESS
        fault(self, chance)

    def wait_for_requests(self, count):
        """Until so many more have come, or both crawls have ended."""
        enough = len(self._hits()) + count
        until(lambda: len(self._hits()) >= enough or not self.running(), every=0.1)

    def pad_next_page(self, padding):
        self.padded, self._padding = None, padding

    def _serve(self, url, page):
        with self._lock:
            if url not in self._scripts:
                if self._padding:
                    page = replace(page, body=f"{page.body}<!--{self._padding.hex()}-->")
                    self.padded, self._padding = url, None
                is_flaky = self._chance.random() < self.flaky_share
                times = self._chance.randint(1, 2) if is_flaky else 0
                self._scripts[url] = [*self._chance.choices(FAILURES, k=times), page]
            if len(script := self._scripts[url]) == 1:
                return script[0]
            self.failures.append(script[0])
            return script.pop(0)

    def _hits(self):
        return self.tangle.log + self.paced.log

    def ended(self):
        ended = self.stack.sql(
            "SELECT url FROM url JOIN crawl c ON c.id = crawl_id "
            "WHERE c.name = ANY (%s) AND url.state = 'done' AND outcome <> 'skipped'",
            [[crawl.name for crawl in self.crawls]],
        )
        return {row.url for row in ended}

    def ending(self):
        """What must not depend on any fault."""
        tangle, paced = map(Run, self.crawls)
        return {
            "urls": {
                url.removeprefix(self.tangle.origin): (p.outcome, p.reason, p.depth, p.dead_letter)
                for url, p in tangle.pages.items()
            },
            "stop reasons": (tangle.status.stop_reason, paced.status.stop_reason),
            "pages": (tangle.status.pages, paced.status.pages),
            "pages requested under the budget": len(set(self.paced.targets())),
        }

    def repeats(self):
        """Requests for pages beyond the attempts that are on record."""
        attempts = sum(p.attempts for crawl in self.crawls for p in crawl.pages())
        hits = [hit for hit in self._hits() if hit.target != "/robots.txt" and not _is_probe(hit)]
        return len(hits) - attempts

    def judge(self, undisturbed):
        ending = self.ending()
        assert not (differing := ending["urls"].items() ^ undisturbed["urls"].items()), differing
        assert ending == undisturbed
        assert min(self.paced.gaps()) >= 0.9 * DELAY
        assert self.paced.most_at_once() <= 2
        # What a frozen worker had sent, or was about to, is the promise's one exception.
        assert self.tangle.most_at_once() <= PER_ORIGIN * (2 if self.frozen_at else 1)
        assert self.tangle.count("/denied") == 0
        for moment, ended in self.committed:
            for site in (self.tangle, self.paced):
                later = [hit for hit in site.log if hit.arrival > moment and not _is_probe(hit)]
                assert not {site.url(hit.target) for hit in later} & ended
        assert sum(map(_is_probe, self._hits())) <= len(self.failures)
        # A reset may mean only that the connection had gone stale, so that request is sent again.
        resets = sum(reply.reset for reply in self.failures)
        lost = self.harmful_faults * 2 * (PER_ORIGIN + MAX_UNCOMMITTED)
        assert 0 <= self.repeats() <= resets + lost
        self._check_books()
        asyncio.run(self._check_bodies())

    async def _check_bodies(self):
        """After a sweep, every page has its body, and no pack is left that nothing points into."""
        stack, database = self.stack, Database(self.stack.info.database_url)
        kept = "SELECT sha256 FROM url JOIN page ON url_id = id WHERE crawl_id = %s AND has_body"
        try:
            if stack.store:  # the packs of a dead worker's batch stay until that is taken over
                until(lambda: not stack.sql("SELECT 1 FROM batch WHERE expires_at > now()"))
                for row in stack.sql("SELECT DISTINCT crawl_id FROM batch"):
                    await batches.take_over_expired(database, row.crawl_id)
            assert (await sweeping.sweep(database)).failures == []
            for crawl in self.crawls:
                crawl_id = (await crawls.by_name(database, crawl.name)).id
                hashes = {row.sha256 for row in stack.sql(kept, [crawl_id])}
                loaded = await bodies.load(database, crawl_id, list(hashes))
                assert (
                    {hashlib.sha256(body).digest() for body in loaded.values()} == hashes != set()
                )
        finally:
            await database.close()
        for folder, packs in stack.sql(_PACKS):
            assert stack.store.server.objects(folder).keys() == {MARKER, *packs}

    def _check_books(self):
        for crawl in self.crawls:
            counted = Counter(page.outcome for page in crawl.pages())
            status = crawl.status()
            ended = {
                o: n for o, n in status.counts.items() if n and o not in ("pending", "skipped")
            }
            assert (ended, status.active) == (counted, 0)


def undisturbed(stack, seed, size=1):
    with Scene(stack, seed, size) as scene:
        scene.start()
        ending = scene.ending()
        assert scene.repeats() == 0
        return ending


def _is_probe(hit):
    """A page that once answered is asked again to tell whether its origin is down."""
    return hit.header("cache-control") == "no-cache"


def _weave(site, pages, seed, serve):
    chance = random.Random(seed)
    site.robots("User-agent: *\nDisallow: /denied")
    site.route("/broken", Reply(500))
    for number in range(pages):
        links = [f"/{chance.randrange(pages)}" for _ in range(6)]
        if number < 3:
            links += ["/denied", "/missing", "/broken", "https://elsewhere.test/"]
        page = Reply(body=html(links), delay=chance.uniform(0.03, 0.1))
        if number % 25 == 24:
            site.route(f"/{number}", redirect(f"/{number - 1}"))
        elif number % 40 == 7:
            site.route(f"/{number}", Reply(500), page)
        else:
            site.route(f"/{number}", lambda hit, page=page: serve(site.url(hit.path), page))
