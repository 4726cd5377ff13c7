"""One visit to one URL: from its claim to its result."""

import asyncio
import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from crawlctl.engine.browser.renderer import Reloaded, Renderer, ScriptRedirect, Unrendered
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.login.client import Refused
from crawlctl.engine.login.keeper import LoginKeeper, Task
from crawlctl.engine.login.signs import LoggedOut
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.memory import WorkerMemory
from crawlctl.engine.politeness.health import Evidence
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import Origin, OriginObserver
from crawlctl.engine.politeness.robots import RobotsFile
from crawlctl.engine.sender import Sender
from crawlctl.engine.visit import records
from crawlctl.engine.visit.fetch import Answer, Fetch, too_many_redirects
from crawlctl.engine.visit.footprint import Backlog, Footprint
from crawlctl.engine.visit.links import FoundLinks, LinkAdmission
from crawlctl.engine.visit.result import Visited, VisitResult
from crawlctl.engine.visit.scraper import Scraper
from crawlctl.reading.body import Body, Reading
from crawlctl.reading.links import LinkKind
from crawlctl.reading.reader import Reader
from crawlctl.reading.spiders.messages import Fetched
from crawlctl.rules.admission import UrlKind, max_hops, second_thoughts
from crawlctl.rules.crashes import DEAD_AFTER, SUSPECT_AFTER
from crawlctl.rules.errors import (
    AttemptsExhausted,
    PermanentFailure,
    PolicyDenied,
    StorageUnavailable,
    TransientFailure,
    VisitError,
)
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.requests import after_redirect, post_of
from crawlctl.rules.states import Wait
from crawlctl.rules.statuses import REDIRECT_STATUSES
from crawlctl.rules.urls import resolve
from crawlctl.store.database import Database
from crawlctl.store.records import Claim, UrlRecord

