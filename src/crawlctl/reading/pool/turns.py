"""Sharing the children between crawls."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class Turns:
    """A semaphore whose next place goes to the key that holds the fewest.

    One more place is kept for a key that holds none. Without it, that key would wait for as long
    as another's slow pages take.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def take(self, key: Hashable) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(key, deque()).append(turn)
        self._give_out()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._held -= Counter([key])
                self._give_out()

    def _give_out(self) -> None:
        while self._waiting:
            key = min(self._waiting, key=self._held.__getitem__)
            if self._held.total() >= self._places + (key not in self._held):
                return
            queue = self._waiting.pop(key)
            turn = queue.popleft()
            if queue:
                self._waiting[key] = queue  # behind the others
            if not turn.cancelled():
                self._held[key] += 1
                turn.set_result(None)
