"""An origin's robots.txt: from memory, from PostgreSQL, or fetched while the others wait."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.time_share import TimeShare
from crawlctl.rules.errors import PolicyDenied, StorageUnavailable, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.robots import Group, decode_robots, reading_group
from crawlctl.rules.statuses import REDIRECT_STATUSES, failure_for
from crawlctl.rules.urls import resolve, without_fragment
from crawlctl.store.database import Database
from crawlctl.store.politeness import robots as stored
from crawlctl.web.http.client import Response

MAX_REDIRECTS = 5
REFUSAL_KEPT_SECONDS = 60
PATIENCE = 3.0  # seconds beyond --timeout that we wait for another batch to fetch the file

Download = Callable[[str], Awaitable[Response]]

# The slice is short because a denied URL is not requested, so no pace keeps the next one back.
_time_share = TimeShare(slice_seconds=0.0005, share=1 / 4)


class RobotsUnreachable(Exception):
    """Nothing may be requested from the origin until it answers."""

    def __init__(self, failure: TransientFailure) -> None:
        self.failure = failure


class RobotsFile:
    """It is read and asked in slices of time: a hostile one can take seconds over one URL."""

    def __init__(self, group: Group, crawl_id: int) -> None:
        self.crawl_delay = group.crawl_delay or 0.0
        self.sitemaps = group.sitemaps
        self.ai_signals = group.ai_signals
        self._group = group
        self._crawl_id = crawl_id

    @classmethod
    async def parse(cls, text: str, user_agent: str, crawl_id: int) -> Self:
        return cls(await _time_share.run(crawl_id, reading_group(text, user_agent)), crawl_id)

    async def enforce(self, url: str) -> None:
        """Raises PolicyDenied if it forbids the URL."""
        if denial := await _time_share.run(self._crawl_id, self._group.finding_denial(url)):
            raise PolicyDenied(Reason.ROBOTS, f"robots.txt forbids it, at {denial}")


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
        self._known = await RobotsFile.parse(text, self._crawl.options.user_agent, self._crawl.id)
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
        is_trusted = scope.gets_headers(home := f"{self._origin}/")
        password = scope.credentials.password_for(home, is_trusted=is_trusted)
        shown = (*options.header, options.client_cert) if is_trusted else ()
        # Under --insecure the copy may be an impostor's, which no other crawl should obey.
        marks = tuple(filter(None, (*shown, password, options.insecure)))
        return hashlib.sha256(repr((options.user_agent, options.proxy, marks)).encode()).digest()
