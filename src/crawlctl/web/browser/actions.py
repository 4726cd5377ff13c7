"""--scroll and --click: when to act on a page, and how long to wait. The scripts act."""

import asyncio

from crawlctl.rules.options import CrawlOptions
from crawlctl.web.browser.interception import Interception
from crawlctl.web.browser.tab import QUIET_TICKS, TICK, Tab, read_script

STEPS_IN_SCROLL = 20  # each is most of a window
PATIENCE_TICKS = 20  # for a list that waits on a timer before it goes on
NUDGE_TICK = 11  # of those, when a handler that runs once a second can take an event again

_SCRIPT = "".join(map(read_script, ("shown.js", "scrolling.js", "clicking.js", "actions.js")))


class Actions:
    """One action scrolls on towards the end and, if that brings nothing new, clicks once."""

    def __init__(self, tab: Tab, requests: Interception, options: CrawlOptions) -> None:
        self._tab = tab
        self._requests = requests
        self._options = options
        self._has_acted = False
        self._patience = 1  # ticks; a page with nothing to scroll or click is not waited for

    async def begin(self) -> None:
        options = self._options
        await self._tab.evaluate(_SCRIPT)
        await self._tab.call("actions.begin", options.scroll, options.click, options.each)

    async def lack(self) -> str | None:
        """A sentence, if something has kept a click from working."""
        lack: str | None = await self._tab.call("actions.lack")
        return lack

    async def has_more(self) -> bool:
        for tick in range(self._patience):
            await asyncio.sleep(TICK if tick else 0)
            if tick == NUDGE_TICK and self._options.scroll:
                self._requests.expect_action()
                await self._tab.call("actions.nudge")
            await self._let_requests_end()
            if await self._tab.call("actions.canAct"):
                self._patience = PATIENCE_TICKS
                return True
        # A page that is too short to scroll may still be waiting for the event.
        return self._options.scroll and not self._has_acted

    async def act(self) -> None:
        call = self._tab.call
        self._has_acted = True
        self._requests.expect_action()
        await call("actions.prepare")
        if self._options.scroll:
            await self._scroll()
            if await self._brings_news(ticks=1):
                return
        if not await call("actions.click") or await self._brings_news(QUIET_TICKS):
            return
        if await call("actions.hasClosed") and not await self._brings_news(PATIENCE_TICKS):
            await call("actions.reopen")
            await self._brings_news(ticks=1)

    async def _scroll(self) -> None:
        for _ in range(STEPS_IN_SCROLL):
            before = self._requests.requests
            has_room = await self._tab.call("actions.step")
            if self._requests.requests > before or self._requests.is_busy:
                # It has asked for more, or for the rows that are in the window now.
                await self._let_requests_end()
                return
            if not has_room:
                return

    async def _brings_news(self, ticks: int) -> bool:
        for _ in range(ticks):
            await asyncio.sleep(TICK)
            await self._let_requests_end()
            if await self._tab.call("actions.hasNews"):
                return True
        return False

    async def _let_requests_end(self) -> None:
        """And give the page a moment to show each answer, or to ask for the next."""
        seen = self._requests.requests - self._requests.is_busy
        while self._requests.is_busy or seen != self._requests.requests:
            seen = self._requests.requests - self._requests.is_busy
            await asyncio.sleep(TICK)
