"""What a batch claims next: its share of the due origins, or one URL to retry."""

import math
import time
from collections.abc import Callable
from typing import Protocol

from crawlctl.engine.batch.origin_queue import OriginQueue
from crawlctl.engine.batch.queues import OriginQueues
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.engine.politeness.health import SKIPS
from crawlctl.rules.admission import is_strictly_ranked
from crawlctl.rules.pace import Pace
from crawlctl.rules.states import Budget
from crawlctl.store.database import Database
from crawlctl.store.queue import claims, workers
from crawlctl.store.queue.claims import ClaimRequest, Outlook, RetryRequest
from crawlctl.store.records import Claim
from crawlctl.web.browser.tabs import MAX_TABS

MIN_QUEUES = 100  # a batch may have this many, however busy the worker's connections are,
QUEUES_PER_CONNECTION = 4  # unless these are so few that most of the queues would never get one
MAX_QUEUES = 1000
NEW_QUEUES_AT_ONCE = 100
MAX_FIRST_PREFETCH = 32
MAX_VISITS = 4000  # at once, over all queues
MAX_RENDERED = MAX_TABS + 2  # visits that keep a worker's browser busy
OVERBOOKING = 1.5  # requests that may want a connection, for each that the worker has
RETRY_PAGES = 8  # failed URLs that a lone batch hands to the workflow at once; it retries the rest

# In seconds.
STARTING = 1.0  # a new queue is taken to need its connections for this long before it asks
RENDERING = 1.0  # that a page takes in the browser, apart from its requests
REBALANCE_EVERY = 0.5
REBALANCE_PER_QUEUE = 0.0001  # more for each due queue, since every batch counts them all
REQUEUE_EVERY = 0.2
RETRY_PAGE_EVERY = 15.0  # after the first RETRY_PAGES
TURN = 20.0  # while other origins wait for a batch, a queue is released after this long,
FAR_SLOT = 3.0  # or if its next slot is this far off
WORTH_STAYING = 2.0  # an idle batch waits for an origin that is due this soon
STANDBY = 5.0  # and this long for the links that other batches find


class Plan(Protocol):
    takes_queues: bool  # whether other batches are to count it when they share out the origins

    async def prepare_claim(
        self, crawl: CrawlContext, queues: OriginQueues, pending: int
    ) -> ClaimRequest | RetryRequest | None:
        """Release the queues that others should have, and say what the next commit claims.

        `pending` is how many URLs the crawl had left at the last commit.
        """

    def widths(self, crawl: CrawlContext, queues: OriginQueues) -> Callable[[OriginQueue], int]:
        """Visits at once in each origin queue."""

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        """Asked when the batch has nothing left in hand."""

    def take_retry_page(self, claim: Claim) -> bool:
        """Allot one to a URL that has just failed, if one is to spare. Batches retry the rest."""

    def take_call_for_help(self) -> bool:
        """True once, each time that the crawl could use batches on more workers."""


