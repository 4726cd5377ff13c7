"""Packs: objects that each hold the compressed bodies of one commit. A stored format.

A pack is zstd frames, one after the other, and only PostgreSQL knows where each is. The pages'
details come first, so that a reader of details alone, such as the report, reads no bodies.
"""

import asyncio
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict

import orjson
import zstandard

from crawlctl.store.objects import REQUESTS_AT_ONCE, folder_at, pack_name
from crawlctl.store.records import Hash, Place, StoredHeads, StoredNotes

# Pages are mostly read in about the order of their commits, so one request serves many.
BLOCK_BYTES = 128 * 1024
BLOCKS_KEPT = 256

Located = tuple[str, Place]  # with the URL of its folder
_Block = tuple[str, str, int]  # a folder, a pack and an offset

_kept: OrderedDict[_Block, bytes] = OrderedDict()  # a pack never changes, so none gets stale
_kept_lock = threading.Lock()  # each blocking client has a thread of its own


class Details(TypedDict):
    """The bulk of a page's row. It moves into the pack, and `page.head` has its Place instead."""

    head: StoredHeads | None
    anchors: list[tuple[str, str]]
    notes: StoredNotes | None


class Pack(NamedTuple):
    name: str
    data: bytes
    details: list[Place]
    bodies: dict[Hash, Place]

    @classmethod
    def of(cls, batch_id: int, details: Sequence[bytes], bodies: Mapping[Hash, bytes]) -> "Pack":
        """All are compressed already."""
        name, frames, places, start = pack_name(batch_id), [*details, *bodies.values()], [], 0
        for frame in frames:
            places.append(Place(name, start, len(frame)))
            start += len(frame)
        by_hash = dict(zip(bodies, places[len(details) :], strict=True))
        return cls(name, b"".join(frames), places[: len(details)], by_hash)


class Frame(NamedTuple):
    """As it was read. It is unpacked only when it is needed, to save memory."""

    folder: str
    place: Place
    zstd: bytes

    def content(self) -> bytes:
        try:
            return zstandard.decompress(self.zstd)
        except zstandard.ZstdError:
            cause = f"{self.folder.rpartition('/')[2]}/{self.place.pack} is damaged"
            raise folder_at(self.folder).failure(cause, "restore it, or crawl again") from None

    def details(self) -> Details:
        details: Details = orjson.loads(self.content())
        return details


async def read(wanted: Sequence[Located]) -> list[Frame]:
    """In the same order. The requests run side by side, and none is made twice."""
    users: dict[_Block, list[int]] = defaultdict(list)
    for index, (folder, place) in enumerate(wanted):
        for offset in _offsets(place):
            users[folder, place.pack, offset].append(index)
    parts: list[dict[int, bytes]] = [{} for _ in wanted]
    blocks = iter(users)

    async def reading() -> None:
        for block in blocks:
            data, offset = await _read_block(block), block[2]
            for index in users[block]:
                _, start, size = wanted[index][1]
                parts[index][offset] = data[max(0, start - offset) : start + size - offset]

    tasks = [asyncio.create_task(reading()) for _ in range(min(len(users), REQUESTS_AT_ONCE))]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return [
        Frame(folder, place, b"".join(own[offset] for offset in _offsets(place)))
        for (folder, place), own in zip(wanted, parts, strict=True)
    ]


def _offsets(place: Place) -> Iterable[int]:
    return range(place.start - place.start % BLOCK_BYTES, place.start + place.size, BLOCK_BYTES)


async def _read_block(block: _Block) -> bytes:
    folder, pack, offset = block
    data = _kept.get(block) or await folder_at(folder).read(pack, offset, BLOCK_BYTES)
    with _kept_lock:
        _kept[block] = data
        _kept.move_to_end(block)
        if len(_kept) > BLOCKS_KEPT:
            _kept.popitem(last=False)
    return data
