"""A batch's URLs for one origin, and the tasks that visit them."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable

from crawlctl.activities.gates import Postponed
from crawlctl.activities.journal import Journal
from crawlctl.activities.origins import Origin
from crawlctl.activities.sending import Sender
from crawlctl.activities.services import Services
from crawlctl.activities.visit import Visit
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.records import Claim, LaneRow

MAX_STOCK = 512
QUICK_DELAY = 0.4


class Lane:
    def __init__(
        self,
        services: Services,
        journal: Journal,
        sender: Sender,
        row: LaneRow,
        on_news: Callable[["Lane"], None],
    ) -> None:
        self.id = row.id
        self.origin = Origin(services.database, journal, sender, row)
        self.taken_at = time.monotonic()
        self.has_visited = False
        self.is_closed = False
        self.is_dry = False  # the frontier had less than was ordered
        self._services = services
        self._journal = journal
        self._sender = sender
        self._on_news = on_news
        self._stock: deque[Claim] = deque()
        self._visits: dict[asyncio.Task[None], Visit | None] = {}
        self._used = 0  # since the last order
        self._target = 0

    @property
    def is_idle(self) -> bool:
        return not self._visits

    @property
    def runs_low(self) -> bool:
        """Whether it would lose time waiting for a commit that is in no hurry."""
        if delay := self.origin.pace().delay:
            return not self._stock and delay < QUICK_DELAY
        return len(self._stock) <= self._target // 2

    def order(self, width: int) -> int:
        """How many URLs to claim, so as to last for two commits at the present pace."""
        self._target = min(MAX_STOCK, 1 + 3 * self._used)
        self._used = 0
        return max(0, self._target + width - len(self._visits) - len(self._stock))

    def feed(self, claims: Iterable[Claim], width: int) -> None:
        if self.is_closed:
            self._journal.unvisited.extend(claims)
            return
        self._stock.extend(claims)
        for _ in range(min(len(self._stock), width - len(self._visits))):
            task = asyncio.create_task(self._work())
            task.add_done_callback(self._ended)
            self._visits[task] = None

    def close(self, due_in: float = 0.0, *, abort: bool = False) -> None:
        """Give back all that was not requested yet. With `abort`, break off the rest too."""
        if not self.is_closed:
            self.is_closed = True
            self._journal.left_lanes[self.id] = due_in
            self._journal.unvisited.extend(self._stock)
            self._stock.clear()
        for task, visit in self._visits.items():
            if visit:
                visit.called_off = True
            can_break_off = abort or not (visit and visit.in_flight)
            if can_break_off and task is not asyncio.current_task() and not task.cancelling():
                task.cancel()

    async def _work(self) -> None:
        task, journal = asyncio.current_task(), self._journal
        assert task
        while self._stock:
            claim = self._stock.popleft()
            self._used += 1
            visit = Visit(claim, self.origin, journal, self._sender, self._services)
            self._visits[task] = visit
            try:
                journal.add(await visit.run())
            except BaseException as interruption:
                journal.unvisited.append(claim)
                if isinstance(interruption, Postponed):
                    self.origin.found_held(interruption)
                    self.close(interruption.wait)
                elif isinstance(interruption, StorageUnavailable):
                    self.close(1.0)
                else:
                    raise
            self._visits[task], self.has_visited = None, True
            if visit.held_for:
                self.close(visit.held_for)
            self._on_news(self)
            if not visit.in_flight:
                await asyncio.sleep(0)  # a run of denials never waits for anything else

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._visits[task]
        self._on_news(self)
