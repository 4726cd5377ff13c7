"""One page in a tab: load it, let it come to rest, act on it, and capture it."""

import asyncio
import math
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from crawlctl.rules.admission import identity_of
from crawlctl.rules.errors import AttemptsExhausted, PermanentFailure
from crawlctl.rules.outcomes import Reason, Sign
from crawlctl.rules.pictures import Style
from crawlctl.rules.suggestions import to_click
from crawlctl.rules.units import format_duration, plural
from crawlctl.rules.urls import resolve, route_of, without_fragment
from crawlctl.web.browser.actions import Actions
from crawlctl.web.browser.cookies import ScriptCookies
from crawlctl.web.browser.interception import Interception
from crawlctl.web.browser.job import Ending, Job, Navigation, PageCapture, Reload
from crawlctl.web.browser.lacks import Lacks
from crawlctl.web.browser.tab import (
    HEIGHT,
    OPEN_SECONDS,
    QUIET_TICKS,
    TICK,
    WIDTH,
    Tab,
    TabCrashed,
)

MAX_PICTURE_HEIGHT = 16_384
MAX_PICTURE_BYTES = 50_000_000
MAX_SECONDS = 600  # with all waiting for politeness; after that, only --timeout for each stage
CAPTURE_SECONDS = 5  # at least, however short --timeout is
ACTION_SECONDS = 15  # likewise

T = TypeVar("T")


class OutOfTime(Exception):
    pass


