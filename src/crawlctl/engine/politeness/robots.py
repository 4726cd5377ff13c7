"""An origin's robots.txt: from memory, from PostgreSQL, or fetched while the others wait."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self, TypeVar

from crawlctl.engine.context import CrawlContext
from crawlctl.rules.errors import PolicyDenied, StorageUnavailable, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.robots import Robots, decode_robots
from crawlctl.rules.statuses import REDIRECT_STATUSES, failure_for
from crawlctl.rules.urls import resolve, without_fragment
from crawlctl.store.database import Database
from crawlctl.store.politeness import robots as stored
from crawlctl.web.http.client import Response

MAX_REDIRECTS = 5
MAX_CHARACTERS_IN_LOOP = 32_000
REFUSAL_KEPT_SECONDS = 60
PATIENCE = 3.0  # seconds beyond --timeout that we wait for another batch to fetch the file

Download = Callable[[str], Awaitable[Response]]
T = TypeVar("T")

# Few, since each busy one takes a share of the interpreter from the event loop.
_threads = ThreadPoolExecutor(4, thread_name_prefix="robots")


class RobotsUnreachable(Exception):
    """Nothing may be requested from the origin until it answers."""

    def __init__(self, failure: TransientFailure) -> None:
        self.failure = failure


class RobotsFile:
    """A large file is read on a thread: a hostile one can take half a second over one URL."""

    def __init__(self, robots: Robots, *, is_large: bool) -> None:
        self.crawl_delay = robots.crawl_delay or 0.0
        self.sitemaps = robots.sitemaps
        self._robots = robots
        self._is_large = is_large
        self._one_thread = asyncio.Lock()  # leaves the others to other origins

    @classmethod
    async def parse(cls, text: str, user_agent: str) -> Self:
        if len(text) <= MAX_CHARACTERS_IN_LOOP:
            return cls(Robots(text, user_agent), is_large=False)
        return cls(await _on_thread(lambda: Robots(text, user_agent)), is_large=True)

    async def enforce(self, url: str) -> None:
        """Raises PolicyDenied if it forbids the URL."""
        if self._is_large:
            async with self._one_thread:
                denial = await _on_thread(lambda: self._robots.denial(url))
        else:
            denial = self._robots.denial(url)
        if denial:
            raise PolicyDenied(Reason.ROBOTS, f"robots.txt forbids it, at {denial}")


async def _on_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, work)


class RobotsCache:
    def __init__(self, database: Database, crawl: CrawlContext, batch_id: int, origin: str) -> None:
        """Other workers wait for a fetch only while the batch that makes it is alive."""
        self._database = database
        self._crawl = crawl
        self._token = crawl.token(batch_id)
        self._origin = origin
        self._loading = asyncio.Lock()
        self._known: RobotsFile | VisitError | None = None
        self._good_until = 0.0

    async def load(self, download: Download) -> RobotsFile:
        """Raises RobotsUnreachable, or a VisitError that any URL of the origin would meet too."""
        if time.monotonic() >= self._good_until:
            async with self._loading:
                if time.monotonic() >= self._good_until:
                    await self._refresh(download)
        if isinstance(self._known, VisitError):
            raise type(self._known)(self._known.reason, self._known.detail)
        assert self._known
        return self._known

    async def _refresh(self, download: Download) -> None:
        place = self._database, self._token, self._origin, self._asker()
        # The other batch may never report back, if its connection to PostgreSQL dropped.
        wait, impatient_at = 0.02, time.monotonic() + self._crawl.options.timeout + PATIENCE
        while True:
            cached = await stored.look_up(*place, insist=time.monotonic() > impatient_at)
            if cached.text is not None or cached.ours_to_fetch:
                break
            await asyncio.sleep(wait := min(wait * 1.5, 0.5))
        text, good_for = cached.text, cached.good_for
        if text is None:
            try:
                text, good_for = await self._fetch(download), stored.MAX_AGE
            except TransientFailure as error:
                error.detail = f"robots.txt could not be fetched. {error.detail}"
                raise RobotsUnreachable(error) from None
            except VisitError as error:
                self._known, self._good_until = error, time.monotonic() + REFUSAL_KEPT_SECONDS
                return
            finally:
                with suppress(StorageUnavailable):
                    await stored.save(*place, text)
        self._known = await RobotsFile.parse(text, self._crawl.options.user_agent)
        self._good_until = time.monotonic() + good_for

    async def _fetch(self, download: Download) -> str:
        """By RFC 9309: a 4xx, or redirects that lead nowhere, mean that there are no rules."""
        url: str | None = f"{self._origin}/robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            if url is None:
                break
            response = await download(without_fragment(url))
            status = response.status
            if 200 <= status < 300:
                return decode_robots(response.body)
            if status == 429 or status >= 500:
                error = failure_for(status, response.header("retry-after"), response.header("date"))
                assert error
                retry_after = getattr(error, "retry_after", None)
                raise TransientFailure(error.reason, error.detail, retry_after=retry_after)
            is_redirect = status in REDIRECT_STATUSES and response.location is not None
            url = resolve(response.location or "", url) if is_redirect else None
        return ""

    def _asker(self) -> bytes:
        """Part of the stored copy's key, since a site may answer each identity differently."""
        options, scope = self._crawl.options, self._crawl.scope
        headers = options.header if scope.gets_headers(f"{self._origin}/") else ()
        return hashlib.sha256(repr((options.user_agent, options.proxy, headers)).encode()).digest()
