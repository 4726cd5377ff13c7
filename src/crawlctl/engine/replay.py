"""Running another spider over a crawl's stored pages, with no request.

It starts at the seeds and goes where the spider leads, so each page gets the callback and data
that a new crawl would give it. URLs that the crawl has not met go into the frontier.
"""

import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from operator import attrgetter

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.links import AdmittedLinks, FoundLinks, LinkAdmission
from crawlctl.reading.pool.jobs import Job, PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.spiders.jobs import spider_lost
from crawlctl.reading.spiders.stored import Replayed, StoredPage, replay_job
from crawlctl.rules.requests import after_redirect
from crawlctl.store.database import Connection
from crawlctl.store.queries import bodies, replay
from crawlctl.store.queries.replay import Answered, Followed, KnownUrl, Result
from crawlctl.store.queue import callbacks, discoveries
from crawlctl.store.records import CallbackCounts, DiscoveredUrl

PAGES_AT_ONCE = 200
BYTES_AT_ONCE = 4_000_000  # of bodies that are read, and of results that are written
URLS_AT_ONCE = 10_000


def stored_page(row: Answered, body: bytes) -> StoredPage:
    headers = [(name, value) for name, value in row.head["response"]]
    return StoredPage(
        row.answered_url, row.status, headers, body, row.is_rendered, row.depth, row.request
    )


class Replay:
    """Needs one transaction that has the crawl's lock, and no URL of the crawl to be claimed."""

    def __init__(
        self,
        connection: Connection,
        crawl: CrawlContext,
        pool: Pool,
        on_progress: Callable[[int, int], None],
    ) -> None:
        assert crawl.spider
        self._connection = connection
        self._crawl = crawl
        self._spider = crawl.spider
        self._pool = pool
        self._on_progress = on_progress
        self._admission = LinkAdmission(crawl)
        self._unreached: dict[bytes, int] = {}  # ids by key
        self._unfollowed: dict[bytes, int] = {}  # reached, but a Follow may yet take them over
        self._to_parse: deque[int] = deque()
        # What is still to be written.
        self._results: list[Result] = []
        self._calls: list[CallbackCounts] = []
        self._followed: dict[int, Followed] = {}
        self._discovered: dict[bytes, DiscoveredUrl] = {}
        self._bytes = 0

    async def run(self) -> None:
        await replay.forget_callbacks(self._connection, self._crawl.id)
        roots: list[KnownUrl] = []
        async for url in replay.known(self._connection, self._crawl.id):
            self._unreached[url.key] = url.id
            if url.is_root:
                roots.append(url)
        total = len(self._unreached)
        # By depth, so that a page which the spider does lead to is reached that way first.
        roots.sort(key=attrgetter("depth", "id"))
        for _, level in itertools.groupby(roots, attrgetter("depth")):
            for root in level:
                self._reach(root.key, root.depth, is_followed=False)
            while self._to_parse:
                count = min(len(self._to_parse), PAGES_AT_ONCE)
                await self._parse([self._to_parse.popleft() for _ in range(count)])
                self._on_progress(total - len(self._unreached) - len(self._to_parse), total)
        await replay.set_aside(self._connection, list(self._unreached.values()))

    async def _parse(self, url_ids: list[int]) -> None:
        await replay.take_up(self._connection, url_ids)
        rows = await replay.answered(self._connection, url_ids)
        for row in rows:
            if row.redirect_to:
                request = after_redirect(row.request, row.status)
                found = FoundLinks(redirect=row.redirect_to, redirected_request=request)
                await self._follow(row, found)
        async for row, (result,) in self._pool.map(self._jobs(rows)):
            if isinstance(result, PageUnreadable):
                result = Replayed(spider_lost(self._spider, row.request, result))
            await self._take(row, result)
            if self._bytes > BYTES_AT_ONCE or len(self._discovered) > URLS_AT_ONCE:
                await self._write()
        await self._write()

    async def _jobs(
        self, rows: Sequence[Answered]
    ) -> AsyncIterator[tuple[Answered, list[Job[Replayed]]]]:
        for piece in _pieces(row for row in rows if row.body_hash and not row.redirect_to):
            hashes = [row.body_hash or b"" for row in piece]
            loaded = await bodies.load(self._connection, self._crawl.id, hashes)
            for row in piece:
                page = stored_page(row, loaded[row.body_hash or b""])
                yield row, [replay_job(self._spider, page, self._crawl.options)]

    async def _take(self, row: Answered, result: Replayed) -> None:
        scraped = result.scraped
        nofollow = result.nofollow and not self._crawl.options.ignore_nofollow
        found = FoundLinks(result.base, result.encoding, scraped.links, nofollow)
        links = await self._follow(row, found)
        self._results.append(Result(row.id, scraped, links.truncation or scraped.truncation))
        self._calls.append(CallbackCounts.of(row.url, scraped))
        self._bytes += scraped.size

    async def _follow(self, row: Answered, found: FoundLinks) -> AdmittedLinks:
        links = await self._admission.admit(row.as_claim(), found)
        links.mark_seen()
        for url in links.discovered:
            url.merge_into(self._discovered)
            is_followed = url.request is not None
            if url.is_path and (url_id := self._reach(url.key, url.depth, is_followed=is_followed)):
                self._followed[url_id] = Followed(url_id, url.priority, url.request)
        return links

    def _reach(self, key: bytes, depth: int, *, is_followed: bool) -> int | None:
        """Have a known URL parsed, unless an earlier way to it counts. Returns its id if so."""
        url_id = self._unreached.pop(key, None)
        if is_followed:
            url_id = url_id or self._unfollowed.pop(key, None)
        elif url_id and depth:
            self._unfollowed[key] = url_id
        if url_id:
            self._to_parse.append(url_id)
        return url_id

    async def _write(self) -> None:
        connection, crawl = self._connection, self._crawl
        if self._results:
            await replay.store(connection, self._results)
            await connection.execute(*callbacks.counting(crawl.id, self._calls))
        if self._followed:  # first, or they would be taken over, and requested again
            await replay.follow(connection, list(self._followed.values()))
        urls = list(self._discovered.values())
        for statement in discoveries.storing(crawl.id, crawl.options, urls):
            await connection.execute(*statement)
        self._results, self._calls, self._followed, self._discovered = [], [], {}, {}
        self._bytes = 0


def _pieces(rows: Iterable[Answered]) -> Iterable[list[Answered]]:
    piece: list[Answered] = []
    size = 0
    for row in rows:
        piece.append(row)
        if (size := size + row.bytes) > BYTES_AT_ONCE:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
