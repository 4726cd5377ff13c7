"""The requests of one visit: robots.txt if it is not known, a probe if one is due, and the URL."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from crawlctl.engine.browser.cache import Entry, SharedCache
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.headers import Visitor
from crawlctl.engine.memory import Reservation
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.politeness.robots import RobotsFile, RobotsUnreachable
from crawlctl.engine.sender import Sender
from crawlctl.engine.visit.revalidation import EarlierCopy, load_earlier_copy
from crawlctl.reading.challenge import challenge_vendor
from crawlctl.reading.sitemaps import MAX_SITEMAP_BYTES
from crawlctl.rules.admission import MAX_REDIRECTS, UrlKind, exclusion, is_on_site
from crawlctl.rules.errors import PermanentFailure, PolicyDenied, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.requests import Post, after_redirect, post_of, request_key
from crawlctl.rules.robots import MAX_ROBOTS_BYTES
from crawlctl.rules.statuses import REDIRECT_STATUSES, failure_for
from crawlctl.rules.urls import resolve, route_of, target_of, without_fragment
from crawlctl.store.database import Database
from crawlctl.store.records import AttemptRecord, Claim, GoodUrl
from crawlctl.web.http.client import Response

LONG_WAIT = 5.0  # seconds without reading, after which a server may well hang up on us
DOCUMENT_KEPT = 600  # seconds


class Answer(NamedTuple):
    url: str  # the spelling that was requested last, with any route
    response: Response  # after a 304, the stored response that it confirmed
    attempt: AttemptRecord
    redirect: str | None  # resolved
    is_reused: bool = False  # it was the answer to another route of the same document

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
        memory: Reservation,
        documents: SharedCache[Response] | None,  # for the routes of one to share
    ) -> None:
        self.is_sending = False  # a request has been written, and its answer is not whole yet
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
        self._memory = memory
        self._started_at: float | None = None
        self._documents = documents
        self._was_excused = self._is_repeat = False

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

    async def probe(self, robots: RobotsFile | None) -> None:
        """Ask again for a page that once answered. If it fails, hold, and raise Postponed."""
        health = self._origin.health
        async with health.probing:
            if not health.needs_probe or not health.good_url:
                return
            try:
                await self._get_probe(health.good_url.url, robots)
            except TransientFailure as failure:
                raise Postponed(self._observer.hold(failure, escalate=True)) from None
            except PolicyDenied:
                health.good_url, health.needs_probe = None, False
                return
            except VisitError:  # an answer all the same
                pass
            self._observer.note_recovery()

    async def request_page(self, robots: RobotsFile | None) -> Answer:
        """Request the URL. Only a redirect to another spelling of it is followed here."""
        if self.is_called_off and not self.in_flight:
            raise Postponed
        claim, identity = self._claim, self._crawl.identity
        earlier = await load_earlier_copy(self._database, self._crawl, claim)
        asked = [claim.url]
        while True:
            url = asked[-1]
            sent = url.partition("#")[0]
            if robots:
                await robots.enforce(sent)
            get = self._get_route if self._may_reuse(url) else self._get_page
            answer = await get(url, earlier if earlier and earlier.url == sent else None)
            if not answer.redirect:
                return answer
            request = after_redirect(claim.request, answer.response.status)
            if request_key(identity.key(identity.normalize(answer.redirect)), request) != claim.key:
                return answer
            spelling = without_fragment(answer.redirect)
            if identity.hash_routes:
                spelling += route_of(answer.redirect)
            # With a new cookie, the same spelling may well get another answer.
            if asked.count(spelling) > bool(answer.response.header("set-cookie")):
                raise PermanentFailure(Reason.REDIRECT_LOOP, "It redirects to itself, in a loop.")
            if len(asked) > MAX_REDIRECTS:
                raise too_many_redirects()
            asked.append(spelling)

    def judge(self, answer: Answer) -> VisitError | None:
        """Note what it says of the origin's health. Returns its failure, but raises a bot check."""
        claim, response = self._claim, answer.response
        status, failure = response.status, failure_of(response)
        if not (isinstance(failure, TransientFailure) or answer.is_reused):
            # A web server may go on with redirects and files while the site behind it is down.
            is_page = claim.kind is not UrlKind.ASSET and not post_of(claim.request)
            is_good = 200 <= status < 300 and is_page
            self._observer.note_recovery(GoodUrl(claim.id, claim.url) if is_good else None)
        if status != 429 and (vendor := challenge_vendor(status, response.headers, response.body)):
            raise PermanentFailure(
                Reason.BOT_CHALLENGE, f"A bot check by {vendor} came instead of the page."
            )
        return failure

    def forget_answer(self) -> None:
        """It was the login page, so the request costs the URL nothing."""
        self.was_sent, self.last_answer, self._started_at = False, None, None

    @property
    def _is_off_site(self) -> bool:
        claim = self._claim
        if claim.kind is UrlKind.ASSET:
            return not is_on_site(claim.url, self._crawl.scope)
        return claim.kind is UrlKind.LINK_CHECK

    async def _get(self, url: str, on_send: Callable[[], None], **how: Any) -> Response:
        def note_sending() -> None:
            self.is_sending = True
            on_send()

        # Cookies know no ports, and one that was given may be for any site.
        if self._crawl.scope.credentials.is_present and self._is_off_site:
            how["visitor"] = Visitor(None, self._crawl.options.header, uses_auth=True)
        try:
            return await self._sender.fetch(
                url.partition("#")[0], self._origin, note_sending, **how
            )
        finally:
            self.is_sending = False

    async def _get_probe(self, url: str, robots: RobotsFile | None) -> None:
        if refused := exclusion(url, self._crawl.options):
            raise PolicyDenied(*refused)
        if robots:
            await robots.enforce(url)
        # A cache would answer for an origin that is down.
        no_cache = [("Cache-Control", "no-cache")]
        response = await self._get(
            url, lambda: None, max_bytes=0, read_body=False, headers=no_cache
        )
        if failure := failure_of(response):
            raise failure

    async def _get_robots(self, url: str) -> Response:
        def on_send() -> None:
            self.in_flight = True

        response = await self._get(url, on_send, max_bytes=MAX_ROBOTS_BYTES + 1, overflow="cut")
        # An origin that has answered is waited for through an outage. An audit should not wait
        # like that for a site that it only links to.
        is_crawled = self._claim.kind is not UrlKind.LINK_CHECK
        self._observer.note_response(_ms(response.elapsed), earns_patience=is_crawled)
        return response

    def _may_reuse(self, url: str) -> bool:
        """A retry must find out whether the site is up, and a login whether it still holds."""
        if not (self._documents and route_of(url)) or self._claim.tries:
            return False
        return not (post_of(self._claim.request) or self._crawl.scope.credentials.is_present)

    async def _get_route(self, url: str, earlier: EarlierCopy | None) -> Answer:
        """As in a browser, going from route to route does not request the document again."""
        assert self._documents
        key = self._crawl.id, self._crawl.revision, url.partition("#")[0]
        if self._is_repeat:  # the page has reloaded itself
            self._documents.drop(key)
        self._is_repeat, self.last_answer = True, None

        async def load() -> Entry[Response]:
            response = (await self._get_page(url, earlier)).response
            seconds = DOCUMENT_KEPT if response.status == 200 else 0
            return Entry(response, len(response.body), seconds)

        response = await self._documents.get_or_load(key, load)
        attempt = AttemptRecord(time.monotonic(), 0, response.status)
        self.last_answer = self.last_answer or Answer(url, response, attempt, None, is_reused=True)
        return self.last_answer

    async def _get_page(self, url: str, earlier: EarlierCopy | None) -> Answer:
        def on_send() -> None:
            self.in_flight = self.was_sent = True
            self._started_at = time.monotonic()

        claim, max_bytes = self._claim, self._crawl.options.max_page_size
        if claim.kind is UrlKind.SITEMAP or (not claim.depth and "sitemap" in target_of(claim.url)):
            max_bytes = max(max_bytes, MAX_SITEMAP_BYTES)
        post = post_of(claim.request)
        # A connection that cannot be opened is an attempt too, although nothing was sent.
        self.last_answer, self._started_at = None, time.monotonic()
        self._memory.resize(0)  # after a redirect: it is about to wait for others, not they for it
        try:
            response = await self._get(
                url,
                on_send,
                max_bytes=max_bytes,
                read_body=claim.kind is not UrlKind.LINK_CHECK,
                headers=earlier.validators if earlier else _headers_of(post),
                body=post["body"].encode() if post else None,
                reserve=self._memory.grow,
            )
        except TransientFailure as failure:
            # The deadline leaves our wait out, but the server's own patience does not.
            may_be_ours = self._memory.waited > LONG_WAIT and failure.reason is not Reason.TIMEOUT
            if self._was_excused or not may_be_ours:
                raise
            self._was_excused = True
            return await self._get_page(url, earlier)
        self._memory.resize(len(response.body))
        attempt = AttemptRecord(self._started_at, _ms(response.elapsed), response.status)
        self._observer.note_response(attempt.elapsed_ms)
        if earlier and response.status == 304:
            await self._memory.grow(earlier.size)
            if (confirmed := await earlier.confirmed_by(response)) is None:
                return await self._get_page(url, None)  # that crawl has been deleted meanwhile
            response = confirmed
        location = response.location if response.status in REDIRECT_STATUSES else None
        redirect = None if location is None else self._redirect_target(location, url)
        self.last_answer = Answer(url, response, attempt, redirect)
        return self.last_answer

    def _redirect_target(self, location: str, url: str) -> str | None:
        """As in browsers, a Location without a fragment keeps the route that was asked for."""
        target = resolve(location, url)
        if target is None or not self._crawl.identity.hash_routes:
            return target
        leads_to_page = self._claim.kind in (UrlKind.PAGE, UrlKind.LINK_CHECK)
        if not (leads_to_page and self._crawl.scope.keeps_route(without_fragment(target))):
            return target.partition("#")[0]
        return target if "#" in target else target + route_of(url)


def _headers_of(post: Post | None) -> list[tuple[str, str]]:
    if post is None:
        return []
    headers = [("Content-Type", post["content_type"])]
    if post["content_type"] == "application/json":  # an API may else answer with a page about it
        headers.append(("Accept", "application/json, */*;q=0.8"))
    return headers


def failure_of(response: Response) -> VisitError | None:
    return failure_for(response.status, response.header("retry-after"), response.header("date"))


def too_many_redirects() -> PermanentFailure:
    return PermanentFailure(
        Reason.REDIRECT_LIMIT, f"It redirects on, past the limit of {MAX_REDIRECTS} in a row."
    )


def _ms(seconds: float) -> int:
    return round(seconds * 1000)
