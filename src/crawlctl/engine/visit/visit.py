"""One visit to one URL: from its claim to its result."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass

from crawlctl.engine.browser.renderer import Renderer
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import Origin, OriginObserver
from crawlctl.engine.politeness.robots import RobotsFile
from crawlctl.engine.sender import Backpressure, Sender
from crawlctl.engine.visit import records
from crawlctl.engine.visit.fetch import Answer, Fetch, too_many_redirects
from crawlctl.engine.visit.links import FoundLinks, LinkAdmission
from crawlctl.engine.visit.result import Visited, VisitResult
from crawlctl.reading.body import Body
from crawlctl.reading.challenge import challenge_vendor
from crawlctl.reading.reader import Reader
from crawlctl.rules.admission import MAX_REDIRECTS, UrlKind, second_thoughts
from crawlctl.rules.errors import (
    AttemptsExhausted,
    PermanentFailure,
    PolicyDenied,
    StorageUnavailable,
    TransientFailure,
    VisitError,
)
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.statuses import REDIRECT_STATUSES, failure_for
from crawlctl.rules.urls import resolve
from crawlctl.store.database import Database
from crawlctl.store.records import Claim, UrlRecord
from crawlctl.web.browser.tab import Navigation
from crawlctl.web.http.client import Response

SUSPECT_AFTER_CRASHES = 2  # workers that died with a URL before it is read in a child process
STORAGE_PAUSE = 1.0  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VisitTools:
    """What the visits of a batch work with."""

    database: Database
    sender: Sender
    backpressure: Backpressure
    reader: Reader
    renderer: Renderer | None  # if the crawl has --render


class Visit:
    def __init__(
        self,
        claim: Claim,
        origin: Origin,
        crawl: CrawlContext,
        admission: LinkAdmission,
        tools: VisitTools,
    ) -> None:
        self._claim = claim
        self._crawl = crawl
        self._admission = admission
        self._tools = tools
        self._observer = OriginObserver(origin, crawl)
        self._fetch = Fetch(claim, self._observer, crawl, tools.sender, tools.database)
        self._sitemaps: list[str] = []
        self._pause: float | None = None

    @property
    def is_in_flight(self) -> bool:
        """Whether breaking it off now would have a request repeated."""
        return self._fetch.in_flight

    def call_off(self) -> None:
        """If it has not requested its URL yet, it will not."""
        self._fetch.is_called_off = True

    async def run(self) -> VisitResult:
        """A failure of the URL is a result too. If it is cancelled, `give_back` has the result."""
        renderer = self._tools.renderer
        try:
            async with renderer.page_limit if renderer else nullcontext():
                visited = await self._visit()
        except VisitError as error:
            visited = await self._fail(error)
        except Postponed as postponed:
            self._observer.note_postponement(postponed)
            return self.give_back(postponed.wait)
        except StorageUnavailable:
            return self.give_back(STORAGE_PAUSE)
        except Exception as bug:
            log.exception("A visit failed.", extra=self._crawl.log_fields(self._claim.url))
            detail = f"Reading it failed with {type(bug).__name__}; the worker's log has the rest."
            visited = await self._fail(AttemptsExhausted(Reason.UNREADABLE, detail))
        cookies = self._tools.sender.cookies.take_new()
        return VisitResult(self._claim, visited, self._observer.report, cookies, self._pause)

    def give_back(self, pause: float | None = None) -> VisitResult:
        """The URL goes back to the frontier. It stays charged if it was requested."""
        claim = self._claim._replace(charged=True) if self._fetch.was_sent else self._claim
        cookies = self._tools.sender.cookies.take_new()
        return VisitResult(claim, None, self._observer.report, cookies, pause)

    async def _visit(self) -> Visited:
        claim, options = self._claim, self._crawl.options
        if refused := second_thoughts(claim.url, claim.kind, claim.depth, options):
            raise PolicyDenied(*refused)
        robots = await self._apply_robots()
        answer = await self._fetch.request_page(robots)
        self._judge(answer.response)
        if answer.response.status in REDIRECT_STATUSES:
            target = self._checked_target(answer, answer.redirect)
            record = records.redirected(claim, answer, self._crawl, target, None)
            return await self._admit(record, FoundLinks(redirect=target))
        if claim.kind is UrlKind.LINK_CHECK:
            return await self._admit(records.link_checked(claim, answer, options), FoundLinks())
        await self._end_stage(answer)
        record, found = await self._read(answer)
        await self._end_stage(answer)
        return await self._admit(record, found)

    async def _end_stage(self, answer: Answer) -> None:
        """Visits that run each stage back to back keep its code in the CPU's cache: 15% quicker."""
        await self._tools.backpressure.yield_holding(len(answer.response.body))

    async def _apply_robots(self) -> RobotsFile | None:
        """Take up its Crawl-delay and, for a seed, its sitemaps. Returns the rules to obey."""
        claim, options, origin = self._claim, self._crawl.options, self._observer.origin
        wants_sitemaps = options.sitemaps and not claim.depth and claim.kind is UrlKind.PAGE
        if options.ignore_robots and not wants_sitemaps:
            return None
        robots = await self._fetch.load_robots()
        if wants_sitemaps:
            base = f"{origin.name}/robots.txt"
            found = (resolve(href, base) for href in (*robots.sitemaps, "/sitemap.xml"))
            self._sitemaps = [url for url in found if url]
        if options.ignore_robots:
            return None
        if robots.crawl_delay != origin.crawl_delay:
            # Return at once, so that other workers and `status` know before the first long wait.
            self._observer.note_crawl_delay(robots.crawl_delay)
            raise Postponed
        return robots

    def _judge(self, response: Response) -> None:
        """Note what it says of the origin's health, and raise if it is a failure."""
        status = response.status
        failure = failure_for(status, response.header("retry-after"), response.header("date"))
        if not (isinstance(failure, TransientFailure) and failure.holds_origin):
            self._observer.note_recovery()
        if status != 429 and (vendor := challenge_vendor(status, response.headers, response.body)):
            raise PermanentFailure(
                Reason.BOT_CHALLENGE, f"A bot check by {vendor} came instead of the page."
            )
        if failure:
            raise failure

    def _checked_target(self, answer: Answer, target: str | None) -> str:
        if target is None:
            detail = f"The server answered {answer.response.status} with no http(s) Location."
            raise PermanentFailure(Reason.BAD_REDIRECT, detail)
        if self._claim.hops >= MAX_REDIRECTS:
            raise too_many_redirects()
        return target

    async def _read(self, answer: Answer) -> tuple[UrlRecord, FoundLinks]:
        claim, options, response = self._claim, self._crawl.options, answer.response
        may_be_sitemap = claim.kind is UrlKind.SITEMAP or not claim.depth
        body = Body(answer.url, response.headers, response.body, may_be_sitemap, options)
        reading = await self._tools.reader.read(
            body, suspect=claim.crashes >= SUSPECT_AFTER_CRASHES
        )
        rendered = None
        if renderer := self._tools.renderer:
            rendered = await renderer.render(
                claim, answer.url, response, reading.document, self._observer
            )
        if isinstance(rendered, Navigation):
            target = self._checked_target(answer, rendered.target)
            record = records.redirected(claim, answer, self._crawl, target, reading)
            return record, FoundLinks(redirect=target)
        document = rendered.reading.document if rendered else reading.document
        found = FoundLinks(
            base=document.base,
            encoding=reading.document.encoding,  # a link's query keeps that of the response
            links=document.links,
            nofollow=document.nofollow and not options.ignore_nofollow,
            is_sitemap=document.is_sitemap,
        )
        return records.fetched(claim, answer, options, reading, rendered), found

    async def _fail(self, error: VisitError) -> Visited:
        claim, options, answer = self._claim, self._crawl.options, self._fetch.last_answer
        # A denial that comes before any answer, such as of a private address, is no attempt.
        attempt = None if isinstance(error, PolicyDenied) and not answer else self._fetch.attempt
        if isinstance(error, TransientFailure):
            if error.holds_origin:
                # One page that always fails this way must not slow the origin more and more.
                self._pause = self._observer.hold(error, escalate=not claim.tries)
            if claim.tries + 1 >= options.max_attempts:
                error = AttemptsExhausted(error.reason, error.detail)
        fields = self._crawl.log_fields(claim.url)
        log.info("%s: %s", type(error).__name__, error.detail, extra=fields)
        record = records.failed(claim, answer, attempt, options, error)
        return await self._admit(record, FoundLinks(), error)

    async def _admit(
        self, record: UrlRecord, found: FoundLinks, error: VisitError | None = None
    ) -> Visited:
        if self._sitemaps:
            found = found._replace(sitemaps=self._sitemaps)
        return Visited(record, await self._admission.admit(self._claim, found), error)
