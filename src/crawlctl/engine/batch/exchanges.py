"""Which exchanges a commit must carry. Every page of an app receives the same large scripts."""

import asyncio
from collections.abc import Iterable, Sequence

import zstandard

from crawlctl.engine.visit.result import Visited
from crawlctl.store.records import Exchange, Hash

MAX_KNOWN = 50_000  # knowing one only saves work, so all are forgotten when there are more
QUICK_BYTES = 100_000  # so many take less time to compress than to hand to a thread


class KnownExchanges:
    """Those that a batch has stored. A command may delete some, so start anew after one."""

    def __init__(self) -> None:
        self._keys: set[Hash] = set()

    def new_in(self, visits: Iterable[Visited]) -> list[Exchange]:
        pages = (page for visited in visits if (page := visited.record.page))
        new = {e.key: e for page in pages for e in page.exchanges if e.key not in self._keys}
        return list(new.values())

    def note_stored(self, exchanges: Iterable[Exchange]) -> None:
        if len(self._keys) > MAX_KNOWN:
            self._keys.clear()
        self._keys.update(each.key for each in exchanges)


async def compressed_bodies(exchanges: Sequence[Exchange]) -> dict[Hash, bytes]:
    bodies = {each.sha256: each.body for each in exchanges}

    def compress() -> dict[Hash, bytes]:
        compressor = zstandard.ZstdCompressor(level=1)
        return {sha256: compressor.compress(body) for sha256, body in bodies.items()}

    is_quick = sum(map(len, bodies.values())) <= QUICK_BYTES
    return compress() if is_quick else await asyncio.to_thread(compress)
