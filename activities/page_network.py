"""The requests that a page makes in the browser, each sent as politely as the page's own."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from crawlctl.activities.gates import Postponed
from crawlctl.activities.journal import Journal
from crawlctl.activities.memo import Entry
from crawlctl.activities.origins import Origin
from crawlctl.activities.robots import RobotsUnreachable
from crawlctl.activities.sending import Headers, Sender
from crawlctl.activities.services import Services
from crawlctl.rules.errors import PolicyDenied, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.robots import MAX_ROBOTS_BYTES, Robots
from crawlctl.rules.scope import matches, site_of
from crawlctl.rules.statuses import failure_for
from crawlctl.rules.urls import origin_of
from crawlctl.store.records import LaneRow
from crawlctl.web.browser.interception import PageRequest, Unanswered
from crawlctl.web.http.client import Response

KEPT_SECONDS = 3600  # a script, style sheet, image, font or robots.txt, in memory
FAILURE_KEPT_SECONDS = 60  # of robots.txt, so that a dead third party does not slow every page
MAX_HOLD_WAITED = 30.0
STOP_GRACE = 10.0  # for a page to finish once it is to stop
NO_LANE = 0  # what is learnt of an origin that the crawl does not visit is stored nowhere


class PageNetwork:
    def __init__(
        self,
        services: Services,
        journal: Journal,
        sender: Sender,
        is_to_stop: Callable[[], bool],
        origin: Origin | None = None,
    ) -> None:
        assert services.browsing
        self.trouble: TransientFailure | None = None  # of the site's own; a retry may mend it
        self._services = services
        self._browsing = services.browsing
        self._journal = journal
        self._sender = sender
        self._is_to_stop = is_to_stop
        self._origins = {origin.name: origin} if origin else {}
        self._asked = self._on_the_wire = 0
        self._stops_at: float | None = None

    @property
    def is_waiting(self) -> bool:
        return self._asked > self._on_the_wire

    def check(self) -> None:
        if self._is_to_stop():
            self._stops_at = self._stops_at or time.monotonic() + STOP_GRACE
            if time.monotonic() > self._stops_at:
                raise Postponed

    async def get(self, request: PageRequest) -> Response:
        crawl = self._journal.crawl
        if any(matches(glob, request.url) for glob in crawl.options.exclude):
            raise Unanswered("It matches an --exclude.")
        try:
            return await self.fetch(request)
        except VisitError as failure:
            if isinstance(failure, TransientFailure) and self._is_in_scope(request.url):
                detail = f"A request that it makes failed. {failure.detail}"
                self.trouble = self.trouble or TransientFailure(failure.reason, detail)
            raise Unanswered(failure.detail) from None

    async def fetch(self, request: PageRequest) -> Response:
        """Raises a VisitError, but not for a status such as 404, which is the asker's to judge."""
        name = origin_of(request.url)
        if name not in self._origins:
            lane = LaneRow(NO_LANE, name, 0, 0.0)
            self._origins[name] = Origin(self._services.database, self._journal, self._sender, lane)
        origin = self._origins[name]

        async def load() -> Entry[Response]:
            response = await self._answer(origin, request)
            may_keep = "no-store" not in (response.header("cache-control") or "").lower()
            return Entry(response, len(response.body), KEPT_SECONDS if may_keep else 0)

        self._asked += 1
        try:
            await self._obey_robots(origin, request.url)
            if not request.is_static:
                return await self._answer(origin, request)
            # A server may name the asking origin in its answer.
            key = self._journal.crawl.id, request.url, dict(request.headers).get("origin")
            return await self._browsing.files.get(key, load)
        finally:
            self._asked -= 1

    async def _obey_robots(self, origin: Origin, url: str) -> None:
        async def download(url: str) -> Response:
            return await self._send(origin, url, (), MAX_ROBOTS_BYTES + 1, "cut")

        async def load() -> Entry[Robots | VisitError]:
            try:
                return Entry(await origin.robots.get(download), 0, KEPT_SECONDS)
            except RobotsUnreachable as trouble:
                origin.hold(trouble.failure, escalate=True)
                seconds = 0 if self._is_in_scope(url) else FAILURE_KEPT_SECONDS
                return Entry(trouble.failure, 0, seconds)

        crawl = self._journal.crawl
        if crawl.options.ignore_robots:
            return
        robots = await self._browsing.robots.get((crawl.id, origin.name), load)
        if isinstance(robots, VisitError):
            raise TransientFailure(robots.reason, robots.detail)
        origin.set_crawl_delay(robots.crawl_delay or 0.0)
        if denial := robots.denial(url):
            raise PolicyDenied(Reason.ROBOTS, f"robots.txt forbids it, at {denial}")

    async def _answer(self, origin: Origin, request: PageRequest) -> Response:
        limit = self._journal.crawl.options.max_page_size
        try:
            response = await self._send(origin, request.url, request.headers, limit, "fail")
            status = response.status
            failure = failure_for(status, response.header("retry-after"), response.header("date"))
            if isinstance(failure, TransientFailure):
                raise failure
        except TransientFailure as trouble:
            if trouble.holds_origin:
                origin.hold(trouble, escalate=False)
            raise
        return response

    async def _send(
        self,
        origin: Origin,
        url: str,
        headers: Headers,
        max_bytes: int,
        overflow: Literal["fail", "cut"],
    ) -> Response:
        """A short hold is waited out, since giving the page back would repeat its request."""
        is_sent = False

        def on_send() -> None:
            nonlocal is_sent
            self._on_the_wire += not is_sent
            is_sent = True

        waited = 0.0
        try:
            while True:
                try:
                    return await self._sender.get(
                        url,
                        origin.pace,
                        on_send,
                        max_bytes=max_bytes,
                        overflow=overflow,
                        headers=headers,
                    )
                except Postponed as postponed:
                    if postponed.hold_reason is None:
                        raise
                    if (waited := waited + postponed.wait) > MAX_HOLD_WAITED:
                        detail = f"Its origin is held. {postponed.hold_reason}"
                        raise TransientFailure(Reason.RATE_LIMITED, detail) from None
                    await asyncio.sleep(postponed.wait)
        finally:
            self._on_the_wire -= is_sent

    def _is_in_scope(self, url: str) -> bool:
        return self._journal.crawl.scope.covers(site_of(url))
