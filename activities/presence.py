"""A worker's claims and leases last only while it renews its row in PostgreSQL."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from crawlctl.activities import meters
from crawlctl.activities.lease_desk import LeaseDesk
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from crawlctl.store.queue import workers

MARGIN = 1.0  # the worker stops this long before others may take over
RENEW_EVERY = 1.0

log = logging.getLogger(__name__)


class Term:
    """One unbroken stretch of presence."""

    def __init__(self, database: Database, worker_id: int, began: float) -> None:
        self.worker_id = worker_id
        self.desk = LeaseDesk(database, worker_id)
        self.batches: dict[int, Callable[[], None]] = {}  # how to abort each, by id
        self._desk_task = asyncio.create_task(self.desk.run())
        self._desk_task.add_done_callback(self._desk_ended)
        self._timer: asyncio.TimerHandle | None = None
        self._ends_at = 0.0
        self.extend(began)

    @property
    def holds(self) -> bool:
        """Read from the clock, so it is right at once in a process that was frozen."""
        return time.monotonic() < self._ends_at

    def extend(self, asked_at: float) -> None:
        self._ends_at = asked_at + workers.TIME_TO_LIVE - MARGIN
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(
            self._ends_at - time.monotonic(), self.end
        )

    def end(self) -> None:
        self._ends_at = 0.0
        self._desk_task.cancel()
        for abort in list(self.batches.values()):
            abort()

    def _desk_ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            log.error("Origin leases failed; starting afresh.", exc_info=task.exception())
            self.end()


class Presence:
    def __init__(self, database: Database, name: str, role: str) -> None:
        """`database` is its own, so that a renewal never queues behind a commit."""
        self._database = database
        self._name = name
        self._role = role
        self._term: Term | None = None
        self._renewing = asyncio.Lock()
        self.leaving = False
        self._storage_error: StorageUnavailable | None = None

    @property
    def has_batches(self) -> bool:
        return bool(self._term and self._term.batches)

    def ailment(self) -> str | None:
        if self.leaving:
            return "stopping"
        return None if self._term and self._term.holds else "out of touch with PostgreSQL"

    def term(self) -> Term:
        if self._term is None or not self._term.holds:
            raise self._storage_error or StorageUnavailable("The worker is renewing its presence.")
        return self._term

    async def run(self) -> None:
        while True:
            await asyncio.sleep(RENEW_EVERY)
            try:
                await self.renew()
            except StorageUnavailable as error:
                meters.STORAGE_ERRORS.inc()
                if not self._storage_error:
                    log.warning("%s Trying again every second.", error)
                self._storage_error = error
            else:
                if self._storage_error:
                    log.info("PostgreSQL is back.")
                self._storage_error = None

    async def renew(self) -> None:
        async with self._renewing:
            await self._renew()

    async def _renew(self) -> None:
        await workers.end_stalled_transactions(self._database)
        asked_at = time.monotonic()
        if term := self._term:
            renewed = term.holds and await workers.renew(
                self._database, term.worker_id, term.batches, leaving=self.leaving
            )
            if renewed and term.holds:
                term.extend(asked_at)
                return
            log.warning("The worker was out of touch for too long, and gives up its claims.")
            term.end()
            self._term = None
        asked_at = time.monotonic()
        worker_id = await workers.register(self._database, self._name, self._role)
        self._term = Term(self._database, worker_id, asked_at)

    async def retire(self) -> None:
        """Hand back the leases now, so that nobody waits for them to run out."""
        if term := self._term:
            term.end()
            with suppress(StorageUnavailable):
                await term.desk.exchange()
                await workers.retire(self._database, term.worker_id)
