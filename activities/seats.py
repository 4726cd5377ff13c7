"""A worker's --connections, shared fairly between crawls."""

import asyncio
from collections import Counter, deque


class Seats:
    """A seat that comes free goes to the waiting crawl that has the fewest."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._used: Counter[int] = Counter()
        self._waiting: dict[int, deque[asyncio.Future[None]]] = {}
        self.in_use = 0

    def demand(self, crawl_id: int) -> int:
        """The seats that a crawl has or waits for."""
        return self._used[crawl_id] + len(self._waiting.get(crawl_id, ()))

    async def take(self, crawl_id: int) -> None:
        if self.in_use < self.count:
            self._seat(crawl_id)
            return
        seated = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(crawl_id, deque()).append(seated)
        try:
            await seated
        except asyncio.CancelledError:
            if not seated.cancelled():
                self.release(crawl_id)
            raise

    def release(self, crawl_id: int) -> None:
        self.in_use -= 1
        self._used[crawl_id] -= 1
        if not self._used[crawl_id]:
            del self._used[crawl_id]
        while self._waiting and self.in_use < self.count:
            neediest = min(self._waiting, key=self._used.__getitem__)
            # Put back last, so that crawls with equal shares take turns.
            queue = self._waiting.pop(neediest)
            seated = queue.popleft()
            if queue:
                self._waiting[neediest] = queue
            if not seated.done():
                self._seat(neediest)
                seated.set_result(None)

    def _seat(self, crawl_id: int) -> None:
        self.in_use += 1
        self._used[crawl_id] += 1
