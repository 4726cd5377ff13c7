"""What the pages of a crawl have in common, so that a browser worker loads it once."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

ENTRY_BYTES = 10_000  # charged on top of each size, which bounds the number of entries too

T = TypeVar("T")


class Entry(NamedTuple, Generic[T]):
    value: T
    size: int
    seconds: float  # for which it may be used again


class SharedCache(Generic[T]):
    """The least recently used goes first. Those who ask for one key at once wait for one load."""

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Entry[T], float]] = OrderedDict()
        self._loading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def get_or_load(self, key: Hashable, load: Callable[[], Awaitable[Entry[T]]]) -> T:
        async with self._loading.setdefault(key, asyncio.Lock()):
            if known := self._entries.get(key):
                if time.monotonic() < known[1]:
                    self._entries.move_to_end(key)
                    return known[0].value
                self.drop(key)
            entry = await load()
            if entry.seconds:
                self._entries[key] = entry, time.monotonic() + entry.seconds
                self._room -= entry.size + ENTRY_BYTES
                while self._room < 0:
                    self.drop(next(iter(self._entries)))
            return entry.value

    def drop(self, key: Hashable) -> None:
        if known := self._entries.pop(key, None):
            self._room += known[0].size + ENTRY_BYTES
