"""Keeping a page's `document.cookie` and the crawl's jar in step.

Every request carries the jar's cookies, never the browser's. The browser holds only those that
scripts may read, so a session's HttpOnly cookie never enters it.
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from crawlctl.rules.header_text import exact_text, readable
from crawlctl.web.browser.job import Jar
from crawlctl.web.http.cookies import Cookie, CookieKey

if TYPE_CHECKING:
    from playwright.async_api import CDPSession


class ScriptCookies:
    def __init__(self, session: "CDPSession", jar: Jar | None, url: str) -> None:
        self._session = session
        self._jar = jar
        self._url = url
        self._in_browser: dict[CookieKey, Cookie] = {}  # when it was last asked or told
        self._lock = asyncio.Lock()

    async def collect(self) -> None:
        """Give the jar what scripts have set or deleted since."""
        if self._jar is None:
            return
        async with self._lock:
            listed = (await self._session.send("Network.getAllCookies"))["cookies"]
            now, before = {c.key: c for c in map(_from_browser, listed)}, self._in_browser
            self._in_browser = now
            self._jar.take_from_scripts(_changes(before, now))

    async def show(self) -> None:
        """Give the browser what the jar has got since."""
        if self._jar is None:
            return
        async with self._lock:
            now = {cookie.key: cookie for cookie in self._jar.for_scripts(self._url)}
            await asyncio.gather(*map(self._set, _changes(self._in_browser, now)))

    async def _set(self, cookie: Cookie) -> None:
        from playwright.async_api import Error

        with suppress(Error):  # Chromium is stricter than the jar
            await self._session.send("Network.setCookie", _for_browser(cookie))
            if cookie.expires == 0:
                del self._in_browser[cookie.key]
            else:
                self._in_browser[cookie.key] = cookie._replace(value=_as_read_back(cookie.value))


def _changes(before: dict[CookieKey, Cookie], now: dict[CookieKey, Cookie]) -> list[Cookie]:
    changed = [c for key, c in now.items() if key not in before or before[key].value != c.value]
    return changed + [c._replace(value="", expires=0.0) for k, c in before.items() if k not in now]


def _from_browser(listed: dict[str, Any]) -> Cookie:
    domain: str = listed["domain"]
    return Cookie(
        domain.removeprefix("."),
        listed["path"],
        _as_read_back(listed["name"]),
        _as_read_back(listed["value"]),
        host_only=not domain.startswith("."),
        secure=listed["secure"],
        expires=None if listed["session"] else listed["expires"],
        http_only=False,
    )


def _for_browser(cookie: Cookie) -> dict[str, Any]:
    return {
        "name": readable(cookie.name),
        "value": readable(cookie.value),
        "domain": cookie.domain if cookie.host_only else f".{cookie.domain}",
        "path": cookie.path,
        "secure": cookie.secure,
    } | ({"expires": 1} if cookie.expires == 0 else {})


def _as_read_back(text: str) -> str:
    return exact_text(readable(text).encode(errors="replace"))
