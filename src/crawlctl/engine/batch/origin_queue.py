"""The URLs that a batch has claimed of one origin, and the tasks that visit them."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from operator import attrgetter
from typing import Protocol

from crawlctl.engine.politeness.origin import Origin
from crawlctl.engine.visit.result import VisitResult
from crawlctl.engine.visit.visit import Visit
from crawlctl.rules.options import CrawlOptions
from crawlctl.store.records import Claim, DiscoveredUrl

MAX_PREFETCH = 512
SHORT_DELAY = 0.4  # seconds; with a longer delay, an unhurried commit brings the next URL in time

_position = attrgetter("depth", "id")  # in the frontier, among URLs of one priority
_priority = attrgetter("priority")


class QueueOwner(Protocol):
    """The batch, as its origin queues see it."""

    def new_visit(self, claim: Claim, origin: Origin) -> Visit: ...

    def guard(self, claim: Claim) -> AbstractAsyncContextManager[None]:
        """To be held around the URL's visit."""

    def on_bug(self, bug: Exception, claim: Claim) -> None: ...

    def on_give_back(self, unvisited: list[Claim]) -> None: ...

    def on_result(self, queue: "OriginQueue", result: VisitResult) -> None:
        """Called before the task's next visit, so that backpressure counts this one."""

    def on_release(self, queue: "OriginQueue", due_in: float) -> None: ...

    def on_task_end(self, queue: "OriginQueue") -> None: ...


class OriginQueue:
    def __init__(self, queue_id: int, origin: Origin, owner: QueueOwner) -> None:
        self.id = queue_id
        self.origin = origin
        self.taken_at = time.monotonic()
        self.has_visited = False
        self.is_dry = False  # the frontier had fewer URLs for it than were asked for
        self._owner = owner
        self._prefetched: deque[Claim] = deque()
        self._tasks: dict[asyncio.Task[None], Visit | None] = {}
        self._used = 0  # since the last claim
        self._target = 0  # of prefetched URLs
        self._moves = 0  # of its origin's health, when those were claimed

    @property
    def tasks(self) -> Iterable[asyncio.Task[None]]:
        return self._tasks

    @property
    def is_idle(self) -> bool:
        return not self._tasks

    @property
    def visits(self) -> list[Visit]:
        return [visit for visit in self._tasks.values() if visit]

    def runs_low(self, options: CrawlOptions) -> bool:
        """Whether it would lose time waiting for a commit that is in no hurry."""
        if delay := self.origin.pace(options).delay:
            return not self._prefetched and delay < SHORT_DELAY
        return len(self._prefetched) <= self._target // 2

    def plan_prefetch(self, width: int, most: int) -> int:
        """Set the target to last for a few commits at the present pace. Returns the shortfall."""
        self._target = min(MAX_PREFETCH, most, 1 + 3 * self._used)
        self._used = 0
        return max(0, self._target + width - len(self._tasks) - len(self._prefetched))

    def feed(self, claims: Iterable[Claim], width: int) -> None:
        """Visit these too, up to `width` at once."""
        self._prefetched.extend(claims)
        if self.origin.health.skip:  # a short queue's claim takes in its broken front too
            self._prefetched = deque(sorted(self._prefetched, key=_position, reverse=True))
        if any(map(_priority, self._prefetched)):
            self._prefetched = deque(sorted(self._prefetched, key=_priority, reverse=True))
        for _ in range(min(len(self._prefetched), width - len(self._tasks))):
            task = asyncio.create_task(self._work())
            task.add_done_callback(self._forget)
            self._tasks[task] = None

    def take_prefetched(self) -> list[Claim]:
        claims = list(self._prefetched)
        self._prefetched.clear()
        return claims

    def make_way_for(self, discovered: Iterable[DiscoveredUrl]) -> None:
        """Give back the URLs that these outrank, and with them their part of the page budget."""
        own = f"{self.origin.name}/"
        rivals = [url.priority for url in discovered if not url.reason and url.url.startswith(own)]
        if (highest := max(rivals, default=None)) is None:
            return
        if outranked := [claim for claim in self._prefetched if claim.priority < highest]:
            self._prefetched = deque(c for c in self._prefetched if c.priority >= highest)
            self._owner.on_give_back(outranked)
        for task, visit in self._tasks.items():
            if visit and visit.priority < highest:
                _call_off(task, visit, abort=False)

    def call_off(self, *, abort: bool) -> None:
        """End the visits that have sent nothing yet. With `abort`, break off the others too."""
        for task, visit in self._tasks.items():
            _call_off(task, visit, abort=abort)

    async def _work(self) -> None:
        while self._prefetched:
            self._used += 1
            claim = self._prefetched.popleft()
            try:
                await self._visit(claim)
            except Exception as bug:
                self._owner.on_bug(bug, claim)
            if self._moves != self.origin.health.moves:  # the next claim is from elsewhere
                self._moves = self.origin.health.moves
                self._owner.on_give_back(self.take_prefetched())
            await asyncio.sleep(0)  # requests then go out together, and a run of denials yields

    async def _visit(self, claim: Claim) -> None:
        """However it ends, the batch gets a result for the claim."""
        task, result = asyncio.current_task(), None
        assert task
        visit = self._tasks[task] = self._owner.new_visit(claim, self.origin)
        try:
            async with self._owner.guard(claim):
                result = await visit.run()
                self._tasks[task], self.has_visited = None, True
                self._owner.on_result(self, result)
        finally:
            if result is None:
                self._owner.on_result(self, visit.give_back())

    def _forget(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        self._owner.on_task_end(self)


def _call_off(task: asyncio.Task[None], visit: Visit | None, *, abort: bool) -> None:
    if visit:
        visit.call_off()
    can_break_off = abort or not (visit and visit.is_in_flight)
    if can_break_off and task is not asyncio.current_task() and not task.cancelling():
        task.cancel()
