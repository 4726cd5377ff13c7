"""Bounded memory for what is learnt about servers, and for what is slow to get."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Lru(Generic[K, V]):
    """When it is full, it forgets the entry that was unused for longest."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[K, V] = OrderedDict()

    def get(self, key: K) -> V | None:
        if (value := self._entries.get(key)) is not None:
            self._entries.move_to_end(key)
        return value

    def put(self, key: K, value: V) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)

    def forget(self, key: K) -> None:
        self._entries.pop(key, None)


class SingleFlight(Generic[K, V]):
    """A cache whose callers share the making of a value. `lifetime` gives a value's seconds."""

    def __init__(self, size: int, lifetime: Callable[[V], float]) -> None:
        self._lifetime = lifetime
        self._made: Lru[K, tuple[V, float]] = Lru(size)  # and its expiry
        self._making: dict[K, asyncio.Task[V]] = {}

    async def get(self, key: K, make: Callable[[], Coroutine[Any, Any, V]]) -> V:
        if (made := self._made.get(key)) and time.monotonic() < made[1]:
            return made[0]
        if (task := self._making.get(key)) is None:
            task = self._making[key] = asyncio.create_task(make())
            task.add_done_callback(lambda done: self._store(key, done))
        await asyncio.wait([task])  # so a caller that gives up cancels it for no other
        return task.result()

    def close(self) -> None:
        for task in self._making.values():
            task.cancel()

    def _store(self, key: K, task: asyncio.Task[V]) -> None:
        del self._making[key]
        if not (task.cancelled() or task.exception()):
            value = task.result()
            self._made.put(key, (value, time.monotonic() + self._lifetime(value)))
