"""One page in a browser context of its own: load it, let it come to rest, and capture it."""

import asyncio
import json
import math
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from crawlctl.rules.admission import identity_of
from crawlctl.rules.errors import AttemptsExhausted, PermanentFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.pictures import Style
from crawlctl.rules.units import format_duration
from crawlctl.rules.urls import resolve, without_fragment
from crawlctl.web.browser.interception import Interception, Network
from crawlctl.web.http.client import Response

if TYPE_CHECKING:
    from playwright.async_api import CDPSession, Page

WIDTH, HEIGHT = 1280, 720
MAX_PICTURE_HEIGHT = 16_384
MAX_PICTURE_BYTES = 50_000_000
MAX_SECONDS = 600  # with all waiting for politeness
OPEN_SECONDS = 30
CAPTURE_SECONDS = 5  # at least, however short --timeout is
TICK = 0.1
# Counted in answers from the page, so a stretch of busy script does not pass for rest.
QUIET_TICKS = 5

T = TypeVar("T")

# These run in a world of their own, which the page's scripts cannot change.
# A navigation that begins stops the parser even if it is then refused, so it must not begin.
# A refresh stays a link, as it is without a browser.
_STAY = """self.targets = [];
navigation.addEventListener("navigate", event => {
    if (top !== self || event.destination.sameDocument) return;
    event.preventDefault();
    const refresh = document.querySelector("meta[http-equiv=refresh i][content*=url i]");
    if (event.formData) self.posts = true;
    else if (!refresh && event.downloadRequest === null) targets.push(event.destination.url);
})"""
_LOOK = """(selector, wholePicture) => {
    if (wholePicture) for (const e of document.querySelectorAll("[loading]")) e.loading = "eager";
    const isReady = document.readyState === "complete";
    return [isReady && (!selector || !!document.querySelector(selector)), targets.splice(0, 10)];
}"""
_SERIALIZE = """(limit) => {
    const shadowRoots = [], root = document.documentElement;
    for (const trees = [document]; trees.length; )
        for (const {shadowRoot} of trees.pop().querySelectorAll("*"))
            if (shadowRoot) shadowRoots.push(shadowRoot), trees.push(shadowRoot);
    let html = root?.outerHTML ?? "";
    if (shadowRoots.length) {
        const inner = root.getHTML({shadowRoots});
        html = root.cloneNode().outerHTML.replace(/<[^<]*$/, endTag => inner + endTag);
    }
    html = (document.doctype ? "<!DOCTYPE html>" : "") + html;
    return [location.href, html.slice(0, limit + 1).toWellFormed()];
}"""
_POSTS = "() => self.posts === true"
_HEIGHT = "() => document.scrollingElement?.scrollHeight ?? 0"
_WORLD = {"worldName": "crawlctl"}


@dataclass(frozen=True)
class Job:
    url: str
    document: Response
    options: CrawlOptions
    network: Network
    style: Style | None = None  # of the picture, where one is wanted in place of the HTML


class Capture(NamedTuple):
    url: str  # a script may have changed it without leaving the page
    content: bytes
    lacks: str | None  # what it had to do without


class Navigation(NamedTuple):
    """A script sent the browser to another URL, which was not requested."""

    target: str


class TabCrashed(Exception):
    """The page's process has ended."""


