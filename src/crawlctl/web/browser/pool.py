"""A worker's browser: started when a page first needs it, and replaced when it dies."""

import asyncio
import logging
from contextlib import suppress

from crawlctl.rules.errors import AttemptsExhausted
from crawlctl.rules.outcomes import Reason
from crawlctl.web.browser.chromium import Chromium
from crawlctl.web.browser.job import Ending, Job
from crawlctl.web.browser.loading import PageLoad
from crawlctl.web.browser.tab import TabCrashed
from crawlctl.web.browser.tabs import MAX_TABS, Tabs

TRIES_ALONE = 2

log = logging.getLogger(__name__)


class _Lost(Exception):
    """The browser failed, which need not be this page's fault."""


class Browser:
    def __init__(self, program: str) -> None:
        self._program = program
        self._shared: Tabs | None = None
        self._starting = asyncio.Lock()
        self._alone = asyncio.Lock()
        self._room = asyncio.Semaphore(MAX_TABS)

    async def load(self, job: Job) -> Ending:
        """Raises a VisitError, or what the job's network raised.

        A page whose browser fails gets one to itself, so only the page at fault fails again.
        """
        async with self._room:
            job.network.stop_if_due()
            with suppress(_Lost):
                return await _load_in(await self._shared_tabs(), job)
            async with self._alone:
                for _ in range(TRIES_ALONE):
                    try:
                        return await self._load_alone(job)
                    except _Lost as lost:
                        detail = str(lost)
        raise AttemptsExhausted(Reason.BROWSER_FAILED, detail)

    async def close(self) -> None:
        if self._shared:
            await self._shared.stop()

    async def _shared_tabs(self) -> Tabs:
        async with self._starting:
            if self._shared and not await self._shared.chromium.answers():
                await self._shared.stop()
            if self._shared is None or self._shared.chromium.is_stopped:
                self._shared = await self._start()
            return self._shared

    async def _load_alone(self, job: Job) -> Ending:
        tabs = await self._start()
        try:
            return await _load_in(tabs, job)
        finally:
            await tabs.stop()

    async def _start(self) -> Tabs:
        try:
            return Tabs(await Chromium.start(self._program))
        except Exception as error:
            log.error("%s did not start: %s", self._program, error)
            raise _Lost("Chromium did not start; the browser worker's log says why.") from None


async def _load_in(tabs: Tabs, job: Job) -> Ending:
    from playwright.async_api import Error

    try:
        async with tabs.one_for(job) as tab:
            return await PageLoad(tab, job).run()
    except Exception as error:
        if not await tabs.chromium.answers():
            await tabs.stop()
        elif not isinstance(error, Error | TabCrashed | TimeoutError):
            raise
        log.warning("The browser failed: %r", error, extra={"url": job.url})
        raise _Lost("It crashed or closed the browser, even one that it had to itself.") from None
