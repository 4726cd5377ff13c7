"""Keeps a worker's origin limiters in step with the leases and holds in PostgreSQL."""

import asyncio
import itertools
import logging
import time

from crawlctl.engine.politeness.limiter import OriginLimiter
from crawlctl.engine.waiting import wait_for
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from crawlctl.store.politeness import leases

POLL = 0.1  # seconds within which a worker hears of another's hold, or that another is waiting
RETRY_AFTER = 0.25  # seconds, while PostgreSQL is away
ORIGINS_AT_ONCE = 200  # each takes an advisory lock, from a table of limited size

log = logging.getLogger(__name__)


class LeaseSync:
    def __init__(self, database: Database, worker_id: int) -> None:
        self._database = database
        self._worker_id = worker_id
        self._limiters: dict[str, OriginLimiter] = {}
        self._to_sync: dict[str, OriginLimiter] = {}
        self._has_work = asyncio.Event()
        self._crawls_version = ""

    def open_limiter(self, origin: str) -> OriginLimiter:
        """Use it before the next `await`: a limiter with no request and no lease is dropped."""
        if (limiter := self._limiters.get(origin)) is None:
            limiter = self._limiters[origin] = OriginLimiter(origin, self._request_sync)
        return limiter

    def next_slot_in(self, origin: str) -> float:
        limiter = self._limiters.get(origin)
        return limiter.next_slot_in if limiter else 0.0

    async def run(self) -> None:
        poll_at, is_failing = 0.0, False
        while True:
            await wait_for(self._has_work, poll_at - time.monotonic() if self._limiters else None)
            try:
                if time.monotonic() >= poll_at:
                    poll_at = time.monotonic() + POLL
                    await self._poll()
                await self.exchange()
                is_failing = False
            except StorageUnavailable as error:
                if not is_failing:  # the heartbeat may work, as when only this waits for a lock
                    log.warning("Origin leases cannot be changed. %s", error)
                is_failing = True
                await asyncio.sleep(RETRY_AFTER)

    async def exchange(self) -> None:
        """Send the limiters' requests in one transaction, and give each its grant."""
        limiters = list(itertools.islice(self._to_sync.values(), ORIGINS_AT_ONCE))
        for limiter in limiters:
            del self._to_sync[limiter.origin]
        if not self._to_sync:
            self._has_work.clear()
        if requests := {limiter.origin: limiter.begin_sync() for limiter in limiters}:
            grants = await leases.exchange(self._database, self._worker_id, requests)
            for limiter in limiters:
                limiter.end_sync(requests[limiter.origin], grants[limiter.origin])

    def _request_sync(self, limiter: OriginLimiter) -> None:
        self._to_sync[limiter.origin] = limiter
        self._has_work.set()

    async def _poll(self) -> None:
        """Find the limiters that are out of date through time, other workers or commands."""
        changes = await leases.changes(self._database, self._worker_id)
        # A command on any crawl may have changed the strictest pace of any origin.
        had_command = changes.crawls_version != self._crawls_version
        self._crawls_version = changes.crawls_version
        now = time.monotonic()
        for origin, limiter in list(self._limiters.items()):
            if limiter.is_unused(now) and origin not in self._to_sync:
                del self._limiters[origin]
            elif had_command or limiter.needs_sync(now):
                self._request_sync(limiter)
        for origin in changes.origins:
            self._request_sync(self.open_limiter(origin))
