"""Taking some of a crawl's screenshots: each page is fetched anew and pictured in the browser."""

import asyncio
import dataclasses
import logging
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from crawlctl.engine.browser.page_network import PageNetwork
from crawlctl.engine.browser.renderer import job_for
from crawlctl.engine.login.client import Refused
from crawlctl.engine.login.keeper import Task
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.sender import Sender
from crawlctl.engine.services import Services
from crawlctl.reading.body import Body
from crawlctl.rules.errors import StorageUnavailable, TransientFailure, VisitError
from crawlctl.rules.pace import backoff
from crawlctl.rules.urls import origin_of, without_fragment
from crawlctl.store.database import ClaimLost
from crawlctl.store.queries import screenshots
from crawlctl.store.queries.screenshots import Shot
from crawlctl.store.queue import batches, cookies
from crawlctl.store.records import Token
from crawlctl.web.browser.job import Navigation, PageCapture, PageRequest

PAGES_AT_ONCE = 32

log = logging.getLogger(__name__)


class Picture(NamedTuple):
    content: bytes | None
    detail: str | None  # what it lacks, or why there is none


async def take_some(services: Services, crawl_id: int) -> int:
    """Returns how many pages it has dealt with. It changes no result of the crawl."""
    database, session = services.database, services.heartbeat.session()
    try:
        crawl = await services.contexts.load(crawl_id)
    except ClaimLost:  # it has been deleted
        return 0
    # The row is the token of the claims, which lapse with it if this worker dies.
    batch_id = await batches.open_batch(database, crawl_id, session.worker_id, takes_queues=False)
    token = crawl.token(batch_id)
    photographer = _Photographer(services, services.new_sender(crawl, batch_id, session), token)
    try:
        with session.renewing(batch_id, photographer.stop):
            return await photographer.run()
    finally:
        photographer.stop()
        with suppress(ClaimLost, StorageUnavailable):
            await batches.close_batch(database, token, [])


class _Photographer:
    def __init__(self, services: Services, sender: Sender, token: Token) -> None:
        assert services.browser
        self._services = services
        self._browser = services.browser
        self._sender = sender
        self._token = token
        self._login = services.new_login_keeper(sender, token.batch_id)
        self._options = options = sender.crawl.options
        self._tasks: list[asyncio.Task[bool]] = []
        # More pages of one origin would only wait for each other's slots.
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(options.per_origin)
        )

    async def run(self) -> int:
        database = self._services.database
        changed_at = await cookies.last_change(database, self._token.crawl_id)
        self._sender.cookies.note_last_change(changed_at)
        shots = await screenshots.claim(database, self._token, PAGES_AT_ONCE)
        self._tasks = [asyncio.create_task(self._deal_with(shot)) for shot in shots]
        await asyncio.gather(*self._tasks, return_exceptions=True)
        return sum(task.result() for task in self._tasks if not task.cancelled())

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _deal_with(self, shot: Shot) -> bool:
        """False if it stays pending."""
        database = self._services.database
        async with self._turns[origin_of(shot.url)], self._browser.page_limit:
            if self._is_to_stop() or not await screenshots.is_wanted(database, self._token, shot):
                return False
            try:
                picture = await self._take(shot)
            except Postponed:
                return False
            except StorageUnavailable:
                raise
            except VisitError as failure:
                picture = Picture(None, failure.detail)
            except Refused as refused:
                picture = Picture(None, f"{refused} `crawlctl resume` takes new credentials.")
            except Exception as bug:
                log.exception("A screenshot failed.", extra=self._sender.crawl.log_fields(shot.url))
                detail = f"It failed with {type(bug).__name__}; the worker's log has the rest."
                picture = Picture(None, detail)
            await screenshots.save(database, self._token, shot, *picture)
        return True

    async def _take(self, shot: Shot) -> Picture:
        for tries in range(self._options.max_attempts - 1):
            try:
                return await self._attempt_logged_in(shot)
            except TransientFailure:
                await asyncio.sleep(backoff(tries, self._options.origin_patience))
                if self._is_to_stop():
                    raise Postponed from None
        return await self._attempt_logged_in(shot)

    async def _attempt_logged_in(self, shot: Shot) -> Picture:
        crawl = self._sender.crawl
        if not crawl.scope.credentials.is_present:
            return await self._attempt(shot)
        observer = OriginObserver(self._sender.new_origin(origin_of(shot.url)), crawl)
        return await self._login.run(Task(shot.url, False, observer, partial(self._attempt, shot)))

    async def _attempt(self, shot: Shot, watch: Watch | None = None) -> Picture:
        options = self._options
        network = PageNetwork(self._browser, self._sender, self._is_to_stop, watch=watch)
        response = await network.fetch(PageRequest(without_fragment(shot.url)))
        if watch:
            await watch.check(shot.url, response, may_probe=True)
        if not 200 <= response.status < 300:
            return Picture(None, f"The server now answers {response.status}.")
        bare = options.replace(extract=(), keep="status")
        body = Body(shot.url, response.headers, response.body, False, bare)
        reading = await self._services.reader.read(body, suspect=False, turn=self._token.crawl_id)
        document = reading.document
        if not document.is_html:
            return Picture(None, "It is no longer an HTML page.")
        job = job_for(self._sender, network, shot.url, response, document)
        capture = await self._browser.chromium.load(dataclasses.replace(job, style=shot.style))
        if isinstance(capture, Navigation):
            if watch:
                watch.check_navigation(shot.url, capture.target)
            return Picture(None, f"A script sends the browser to {capture.target[:200]}")
        assert isinstance(capture, PageCapture)  # its job allows no reload
        return Picture(capture.content, capture.lacks)

    def _is_to_stop(self) -> bool:
        return self._services.heartbeat.is_leaving
