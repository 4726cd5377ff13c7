"""A worker's browser: started when a page first needs it, and replaced when it dies."""

import asyncio
import logging
from contextlib import suppress

from crawlctl.rules.errors import AttemptsExhausted
from crawlctl.rules.outcomes import Reason
from crawlctl.web.browser.chromium import ANSWER_SECONDS, Chromium
from crawlctl.web.browser.tab import (
    HEIGHT,
    OPEN_SECONDS,
    WIDTH,
    Capture,
    Job,
    Navigation,
    Tab,
    TabCrashed,
)

MAX_TABS = 8
TRIES_ALONE = 2

log = logging.getLogger(__name__)


class _Lost(Exception):
    """The browser failed, which need not be this page's fault."""


class Browser:
    def __init__(self, program: str) -> None:
        self._program = program
        self._shared: Chromium | None = None
        self._starting = asyncio.Lock()
        self._alone = asyncio.Lock()
        self._tabs = asyncio.Semaphore(MAX_TABS)

    async def load(self, job: Job) -> Capture | Navigation:
        """Raises a VisitError, or what the job's network raised.

        A page whose browser fails gets one to itself, so only the page at fault fails again.
        """
        async with self._tabs:
            job.network.stop_if_due()
            with suppress(_Lost):
                return await _load_in(await self._shared_chromium(), job)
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

    async def _shared_chromium(self) -> Chromium:
        async with self._starting:
            if self._shared and not await self._shared.answers():
                await self._shared.stop()
            if self._shared is None or self._shared.is_stopped:
                self._shared = await self._start()
            return self._shared

    async def _load_alone(self, job: Job) -> Capture | Navigation:
        chromium = await self._start()
        try:
            return await _load_in(chromium, job)
        finally:
            await chromium.stop()

    async def _start(self) -> Chromium:
        try:
            return await Chromium.start(self._program)
        except Exception as error:
            log.error("%s did not start: %s", self._program, error)
            raise _Lost("Chromium did not start; the browser worker's log says why.") from None


async def _load_in(chromium: Chromium, job: Job) -> Capture | Navigation:
    from playwright.async_api import Error

    try:
        return await _load_in_new_context(chromium, job)
    except Exception as error:
        if not await chromium.answers():
            await chromium.stop()
        elif not isinstance(error, Error | TabCrashed | TimeoutError):
            raise
        log.warning("The browser failed: %r", error, extra={"url": job.url})
        raise _Lost("It crashed or closed the browser, even one that it had to itself.") from None


async def _load_in_new_context(chromium: Chromium, job: Job) -> Capture | Navigation:
    context = None
    opening = asyncio.ensure_future(
        chromium.browser.new_context(
            user_agent=job.options.user_agent,
            viewport={"width": WIDTH, "height": HEIGHT},
            accept_downloads=False,
            service_workers="block",
        )
    )
    try:
        async with asyncio.timeout(OPEN_SECONDS):
            context = await asyncio.shield(opening)  # a cancelled visit must still close it
            page = await context.new_page()
            session = await context.new_cdp_session(page)
        return await Tab(page, session, job).run()
    finally:
        with suppress(Exception):  # a browser that has failed is replaced whole
            async with asyncio.timeout(ANSWER_SECONDS):
                await (context or await opening).close()
