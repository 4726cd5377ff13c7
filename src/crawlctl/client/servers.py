"""Finding PostgreSQL and Temporal: the user's own, or the local stack's."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from crawlctl.client.connect_lock import ConnectLock
from crawlctl.local.stack import LocalStack, StackInfo
from crawlctl.rules.errors import ServerUnreachable
from crawlctl.store.database import Database
from crawlctl.store.queue import workers
from crawlctl.store.schema.migrate import ensure_schema

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

    from crawlctl.client.temporal import BareClient
    from crawlctl.reading.pool.pool import Pool

WORKER_START_SECONDS = 60

T = TypeVar("T")


class Servers:
    """Each server is reached, or started, when it is first needed."""

    def __init__(
        self,
        database_url: str | None = None,
        home: str | Path | None = None,
        say: Callable[[str], None] = lambda sentence: None,
    ) -> None:
        self._url = database_url or (None if home else os.environ.get("CRAWLCTL_DATABASE_URL"))
        self.stack = None if self._url else LocalStack(Path(home) if home else None, say)
        self.say = say
        # Told how many seeds are stored, and of how many if that is known.
        self.on_seeds: Callable[[int, int | None], None] = lambda stored, total: None
        self.database_id = ""
        self.info: StackInfo | None = None
        self._database: Database | None = None
        self._temporal: tuple[dict[str, Any], Temporal] | None = None
        self._bare: tuple[dict[str, Any], BareClient] | None = None
        self._pool: Pool | None = None
        self._database_lock = ConnectLock()
        self._temporal_lock = ConnectLock()

    async def database(self) -> Database:
        async with self._database_lock.held():
            if self._database is None:
                self._database = await self._open_database()
            return self._database

    async def start(self, worker_count: int | None = None, *, browser: bool = False) -> None:
        """Start all that a crawl needs, where that is ours to start, and wait for new workers."""
        if (stack := self.stack) is None:
            return
        if browser:
            from crawlctl.web.browser.chromium import find_chromium

            await find_chromium()
        before = _worker_pids(stack.info())
        await self._learn(await _in_thread(lambda: stack.up(worker_count, browser=browser)))
        missing = _worker_pids(self.info) - before
        if self.info and not browser:  # one that cannot start must not stop plain crawls
            missing -= set(self.info.browser_worker_pids)
        deadline = time.monotonic() + WORKER_START_SECONDS
        while missing:
            names = await workers.names(await self.database())
            missing -= {int(name.partition("@")[0]) for name in names}
            if missing - _worker_pids(stack.info()) or time.monotonic() > deadline:
                raise ServerUnreachable(f"A worker did not start; see {stack.home / 'logs'}.")
            await asyncio.sleep(0.05)

    async def mend(self) -> bool:
        """Restart what has died in the local stack. False if it was stopped on purpose."""
        if self.stack:
            if (info := await _in_thread(self.stack.mend)) is None:
                return False
            await self._learn(info)
        return True

    async def temporal(self, patience: float | None = None) -> "Temporal":
        from crawlctl.client import temporal

        config = self.temporal_settings()
        async with self._temporal_lock.held(patience):
            if self._temporal is None or self._temporal[0] != config:
                self._temporal = config, await temporal.connect(config, patience)
            return self._temporal[1]

    async def bare_temporal(self, patience: float | None = None) -> "Temporal | BareClient":
        """Enough to wake or describe a workflow, and on the local stack much quicker to get."""
        from crawlctl.client import temporal

        if self.stack is None or self._temporal:
            return await self.temporal(patience)
        config = self.temporal_settings()
        async with self._temporal_lock.held(patience):
            if self._bare is None or self._bare[0] != config:
                self._bare = config, await temporal.connect_bare(config, patience)
            return self._bare[1]

    def temporal_settings(self) -> dict[str, Any]:
        from crawlctl.client import temporal

        if self.stack is None:
            return temporal.settings()
        self.info = self.stack.info()
        if not (self.info and self.info.temporal_address):
            raise ServerUnreachable("Temporal is not running; `crawlctl up` starts it.")
        return temporal.settings(self.info.temporal_address)

    def web_ui(self, workflow_id: str) -> str | None:
        base = self.info.web_ui if self.info else os.environ.get("CRAWLCTL_WEB_UI")
        namespace = "default" if self.stack else os.environ.get("TEMPORAL_NAMESPACE", "default")
        path = f"/namespaces/{quote(namespace, safe='')}/workflows/{quote(workflow_id, safe='')}"
        return base.rstrip("/") + path if base else None

    def pool(self) -> "Pool":
        """The child processes that read stored pages for all of a client's calls."""
        from crawlctl.reading.pool.pool import Pool

        self._pool = self._pool or Pool()
        return self._pool

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()
        await self._close_database()

    async def _close_database(self) -> None:
        database, self._database = self._database, None
        if database:
            await database.close()

    async def _open_database(self) -> Database:
        if self.stack and not (self.info and self.info.postgres_pid):
            self.info = await _in_thread(self.stack.up_database)
        database = Database(self.info.database_url if self.info else self._url or "")
        try:
            self.database_id = await ensure_schema(database)
        except BaseException:
            await database.close()
            raise
        return database

    async def _learn(self, info: StackInfo) -> None:
        self.info = info
        if self._database and self._database.url != info.database_url:
            await self._close_database()


def _worker_pids(info: StackInfo | None) -> set[int]:
    return {*info.worker_pids, *info.browser_worker_pids} if info else set()


async def _in_thread(work: Callable[[], T]) -> T:
    """Unlike asyncio's own threads, this one does not make Ctrl-C wait for a download."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
