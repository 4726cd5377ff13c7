"""Keeping a batch's requests back: while its commit buffer is full, or its budget is spent."""

import asyncio
import math
import time

from crawlctl.engine.batch.buffer import CommitBuffer
from crawlctl.rules.states import Budget

# No request starts while this much waits for its commit. That bounds memory, and what a crash
# repeats.
MAX_UNCOMMITTED = 256
MAX_UNCOMMITTED_BYTES = 64_000_000
MAX_UNCOMMITTED_LINKS = 100_000


class BufferBackpressure:
    def __init__(self, buffer: CommitBuffer) -> None:
        self._buffer = buffer
        self._held = self._held_bytes = 0  # responses on their way to the buffer
        self._committed = asyncio.Event()
        self._deadline = self._bytes_left = math.inf

    @property
    def fullness(self) -> float:
        """From 0 for an empty buffer. Requests wait at 1."""
        return max(
            (len(self._buffer.visited) + self._held) / MAX_UNCOMMITTED,
            self._bytes / MAX_UNCOMMITTED_BYTES,
            self._buffer.links / MAX_UNCOMMITTED_LINKS,
        )

    @property
    def has_byte_budget(self) -> bool:
        return self._bytes_left < math.inf

    @property
    def is_budget_spent(self) -> bool:
        """Of --max-time or --max-bytes. --max-pages needs no check, since a claim charges it."""
        return time.monotonic() >= self._deadline or self._bytes >= self._bytes_left

    async def wait_for_room(self) -> None:
        if self._bytes and self.has_byte_budget:
            await self._committed.wait()  # only a commit tells what other workers have spent
        while self.fullness >= 1:
            await self._committed.wait()

    async def yield_holding(self, size: int) -> None:
        self._held += 1
        self._held_bytes += size
        try:
            await asyncio.sleep(0)
        finally:
            self._held -= 1
            self._held_bytes -= size

    def note_commit(self, budget: Budget, began_at: float) -> None:
        """Time counts from before the commit, so that a slow one cannot put the deadline off."""
        seconds, size = budget.seconds_left, budget.bytes_left
        self._deadline = math.inf if seconds is None else began_at + seconds
        self._bytes_left = math.inf if size is None else size
        self._committed.set()
        self._committed = asyncio.Event()

    @property
    def _bytes(self) -> int:
        return self._buffer.bytes + self._held_bytes
