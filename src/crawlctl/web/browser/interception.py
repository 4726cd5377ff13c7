"""Answering every request of one page in the browser's place.

This speaks the DevTools protocol, since Playwright's routes neither see the hops of a redirect
nor keep a page from reading another origin's answers.
"""

import asyncio
import base64
import re
import time
from contextlib import suppress
from typing import Any

from crawlctl.rules.access.posts import Refused, why_refused
from crawlctl.rules.urls import origin_of, resolve, without_fragment
from crawlctl.web.browser.answers import (
    FRAMING,
    fulfilment,
    may_be_cached,
    preflight_answer,
    unknown_operation,
)
from crawlctl.web.browser.cookies import ScriptCookies
from crawlctl.web.browser.job import Job, PageRequest, Unanswered
from crawlctl.web.browser.lacks import Lacks
from crawlctl.web.browser.tab import Tab
from crawlctl.web.http.client import Response

MAX_REQUESTS = 200
MORE_FOR_EACH_ACTION = 50
MAX_REQUESTS_AT_ONCE = 6
MAX_BYTES = 50_000_000
MAX_INTERCEPTED = 5000  # for each action, with repeats and refusals; any more are left hanging
MAX_ASSETS = 5000
MAX_ASSET_URL = 8192

_DATA = frozenset({"XHR", "Fetch"})
_FOR_TEXT = _DATA | {"Script", "Stylesheet", "Other"}  # a web worker's script is an Other
_FOR_PICTURES = _FOR_TEXT | {"Image", "Font", "Document"}
_ASSETS = frozenset({"Image", "Font", "Media", "TextTrack"})
_NOT_SENT = FRAMING | {"host", "cookie", "accept-encoding", "if-none-match", "if-modified-since"}
_TURNED_AWAY = 401, 403, 419
_TIMESTAMP = re.compile(r"(?<=[?&=])([0-9]{10})(?:[0-9]{3})?(?=&|\Z)")  # in s or ms
# Under any other name it may be data, such as a longitude.
_RANDOM = re.compile(r"(?<=[?&])(?:(?:_|r|t|cb|rnd|rand|random|nocache)=)?0\.[0-9]{8,20}(?=&|\Z)")