STORAGE_PAUSE = 1.0  # seconds
SLOW_READING = 0.2  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VisitTools:
    """What the visits of a batch work with."""

    database: Database
    sender: Sender
    memory: WorkerMemory
    backlog: Backlog
    reader: Reader
    scraper: Scraper
    login: LoginKeeper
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
        self._is_seed = not claim.depth and claim.kind is UrlKind.PAGE
        self._crawl = crawl
        self._admission = admission
        self._tools = tools
        self._observer = OriginObserver(origin, crawl)
        self._footprint = Footprint(tools.memory, crawl.id, tools.backlog)
        memory, documents = self._footprint.body, tools.renderer.files if tools.renderer else None
        self._fetch = Fetch(
            claim, self._observer, crawl, tools.sender, tools.database, memory, documents
        )
        self._stage = Wait.RENDERING if tools.renderer else Wait.POLITENESS
        self._slow_at = 0.0
        self._reloads = 0
        self._sitemaps: list[str] = []
        self._pause: float | None = None

    @property
    def priority(self) -> int:
        return self._claim.priority

    @property
    def is_in_flight(self) -> bool:
        """Whether breaking it off now would have a request repeated."""
        return self._fetch.in_flight

    @property
    def wait(self) -> Wait:
        is_quick = self._stage is Wait.READING and time.monotonic() < self._slow_at
        return Wait.SITE if self._fetch.is_sending or is_quick else self._stage

    def call_off(self) -> None:
        """If it has not requested its URL yet, it will not."""
        self._fetch.is_called_off = True

    async def run(self) -> VisitResult:
        """A failure of the URL is a result too. If this raises, `give_back` has the result."""
        renderer = self._tools.renderer
        try:
            async with renderer.page_limit if renderer else nullcontext():
                visited = await self._visit()
        except VisitError as error:
            visited = await self._fail(error)
        except Postponed as postponed:
            self._observer.note_postponement(postponed)
            return self.give_back(postponed.wait)
        except Refused:  # the crawl has been stopped
            return self.give_back(0.0)
        except StorageUnavailable:
            return self.give_back(STORAGE_PAUSE)
        finally:
            self._footprint.release()
        cookies = self._tools.sender.cookies.take_new()
        return VisitResult(self._claim, visited, self._observer.report, cookies, self._pause)

    def give_back(self, pause: float | None = None) -> VisitResult:
        """The URL goes back to the frontier. It stays charged if it was requested."""
        claim = self._claim._replace(charged=True) if self._fetch.was_sent else self._claim
        cookies = self._tools.sender.cookies.take_new()
        return VisitResult(claim, None, self._observer.report, cookies, pause)

    async def _visit(self) -> Visited:
        claim, options, scope = self._claim, self._crawl.options, self._crawl.scope
        if refused := second_thoughts(claim.url, claim.kind, claim.depth, options, scope):
            raise PolicyDenied(*refused)
        if claim.crashes >= DEAD_AFTER:
            raise AttemptsExhausted(Reason.UNREADABLE, "Workers kept dying while they visited it.")
        self._stage = Wait.POLITENESS
        robots = await self._apply_robots()
        if self._observer.origin.health.needs_probe:
            await self._fetch.probe(robots)
        if not self._crawl.scope.credentials.is_present:
            return await self._attempt(robots)
        attempt = partial(self._attempt_logged_in, robots)
        task = Task(claim.url, self._is_seed, self._observer, attempt, self._keep_going)
        return await self._tools.login.run(task)

    def _keep_going(self) -> None:
        self._fetch.in_flight = True

    async def _attempt_logged_in(self, robots: RobotsFile | None, watch: Watch) -> Visited:
        try:
            return await self._attempt(robots, watch)
        except LoggedOut:
            self._fetch.forget_answer()
            self._footprint.release()  # or the login's requests could wait for it
            self._stage = Wait.POLITENESS
            raise

    async def _attempt(self, robots: RobotsFile | None, watch: Watch | None = None) -> Visited:
        while True:
            try:
                return await self._request(robots, watch)
            except Reloaded:
                self._reloads += 1

    async def _request(self, robots: RobotsFile | None, watch: Watch | None) -> Visited:
        claim, options = self._claim, self._crawl.options
        answer = await self._fetch.request_page(robots)
        self._stage, self._slow_at = Wait.READING, time.monotonic() + SLOW_READING
        self._footprint.note_response(len(answer.response.body))
        failure = self._fetch.judge(answer)
        if watch:
            may_probe = claim.kind is UrlKind.PAGE and not post_of(claim.request)
            await watch.check(answer.url, answer.response, may_probe=may_probe)
        if failure:
            raise failure
        if answer.response.status in REDIRECT_STATUSES:
            return await self._admit(*self._redirected(answer, answer.redirect, None))
        if self._is_seed and watch and (landing := watch.landing_after(answer.url)):
            return await self._admit(*self._redirected(answer, landing, None))
        if claim.kind is UrlKind.LINK_CHECK:
            return await self._admit(records.link_checked(claim, answer, options), FoundLinks())
        # Visits that run each stage back to back keep its code in the CPU's cache: 15% quicker.
        await asyncio.sleep(0)
        await self._footprint.wait_to_read()
        record, found = await self._read(answer, watch)
        await asyncio.sleep(0)
        await self._footprint.wait_to_admit(found, record.scraped)
        try:
            return await self._admit(record, found)
        except Exception as error:
            await self._admission.admit_trivial(claim)
            log.exception("Cannot read a page's links.", extra=self._crawl.log_fields(claim.url))
            detail = f"Reading its links failed with {type(error).__name__}; see the worker's log."
            raise AttemptsExhausted(Reason.UNREADABLE, detail) from None

    async def _apply_robots(self) -> RobotsFile | None:
        """Take up its Crawl-delay, AI signals and a seed's sitemaps. Returns the rules to obey."""
        options, origin = self._crawl.options, self._observer.origin
        wants_sitemaps = options.sitemaps and self._is_seed
        if options.ignore_robots and not wants_sitemaps:
            return None
        robots = await self._fetch.load_robots()
        self._observer.note_ai_signals(robots.ai_signals)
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

    def _redirected(
        self, answer: Answer, target: str | None, script_page: Reading | None
    ) -> tuple[UrlRecord, FoundLinks]:
        if target is None:
            detail = f"The server answered {answer.response.status} with no http(s) Location."
            raise PermanentFailure(Reason.BAD_REDIRECT, detail)
        if self._claim.hops >= max_hops(self._claim.kind, self._crawl.options):
            raise too_many_redirects()
        request = after_redirect(self._claim.request, answer.response.status)
        record = records.redirected(self._claim, answer, self._crawl, target, script_page)
        return record, FoundLinks(redirect=target, redirected_request=request)

    async def _read(self, answer: Answer, watch: Watch | None) -> tuple[UrlRecord, FoundLinks]:
        claim, options, response = self._claim, self._crawl.options, answer.response
        # A spider reads its seeds itself, be they sitemaps or feeds.
        may_be_sitemap = claim.kind is UrlKind.SITEMAP or not (claim.depth or options.spider)
        body = Body(answer.url, response.headers, response.body, may_be_sitemap, options)
        is_suspect = claim.crashes >= SUSPECT_AFTER
        reading = await self._tools.reader.read(body, suspect=is_suspect, turn=self._crawl.id)
        rendered = None
        if renderer := self._tools.renderer:
            self._stage = Wait.RENDERING
            self._footprint.release()  # or the requests that it makes could wait for it
            unrendered = Unrendered(claim, answer.url, response, reading.document, self._reloads)
            rendered = await renderer.render(unrendered, self._observer, watch)
        if isinstance(rendered, ScriptRedirect):
            record, found = self._redirected(answer, rendered.target, reading)
            return await records.with_received(record, rendered.received, options), found
        document = rendered.reading.document if rendered else reading.document
        nofollow = document.nofollow and not options.ignore_nofollow
        if nofollow and self._is_seed:
            nofollow = not await self._tools.login.lifts_nofollow()
        found = FoundLinks(
            base=document.base,
            encoding=reading.document.encoding,  # a link's query keeps that of the response
            links=document.links,
            nofollow=nofollow,
            is_sitemap=document.is_sitemap,
            refresh=document.refresh,
            notes=document.notes if options.keep != "status" and not options.spider else None,
            opening=document.audit.opening if document.audit and not options.spider else None,
        )
        record = records.fetched(claim, answer, options, reading, rendered)
        if rendered:
            record = await records.with_received(record, rendered.received, options)
        if claim.kind is not UrlKind.PAGE or not (options.spider or options.each):
            return record, found
        shown = rendered.body if rendered else body
        page = Fetched(
            url=shown.url,
            status=response.status,
            headers=response.headers,
            body=shown.content,
            media_type=document.media_type,
            encoding=document.encoding,
            base=document.base,
            depth=claim.depth,
            request=claim.request,
        )
        return await self._scrape(page, record, found)

    async def _scrape(
        self, page: Fetched, record: UrlRecord, found: FoundLinks
    ) -> tuple[UrlRecord, FoundLinks]:
        self._stage = Wait.READING
        scraped = await self._tools.scraper.scrape(self._crawl, page)
        if failure := scraped.failure:
            log.info("%s", failure.detail, extra=self._crawl.log_fields(self._claim.url))
        if self._crawl.spider:
            assets = [link for link in found.links if link.kind is LinkKind.ASSET]
            found = found._replace(links=[*scraped.links, *assets], on_page=found.links)
        return records.with_items(record, scraped), found

    async def _fail(self, error: VisitError) -> Visited:
        claim, options, answer = self._claim, self._crawl.options, self._fetch.last_answer
        # A denial that comes before any answer, such as of a private address, is no attempt.
        attempt = None if isinstance(error, PolicyDenied) and not answer else self._fetch.attempt
        if isinstance(error, TransientFailure):
            if self._observer.note_failure(error, self._evidence_of_outage()):
                # One page that always fails this way must not slow the origin more and more.
                self._pause = self._observer.hold(error, escalate=not claim.tries)
            if claim.tries + 1 >= options.max_attempts:
                error = AttemptsExhausted(error.reason, error.detail)
        fields = self._crawl.log_fields(claim.url)
        log.info("%s: %s", type(error).__name__, error.detail, extra=fields)
        record = records.failed(claim, answer, attempt, options, error)
        return await self._admit(record, FoundLinks(), error)

    def _evidence_of_outage(self) -> Evidence:
        answer = self._fetch.last_answer
        is_unserved = answer is None or answer.response.status == 503
        return Evidence.STRONG if is_unserved and not self._claim.tries else Evidence.WEAK

    def _is_moving(self, found: FoundLinks) -> bool:
        """If so, its sitemaps are left to the page that it leads to, which knows the new folder."""
        return bool(found.redirect and self._crawl.scope.moved_folder(found.redirect))

    async def _admit(
        self, record: UrlRecord, found: FoundLinks, error: VisitError | None = None
    ) -> Visited:
        if self._sitemaps and not self._is_moving(found):
            found = found._replace(sitemaps=self._sitemaps)
        links = await self._admission.admit(self._claim, found)
        if record.reason is Reason.SPIDER_ERROR:
            # Its own message could quote a secret, and this goes into Temporal's history.
            error = AttemptsExhausted(record.reason, "The spider failed on it.")
        elif links.truncation:
            record = record._replace(reason=Reason.TRUNCATED, detail=links.truncation)
        return Visited(record, links, error)
