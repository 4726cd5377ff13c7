"""A worker's --connections, shared fairly between crawls."""

import asyncio
from collections import Counter, deque


class ConnectionLimit:
    """A semaphore that gives each free connection to the waiting crawl that has the fewest."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.in_use = 0
        self._used: Counter[int] = Counter()
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}

    def demand(self, crawl_id: int) -> int:
        """The connections that a crawl has or waits for."""
        return self._used[crawl_id] + len(self._waiting.get(crawl_id, ()))

    async def acquire(self, crawl_id: int) -> None:
        if self.in_use < self.limit:
            self._assign(crawl_id)
            return
        assigned = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(crawl_id, deque()).append(assigned)
        try:
            await assigned
        except asyncio.CancelledError:
            if not assigned.cancelled():  # it got a connection just before it was cancelled
                self.release(crawl_id)
            raise

    def release(self, crawl_id: int) -> None:
        self.in_use -= 1
        self._used[crawl_id] -= 1
        if not self._used[crawl_id]:
            del self._used[crawl_id]
        while self._waiting and self.in_use < self.limit:
            neediest = min(self._waiting, key=self._used.__getitem__)
            # Put back last, so that crawls with equal shares take turns.
            queue = self._waiting.pop(neediest)
            assigned = queue.popleft()
            if queue:
                self._waiting[neediest] = queue
            if not assigned.done():
                self._assign(neediest)
                assigned.set_result(None)

    def _assign(self, crawl_id: int) -> None:
        self.in_use += 1
        self._used[crawl_id] += 1
