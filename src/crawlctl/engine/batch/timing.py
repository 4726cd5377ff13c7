"""When a batch commits next. Few large commits are cheap, but requests may be waiting for one."""

import asyncio
import time

from crawlctl.engine.batch.buffer import CommitBuffer
from crawlctl.engine.waiting import wait_for

# In seconds.
GATHER = 0.25  # results wait this long for others to share their commit
POLL = 0.5  # an empty commit is how a batch hears of commands, and of other workers' links
FIRST_IDLE_POLL = 0.02  # with no URL in hand, polls start this often and slow down to POLL


class CommitTimer:
    def __init__(self, buffer: CommitBuffer) -> None:
        self._buffer = buffer
        self._has_news = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._busy_at = time.monotonic()

    def wake(self, *, urgently: bool) -> None:
        self._has_news.set()
        if urgently:
            self._is_urgent.set()

    def calm(self) -> None:
        """What was urgent no longer is."""
        self._is_urgent.clear()

    def reset(self) -> None:
        """A commit begins, and deals with all that has happened so far."""
        self._has_news.clear()
        self._is_urgent.clear()

    async def wait(self, *, is_idle: bool) -> None:
        idle_for = time.monotonic() - self._busy_at
        poll = min(POLL, FIRST_IDLE_POLL + idle_for / 8) if is_idle else POLL
        if self._buffer.is_empty:
            await wait_for(self._has_news, poll)
        if not self._buffer.is_empty:
            await wait_for(self._is_urgent, min(GATHER, poll))
        if not is_idle:
            self._busy_at = time.monotonic()
