"""Answering every request of one page in the browser's place.

This speaks the DevTools protocol, since Playwright's routes neither see the hops of a redirect
nor keep a page from reading another origin's answers.
"""

import asyncio
import base64
import json
import re
from contextlib import suppress
from typing import Any

from crawlctl.rules.access.posts import Refused, why_refused
from crawlctl.rules.header_text import readable
from crawlctl.rules.urls import origin_of, resolve, without_fragment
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
_FRAMING = frozenset({"connection", "content-length", "transfer-encoding", "keep-alive"})
_NOT_SENT = _FRAMING | {"host", "cookie", "accept-encoding", "if-none-match", "if-modified-since"}
_NOT_SHOWN = _FRAMING | {"content-encoding", "content-disposition", "refresh", "set-cookie"}
_CACHING = frozenset({"cache-control", "pragma", "expires", "date", "age", "vary"})
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")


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
        self._intercepted = 0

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
                fulfilment = _fulfilment(response, is_data=event["resourceType"] in _DATA)
                await self._tab.session.send("Fetch.fulfillRequest", which | fulfilment)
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
            return _preflight_answer(headers)
        if (resolved := resolve(event["request"]["url"])) is None:
            return None
        url = without_fragment(resolved)
        if not self._is_needed(url, kind, headers):
            if kind in _ASSETS and len(self.assets) < MAX_ASSETS and len(url) <= MAX_ASSET_URL:
                self.assets[url] = None
            return None
        body = None if method == "GET" else _body_of(event["request"])
        if method != "GET" and kind not in _DATA:  # a form, into a frame
            return self._refuse(url, headers, Refused.METHOD)
        if refused := why_refused(method, url, headers, body, self._job.options.allow_post):
            return self._refuse(url, headers, refused)
        if body:  # the client may have come back with the operation's text
            self._lacks.withdraw(url, Refused.PERSISTED.value)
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

    def _refuse(self, url: str, headers: dict[str, str], refused: Refused) -> Response | None:
        if refused is Refused.NOT_ALLOWED:
            self._lacks.note_post(url)
        elif refused is not Refused.TELEMETRY:
            self._lacks.note_request(url, refused.value)
        return _unknown_operation(headers) if refused is Refused.PERSISTED else None

    async def _answer_once(self, request: PageRequest, cookie: str | None) -> Response | None:
        if request not in self._answers:
            if self.requests >= self._max_requests:
                why = f"A page may make {self._max_requests:,} requests."
                self._lacks.note_request(request.url, why)
                return None
            self.requests += 1
            self._answers[request] = asyncio.create_task(self._send(request, cookie))
        return await self._answers[request]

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
            self._lacks.note_request(request.url, str(why))
            return None
        if request.is_static and _may_be_cached(response):
            self._tab.cached[request.url] = request
        self._bytes += len(response.body) + len(request.body or b"")
        if response.header("set-cookie"):
            await self._cookies.collect()
            await self._cookies.show()
        return response


def _body_of(request: dict[str, Any]) -> bytes | None:
    """None if Chromium has not shown all of it, as with a stream."""
    entries = request.get("postDataEntries", ())
    if request.get("hasPostData") and not (entries and all("bytes" in e for e in entries)):
        return None
    return b"".join(base64.b64decode(entry["bytes"]) for entry in entries)


def _may_be_cached(response: Response) -> bool:
    control = (response.header("cache-control") or "").lower()
    return response.status == 200 and "no-store" not in control


def _fulfilment(response: Response, *, is_data: bool) -> dict[str, Any]:
    headers = response.headers
    if not is_data:  # sending and compiling a script again for each page would slow it
        control = "max-age=3600" if _may_be_cached(response) else "no-store"
        headers = [
            *(each for each in headers if each[0] not in _CACHING),
            ("cache-control", control),
        ]
    return {
        "responseCode": response.status,
        "responsePhrase": "Answered",  # Chromium demands one for a status that it does not know
        "responseHeaders": [
            {"name": name, "value": readable(value)}
            for name, value in headers
            if name not in _NOT_SHOWN and _HEADER_NAME.fullmatch(name)
        ],
        "body": base64.b64encode(response.body).decode(),
    }


def _preflight_answer(asked: dict[str, str]) -> Response:
    """The request's own answer still decides whether the page may read it."""
    headers = [
        ("access-control-allow-methods", asked["access-control-request-method"]),
        ("access-control-allow-headers", asked.get("access-control-request-headers", "")),
    ]
    return _own_answer(204, asked, headers)


def _unknown_operation(asked: dict[str, str]) -> Response:
    """At this, a client with automatic persisted queries sends the operation's text."""
    error = {
        "message": "PersistedQueryNotFound",
        "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"},
    }
    body = json.dumps({"errors": [error]}).encode()
    return _own_answer(200, asked, [("content-type", "application/json")], body)


def _own_answer(
    status: int, asked: dict[str, str], headers: list[tuple[str, str]], body: bytes = b""
) -> Response:
    cors = [
        ("access-control-allow-origin", asked.get("origin", "*")),
        ("access-control-allow-credentials", "true"),
    ]
    return Response(status, "", "HTTP/1.1", cors + headers, body, [], 0.0, None)
