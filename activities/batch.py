"""A batch: under one claim token it commits what it has, claims more, and rests."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

from crawlctl.activities import meters
from crawlctl.activities.journal import Journal, Visited
from crawlctl.activities.lanes import Lane
from crawlctl.activities.sending import Sender
from crawlctl.activities.services import Services
from crawlctl.activities.waiting import wait_for
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.rules.states import Budget, State
from crawlctl.store.queue import batches
from crawlctl.store.queue.claims import ClaimRequest
from crawlctl.store.records import Claim, CommitResult

GATHER = 0.25  # how long results wait for others to share their commit
GROUP = 0.5  # the journal's fullness at which they wait no longer
POLL = 0.5  # with nothing to commit; how soon a wish or another worker's links are noticed
TAKE_OVER_EVERY = 1.0
CANCEL_GRACE = 1.5  # for requests in flight when the crawl is cancelled
STORAGE_PATIENCE = 10.0  # by then others may have taken over, so the results are dropped

log = logging.getLogger(__name__)


class Plan(Protocol):
    """What a batch claims."""

    takes_lanes: bool

    async def order(self, batch: "Batch") -> ClaimRequest | int | None: ...

    def width(self, batch: "Batch") -> int:
        """Visits at once in one lane."""

    async def is_done(self, batch: "Batch", ledger: Budget) -> bool:
        """Asked when the batch has nothing left in hand."""


class Batch:
    def __init__(
        self,
        services: Services,
        crawl_id: int,
        plan: Plan,
        on_trouble: Callable[[], None] = lambda: None,
    ) -> None:
        self.services = services
        self.lanes: dict[int, Lane] = {}
        self.is_stopping = False
        self.claimed = 0
        self.last_visited: Visited | None = None
        self.journal: Journal
        self._sender: Sender
        self._crawl_id = crawl_id
        self._plan = plan
        self._on_trouble = on_trouble
        self._closed_lanes: set[Lane] = set()  # with visits still in flight
        self._has_news = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._grace: asyncio.TimerHandle | None = None
        self._busy_at = time.monotonic()
        self._took_over_at = -math.inf
        self._storage_error: StorageUnavailable | None = None
        self._storage_failed_at = math.inf

    def stop(self, *, abort: bool = False) -> None:
        """Claim nothing new, and end once all that is in flight is committed."""
        self.is_stopping = True
        self._close_lanes(abort=abort)
        self._hurry()

    def next_slot_in(self, lane: Lane) -> float:
        return self._sender.gate(lane.origin.name).next_slot_in

    async def run(self) -> None:
        """Raises ClaimLost if it was taken over, and StorageUnavailable after an outage."""
        database, term = self.services.database, self.services.presence.term()
        crawl = await self.services.load_crawl(self._crawl_id)
        batch_id = await batches.open_batch(
            database, crawl.id, term.worker_id, takes_lanes=self._plan.takes_lanes
        )
        self.journal = Journal(self.services, crawl, batch_id)
        self._sender = Sender(self.services, term, self.journal)
        term.batches[batch_id] = self._lose_presence
        try:
            if not term.holds:
                self._lose_presence()
            while await self._try_cycle():
                await self._rest()
        finally:
            self.stop(abort=True)
            del term.batches[batch_id]
        if self._storage_error:
            raise self._storage_error

    async def _try_cycle(self) -> bool:
        try:
            return await self._cycle()
        except StorageUnavailable as error:
            # It may have claimed URLs unawares, which only closing the batch gives back.
            meters.STORAGE_ERRORS.inc()
            if not self._storage_error:
                log.warning("Winding down a batch. %s", error, extra=self.journal.log_fields())
            self._storage_error = error
            self._storage_failed_at = min(self._storage_failed_at, time.monotonic())
            if time.monotonic() - self._storage_failed_at > STORAGE_PATIENCE:
                raise
            self.stop()
            await asyncio.sleep(0.25)
            return True

    async def _cycle(self) -> bool:
        """False once the batch is closed."""
        journal = self.journal
        self._has_news.clear()
        self._is_urgent.clear()
        self._heed_wishes()
        order = None
        if not self.is_stopping:
            await self._take_over()
            order = await self._plan.order(self)
        self._set_closed_lanes_aside()
        has_trouble = journal.has_trouble
        self.last_visited = journal.visits[-1] if journal.visits else self.last_visited
        crawl = journal.crawl
        if (delivery := await journal.commit(order)) is None:
            if journal.crawl is not crawl:  # what is in hand is claimed anew, under the new options
                self._close_lanes()
            self._hurry()
            return True
        self._storage_failed_at = math.inf
        if has_trouble:
            self._on_trouble()
        self._hand_out(delivery, order)
        if self.lanes or self._closed_lanes or journal.visits:
            self._busy_at = time.monotonic()
            return True
        if not self.is_stopping and not await self._plan.is_done(self, delivery.ledger):
            return True
        if journal.has_lane_news:
            self.stop()
            return True
        refunds = [claim.id for claim in journal.unvisited if not claim.charged]
        await batches.close_batch(self.services.database, journal.token, refunds)
        return False

    def _heed_wishes(self) -> None:
        state = self.journal.crawl.row.state
        if state is not State.RUNNING and not self.is_stopping:
            self.stop()
        if state not in (State.RUNNING, State.PAUSED) and not self._grace:
            loop = asyncio.get_running_loop()
            self._grace = loop.call_later(CANCEL_GRACE, lambda: self.stop(abort=True))

    async def _take_over(self) -> None:
        if time.monotonic() - self._took_over_at < TAKE_OVER_EVERY:
            return
        self._took_over_at = time.monotonic()
        if urls := await batches.take_over_expired(self.services.database, self._crawl_id):
            log.warning("Took over %d URLs of a lost batch.", urls, extra=self.journal.log_fields())

    def _hand_out(self, delivery: CommitResult, order: ClaimRequest | int | None) -> None:
        for row in delivery.lanes:
            if replaced := self.lanes.get(row.id):
                self._closed_lanes.add(replaced)
            self.lanes[row.id] = Lane(self.services, self.journal, self._sender, row, self._note)
        self.claimed += len(delivery.claims)
        self._sender.heed(delivery.ledger)
        if self.is_stopping:
            self._close_lanes()
        elif delivery.ledger.stop_reason():
            self.stop()

        claims: defaultdict[int, list[Claim]] = defaultdict(list)
        for claim in delivery.claims:
            claims[claim.lane_id].append(claim)
        ordered = order.stock if isinstance(order, ClaimRequest) else {}
        width = self._plan.width(self)
        for lane_id in {*claims, *ordered, *(row.id for row in delivery.lanes)}:
            if lane := self.lanes.get(lane_id):
                lane.feed(claims[lane_id], width)
                lane.is_dry = len(claims[lane_id]) < ordered.get(lane_id, 0)
            else:
                self.journal.unvisited += claims[lane_id]
        # A lane whose last results are still to be committed may yet get their links.
        expecting = {visit.result.claim.lane_id for visit in self.journal.visits}
        for lane in self.lanes.values():
            if lane.is_idle:
                lane.feed((), width)
                if lane.is_idle and lane.id not in expecting:
                    lane.close()
        self._set_closed_lanes_aside()
        if self.journal.relink:
            self._hurry()

    def _close_lanes(self, *, abort: bool = False) -> None:
        for lane in (*self.lanes.values(), *self._closed_lanes):
            lane.close(abort=abort)

    def _hurry(self) -> None:
        self._has_news.set()
        self._is_urgent.set()

    def _set_closed_lanes_aside(self) -> None:
        self._closed_lanes.update(lane for lane in self.lanes.values() if lane.is_closed)
        for lane in list(self._closed_lanes):
            if self.lanes.get(lane.id) is lane:
                del self.lanes[lane.id]
            if lane.is_idle:
                self._closed_lanes.remove(lane)

    def _note(self, lane: Lane) -> None:
        self._has_news.set()
        only_lane_waits = lane.is_idle and len(self.lanes) <= 1
        requests_wait = self.journal.fullness >= GROUP or self.journal.crawl.options.max_bytes
        if self.is_stopping or only_lane_waits or lane.runs_low or requests_wait:
            self._is_urgent.set()

    async def _rest(self) -> None:
        if self.journal.is_empty:
            idle_for = time.monotonic() - self._busy_at
            has_work = self.lanes or self._closed_lanes
            await wait_for(self._has_news, POLL if has_work else min(POLL, 0.02 + idle_for / 8))
        if not self.journal.is_empty:
            await wait_for(self._is_urgent, GATHER)

    def _lose_presence(self) -> None:
        self._storage_error = self._storage_error or StorageUnavailable(
            "The worker was out of touch with PostgreSQL for too long."
        )
        self.stop(abort=True)