class Tab:
    def __init__(self, page: "Page", session: "CDPSession", job: Job) -> None:
        self._page = page
        self._session = session
        self._job = job
        self._requests = Interception(session, job.network, job.url, for_picture=bool(job.style))
        self._frame = ""
        self._world: int | None = None
        self._is_ready = self._has_crashed = False
        self._began = time.monotonic()
        page.on("crash", self._on_crash)

    async def run(self) -> Capture | Navigation:
        """Raises a VisitError, TabCrashed, TimeoutError, or the network's or Playwright's error."""
        timeout = self._job.options.timeout
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                await self._prepare()
            at_rest = await self._within(timeout, self._load())
            if isinstance(at_rest, Navigation):
                return at_rest
            if not at_rest:
                self._requests.problems.insert(0, self._why_not_at_rest())
            self._requests.end()
            may_be_slow = at_rest or self._job.style
            seconds = max(timeout, CAPTURE_SECONDS) if may_be_slow else CAPTURE_SECONDS
            capture = await self._within(seconds, self._capture())
        finally:
            self._requests.end()
        if capture:
            return capture
        raise AttemptsExhausted(
            Reason.RENDER_TIMEOUT,
            f"It kept the browser busy for over {format_duration(timeout)} (see --timeout).",
        )

    async def _within(self, seconds: float, work: Coroutine[Any, Any, T]) -> T | None:
        """None once the page has had so long of its own."""
        task, network = asyncio.create_task(work), self._job.network
        ends_at = max(self._began + MAX_SECONDS, time.monotonic() + seconds)
        try:
            while seconds > 0 and time.monotonic() < ends_at:
                before = time.monotonic()
                await asyncio.wait([task], timeout=TICK)
                if self._has_crashed:
                    raise TabCrashed
                if self._requests.error:
                    raise self._requests.error
                if task.done():
                    return task.result()
                network.stop_if_due()
                seconds -= 0 if network.is_waiting else time.monotonic() - before
            return None
        finally:
            if not task.cancel() and not task.cancelled():
                task.exception()  # or asyncio would log it as never seen

    async def _prepare(self) -> None:
        """Up to the start of the document, which takes the browser's time and not the page's."""
        send = self._session.send
        await send("Page.enable")
        self._frame = (await send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        await send("Page.addScriptToEvaluateOnNewDocument", {"source": _STAY} | _WORLD)
        await self._requests.begin(self._frame, self._job.document)
        await send("Page.navigate", {"url": self._job.url})

    async def _load(self) -> Literal[True] | Navigation:
        job, requests = self._job, self._requests
        whole_picture = bool(job.style and job.style.full_page)
        quiet_ticks = 0
        while quiet_ticks < QUIET_TICKS:
            before, was_busy = requests.requests, requests.is_busy
            seen = await self._call(_LOOK, job.options.wait_for, whole_picture)
            self._is_ready, targets = seen or (False, [])
            if target := self._first_elsewhere(targets):
                return Navigation(target)
            await asyncio.sleep(TICK)
            is_quiet = self._is_ready and not was_busy and requests.requests == before
            quiet_ticks = quiet_ticks + 1 if is_quiet else 0
        return True

    async def _capture(self) -> Capture:
        job = self._job
        if await self._call(_POSTS):
            self._requests.problems.append("It submits a form by POST, and only GET is sent.")
        if job.style:
            url, content = job.url, await self._picture(job.style)
            limit, what = MAX_PICTURE_BYTES, "Its picture is over {:,} bytes."
        else:
            limit = job.options.max_page_size
            what = "Rendered, it is over {:,} bytes (see --max-page-size)."
            address, html = await self._call(_SERIALIZE, limit) or (job.url, "")
            url, content = without_fragment(resolve(address) or job.url), html.encode()
        if len(content) > limit:
            raise PermanentFailure(Reason.BODY_TOO_LARGE, what.format(limit))
        first, *more = self._requests.problems or [""]
        lacks = f"{first} (And {len(more):,} more.)" if more else first
        return Capture(url, content, lacks or None)

    async def _picture(self, style: Style) -> bytes:
        await self._session.send("Page.stopLoading")  # or it would wait for a font for ever
        if style.format == "pdf":
            await self._page.emulate_media(media="screen")
            return await self._page.pdf(
                width=f"{WIDTH}px", height=f"{WIDTH * math.sqrt(2):.0f}px", print_background=True
            )
        height = max(HEIGHT, await self._call(_HEIGHT) or 0) if style.full_page else HEIGHT
        if height > MAX_PICTURE_HEIGHT:
            self._requests.problems.append(f"It is cut at {MAX_PICTURE_HEIGHT:,} pixels.")
        return await self._page.screenshot(
            type=style.format,
            full_page=style.full_page,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": min(height, MAX_PICTURE_HEIGHT)},
            animations="disabled",
            timeout=0,
        )

    async def _call(self, function: str, *arguments: object) -> Any:
        """None if it throws."""
        if self._world is None:
            where = {"frameId": self._frame} | _WORLD
            world = await self._session.send("Page.createIsolatedWorld", where)
            self._world = world["executionContextId"]
        expression = f"({function})(...{json.dumps(arguments)})"
        answer = await self._session.send(
            "Runtime.evaluate",
            {"expression": expression, "contextId": self._world, "returnByValue": True},
        )
        return None if "exceptionDetails" in answer else answer["result"].get("value")

    def _why_not_at_rest(self) -> str:
        if self._job.options.wait_for and not self._is_ready:
            return "Nothing matched --wait-for within --timeout."
        return "It was still loading when its time ran out (see --timeout)."

    def _on_crash(self, page: "Page") -> None:
        self._has_crashed = True

    def _first_elsewhere(self, targets: list[str]) -> str | None:
        """Another spelling of the page's own URL is a reload."""
        identity = identity_of(self._job.options)
        here = identity.key(identity.normalize(self._job.url))
        urls = filter(None, map(resolve, targets))
        return next((url for url in urls if identity.key(identity.normalize(url)) != here), None)
