"""Asking for a crawl's screenshots, and following the workflow that takes them."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

from crawlctl.client import temporal
from crawlctl.client.diagnosis import BROWSER_WORKER
from crawlctl.client.servers import Servers
from crawlctl.client.watching import CHECK_EVERY, OUTAGE_PATIENCE
from crawlctl.rules.errors import CrawlctlError, ServerUnreachable
from crawlctl.rules.globs import globs_of
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.pictures import Style
from crawlctl.store.queries import screenshots
from crawlctl.store.queue import workers
from crawlctl.workflows.messages import CrawlRef

POLL = 0.25


class Progress(NamedTuple):
    pending: int
    obstacle: str | None  # a sentence with the fix


class ScreenshotRequest:
    """The requests go to PostgreSQL first, so the work goes on whatever becomes of the asker."""

    def __init__(
        self, servers: Servers, crawl: CrawlRef, style: Style, include: Iterable[str]
    ) -> None:
        self._servers = servers
        self._crawl = crawl
        self._style = style
        self._globs = CrawlOptions(include=tuple(include)).include

    def is_chosen(self, url: str) -> bool:
        return not self._globs or bool(globs_of(self._globs).first_match(url))

    async def place(self) -> tuple[int, int]:
        """Returns how many pages are chosen, and how many of them have no picture yet."""
        servers, crawl, style = self._servers, self._crawl, self._style
        await servers.start(browser=True)
        database, client = await servers.database(), await servers.temporal()
        chosen = missing = 0
        async for rows in screenshots.pages(database, crawl.id, style):
            rows = [row for row in rows if self.is_chosen(row.url)]
            wanted = [row.id for row in rows if not row.size]
            await screenshots.request(database, crawl.id, style, wanted)
            chosen, missing = chosen + len(rows), missing + len(wanted)
        if missing:
            await temporal.wake_screenshots(client, servers.database_id, crawl)
        return chosen, missing

    async def withdraw(self) -> None:
        await screenshots.withdraw(await self._servers.database(), self._crawl.id, self._style)

    async def watch(self) -> AsyncIterator[Progress]:
        """Until none is pending. Like the watcher of a crawl, it mends the local stack."""
        checked_at = reached_at = time.monotonic()
        pending, obstacle = 0, None
        while True:
            try:
                if time.monotonic() - checked_at >= CHECK_EVERY:
                    checked_at = time.monotonic()
                    obstacle = await self._check()
                if not (pending := await self._pending()):
                    return
                reached_at = time.monotonic()
            except ServerUnreachable as error:
                if time.monotonic() - reached_at > OUTAGE_PATIENCE:
                    raise
                obstacle = str(error)
            yield Progress(pending, obstacle)
            await asyncio.sleep(POLL)

    async def _pending(self) -> int:
        database = await self._servers.database()
        return await screenshots.count_pending(database, self._crawl.id, self._style)

    async def _check(self) -> str | None:
        servers = self._servers
        if not await servers.mend():
            raise CrawlctlError("The local stack was stopped; the same command goes on.")
        is_running = await temporal.takes_screenshots(await servers.temporal(), self._crawl)
        if not is_running and await self._pending():
            raise CrawlctlError(
                "The workflow has failed or was ended; see the browser worker's log. "
                "The same command goes on."
            )
        if servers.stack or await workers.count_alive(await servers.database(), browser=True):
            return None
        return f"No browser worker is listening; `{BROWSER_WORKER}` starts one."
