"""A worker's claims and leases last only while it renews its row in PostgreSQL."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from crawlctl.engine import meters
from crawlctl.engine.politeness.lease_sync import LeaseSync
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from crawlctl.store.queue import workers

MARGIN = 1.0  # seconds by which a session ends before other workers may take over its work
RENEW_EVERY = 1.0
SLOW_RENEWAL = 2.0  # after one that took so long, a session has time for nothing but the next

log = logging.getLogger(__name__)


class Session:
    """An unbroken run of renewals under one worker id. Its batches and leases end with it."""

    def __init__(self, database: Database, worker_id: int, began_at: float) -> None:
        self.worker_id = worker_id
        self.leases = LeaseSync(database, worker_id)
        self._batches: dict[int, Callable[[], None]] = {}  # how to abort each, by id
        self._syncing = asyncio.create_task(self.leases.run())
        self._syncing.add_done_callback(self._end_if_failed)
        self._timer: asyncio.TimerHandle | None = None
        self._ends_at = 0.0
        self._failure: BaseException | None = None
        self.extend(began_at)

    @property
    def is_alive(self) -> bool:
        """Read from the clock, so it is right at once in a process that was frozen."""
        return time.monotonic() < self._ends_at

    @property
    def batch_ids(self) -> list[int]:
        return list(self._batches)

    @contextmanager
    def renewing(self, batch_id: int, abort: Callable[[], None]) -> Iterator[None]:
        """Keep a batch's row from expiring. `abort` is called if the session ends first.

        If a fault of ours ended it, that is raised at the end of the block, and fails the crawl.
        """
        self._batches[batch_id] = abort
        try:
            if not self.is_alive:
                abort()
            yield
        finally:
            del self._batches[batch_id]
            if self._failure:
                raise self._failure

    def extend(self, asked_at: float) -> None:
        """Counted from before the renewal was sent, so it ends here before it does in the row."""
        self._ends_at = asked_at + workers.TIME_TO_LIVE - MARGIN
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(
            self._ends_at - time.monotonic(), self.end
        )

    def end(self) -> None:
        self._ends_at = 0.0
        self._syncing.cancel()
        for abort in list(self._batches.values()):
            abort()

    def _end_if_failed(self, syncing: asyncio.Task[None]) -> None:
        if not syncing.cancelled():
            self._failure = syncing.exception()
            log.error("Origin leases failed.", exc_info=self._failure)
            self.end()


class Heartbeat:
    """Renews the worker's session every second, and begins a new one when it has run out."""

    def __init__(
        self,
        database: Database,
        name: str,
        role: str,
        *,
        runs_code: bool = False,
        own_queue: str | None = None,
    ) -> None:
        """`database` is its own, so that a renewal never queues behind a commit."""
        self.is_leaving = False  # the worker is shutting down, and is to get no new work
        self._database = database
        self._register = partial(
            workers.register, database, name, role, runs_code=runs_code, own_queue=own_queue
        )
        self._session: Session | None = None
        self._renewing = asyncio.Lock()
        self._is_link_slow = False
        self._storage_error: StorageUnavailable | None = None

    @property
    def has_batches(self) -> bool:
        return bool(self._session and self._session.batch_ids)

    def health_problem(self) -> str | None:
        if self.is_leaving:
            return "stopping"
        return None if self._session and self._session.is_alive else "out of touch with PostgreSQL"

    def session(self) -> Session:
        """Raises StorageUnavailable between two sessions."""
        if self._session is None or not self._session.is_alive:
            raise self._storage_error or StorageUnavailable("The worker is renewing its session.")
        return self._session

    async def run(self) -> None:
        began_at = time.monotonic()
        while True:
            await asyncio.sleep(began_at + RENEW_EVERY - time.monotonic())
            began_at = time.monotonic()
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
            if not self._is_link_slow:
                await workers.end_stalled_transactions(self._database)
            if self._session and not await self._extend(self._session):
                log.warning("The worker was out of touch for too long, and gives up its claims.")
                self._session.end()
                self._session = None
            if self._session is None:
                asked_at = time.monotonic()
                self._session = Session(self._database, await self._register(), asked_at)

    async def retire(self) -> None:
        """Hand back the leases now, so that nobody waits for them to run out."""
        if session := self._session:
            session.end()
            with suppress(StorageUnavailable):
                await session.leases.exchange()
                await workers.retire(self._database, session.worker_id)

    async def _extend(self, session: Session) -> bool:
        asked_at = time.monotonic()
        renewed = session.is_alive and await workers.renew(
            self._database, session.worker_id, session.batch_ids, leaving=self.is_leaving
        )
        self._is_link_slow = time.monotonic() - asked_at > SLOW_RENEWAL
        if renewed and session.is_alive:  # it may have ended while the answer was on its way
            session.extend(asked_at)
            return True
        return False
