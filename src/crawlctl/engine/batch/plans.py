"""What a batch claims next: its share of the due origins, or one URL to retry."""

import math
import time
from typing import Protocol

from crawlctl.engine.batch.queues import OriginQueues
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.rules.states import Budget
from crawlctl.store.database import Database
from crawlctl.store.queue import claims
from crawlctl.store.queue.claims import ClaimRequest, Outlook, RetryRequest

MIN_QUEUES = 100  # a batch may have this many, however busy the worker's connections are
MAX_QUEUES = 1000
NEW_QUEUES_AT_ONCE = 100
MAX_FIRST_PREFETCH = 32
MAX_VISITS = 4000  # at once, over all queues
OVERBOOKING = 1.5  # requests that may want a connection, for each that the worker has

# In seconds.
STARTING = 1.0  # a new queue is taken to need its connections for this long before it asks
REBALANCE_EVERY = 0.5
TURN = 20.0  # while other origins wait for a batch, a queue is released after this long,
FAR_SLOT = 3.0  # or if its next slot is this far off
WORTH_STAYING = 2.0  # an idle batch waits for an origin that is due this soon


class Plan(Protocol):
    takes_queues: bool  # whether other batches are to count it when they share out the origins

    async def prepare_claim(
        self, crawl: CrawlContext, queues: OriginQueues
    ) -> ClaimRequest | RetryRequest | None:
        """Release the queues that others should have, and say what the next commit claims."""

    def width(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        """Visits at once in one origin queue."""

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        """Asked when the batch has nothing left in hand."""


class DueOrigins:
    """First attempts, at a fair share of the origins that are due."""

    takes_queues = True

    def __init__(self, database: Database, connections: ConnectionLimit) -> None:
        self._database = database
        self._connections = connections
        self._outlook = Outlook(due_queues=0, some_are_unserved=False, workers=1)
        self._rebalanced_at = -math.inf

    async def prepare_claim(self, crawl: CrawlContext, queues: OriginQueues) -> ClaimRequest:
        if time.monotonic() - self._rebalanced_at >= REBALANCE_EVERY:
            self._rebalanced_at = time.monotonic()
            enough = MAX_QUEUES * (self._outlook.workers + 1)
            self._outlook = await claims.outlook(self._database, crawl.id, enough)
            self._rebalance(crawl, queues)
        busy = sum(not queue.is_dry for queue in queues.open)
        room = min(self._share(crawl) - busy, self._room(crawl, queues))
        width = self.width(crawl, queues)
        return ClaimRequest(
            prefetch={q.id: count for q in queues.open if (count := q.plan_prefetch(width))},
            new_queues=max(0, min(room, NEW_QUEUES_AT_ONCE)),
            first_prefetch=min(width + 1, MAX_FIRST_PREFETCH),
            batches_per_queue=_batches_per_queue(crawl),
            max_pages=crawl.options.max_pages,
        )

    def width(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        fair = MAX_VISITS // max(1, len(queues.open))
        return min(crawl.options.per_origin, self._connections.limit, fair)

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        """It stays while other batches work, since their links may need it at any moment."""
        if budget.active:
            return False
        due_in = await claims.next_due(self._database, crawl.id, budget)
        return due_in is None or due_in > WORTH_STAYING

    def _share(self, crawl: CrawlContext) -> int:
        """How many of the due queues fall to this worker."""
        due_queues, _, workers = self._outlook
        if workers <= (sharers := _batches_per_queue(crawl)):
            return MAX_QUEUES
        return max(1, min(MAX_QUEUES, math.ceil(due_queues * sharers / workers)))

    def _room(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        """How many more queues keep the connections busy. With more, few would be used twice."""
        lately = time.monotonic() - STARTING
        starting = sum(not queue.has_visited and queue.taken_at > lately for queue in queues.open)
        spare = OVERBOOKING * self._connections.limit - self._connections.demand(crawl.id)
        held = len(queues.open)
        wanted = max(MIN_QUEUES - held, int(spare / self.width(crawl, queues)) - starting)
        return min(wanted, MAX_QUEUES - held)

    def _rebalance(self, crawl: CrawlContext, queues: OriginQueues) -> None:
        """Make way for workers that have fewer queues, and for origins that have no batch."""
        share = self._share(crawl)
        busy = [queue for queue in queues.open if not queue.is_dry]
        if len(busy) > share + 1 + share // 10:  # the slack keeps queues from going to and fro
            for queue in busy[share:]:
                queues.release(queue, queue.origin.next_slot_in)
        if self._outlook.some_are_unserved and self._room(crawl, queues) < NEW_QUEUES_AT_ONCE // 4:
            oldest = time.monotonic() - TURN
            over = [
                queue
                for queue in queues.open
                if queue.taken_at < oldest or queue.origin.next_slot_in > FAR_SLOT
            ]
            for queue in over[:NEW_QUEUES_AT_ONCE]:
                queues.release(queue, queue.origin.next_slot_in)


class OneRetry:
    """One more attempt at one URL."""

    takes_queues = False

    def __init__(self, url_id: int) -> None:
        self._url_id = url_id

    async def prepare_claim(self, crawl: CrawlContext, queues: OriginQueues) -> RetryRequest | None:
        return None if queues.claimed else RetryRequest(self._url_id)

    def width(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        return 1

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        return True


def _batches_per_queue(crawl: CrawlContext) -> int:
    """A delay needs one worker's clock. Without one, each worker should get two connections."""
    return 1 if crawl.options.delay else max(1, crawl.options.per_origin // 2)
