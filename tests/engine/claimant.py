"""A batch that a test drives by hand, one commit at a time."""

import itertools
import time

from crawlctl.rules.admission import UrlKind, identity_of
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.queue import batches
from crawlctl.store.queue.claims import ClaimRequest
from crawlctl.store.queue.commits import CommitGroup, commit
from crawlctl.store.records import (
    AttemptRecord,
    DiscoveredUrl,
    PageRecord,
    Received,
    Step,
    StoredLinks,
    Token,
    UrlRecord,
)
from tests.engine.world import SITE, absolute


class Claimant:
    """A batch's row, with the claims that it was given by path."""

    @classmethod
    async def open(cls, world):
        self = cls()
        self.world, self.claims, self.queue_id = world, {}, None
        self.database, self.received = world.database, Received()
        self.numbers = itertools.count(1)
        batch_id = await batches.open_batch(world.database, world.crawl_id, 1, takes_queues=True)
        self.token = Token(world.crawl_id, batch_id, revision=1)
        return self

    async def commit(self, take=0, **group):
        world, prefetch = self.world, {self.queue_id: take} if self.queue_id else {}
        max_pages = world.options.max_pages
        request = ClaimRequest(prefetch, int(not prefetch), take, 2, max_pages) if take else None
        group = CommitGroup(**{"number": next(self.numbers)} | group)
        result = await commit(self.database, self.token, world.options, group, request)
        self.received = result.received
        self.queue_id = result.queues[0].id if result.queues else self.queue_id
        self.claims |= {claim.url.removeprefix(SITE): claim for claim in result.claims}
        return result

    async def store_received(self, take):
        return await self.commit(take, discovered=self.received.urls, received=self.received.ids)

    def page(self, path, links=(), title=None):
        """The part of a group that says: this URL was fetched, and has these links."""
        claim, identity = self.claims[path], identity_of(self.world.options)
        page = PageRecord(size=10, title=title, sha256=path.encode(), zstd=b"body")
        attempt = AttemptRecord(time.monotonic(), 5, 200)
        record = UrlRecord(claim, Outcome.FETCHED, None, None, 200, attempt, page, charged=True)
        depth = claim.depth + 1
        reason = Reason.MAX_DEPTH if depth > self.world.options.max_depth else None
        rest = None, UrlKind.PAGE, depth, 0, claim.id, reason, None, None
        found = [DiscoveredUrl(identity.key(url), url, *rest) for url in map(absolute, links)]
        packed = b"".join(bytes([Step.DEEPER]) + url.key for url in found)
        return {"visits": [(record, StoredLinks(packed))], "discovered": found}