class DueOrigins:
    """A fair share of the origins that are due, with their retries."""

    takes_queues = True

    def __init__(self, database: Database, connections: ConnectionLimit) -> None:
        self._database = database
        self._connections = connections
        self._outlook = Outlook(0, some_are_unserved=False, workers=1, useful_batches=0, part=1)
        self._rebalanced_at = self._requeued_at = -math.inf
        self._busy_at = time.monotonic()
        self._retry_pages_due_at = -math.inf  # when the allowance of them is whole again
        self._batches_wanted = 0
        self._wants_help = False

    async def prepare_claim(
        self, crawl: CrawlContext, queues: OriginQueues, pending: int
    ) -> ClaimRequest:
        now = time.monotonic()
        if not queues.are_idle:
            self._busy_at = now
        interval = max(REBALANCE_EVERY, REBALANCE_PER_QUEUE * self._outlook.places)
        if now - self._rebalanced_at >= interval:
            self._rebalanced_at = now
            await self._look_out(crawl)
            self._rebalance(crawl, queues)
        # It looks at every retry, and a broad crawl has many, and enough else to do.
        if requeue := now - self._requeued_at >= REQUEUE_EVERY * (1 + len(queues.open) // 25):
            self._requeued_at = now
        busy = sum(not queue.is_dry for queue in queues.open)
        room = min(self._share - busy, self._room(crawl, queues))
        width_of = self.widths(crawl, queues)
        # A batch that took more than its part of the last URLs would work on while others idle.
        # The others count twice, since `pending` includes what they have visited and not committed.
        others = max(1, self._outlook.workers, self._batches_wanted) - 1
        most = 1 + pending // (1 + 2 * others)
        return ClaimRequest(
            prefetch={q.id: n for q in queues.open if (n := q.plan_prefetch(width_of(q), most))},
            new_queues=max(0, min(room, NEW_QUEUES_AT_ONCE)),
            first_prefetch=min(self._requests_at_once(crawl, queues) + 1, MAX_FIRST_PREFETCH),
            batches_per_queue=_batches_per_queue(crawl),
            max_pages=crawl.options.max_pages,
            skips={q.id: skip for q in queues.open if (skip := q.origin.health.skip)},
            first_skips=SKIPS,
            requeue_retries=requeue,
            is_strict=is_strictly_ranked(crawl.options),
            part=self._outlook.part,
        )

    def widths(self, crawl: CrawlContext, queues: OriginQueues) -> Callable[[OriginQueue], int]:
        options, requests = crawl.options, self._requests_at_once(crawl, queues)
        if not options.render:
            return lambda queue: requests
        most = MAX_RENDERED // max(1, len(queues.open))

        def width_of(queue: OriginQueue) -> int:
            """A page in the browser needs no connection while it comes to rest."""
            delay = queue.origin.pace(options).delay
            return max(requests, min(most, int(RENDERING / delay)) if delay else most)

        return width_of

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        if budget.active:  # other batches are at work, and each costs heartbeats in Temporal
            is_spare = self._outlook.workers > self._outlook.useful_batches
            return is_spare and time.monotonic() - self._busy_at > STANDBY
        due_in = await claims.next_due(self._database, crawl.id, budget)
        return due_in is None or due_in > WORTH_STAYING

    def take_retry_page(self, claim: Claim) -> bool:
        """A retry_page shows a URL in the Web UI, but costs as much as fifty pages."""
        now = time.monotonic()
        owed = max(0.0, self._retry_pages_due_at - now)
        if claim.tries or owed > (RETRY_PAGES - 1) * RETRY_PAGE_EVERY:
            return False
        # Or else fifty batches would fill the workflow's history several times a minute.
        self._retry_pages_due_at = now + owed + RETRY_PAGE_EVERY * max(1, self._outlook.workers)
        return True

    def take_call_for_help(self) -> bool:
        wants_help, self._wants_help = self._wants_help, False
        return wants_help

    async def _look_out(self, crawl: CrawlContext) -> None:
        sharers, enough = _batches_per_queue(crawl), MAX_QUEUES * (self._outlook.workers + 1)
        outlook = self._outlook = await claims.outlook(self._database, crawl.id, sharers, enough)
        wanted = outlook.useful_batches
        if wanted > outlook.workers:
            wanted = min(wanted, await workers.count_visiting(self._database, crawl.options))
        self._wants_help = wanted > max(outlook.workers, self._batches_wanted)
        self._batches_wanted = wanted

    def _requests_at_once(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        fair = MAX_VISITS // max(1, len(queues.open))
        return min(crawl.options.per_origin, self._connections.limit, fair)

    @property
    def _share(self) -> int:
        """How many of the due queues fall to this worker."""
        if self._outlook.workers <= 1:
            return MAX_QUEUES
        return max(1, min(MAX_QUEUES, math.ceil(self._outlook.places / self._outlook.workers)))

    def _room(self, crawl: CrawlContext, queues: OriginQueues) -> int:
        """How many more queues keep the connections busy. With more, few would be used twice."""
        lately = time.monotonic() - STARTING
        starting = sum(not queue.has_visited and queue.taken_at > lately for queue in queues.open)
        spare = OVERBOOKING * self._connections.limit - self._connections.demand(crawl.id)
        held = len(queues.open)
        each = self._requests_at_once(crawl, queues)
        least = min(MIN_QUEUES, QUEUES_PER_CONNECTION * self._connections.limit)
        wanted = max(least - held, int(spare / each) - starting)
        return min(wanted, MAX_QUEUES - held)

    def _rebalance(self, crawl: CrawlContext, queues: OriginQueues) -> None:
        """Make way for workers that have fewer queues, and for origins that have no batch."""
        share = self._share
        # Slack keeps queues from going to and fro. With no delay, one queue can busy a worker.
        slack = share // 10 + bool(crawl.options.delay)
        busy = [queue for queue in queues.open if not queue.is_dry]
        if len(busy) > share + slack:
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

    async def prepare_claim(
        self, crawl: CrawlContext, queues: OriginQueues, pending: int
    ) -> RetryRequest | None:
        return None if queues.claimed else RetryRequest(self._url_id)

    def widths(self, crawl: CrawlContext, queues: OriginQueues) -> Callable[[OriginQueue], int]:
        return lambda queue: 1

    async def is_done(self, crawl: CrawlContext, budget: Budget) -> bool:
        return True

    def take_retry_page(self, claim: Claim) -> bool:
        return True

    def take_call_for_help(self) -> bool:
        return False


def _batches_per_queue(crawl: CrawlContext) -> int:
    return Pace(crawl.options.delay, crawl.options.per_origin).batches
