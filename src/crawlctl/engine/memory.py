"""A worker's memory for pages, at each stage from the response to its commit.

Pages wait at a stage while its budget is spent. The later stages never wait for the earlier ones,
and the oldest page of each crawl never waits for memory, so all of them come through.
"""

import asyncio
import time
from dataclasses import dataclass, field

# In bytes, for all crawls together.
BODIES = 40_000_000  # being downloaded, or waiting to be read
READINGS = 48_000_000  # links and fields that are being taken from a body
RESULTS = 24_000_000  # in commit buffers
SMALL = 1_000_000  # such a page may use twice the budget, so that large ones cannot shut it out


class Reservation:
    """Some of a budget, for one page or one commit buffer."""

    def __init__(self, budget: "ByteBudget", crawl_id: int) -> None:
        self.crawl_id = crawl_id
        self.size = 0
        self.waited = 0.0  # seconds
        self._budget = budget

    @property
    def fullness(self) -> float:
        return self._budget.fullness(self.crawl_id)

    async def grow(self, size: int) -> None:
        """Wait until there is room, and then have this size."""
        while not self._budget.has_room(self, size):
            began_at = time.monotonic()
            await self._budget.wait_for_release()
            self.waited += time.monotonic() - began_at
        self.resize(size)

    def resize(self, size: int) -> None:
        """For memory that is in use already. With 0, it loses its place among the oldest."""
        if size != self.size:
            self._budget.record(self, size - self.size)
            self.size = size


@dataclass(slots=True)
class _Account:
    used: int = 0
    holders: dict[Reservation, None] = field(default_factory=dict)  # oldest first


class ByteBudget:
    """Any crawl may use what is free. Once it is spent, each may still use an equal share."""

    def __init__(self, limit: int) -> None:
        self.used = 0
        self._limit = limit
        self._accounts: dict[int, _Account] = {}  # of the crawls that use some
        self._released: asyncio.Event | None = None

    def fullness(self, crawl_id: int) -> float:
        """At 1, the crawl is to take no more."""
        if (account := self._accounts.get(crawl_id)) is None:
            return 0.0
        return min(self.used, account.used * len(self._accounts)) / self._limit

    def has_room(self, holder: Reservation, size: int) -> bool:
        if self.fullness(holder.crawl_id) < (2 if size <= SMALL else 1):
            return True
        return holder is next(iter(self._accounts[holder.crawl_id].holders))

    async def wait_for_release(self) -> None:
        self._released = self._released or asyncio.Event()
        await self._released.wait()

    def record(self, holder: Reservation, change: int) -> None:
        account = self._accounts.get(holder.crawl_id) or _Account()
        self._accounts[holder.crawl_id] = account
        self.used += change
        account.used += change
        account.holders[holder] = None
        if holder.size + change == 0:
            del account.holders[holder]
        if not account.holders:
            del self._accounts[holder.crawl_id]
        if change < 0 and self._released:
            self._released.set()
            self._released = None


class WorkerMemory:
    def __init__(self) -> None:
        self.bodies = ByteBudget(BODIES)
        self.readings = ByteBudget(READINGS)
        self.results = ByteBudget(RESULTS)
