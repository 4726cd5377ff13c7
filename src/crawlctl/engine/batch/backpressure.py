"""Keeping a batch's requests back: while too much is uncommitted, or its budget is spent."""

import asyncio
import math
import time

from crawlctl.engine.batch.buffer import CommitBuffer
from crawlctl.engine.memory import ByteBudget
from crawlctl.rules.states import Budget

# No request starts while this much waits for its commit. That bounds what a crash repeats, and
# how long a commit takes.
MAX_UNCOMMITTED = 256
MAX_UNCOMMITTED_LINKS = 100_000


class BufferBackpressure:
    def __init__(self, buffer: CommitBuffer, bodies: ByteBudget, crawl_id: int) -> None:
        self._buffer = buffer
        self._bodies = bodies
        self._crawl_id = crawl_id
        self._unread = self._unread_bytes = 0  # responses on their way to the buffer
        self._committed = asyncio.Event()
        self._deadline = self._bytes_left = math.inf

    @property
    def buffer_fullness(self) -> float:
        """From 0 for an empty buffer. At 1, responses wait to be read."""
        buffer = self._buffer
        return max(
            len(buffer.visited) / MAX_UNCOMMITTED,
            buffer.links / MAX_UNCOMMITTED_LINKS,
            buffer.memory.fullness,
        )

    @property
    def is_full(self) -> bool:
        return (
            len(self._buffer.visited) + self._unread >= MAX_UNCOMMITTED
            or self.buffer_fullness >= 1
            or self._bodies.fullness(self._crawl_id) >= 2
        )

    @property
    def has_byte_budget(self) -> bool:
        return self._bytes_left < math.inf

    @property
    def is_budget_spent(self) -> bool:
        """Of --max-time or --max-bytes. --max-pages needs no check, since a claim charges it."""
        return time.monotonic() >= self._deadline or self._bytes >= self._bytes_left

    async def wait_for_room(self) -> None:
        while self.is_full:
            await self.wait_for_commit()

    async def wait_for_budget(self) -> None:
        if self._bytes and self.has_byte_budget:
            await self.wait_for_commit()  # only a commit tells what other workers have spent

    async def wait_for_buffer(self) -> None:
        while self.buffer_fullness >= 1:
            await self.wait_for_commit()

    async def wait_for_commit(self) -> None:
        await self._committed.wait()

    def count_response(self, size: int, sign: int) -> None:
        self._unread += sign
        self._unread_bytes += sign * size

    def note_commit(self, budget: Budget, began_at: float) -> None:
        """Time counts from before the commit, so that a slow one cannot put the deadline off."""
        seconds, size = budget.seconds_left, budget.bytes_left
        self._deadline = math.inf if seconds is None else began_at + seconds
        self._bytes_left = math.inf if size is None else size
        self._committed.set()
        self._committed = asyncio.Event()

    @property
    def _bytes(self) -> int:
        return self._buffer.bytes + self._unread_bytes
