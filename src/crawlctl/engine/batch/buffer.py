"""The commit buffer: all that a batch has to tell PostgreSQL and has not told it yet."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from crawlctl.engine.memory import Reservation
from crawlctl.engine.visit.result import Visited
from crawlctl.rules.outcomes import Reason
from crawlctl.store.queue.commits import CommitGroup
from crawlctl.store.records import Claim, DiscoveredUrl, OriginReport, Received
from crawlctl.web.http.cookies import Cookie

_NO_NEWS = OriginReport()


class Snapshot(NamedTuple):
    """The front of the buffer, which one commit stores."""

    visited: list[Visited]
    unvisited: list[Claim]
    reports: list[tuple[int, OriginReport]]
    released: list[tuple[int, float]]
    cookies: list[Cookie]

    @property
    def needs_retry_page(self) -> bool:
        records = (visited.record for visited in self.visited)
        return any(r.retry_in is not None and not r.retry_in_batch for r in records)

    @property
    def has_spider_error(self) -> bool:
        return any(visited.record.reason is Reason.SPIDER_ERROR for visited in self.visited)

    def merged(self, number: int, received: Received) -> CommitGroup:
        """With one entry for each URL, origin and cookie, as the commit's upserts need."""
        discovered: dict[bytes, DiscoveredUrl] = {}
        for urls in received.urls, *(visited.links.discovered for visited in self.visited):
            for url in urls:
                url.merge_into(discovered)
        reports: dict[int, OriginReport] = {}
        for queue_id, report in self.reports:
            reports[queue_id] = reports[queue_id].then(report) if queue_id in reports else report
        cookies = {cookie.key: cookie._asdict() for cookie in self.cookies}
        return CommitGroup(
            number=number,
            visits=[(visited.record, visited.links.stored) for visited in self.visited],
            discovered=list(discovered.values()),
            unvisited=self.unvisited,
            reports=reports,
            released=dict(self.released),
            cookies=list(cookies.values()),
            received=received.ids,
        )


class CommitBuffer:
    """Lists that grow at their ends, also during a commit. Nothing goes until it is stored."""

    def __init__(self, memory: Reservation) -> None:
        self.memory = memory
        self.bytes = 0  # of bodies
        self.links = 0
        self._visited: list[Visited] = []
        self._unvisited: list[Claim] = []
        self._reports: list[tuple[int, OriginReport]] = []  # by origin queue
        self._released: list[tuple[int, float]] = []  # origin queues, and when each is due again
        self._cookies: list[Cookie] = []

    @property
    def visited(self) -> Sequence[Visited]:
        return self._visited

    @property
    def unvisited(self) -> Sequence[Claim]:
        return self._unvisited

    @property
    def has_results(self) -> bool:
        """Whether it holds more than URLs and queues to give back, which closing does too."""
        return bool(self._visited or self._reports or self._cookies)

    @property
    def is_empty(self) -> bool:
        return not (self.has_results or self._unvisited or self._released)

    def add_visited(self, visited: Visited) -> None:
        self._visited.append(visited)
        self._count(visited, 1)

    def add_unvisited(self, claims: Iterable[Claim]) -> None:
        self._unvisited += claims

    def add_report(self, queue_id: int, report: OriginReport) -> None:
        if report != _NO_NEWS:
            self._reports.append((queue_id, report))

    def add_released(self, queue_id: int, due_in: float) -> None:
        self._released.append((queue_id, due_in))

    def add_cookies(self, cookies: Iterable[Cookie]) -> None:
        self._cookies += cookies

    def keep_cookies(self, is_wanted: Callable[[Cookie], bool]) -> None:
        self._cookies = list(filter(is_wanted, self._cookies))

    def replace(self, index: int, visited: Visited) -> None:
        self._count(self._visited[index], -1)
        self._visited[index] = visited
        self._count(visited, 1)

    def snapshot(self, most_visits: int | None = None) -> Snapshot:
        return Snapshot(
            self._visited[:most_visits],
            self._unvisited[:],
            self._reports[:],
            self._released[:],
            self._cookies[:],
        )

    def same_as(self, earlier: Snapshot) -> Snapshot:
        """Without what has come since, but with any visit that has been replaced."""
        return earlier._replace(visited=self._visited[: len(earlier.visited)])

    def remove(self, stored: Snapshot) -> None:
        for visited in stored.visited:
            self._count(visited, -1)
        del self._visited[: len(stored.visited)]
        del self._unvisited[: len(stored.unvisited)]
        del self._reports[: len(stored.reports)]
        del self._released[: len(stored.released)]
        del self._cookies[: len(stored.cookies)]

    def _count(self, visited: Visited, sign: int) -> None:
        self.bytes += sign * visited.record.size
        self.links += sign * len(visited.links.found.links)
        self.memory.resize(self.memory.size + sign * visited.memory)