class Interception:
    def __init__(self, tab: Tab, job: Job, cookies: ScriptCookies, lacks: Lacks) -> None:
        self.error: Exception | None = None
        self.requests = 0  # a repeat gets the first answer, so a page that polls comes to rest
        self.assets: dict[str, None] = {}
        self._tab = tab
        self._job = job
        self._cookies = cookies
        self._lacks = lacks
        self._kinds = _FOR_PICTURES if job.style else _FOR_TEXT
        self._document: Response | None = job.document
        self._answers: dict[PageRequest, asyncio.Task[Response | None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(MAX_REQUESTS_AT_ONCE)
        self._max_requests = MAX_REQUESTS
        self._intercepted = self._bytes = 0
        self._last_cookie: str | None = None
        self._data_origins = {origin_of(job.url)}
        self._is_acting = False

    @property
    def is_busy(self) -> bool:
        return not all(answer.done() for answer in self._answers.values())

    def on_request(self, event: dict[str, Any]) -> None:
        self._intercepted += 1
        if self._intercepted <= MAX_INTERCEPTED:
            task = asyncio.create_task(self._reply(event))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def expect_action(self) -> None:
        """After a scroll or a click, the same request may well be for the next records."""
        self._answers = {r: a for r, a in self._answers.items() if r.is_static or not a.done()}
        self._max_requests += MORE_FOR_EACH_ACTION
        self._intercepted, self._is_acting = 0, True

    async def finish(self) -> None:
        """End, but ask for the files that the browser had kept, so that an archive has them."""
        unasked = self._tab.cached.keys() - {request.url for request in self._answers}
        self.end()
        if unasked:
            for url in unasked.intersection(await self._tab.call("page.loaded") or ()):
                await self._send(self._tab.cached[url], self._last_cookie)

    def end(self) -> None:
        self._intercepted = MAX_INTERCEPTED
        for task in (*self._tasks, *self._answers.values()):
            task.cancel()
        self._answers.clear()

    async def _reply(self, event: dict[str, Any]) -> None:
        try:
            response = await self._answer(event)
        except Exception as error:
            self.error, response = self.error or error, None
        which = {"requestId": event["requestId"]}
        with suppress(Exception):  # the page has dropped the request, or the browser is gone
            if response:
                answer = fulfilment(response, is_data=event["resourceType"] in _DATA)
                await self._tab.session.send("Fetch.fulfillRequest", which | answer)
            else:  # with any other reason, a navigation would leave an error page behind
                await self._tab.session.send(
                    "Fetch.failRequest", which | {"errorReason": "Aborted"}
                )

    async def _answer(self, event: dict[str, Any]) -> Response | None:
        kind, method = event["resourceType"], event["request"]["method"]
        headers = {name.lower(): value for name, value in event["request"]["headers"].items()}
        if kind == "Document" and event["frameId"] == self._tab.frame:
            document, self._document = self._document, None
            return document
        if self._document:  # it is the last word of the tab's previous page
            return None
        if method == "OPTIONS" and "access-control-request-method" in headers:
            return preflight_answer(headers)
        if (resolved := resolve(event["request"]["url"])) is None:
            return None
        url = without_fragment(resolved)
        if not self._is_needed(url, kind, headers):
            if kind in _ASSETS and len(self.assets) < MAX_ASSETS and len(url) <= MAX_ASSET_URL:
                self.assets[url] = None
            return None
        body = None if method == "GET" else _body_of(event["request"])
        refused = why_refused(method, url, headers, body, self._job.options.allow_post)
        if method != "GET" and kind not in _DATA:  # a form, into a frame
            refused = Refused.METHOD
        if body and refused in (None, Refused.MUTATION):
            self._lacks.note_text(body)
        if refused is Refused.PERSISTED:
            self._lacks.note_persisted(url, body or b"")
            return unknown_operation(headers)
        if refused:
            self._note_refusal(url, refused)
            return None
        sent = tuple(sorted(item for item in headers.items() if item[0] not in _NOT_SENT))
        request = PageRequest(url, sent, kind not in _DATA and kind != "Document", body)
        return await self._answer_once(request, headers.get("cookie"))

    def _is_needed(self, url: str, kind: str, headers: dict[str, str]) -> bool:
        accept = headers.get("accept", "")
        return not (
            kind not in self._kinds
            or "prefetch" in headers.get("sec-purpose", headers.get("purpose", ""))
            or accept == "text/event-stream"
            or (kind == "Other" and accept.startswith("image/"))  # the tab's icon
            or (kind == "Document" and origin_of(url) != origin_of(self._job.url))
        )

    def _note_refusal(self, url: str, refused: Refused) -> None:
        if refused is Refused.NOT_ALLOWED:
            self._lacks.note_post(url)
        elif refused is not Refused.TELEMETRY:
            self._lacks.note_request(url, refused.value)

    def _note_failure(self, request: PageRequest, why: str) -> None:
        if self._is_for_list(request):
            self._lacks.note_end_of_list(request.url, why)
        else:
            self._lacks.note_request(request.url, why)

    def _is_for_list(self, request: PageRequest) -> bool:
        """An action has asked for it, from where the page gets its data, and not from a tracker."""
        is_data = self._is_acting and not request.is_static
        return is_data and origin_of(request.url) in self._data_origins

    async def _answer_once(self, request: PageRequest, cookie: str | None) -> Response | None:
        key = request._replace(url=_without_cache_buster(request.url))
        if key not in self._answers or self._may_be_let_in(key):
            if self.requests >= self._max_requests:
                self._note_failure(request, f"A page may make {self._max_requests:,} requests.")
                return None
            self.requests += 1
            self._answers.pop(key, None)  # so that it goes last
            self._answers[key] = asyncio.create_task(self._send(request, cookie))
        return await self._answers[key]

    def _may_be_let_in(self, key: PageRequest) -> bool:
        """It was turned away, and the page may have renewed its session since."""
        answer, last = self._answers[key], next(reversed(self._answers))
        if key == last or not answer.done() or answer.cancelled():
            return False
        return (response := answer.result()) is not None and response.status in _TURNED_AWAY

    async def _send(self, request: PageRequest, cookie: str | None) -> Response | None:
        try:
            async with self._room:
                if self._bytes >= MAX_BYTES:
                    raise Unanswered(f"A page may load {MAX_BYTES // 10**6} MB.")
                if cookie != self._last_cookie:  # a script may have set one
                    await self._cookies.collect()
                    self._last_cookie = cookie
                response = await self._job.network.send(request)
        except Unanswered as why:
            self._note_failure(request, str(why))
            return None
        self._bytes += len(response.body) + len(request.body or b"")
        if request.is_static and may_be_cached(response):
            self._tab.cached[request.url] = request
        elif not (request.is_static or self._is_acting):
            self._data_origins.add(origin_of(request.url))
        elif is_refusal(response) and self._is_for_list(request):
            self._note_failure(request, f"The server answered {response.status}.")
        if response.header("set-cookie"):
            await self._cookies.collect()
            await self._cookies.show()
        return response


def is_refusal(response: Response) -> bool:
    """Many a list ends with "not found"."""
    return response.status >= 400 and response.status not in (404, 410, 416)


def _without_cache_buster(url: str) -> str:
    """Less a parameter that is the time or a random number, by which polls differ."""

    def unless_now(timestamp: re.Match[str]) -> str:
        return "" if abs(int(timestamp[1]) - time.time()) < 5 else timestamp[0]

    return _TIMESTAMP.sub(unless_now, _RANDOM.sub("", url))


def _body_of(request: dict[str, Any]) -> bytes | None:
    """None if Chromium has not shown all of it, as with a stream."""
    entries = request.get("postDataEntries", ())
    if request.get("hasPostData") and not (entries and all("bytes" in e for e in entries)):
        return None
    return b"".join(base64.b64decode(entry["bytes"]) for entry in entries)
