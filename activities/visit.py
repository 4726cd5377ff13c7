"""One visit to one URL. Both activities come here."""

import logging
import time
from contextlib import nullcontext

from crawlctl.activities.earlier import EarlierCopy, earlier_copy
from crawlctl.activities.gates import Postponed
from crawlctl.activities.journal import Journal, Visited
from crawlctl.activities.links import Findings
from crawlctl.activities.origins import Origin
from crawlctl.activities.rendering import Renderer
from crawlctl.activities.results import page_of, show_rendered
from crawlctl.activities.robots import RobotsUnreachable
from crawlctl.activities.sending import Sender
from crawlctl.activities.services import Services
from crawlctl.reading.body import Body
from crawlctl.reading.challenge import challenge_vendor
from crawlctl.reading.sitemaps import MAX_SITEMAP_BYTES
from crawlctl.rules.admission import MAX_REDIRECTS, UrlKind, second_thoughts
from crawlctl.rules.errors import (
    AttemptsExhausted,
    PermanentFailure,
    PolicyDenied,
    StorageUnavailable,
    TransientFailure,
    VisitError,
)
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.pace import backoff
from crawlctl.rules.robots import MAX_ROBOTS_BYTES, Robots
from crawlctl.rules.statuses import REDIRECT_STATUSES, failure_for
from crawlctl.rules.urls import resolve, target_of, without_fragment
from crawlctl.store.records import AttemptRecord, Claim, Result
from crawlctl.web.browser.tab import Navigation
from crawlctl.web.http.client import Response

SUSPECT_AFTER_CRASHES = 2

log = logging.getLogger(__name__)