class PageLoad:
    def __init__(self, tab: Tab, job: Job) -> None:
        self._tab = tab
        self._job = job
        self._identity = identity_of(job.options)
        self._lacks = Lacks()
        self._cookies = ScriptCookies(tab.session, job.jar, job.url)
        self._requests = Interception(tab, job, self._cookies, self._lacks)
        self._address = job.url
        self._is_ready = False
        self._began = time.monotonic()

    async def run(self) -> Ending:
        """Raises a VisitError, TabCrashed, TimeoutError, or the network's or Playwright's error."""
        job, timeout = self._job, self._job.options.timeout
        seconds, elsewhere = max(timeout, CAPTURE_SECONDS), None
        is_to_act = (job.options.scroll or job.options.click) and not job.style
        try:
            async with asyncio.timeout(OPEN_SECONDS):  # the browser's time, and not the page's
                await self._cookies.show()
                await self._tab.go_to(job.url, self._requests.on_request)
            try:
                elsewhere = await self._within(timeout, self._come_to_rest())
                if is_to_act and not elsewhere:
                    await self._act()
            except OutOfTime:
                self._lacks.note(self._why_not_at_rest(), Sign.UNFINISHED if is_to_act else 0)
                seconds = seconds if job.style else CAPTURE_SECONDS
            await self._within(seconds, self._requests.finish())
            return elsewhere or await self._within(seconds, self._capture())
        except OutOfTime:
            raise AttemptsExhausted(
                Reason.RENDER_TIMEOUT,
                f"It kept the browser busy for over {format_duration(timeout)} (see --timeout).",
            ) from None
        finally:
            self._requests.end()

    async def _within(self, seconds: float, work: Coroutine[Any, Any, T]) -> T:
        """Raises OutOfTime once the page has had so long of its own."""
        task, network = asyncio.create_task(work), self._job.network
        ends_at = max(self._began + MAX_SECONDS, time.monotonic() + seconds)
        try:
            while seconds > 0 and time.monotonic() < ends_at:
                before = time.monotonic()
                await asyncio.wait([task], timeout=TICK)
                if self._tab.has_crashed:
                    raise TabCrashed
                if self._requests.error:
                    raise self._requests.error
                if task.done():
                    return task.result()
                network.stop_if_due()
                seconds -= 0 if network.is_waiting else time.monotonic() - before
            raise OutOfTime
        finally:
            if not task.cancel() and not task.cancelled():
                task.exception()  # or asyncio would log it as never seen

    async def _come_to_rest(self) -> Navigation | Reload | None:
        job, requests = self._job, self._requests
        is_whole_picture = bool(job.style and job.style.full_page)
        quiet_ticks = 0
        while True:
            before, was_busy = requests.requests, requests.is_busy
            seen = await self._tab.call("page.look", job.options.wait_for, is_whole_picture)
            self._is_ready, address, targets = seen or (False, "", [])
            self._address = resolve(address) or self._address
            if targets and (elsewhere := await self._leaving(targets)):
                return elsewhere
            if quiet_ticks >= QUIET_TICKS:
                return await self._leaving([self._address]) if self._has_other_route() else None
            await asyncio.sleep(TICK)
            is_quiet = self._is_ready and not was_busy and requests.requests == before
            quiet_ticks = quiet_ticks + 1 if is_quiet else 0

    async def _leaving(self, targets: list[str]) -> Navigation | Reload | None:
        """Another spelling of the page's own URL is a reload."""
        await self._cookies.collect()
        here = self._key(self._job.url)
        urls = list(filter(None, map(resolve, targets)))
        if target := next((url for url in urls if self._key(url) != here), None):
            return Navigation(target)
        return Reload() if urls and self._job.may_reload() else None

    def _has_other_route(self) -> bool:
        """A router's redirect. One that only adds its default query has not left the page."""
        if not self._job.options.hash_routes:
            return False
        asked, shown = (route_of(url).partition("?")[0] for url in (self._job.url, self._address))
        return asked.strip("#!/") != shown.strip("#!/")

    def _key(self, url: str) -> bytes:
        return self._identity.key(self._identity.normalize(url))

    async def _act(self) -> None:
        options = self._job.options
        actions = Actions(self._tab, self._requests, options)
        seconds = max(options.timeout, ACTION_SECONDS)
        await self._within(seconds, actions.begin())
        left = options.max_actions
        while (has_more := await self._within(seconds, actions.has_more())) and left:
            await self._within(seconds, actions.act())
            left -= 1
        if has_more:
            spent = plural(options.max_actions, "action")
            self._lacks.note(f"It had more after {spent} (see --max-actions).", Sign.ACTIONS_SPENT)
        if lack := await self._within(seconds, actions.lack()):
            self._lacks.note(lack, Sign.UNFINISHED)

    async def _capture(self) -> PageCapture:
        job, lacks = self._job, self._lacks
        if await self._tab.call("page.hasPosted"):
            lacks.note("It submits a form by POST, which is never sent.")
        await self._cookies.collect()
        if job.style:
            url, content = job.url, await self._picture(job.style)
            limit, what = MAX_PICTURE_BYTES, "Its picture is over {:,} bytes."
        else:
            await self._note_unclicked()
            limit = job.options.max_page_size
            what = "Rendered, it is over {:,} bytes (see --max-page-size)."
            route = route_of(self._address) if job.options.hash_routes else ""
            url = without_fragment(self._address) + route
            content = (await self._tab.call("page.serialize", limit) or "").encode()
        if len(content) > limit:
            raise PermanentFailure(Reason.BODY_TOO_LARGE, what.format(limit))
        return PageCapture(url, content, lacks.sentence, lacks.signs, list(self._requests.assets))

    async def _note_unclicked(self) -> None:
        if (found := await self._tab.call("page.moreButtons")) is None:
            return
        self._lacks.note(to_click(found or "CSS"), Sign.UNCLICKED)

    async def _picture(self, style: Style) -> bytes:
        tab = self._tab
        await tab.session.send("Page.stopLoading")  # or it would wait for a font for ever
        if style.format == "pdf":
            await tab.page.emulate_media(media="screen")
            return await tab.page.pdf(
                width=f"{WIDTH}px", height=f"{WIDTH * math.sqrt(2):.0f}px", print_background=True
            )
        height = max(HEIGHT, await tab.call("page.height") or 0) if style.full_page else HEIGHT
        if height > MAX_PICTURE_HEIGHT:
            self._lacks.note(f"It is cut at {MAX_PICTURE_HEIGHT:,} pixels.")
        return await tab.page.screenshot(
            type=style.format,
            full_page=style.full_page,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": min(height, MAX_PICTURE_HEIGHT)},
            animations="disabled",
            timeout=0,
        )

    def _why_not_at_rest(self) -> str:
        if self._job.options.wait_for and not self._is_ready:
            return "Nothing matched --wait-for within --timeout."
        return "It was still loading when its time ran out (see --timeout)."
