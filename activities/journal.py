"""All that a batch has learnt and not yet committed."""

import asyncio
import logging
from collections import Counter
from typing import NamedTuple

from crawlctl.activities import meters
from crawlctl.activities.cookies import SharedCookies
from crawlctl.activities.links import Findings, LinkTaker
from crawlctl.activities.services import Crawl, Services
from crawlctl.rules.errors import VisitError
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import CrawlChanged, UnstorableData
from crawlctl.store.queue import commits
from crawlctl.store.queue.claims import ClaimRequest
from crawlctl.store.queue.commits import Group
from crawlctl.store.records import Claim, CommitResult, LaneNews, Result, Token

# No request starts while this much waits, which bounds both memory and what a crash repeats.
MAX_UNCOMMITTED = 256
MAX_UNCOMMITTED_BYTES = 64_000_000
MAX_UNCOMMITTED_LINKS = 100_000

log = logging.getLogger(__name__)


class Visited(NamedTuple):
    result: Result
    findings: Findings
    error: VisitError | None = None


class Journal:
    def __init__(self, services: Services, crawl: Crawl, batch_id: int) -> None:
        self.crawl = crawl
        self.cookies = SharedCookies(services.database, crawl.id)
        self.visits: list[Visited] = []
        self.unvisited: list[Claim] = []
        self.left_lanes: dict[int, float] = {}
        self.relink = False
        self.committed_visits = 0
        self.committed_errors: Counter[str] = Counter()
        self._services = services
        self._batch_id = batch_id
        self._news: list[dict[int, LaneNews]] = [
            {}
        ]  # the last is open; any other awaits its commit
        self._links = LinkTaker(crawl)
        self.bytes = self._link_count = 0
        self._committed = asyncio.Event()
        self._one_by_one = 0

    @property
    def token(self) -> Token:
        return Token(self.crawl.id, self._batch_id, self.crawl.row.revision)

    @property
    def is_empty(self) -> bool:
        return not (self.visits or self.unvisited or self.left_lanes or self.has_lane_news)

    @property
    def has_lane_news(self) -> bool:
        return any(self._news)

    @property
    def has_trouble(self) -> bool:
        """Whether there is something for the workflow to retry or to give up."""
        return any(visit.result.retry_in is not None for visit in self.visits) or any(
            news.trouble for lanes in self._news for news in lanes.values()
        )

    @property
    def fullness(self) -> float:
        return max(
            len(self.visits) / MAX_UNCOMMITTED,
            self.bytes / MAX_UNCOMMITTED_BYTES,
            self._link_count / MAX_UNCOMMITTED_LINKS,
        )

    def news_of(self, lane_id: int) -> LaneNews:
        if (news := self._news[-1].get(lane_id)) is None:
            news = self._news[-1][lane_id] = LaneNews(lane_id)
        return news

    def add(self, visited: Visited) -> None:
        self.visits.append(visited)
        self.bytes += _size(visited.result)
        self._link_count += len(visited.findings.links)

    async def next_commit(self) -> None:
        await self._committed.wait()

    async def commit(self, order: ClaimRequest | int | None) -> CommitResult | None:
        """None if it must be tried again. Nothing is forgotten until PostgreSQL has it."""
        visits = self.visits[:1] if self._one_by_one else self.visits[:]
        cookies = list(self.cookies.unsaved.values())
        if len(self._news) == 1:
            self._news.append({})
        group = Group(
            results=[visit.result for visit in visits],
            unvisited=self.unvisited[:],
            lane_news=list(self._news[0].values()),
            left_lanes=dict(self.left_lanes),
            cookies=[cookie._asdict() for cookie in cookies],
            relink=self.relink,
        )
        try:
            delivery = await self._send(visits, group, order)
        except CrawlChanged:
            self.crawl = await self._services.load_crawl(self.crawl.id)
            self._links = LinkTaker(self.crawl)
            return None
        except UnstorableData as error:
            self._isolate(visits, error)
            return None
        self.cookies.committed(cookies, delivery.cookies_changed_at)
        self.relink = delivery.ledger.relinking
        self._forget(visits, group)
        return delivery

    async def _send(
        self, visits: list[Visited], group: Group, order: ClaimRequest | int | None
    ) -> CommitResult:
        try:
            for visit in visits:
                await self._links.take(visit.result, visit.findings)
            group.offers = self._links.offers()
            with meters.COMMIT_SECONDS.time():
                return await commits.commit(
                    self._services.database, self.token, self.crawl.options, group, order
                )
        except BaseException:
            self._links = LinkTaker(self.crawl)
            raise

    def _isolate(self, visits: list[Visited], error: UnstorableData) -> None:
        """Find the page that PostgreSQL refuses, and store its failure instead."""
        if len(visits) > 1:
            self._one_by_one = len(visits)
            return
        if not visits or visits[0].result.reason is Reason.UNREADABLE:
            raise error
        was = visits[0].result
        log.error("Cannot store a page: %s", error, extra=self.log_fields(was.claim.url))
        failure = Result(
            was.claim,
            Outcome.PARSE_ERROR,
            Reason.UNREADABLE,
            "PostgreSQL refused what was read from it.",
            status=was.status,
            attempt=was.attempt,
            charged=was.charged,
            dead_letter=True,
        )
        self.visits[0] = Visited(failure, Findings())

    def _forget(self, visits: list[Visited], group: Group) -> None:
        del self.visits[: len(visits)], self.unvisited[: len(group.unvisited)], self._news[0]
        for lane_id in group.left_lanes:
            del self.left_lanes[lane_id]
        self._one_by_one = max(0, self._one_by_one - 1)
        self.bytes = sum(_size(visit.result) for visit in self.visits)
        self._link_count = sum(len(visit.findings.links) for visit in self.visits)
        self.committed_visits += len(visits)
        self.committed_errors.update(type(v.error).__name__ for v in visits if v.error)
        for outcome, count in Counter(result.outcome for result in group.results).items():
            meters.VISITS.labels(outcome).inc(count)
        meters.BYTES.inc(sum(map(_size, group.results)))
        self._committed.set()
        self._committed = asyncio.Event()

    def log_fields(self, url: str | None = None) -> dict[str, str]:
        return {"crawl": self.crawl.row.name} | ({"url": url} if url else {})


def _size(result: Result) -> int:
    return (result.page.size or 0) if result.page else 0