class Visit:
    def __init__(
        self, claim: Claim, origin: Origin, journal: Journal, sender: Sender, services: Services
    ) -> None:
        self.claim = claim
        self.in_flight = False  # breaking off now would repeat a request
        self.called_off = False
        self.held_for = 0.0  # if it ended in a hold
        self._origin = origin
        self._journal = journal
        self._sender = sender
        self._services = services
        self._crawl = journal.crawl
        self._options = journal.crawl.options
        self._result = Result(claim, Outcome.FETCHED)
        self._findings = Findings()
        self._sitemaps: list[str] = []
        self._robots: Robots | None = None
        self._url = claim.url
        self._started: float | None = None
        self._response: Response | None = None
        self._renderer = (
            Renderer(claim, origin, journal, sender, services) if self._options.render else None
        )

    async def run(self) -> Visited:
        """Raises Postponed or StorageUnavailable if the URL is to go back as it was."""
        error = None
        try:
            async with self._renderer.place if self._renderer else nullcontext():
                await self._visit()
        except VisitError as failure:
            error = self._fail(failure)
        except (Postponed, StorageUnavailable):
            raise
        except Exception as bug:
            log.exception("A visit failed.", extra=self._journal.log_fields(self.claim.url))
            detail = f"Reading it failed with {type(bug).__name__}; the worker's log has the rest."
            error = self._fail(AttemptsExhausted(Reason.UNREADABLE, detail))
        return Visited(self._result, self._findings._replace(sitemaps=self._sitemaps), error)

    async def _visit(self) -> None:
        claim = self.claim
        if refused := second_thoughts(claim.url, claim.kind, claim.depth, self._options):
            raise PolicyDenied(*refused)
        await self._learn_robots()
        response, target = await self._request()
        self._classify(response)
        if response.status in REDIRECT_STATUSES:
            self._redirect(response, target)
        elif claim.kind is UrlKind.LINK_CHECK:
            self._result.reason = Reason.LINK_CHECKED
            self._record(response, charged=True)
        else:
            await self._read(response)

    async def _learn_robots(self) -> None:
        options = self._options
        wants_sitemaps = (
            options.sitemaps and not self.claim.depth and self.claim.kind is UrlKind.PAGE
        )
        if options.ignore_robots and not wants_sitemaps:
            return
        try:
            robots = await self._origin.robots.get(self._fetch_robots)
        except RobotsUnreachable as trouble:
            raise Postponed(self._origin.hold(trouble.failure, escalate=True)) from None
        self.in_flight = False
        if not options.ignore_robots:
            self._robots = robots
            self._origin.set_crawl_delay(robots.crawl_delay or 0.0)
        if wants_sitemaps:
            base = f"{self._origin.name}/robots.txt"
            found = (resolve(href, base) for href in (*robots.sitemaps, "/sitemap.xml"))
            self._sitemaps = [url for url in found if url]

    async def _fetch_robots(self, url: str) -> Response:
        def on_send() -> None:
            self.in_flight = True

        response = await self._sender.get(
            url, self._origin.pace, on_send, max_bytes=MAX_ROBOTS_BYTES + 1, overflow="cut"
        )
        # An audit should not wait long for the robots.txt of a site that it only links to.
        is_crawled = self.claim.kind is not UrlKind.LINK_CHECK
        self._origin.answered(response.elapsed, earns_patience=is_crawled)
        return response

    async def _request(self) -> tuple[Response, str | None]:
        """Returns the answer, and where it redirects. Another spelling of the URL is followed."""
        if self.called_off:
            raise Postponed
        identity = self._crawl.identity
        earlier = await earlier_copy(self._services.database, self._crawl, self.claim)
        asked: list[str] = []
        while True:
            if self._robots and (denial := self._robots.denial(self._url)):
                raise PolicyDenied(Reason.ROBOTS, f"robots.txt forbids it, at {denial}")
            asked.append(self._url)
            response = await self._get(earlier if earlier and earlier.url == self._url else None)
            is_redirect = response.status in REDIRECT_STATUSES and response.location is not None
            target = resolve(response.location or "", self._url) if is_redirect else None
            if target is None or identity.key(identity.normalize(target)) != self.claim.key:
                return response, target
            self._url = without_fragment(target)
            # With a new cookie, the same spelling may well get another answer.
            if asked.count(self._url) > bool(response.header("set-cookie")):
                raise PermanentFailure(Reason.REDIRECT_LOOP, "It redirects to itself, in a loop.")
            if len(asked) > MAX_REDIRECTS:
                raise _too_many_redirects()

    async def _get(self, earlier: EarlierCopy | None) -> Response:
        def on_send() -> None:
            self.in_flight = self.claim.charged = True
            self._started = time.monotonic()

        claim, max_bytes = self.claim, self._options.max_page_size
        if claim.kind is UrlKind.SITEMAP or (not claim.depth and "sitemap" in target_of(claim.url)):
            max_bytes = max(max_bytes, MAX_SITEMAP_BYTES)
        self._response, self._started = None, time.monotonic()
        response = self._response = await self._sender.get(
            self._url,
            self._origin.pace,
            on_send,
            max_bytes=max_bytes,
            read_body=claim.kind is not UrlKind.LINK_CHECK,
            headers=earlier.validators if earlier else (),
        )
        self._origin.answered(response.elapsed)
        if earlier and response.status == 304:
            if (confirmed := await earlier.confirmed_by(response)) is None:
                return await self._get(None)  # that crawl has been deleted meanwhile
            self._result.reason = Reason.NOT_MODIFIED
            return confirmed
        return response

    def _classify(self, response: Response) -> None:
        status = response.status
        failure = failure_for(status, response.header("retry-after"), response.header("date"))
        is_hold = isinstance(failure, TransientFailure) and failure.holds_origin
        if not is_hold:
            self._origin.is_well()
        if status != 429 and (vendor := challenge_vendor(status, response.headers, response.body)):
            raise PermanentFailure(
                Reason.BOT_CHALLENGE, f"A bot check by {vendor} came instead of the page."
            )
        if failure:
            raise failure

    def _redirect(self, response: Response, target: str | None) -> None:
        if target is None:
            detail = f"The server answered {response.status} with no http(s) Location."
            raise PermanentFailure(Reason.BAD_REDIRECT, detail)
        if self.claim.hops >= MAX_REDIRECTS:
            raise _too_many_redirects()
        self._result.outcome = Outcome.REDIRECTED
        self._findings = Findings(redirect=target)
        self._record(response, charged=False)
        identity = self._crawl.identity
        assert self._result.page
        self._result.page.redirect_to = identity.key(identity.normalize(target))

    async def _read(self, response: Response) -> None:
        claim, options = self.claim, self._options
        may_be_sitemap = claim.kind is UrlKind.SITEMAP or not claim.depth
        body = Body(self._url, response.headers, response.body, may_be_sitemap, options)
        reading = await self._services.reader.read(
            body, suspect=claim.crashes >= SUSPECT_AFTER_CRASHES
        )
        document = reading.document
        page = self._result.page = page_of(response, options, reading)
        rendered = self._renderer and await self._renderer.render(self._url, response, document)
        if isinstance(rendered, Navigation):
            self._result.reason = Reason.SCRIPT_REDIRECT
            self._result.detail = "A script sent the browser to another URL."
            self._redirect(response, rendered.target)
            return
        if rendered:
            document = rendered.reading.document
            show_rendered(page, options, rendered.reading)
            if rendered.lacks:
                self._result.reason, self._result.detail = Reason.PARTLY_RENDERED, rendered.lacks
        self._findings = Findings(
            base=document.base,
            encoding=reading.document.encoding,  # a link's query keeps the response's
            links=document.links,
            nofollow=document.nofollow and not options.ignore_nofollow,
            is_sitemap=document.is_sitemap,
        )
        if document.truncated:
            self._result.reason = Reason.TRUNCATED
            self._result.detail = f"Only its first {len(document.links):,} links were taken."
        self._record(response, charged=not document.is_sitemap)

    def _record(self, response: Response | None, *, charged: bool) -> None:
        result = self._result
        result.charged = charged
        if self._started is not None:
            seconds = response.elapsed if response else time.monotonic() - self._started
            answered = self._response.status if self._response else None
            result.attempt = AttemptRecord(self._started, round(seconds * 1000), answered)
        if response:
            result.status = response.status
            result.page = result.page or page_of(response, self._options)
            result.page.final_url = None if self._url == self.claim.url else self._url

    def _fail(self, error: VisitError) -> VisitError:
        """Record a failure, and return it as the type that says what follows."""
        claim, options = self.claim, self._options
        result = self._result = Result(claim, error.reason.outcome, error.reason, error.detail)
        self._findings = Findings()
        if isinstance(error, PolicyDenied) and not self._response:
            self._started = None
        tried = self._started is not None or claim.tries > 0
        is_free = claim.kind is UrlKind.SITEMAP or error.reason in _REDIRECT_FAILURES
        self._record(self._response, charged=tried and not is_free)
        if isinstance(error, TransientFailure):
            if error.holds_origin:
                # One page that always fails this way must not slow the origin more and more.
                self.held_for = self._origin.hold(error, escalate=not claim.tries)
            if claim.tries + 1 < options.max_attempts:
                result.retry_in = backoff(claim.tries, options.origin_patience)
                result.page, result.charged = None, True
            else:
                error = AttemptsExhausted(error.reason, error.detail)
        result.dead_letter = isinstance(error, AttemptsExhausted)
        log.info(
            "%s: %s", type(error).__name__, error.detail, extra=self._journal.log_fields(claim.url)
        )
        return error


_REDIRECT_FAILURES = (Reason.REDIRECT_LOOP, Reason.REDIRECT_LIMIT, Reason.BAD_REDIRECT)


def _too_many_redirects() -> VisitError:
    return PermanentFailure(
        Reason.REDIRECT_LIMIT, f"It redirects on, past the limit of {MAX_REDIRECTS} in a row."
    )
