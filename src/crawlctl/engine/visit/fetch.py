"""The requests of one visit: robots.txt if it is not known, and then the URL."""

import time
from typing import NamedTuple

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.politeness.robots import RobotsFile, RobotsUnreachable
from crawlctl.engine.sender import Sender
from crawlctl.engine.visit.revalidation import EarlierCopy, load_earlier_copy
from crawlctl.reading.sitemaps import MAX_SITEMAP_BYTES
from crawlctl.rules.admission import MAX_REDIRECTS, UrlKind
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.robots import MAX_ROBOTS_BYTES
from crawlctl.rules.statuses import REDIRECT_STATUSES
from crawlctl.rules.urls import resolve, target_of, without_fragment
from crawlctl.store.database import Database
from crawlctl.store.records import AttemptRecord, Claim
from crawlctl.web.http.client import Response


class Answer(NamedTuple):
    url: str  # the spelling that was requested last
    response: Response  # after a 304, the stored response that it confirmed
    attempt: AttemptRecord
    redirect: str | None  # resolved

    @property
    def is_not_modified(self) -> bool:
        return self.attempt.status == 304 and self.response.status != 304


class Fetch:
    def __init__(
        self,
        claim: Claim,
        observer: OriginObserver,
        crawl: CrawlContext,
        sender: Sender,
        database: Database,
    ) -> None:
        self.in_flight = False  # breaking off now would repeat a request
        self.was_sent = False  # the URL itself has been requested
        self.is_called_off = False  # set from outside: stop before the URL's first request
        self.last_answer: Answer | None = None
        self._claim = claim
        self._observer = observer
        self._origin = observer.origin
        self._crawl = crawl
        self._sender = sender
        self._database = database
        self._started_at: float | None = None

    @property
    def attempt(self) -> AttemptRecord | None:
        """The last request for the URL, answered or not. None if it got no further than robots."""
        if self.last_answer:
            return self.last_answer.attempt
        if self._started_at is None:
            return None
        return AttemptRecord(self._started_at, _ms(time.monotonic() - self._started_at), None)

    async def load_robots(self) -> RobotsFile:
        """If the file cannot be had, this holds the origin and raises Postponed."""
        try:
            robots = await self._origin.robots.load(self._get_robots)
        except RobotsUnreachable as unreachable:
            raise Postponed(self._observer.hold(unreachable.failure, escalate=True)) from None
        self.in_flight = False
        return robots

    async def request_page(self, robots: RobotsFile | None) -> Answer:
        """Request the URL. Only a redirect to another spelling of it is followed here."""
        if self.is_called_off:
            raise Postponed
        claim, identity = self._claim, self._crawl.identity
        earlier = await load_earlier_copy(self._database, self._crawl, claim)
        asked = [claim.url]
        while True:
            url = asked[-1]
            if robots:
                await robots.enforce(url)
            answer = await self._get_page(url, earlier if earlier and earlier.url == url else None)
            if (
                not answer.redirect
                or identity.key(identity.normalize(answer.redirect)) != claim.key
            ):
                return answer
            spelling = without_fragment(answer.redirect)
            # With a new cookie, the same spelling may well get another answer.
            if asked.count(spelling) > bool(answer.response.header("set-cookie")):
                raise PermanentFailure(Reason.REDIRECT_LOOP, "It redirects to itself, in a loop.")
            if len(asked) > MAX_REDIRECTS:
                raise too_many_redirects()
            asked.append(spelling)

    async def _get_robots(self, url: str) -> Response:
        def on_send() -> None:
            self.in_flight = True

        limit = MAX_ROBOTS_BYTES + 1
        response = await self._sender.get(
            url, self._origin, on_send, max_bytes=limit, overflow="cut"
        )
        # An origin that has answered is waited for through an outage. An audit should not wait
        # like that for a site that it only links to.
        is_crawled = self._claim.kind is not UrlKind.LINK_CHECK
        self._observer.note_response(_ms(response.elapsed), earns_patience=is_crawled)
        return response

    async def _get_page(self, url: str, earlier: EarlierCopy | None) -> Answer:
        def on_send() -> None:
            self.in_flight = self.was_sent = True
            self._started_at = time.monotonic()

        claim, max_bytes = self._claim, self._crawl.options.max_page_size
        if claim.kind is UrlKind.SITEMAP or (not claim.depth and "sitemap" in target_of(claim.url)):
            max_bytes = max(max_bytes, MAX_SITEMAP_BYTES)
        # A connection that cannot be opened is an attempt too, although nothing was sent.
        self.last_answer, self._started_at = None, time.monotonic()
        response = await self._sender.get(
            url,
            self._origin,
            on_send,
            max_bytes=max_bytes,
            read_body=claim.kind is not UrlKind.LINK_CHECK,
            headers=earlier.validators if earlier else (),
        )
        attempt = AttemptRecord(self._started_at, _ms(response.elapsed), response.status)
        self._observer.note_response(attempt.elapsed_ms)
        if earlier and response.status == 304:
            if (confirmed := await earlier.confirmed_by(response)) is None:
                return await self._get_page(url, None)  # that crawl has been deleted meanwhile
            response = confirmed
        location = response.location if response.status in REDIRECT_STATUSES else None
        redirect = None if location is None else resolve(location, url)
        self.last_answer = Answer(url, response, attempt, redirect)
        return self.last_answer


def too_many_redirects() -> PermanentFailure:
    return PermanentFailure(
        Reason.REDIRECT_LIMIT, f"It redirects on, past the limit of {MAX_REDIRECTS} in a row."
    )


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
