"""take_screenshots: a batch of a crawl's pages, each fetched anew and pictured in the browser."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

from temporalio import activity

from crawlctl.activities.errors import typed_failures
from crawlctl.activities.fetching import HEARTBEAT_EVERY
from crawlctl.activities.gates import Postponed
from crawlctl.activities.journal import Journal
from crawlctl.activities.page_network import PageNetwork
from crawlctl.activities.rendering import labelled
from crawlctl.activities.sending import Sender
from crawlctl.activities.services import Services
from crawlctl.reading.body import Body
from crawlctl.rules.errors import StorageUnavailable, TransientFailure, VisitError
from crawlctl.rules.pace import backoff
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import ClaimLost
from crawlctl.store.queries import screenshots
from crawlctl.store.queries.screenshots import Shot
from crawlctl.store.queue import batches, cookies, workers
from crawlctl.web.browser.interception import PageRequest
from crawlctl.web.browser.tab import Job, Navigation
from crawlctl.workflows.messages import CrawlRef, ScreenshotReport

PAGES_IN_A_BATCH = 32

Taken = tuple[bytes | None, str | None]  # the picture, and what it lacks or why there is none

log = logging.getLogger(__name__)


class Screenshots:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def take_screenshots(self, crawl: CrawlRef) -> ScreenshotReport:
        database = self._services.database
        heart = asyncio.create_task(_beat())
        try:
            with typed_failures():
                return ScreenshotReport(
                    done=await self._run_batch(crawl.id),
                    pending=await screenshots.count_pending(database, crawl.id),
                    workers=await workers.count_alive(database, browser=True),
                )
        finally:
            heart.cancel()

    async def _run_batch(self, crawl_id: int) -> int:
        services = self._services
        database, term = services.database, services.presence.term()
        try:
            crawl = await services.load_crawl(crawl_id)
        except ClaimLost:  # it has been deleted
            return 0
        batch_id = await batches.open_batch(database, crawl_id, term.worker_id, takes_lanes=False)
        # Never committed: the crawl's results and cookies stay as they are.
        journal = Journal(services, crawl, batch_id)
        sitting = _Sitting(services, journal, Sender(services, term, journal))
        term.batches[batch_id] = sitting.stop
        try:
            return await sitting.run()
        finally:
            sitting.stop()
            del term.batches[batch_id]
            with suppress(ClaimLost, StorageUnavailable):
                await batches.close_batch(database, journal.token, [])


class _Sitting:
    def __init__(self, services: Services, journal: Journal, sender: Sender) -> None:
        assert services.browsing
        self._services = services
        self._browsing = services.browsing
        self._journal = journal
        self._sender = sender
        self._options = options = journal.crawl.options
        self._tasks: list[asyncio.Task[bool]] = []
        # More pages of one origin would only wait for each other's slots.
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(options.per_origin)
        )

    async def run(self) -> int:
        """Returns how many pages it has dealt with. The rest stay pending."""
        database, token = self._services.database, self._journal.token
        changed_at = await database.value(*cookies.reading_last_change(token.crawl_id))
        self._journal.cookies.committed([], changed_at)
        shots = await screenshots.claim(database, token, PAGES_IN_A_BATCH)
        self._tasks = [asyncio.create_task(self._deal_with(shot)) for shot in shots]
        await asyncio.gather(*self._tasks, return_exceptions=True)
        return sum(task.result() for task in self._tasks if not task.cancelled())

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _deal_with(self, shot: Shot) -> bool:
        database, token = self._services.database, self._journal.token
        async with self._turns[origin_of(shot.url)], self._browsing.places:
            if self._is_to_stop() or not await screenshots.is_wanted(database, token, shot):
                return False
            try:
                picture, detail = await self._take(shot)
            except Postponed:
                return False
            except StorageUnavailable:
                raise
            except VisitError as failure:
                picture, detail = None, failure.detail
            except Exception as bug:
                log.exception("A screenshot failed.", extra=self._journal.log_fields(shot.url))
                picture = None
                detail = f"It failed with {type(bug).__name__}; the worker's log has the rest."
            await screenshots.save(database, token, shot, picture, detail)
        return True

    async def _take(self, shot: Shot) -> Taken:
        for tries in range(self._options.max_attempts - 1):
            try:
                return await self._attempt(shot)
            except TransientFailure:
                await asyncio.sleep(backoff(tries, self._options.origin_patience))
                if self._is_to_stop():
                    raise Postponed from None
        return await self._attempt(shot)

    async def _attempt(self, shot: Shot) -> Taken:
        options = self._options
        network = PageNetwork(self._services, self._journal, self._sender, self._is_to_stop)
        response = await network.fetch(PageRequest(shot.url))
        if not 200 <= response.status < 300:
            return None, f"The server now answers {response.status}."
        bare = options.replace(extract=(), keep="status")
        body = Body(shot.url, response.headers, response.body, False, bare)
        document = (await self._services.reader.read(body, suspect=False)).document
        if not document.is_html:
            return None, "It is no longer an HTML page."
        shown = labelled(response, document.media_type, document.encoding)
        capture = await self._browsing.browser.load(
            Job(shot.url, shown, options, network, shot.style)
        )
        if isinstance(capture, Navigation):
            return None, f"A script sends the browser to {capture.target[:200]}"
        return capture.content, capture.lacks

    def _is_to_stop(self) -> bool:
        return self._services.presence.leaving


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(HEARTBEAT_EVERY)
