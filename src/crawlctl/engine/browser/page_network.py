"""The requests that a page makes in the browser, each sent as politely as the page's own."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from crawlctl.engine.browser.cache import Entry
from crawlctl.engine.browser.shared import SharedBrowser
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import Origin, OriginObserver
from crawlctl.engine.politeness.robots import RobotsFile, RobotsUnreachable
from crawlctl.engine.sender import Sender
from crawlctl.rules.admission import unsafe_link
from crawlctl.rules.errors import TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.robots import MAX_ROBOTS_BYTES
from crawlctl.rules.scope import site_of
from crawlctl.rules.statuses import failure_for
from crawlctl.rules.urls import origin_of
from crawlctl.web.browser.job import PageRequest, Unanswered
from crawlctl.web.http.client import Response

KEPT_SECONDS = 3600  # a script, style sheet, image, font or robots.txt, in memory
FAILURE_KEPT_SECONDS = 60  # of robots.txt, so that a dead third party does not slow every page
MAX_HOLD_WAITED = 30.0  # seconds, for one request
STOP_GRACE = 10.0  # seconds that a page gets to finish once it is to stop


class Received(NamedTuple):
    """An answer that a page got in the browser. A redirect's hops are one each."""

    url: str
    post: bytes | None  # the request's body, if it was a POST
    response: Response


class PageNetwork:
    def __init__(
        self,
        browser: SharedBrowser,
        sender: Sender,
        is_to_stop: Callable[[], bool],
        visit: OriginObserver | None = None,
        watch: Watch | None = None,
    ) -> None:
        """`visit` watches the page's own origin. What is learnt of any other is not stored."""
        self.site_failure: TransientFailure | None = None  # in scope, so a retry may mend it
        self.received: list[Received] = []
        self._browser = browser
        self._sender = sender
        self._is_to_stop = is_to_stop
        self._visit = visit
        self._watch = watch
        self._observers = {visit.origin.name: visit} if visit else {}
        self._asked = self._in_flight = 0
        self._stops_at: float | None = None

    @property
    def is_waiting(self) -> bool:
        return self._asked > self._in_flight

    def stop_if_due(self) -> None:
        if self._is_to_stop():
            self._stops_at = self._stops_at or time.monotonic() + STOP_GRACE
            if time.monotonic() > self._stops_at:
                raise Postponed

    async def send(self, request: PageRequest) -> Response:
        crawl = self._sender.crawl
        if crawl.scope.excluded.first_match(request.url):
            raise Unanswered("It matches an --exclude.")
        if unsafe := unsafe_link(request.url, crawl.options, crawl.scope):
            raise Unanswered(unsafe.detail)
        try:
            response = await self.fetch(request)
            if self._watch and not request.is_static:
                await self._watch.check_data(request.url, response)
            self.received.append(Received(request.url, request.body, response))
            return response
        except VisitError as failure:
            if isinstance(failure, TransientFailure) and self._is_in_scope(request.url):
                detail = f"A request that it makes failed. {failure.detail}"
                self.site_failure = self.site_failure or TransientFailure(failure.reason, detail)
            raise Unanswered(failure.detail) from None

    async def fetch(self, request: PageRequest) -> Response:
        """Raises a VisitError, but not for a status such as 404, which the caller is to judge."""
        name = origin_of(request.url)
        if (observer := self._observers.get(name)) is None:
            observer = OriginObserver(self._sender.new_origin(name), self._sender.crawl)
            self._observers[name] = observer

        async def load() -> Entry[Response]:
            response = await self._download(observer, request)
            may_keep = "no-store" not in (response.header("cache-control") or "").lower()
            if self._watch and await self._watch.sign_of(request.url, response):
                may_keep = False
            return Entry(response, len(response.body), KEPT_SECONDS if may_keep else 0)

        self._asked += 1
        try:
            await self._obey_robots(observer, request.url)
            if not request.is_static:
                return await self._download(observer, request)
            # The Origin header is in the key, since a CORS answer may repeat it.
            key = self._sender.crawl.id, request.url, dict(request.headers).get("origin")
            return await self._browser.files.get_or_load(key, load)
        finally:
            self._asked -= 1

    async def _obey_robots(self, observer: OriginObserver, url: str) -> None:
        origin = observer.origin

        async def download(url: str) -> Response:
            return await self._send(origin, PageRequest(url), MAX_ROBOTS_BYTES + 1, "cut")

        async def load() -> Entry[RobotsFile | VisitError]:
            try:
                return Entry(await origin.robots.load(download), 0, KEPT_SECONDS)
            except RobotsUnreachable as unreachable:
                observer.hold(unreachable.failure, escalate=True)
                seconds = 0 if self._is_in_scope(url) else FAILURE_KEPT_SECONDS
                return Entry(unreachable.failure, 0, seconds)

        crawl = self._sender.crawl
        if crawl.options.ignore_robots:
            return
        robots = await self._browser.robots.get_or_load((crawl.id, origin.name), load)
        if isinstance(robots, VisitError):
            raise TransientFailure(robots.reason, robots.detail)
        if observer is not self._visit:  # the visit has it already, from a copy no older
            origin.crawl_delay = robots.crawl_delay
        await robots.enforce(url)

    async def _download(self, observer: OriginObserver, request: PageRequest) -> Response:
        limit = self._sender.crawl.options.max_page_size
        try:
            response = await self._send(observer.origin, request, limit, "fail")
            status = response.status
            failure = failure_for(status, response.header("retry-after"), response.header("date"))
            if isinstance(failure, TransientFailure):
                raise failure
        except TransientFailure as transient:
            if transient.holds_origin:
                observer.hold(transient, escalate=False)
            raise
        return response

    async def _send(
        self,
        origin: Origin,
        request: PageRequest,
        max_bytes: int,
        overflow: Literal["fail", "cut"],
    ) -> Response:
        """A hold is waited out for a while, since giving the page back would repeat its request."""
        is_sent = False

        def on_send() -> None:
            nonlocal is_sent
            self._in_flight += not is_sent
            is_sent = True

        waited = 0.0
        try:
            while True:
                try:
                    return await self._sender.fetch(
                        request.url,
                        origin,
                        on_send,
                        max_bytes=max_bytes,
                        overflow=overflow,
                        headers=request.headers,
                        body=request.body,
                    )
                except Postponed as postponed:
                    if postponed.hold_reason is None:
                        raise
                    if (waited := waited + postponed.wait) > MAX_HOLD_WAITED:
                        detail = f"Its origin is held. {postponed.hold_reason}"
                        raise TransientFailure(Reason.RATE_LIMITED, detail) from None
                    await asyncio.sleep(postponed.wait)
        finally:
            self._in_flight -= is_sent

    def _is_in_scope(self, url: str) -> bool:
        return self._sender.crawl.scope.covers(site_of(url))
