"""A tab with a browser context of its own, which shows one page after another."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from crawlctl.rules.urls import origin_of
from crawlctl.web.browser.chromium import ANSWER_SECONDS, Chromium
from crawlctl.web.browser.job import Job, PageRequest

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, CDPSession, Page

WIDTH, HEIGHT = 1280, 720
OPEN_SECONDS = 30
MAX_PAGES = 50  # then its process ends, with whatever that has leaked
TICK = 0.1
# Counted in answers from the page, so a stretch of busy script does not pass for rest.
QUIET_TICKS = 5

_WORLD = {"worldName": "crawlctl"}
_STORAGE = "local_storage,indexeddb,cache_storage,file_systems"

OnRequest = Callable[[dict[str, Any]], None]


def read_script(name: str) -> str:
    return (files(__package__) / "scripts" / name).read_text(encoding="utf-8")


_SCRIPT = read_script("page.js")


class TabCrashed(Exception):
    """The page's process has ended."""


class Tab:
    def __init__(self, page: "Page", session: "CDPSession", frame: str, job: Job) -> None:
        self.page = page
        self.session = session
        self.frame = frame
        # A new context is the only way to begin again with a storage state.
        self.key = None if job.storage else job.tab_key
        self.has_crashed = False
        self.cached: dict[str, PageRequest] = {}  # by URL, the files that the browser may have kept
        self._pages = 0
        self._origin = ""
        self._world: int | None = None
        self._on_request: OnRequest = lambda event: None
        page.on("crash", lambda _: setattr(self, "has_crashed", True))
        session.on("Fetch.requestPaused", lambda event: self._on_request(event))

    @classmethod
    async def open(cls, chromium: Chromium, job: Job) -> Self:
        opening = asyncio.ensure_future(
            chromium.browser.new_context(
                user_agent=job.options.user_agent,
                viewport={"width": WIDTH, "height": HEIGHT},
                accept_downloads=False,
                service_workers="block",
                storage_state={"origins": list(job.storage)} if job.storage else None,
            )
        )
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                context = await asyncio.shield(opening)  # a cancelled visit must still close it
                page = await context.new_page()
                session = await context.new_cdp_session(page)
                await session.send("Page.enable")
                frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
                script = {"source": _SCRIPT} | _WORLD
                await session.send("Page.addScriptToEvaluateOnNewDocument", script)
                await session.send("Fetch.enable")
                if not job.style:
                    await _hide_toolbars(session)
        except BaseException:
            await _close(opening)
            raise
        return cls(page, session, frame, job)

    async def go_to(self, url: str, on_request: OnRequest) -> None:
        """Returns as the document begins."""
        self._pages += 1
        self._origin, self._world, self._on_request = origin_of(url), None, on_request
        await self.session.send("Page.navigate", {"url": url})

    async def call(self, function: str, *arguments: object) -> Any:
        """One of page.js or actions.js. None if it throws."""
        return await self.evaluate(f"{function}(...{json.dumps(arguments)})")

    async def evaluate(self, expression: str) -> Any:
        if self._world is None:
            where = {"frameId": self.frame} | _WORLD
            world = await self.session.send("Page.createIsolatedWorld", where)
            self._world = world["executionContextId"]
        how = {"contextId": self._world, "returnByValue": True, "awaitPromise": True}
        answer = await self.session.send("Runtime.evaluate", {"expression": expression} | how)
        return None if "exceptionDetails" in answer else answer["result"].get("value")

    async def clear(self) -> bool:
        """End its page, and forget all that it stored. False if it is to show no other."""
        from playwright.async_api import Error

        if self.key is None or self._pages >= MAX_PAGES:
            return False
        send = self.session.send
        self._on_request = lambda event: None
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await send("Page.navigate", {"url": "about:blank"})
                await send("Runtime.evaluate", {"expression": "0"})  # its last handlers have run
                await asyncio.gather(
                    send(
                        "Storage.clearDataForOrigin",
                        {"origin": self._origin, "storageTypes": _STORAGE},
                    ),
                    send("Network.clearBrowserCookies"),
                    send("Page.resetNavigationHistory"),
                )
        except (Error, TimeoutError):
            return False
        return not self.has_crashed

    async def close(self) -> None:
        await _close(self.page.context)


async def _hide_toolbars(session: "CDPSession") -> None:
    """Chromium draws them even without a screen, and again with every page."""
    window = (await session.send("Browser.getWindowForTarget"))["windowId"]
    bounds = {"windowState": "fullscreen"}
    await session.send("Browser.setWindowBounds", {"windowId": window, "bounds": bounds})


async def _close(context: "BrowserContext | asyncio.Future[BrowserContext]") -> None:
    with suppress(Exception):  # a browser that has failed is replaced whole
        async with asyncio.timeout(ANSWER_SECONDS):
            await (await context if isinstance(context, asyncio.Future) else context).close()
