"""What a batch claims: its share of the due origins, or one troubled URL."""

import math
import time

from crawlctl.activities.batch import Batch
from crawlctl.rules.states import Budget
from crawlctl.store.queue import claims
from crawlctl.store.queue.claims import ClaimRequest, Outlook

MIN_LANES = 100
MAX_LANES = 1000
NEW_LANES_AT_ONCE = 100
OVERBOOKING = 1.5  # of the worker's connections
STARTING = 1.0  # a new lane is taken to need its connections for this long before it asks for them
MAX_VISITS = 4000
LOOK_EVERY = 0.5
# While origins wait for a batch, a lane is left after its turn, or if its next slot is far off.
TURN = 20.0
FAR_SLOT = 3.0
WORTH_STAYING = 2.0  # for an origin that is due this soon


class DueOrigins:
    takes_lanes = True

    def __init__(self) -> None:
        self._outlook = Outlook(due_lanes=0, lanes_wait=False, workers=1)
        self._looked_at = -math.inf

    def width(self, batch: Batch) -> int:
        per_origin = batch.journal.crawl.options.per_origin
        return min(per_origin, batch.services.seats.count, MAX_VISITS // max(1, len(batch.lanes)))

    async def order(self, batch: Batch) -> ClaimRequest:
        crawl = batch.journal.crawl
        options = crawl.options
        # A delay needs one clock, and a share of one connection would leave it idle.
        sharers = 1 if options.delay else max(1, options.per_origin // 2)
        if time.monotonic() - self._looked_at >= LOOK_EVERY:
            self._looked_at = time.monotonic()
            most = MAX_LANES * (self._outlook.workers + 1)
            self._outlook = await claims.outlook(batch.services.database, crawl.id, most)
            self._make_way(batch, self._share(sharers))
        lanes = [lane for lane in batch.lanes.values() if not lane.is_closed]
        room = min(self._share(sharers) - sum(not lane.is_dry for lane in lanes), self._room(batch))
        width = self.width(batch)
        return ClaimRequest(
            stock={lane.id: count for lane in lanes if (count := lane.order(width))},
            new_lanes=max(0, min(room, NEW_LANES_AT_ONCE)),
            first_stock=min(width + 1, 32),
            sharers=sharers,
            max_pages=options.max_pages,
        )

    async def is_done(self, batch: Batch, ledger: Budget) -> bool:
        """It stays while other batches work, since their links may need it at any moment."""
        if ledger.active:
            return False
        due_in = await claims.next_due(batch.services.database, batch.journal.crawl.id, ledger)
        return due_in is None or due_in > WORTH_STAYING

    def _room(self, batch: Batch) -> int:
        """With more lanes than keep the connections busy, few connections would be used twice."""
        seats, width, lately = batch.services.seats, self.width(batch), time.monotonic() - STARTING
        lanes = [lane for lane in batch.lanes.values() if not lane.is_closed]
        starting = sum(not lane.has_visited and lane.taken_at > lately for lane in lanes)
        spare = OVERBOOKING * seats.count - seats.demand(batch.journal.crawl.id)
        wanted = max(MIN_LANES - len(lanes), int(spare / width) - starting)
        return min(wanted, MAX_LANES - len(lanes))

    def _share(self, sharers: int) -> int:
        due_lanes, _, workers = self._outlook
        if workers <= sharers:
            return MAX_LANES
        return max(1, min(MAX_LANES, math.ceil(due_lanes * sharers / workers)))

    def _make_way(self, batch: Batch, share: int) -> None:
        """Leave lanes to workers that have fewer, and to origins that are waiting."""
        lanes = [lane for lane in batch.lanes.values() if not lane.is_closed and not lane.is_dry]
        if len(lanes) > share + 1 + share // 10:
            for lane in lanes[share:]:
                lane.close(batch.next_slot_in(lane))
        if self._outlook.lanes_wait and self._room(batch) < NEW_LANES_AT_ONCE // 4:
            oldest = time.monotonic() - TURN
            over = [
                lane
                for lane in batch.lanes.values()
                if lane.taken_at < oldest or batch.next_slot_in(lane) > FAR_SLOT
            ]
            for lane in over[:NEW_LANES_AT_ONCE]:
                lane.close(batch.next_slot_in(lane))


class OneTroubledUrl:
    takes_lanes = False

    def __init__(self, url_id: int) -> None:
        self._url_id = url_id

    def width(self, batch: Batch) -> int:
        return 1

    async def order(self, batch: Batch) -> int | None:
        return None if batch.claimed else self._url_id

    async def is_done(self, batch: Batch, ledger: Budget) -> bool:
        return True
