"""The tabs of one Chromium. Opening one costs more than most pages do, so they are used again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crawlctl.web.browser.chromium import Chromium
from crawlctl.web.browser.job import Job
from crawlctl.web.browser.tab import Tab

MAX_TABS = 8
IDLE_SECONDS = 30


class Tabs:
    def __init__(self, chromium: Chromium) -> None:
        self.chromium = chromium
        self._in_use = 0
        self._idle: dict[Tab, asyncio.Task[None]] = {}  # with the task that closes it in time
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def one_for(self, job: Job) -> AsyncIterator[Tab]:
        """The caller keeps to MAX_TABS at once. A tab in which anything failed is closed."""
        self._in_use += 1
        try:
            tab = await self._take(job)
            is_kept = False
            try:
                yield tab
                is_kept = await tab.clear()
            finally:
                if is_kept:
                    self._keep(tab)
                else:
                    await tab.close()
        finally:
            self._in_use -= 1

    async def stop(self) -> None:
        for task in self._closing:
            task.cancel()
        self._idle.clear()
        await self.chromium.stop()

    async def _take(self, job: Job) -> Tab:
        # The latest first, so that those which a slow crawl does not need run out.
        for tab in reversed(self._idle):
            if tab.key == job.tab_key and not tab.has_crashed:
                self._idle.pop(tab).cancel()
                return tab
        if self._in_use + len(self._idle) > MAX_TABS and self._idle:
            oldest = next(iter(self._idle))
            self._idle.pop(oldest).cancel()
            await oldest.close()
        return await Tab.open(self.chromium, job)

    def _keep(self, tab: Tab) -> None:
        async def close_when_unused() -> None:
            await asyncio.sleep(IDLE_SECONDS)
            del self._idle[tab]
            await tab.close()

        self._idle[tab] = task = asyncio.create_task(close_when_unused())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
