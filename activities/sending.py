"""One request, as politeness allows it: origin gate, crawl gate, worker's seat, slot."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Literal

from crawlctl.activities.gates import Gate, PaceOf, Postponed, SlotLost
from crawlctl.activities.journal import Journal
from crawlctl.activities.presence import Term
from crawlctl.activities.services import Services
from crawlctl.rules.pace import Pace
from crawlctl.rules.states import Budget
from crawlctl.rules.urls import origin_of
from crawlctl.web.http.client import Request, Response

Headers = Sequence[tuple[str, str]]


class Sender:
    def __init__(self, services: Services, term: Term, journal: Journal) -> None:
        self._services = services
        self._term = term
        self._journal = journal
        self._deadline = self._bytes_left = math.inf

    def heed(self, ledger: Budget) -> None:
        """Start no request beyond --max-time or --max-bytes."""
        seconds = ledger.seconds_left
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._bytes_left = math.inf if ledger.max_bytes is None else ledger.max_bytes - ledger.bytes

    def gate(self, origin: str) -> Gate:
        return self._term.desk.gate(origin)

    async def get(
        self,
        url: str,
        pace: PaceOf,
        on_send: Callable[[], None],
        *,
        max_bytes: int,
        overflow: Literal["fail", "cut"] = "fail",
        read_body: bool = True,
        headers: Headers = (),
    ) -> Response:
        """Raises a VisitError or Postponed. `on_send` is called as the request is written."""
        crawl, cookies = self._journal.crawl, self._journal.cookies
        options = crawl.options
        request = Request(
            url=url,
            headers=self._headers(url, await cookies.header_for(url), headers),
            timeout=options.timeout,
            max_bytes=max_bytes,
            allow_private=crawl.scope.may_be_private(url),
            proxy=options.proxy,
            ca_pem=options.ca_cert,
            overflow=overflow,
            read_body=read_body,
        )
        while True:
            try:
                response = await self._send(request, pace, on_send)
            except SlotLost:
                continue
            cookies.receive(url, response.headers)
            return response

    async def _send(self, request: Request, pace: PaceOf, on_send: Callable[[], None]) -> Response:
        crawl, seats = self._journal.crawl, self._services.seats
        entered: list[tuple[Gate, PaceOf]] = []

        async def slot() -> None:
            journal = self._journal
            if journal.bytes and self._bytes_left < math.inf:
                await journal.next_commit()  # which tells what other workers have spent
            while journal.fullness >= 1:
                await journal.next_commit()
            await entered[0][0].slot()
            if len(entered) > 1:
                await entered[1][0].slot()  # it has no delay, so this never waits
            is_spent = time.monotonic() >= self._deadline or journal.bytes >= self._bytes_left
            if is_spent or not self._term.holds:
                raise Postponed
            on_send()

        stops = [(origin_of(request.url), pace)]
        if crawl.options.concurrency:
            stops.append((f"crawl:{crawl.id}", self._crawl_pace))
        try:
            for name, its_pace in stops:
                gate = self.gate(name)
                await gate.enter(its_pace)
                entered.append((gate, its_pace))
            await seats.take(crawl.id)
            try:
                return await self._services.http.get(request, slot)
            finally:
                seats.release(crawl.id)
        finally:
            for gate, its_pace in entered:
                gate.leave(its_pace)

    def _crawl_pace(self) -> Pace:
        """--concurrency is leased like an origin that stands for the whole crawl."""
        return Pace(0, self._journal.crawl.options.concurrency or 10**6)

    def _headers(self, url: str, cookie: str | None, extra: Headers) -> list[tuple[str, str]]:
        crawl = self._journal.crawl
        headers = {"user-agent": ("User-Agent", crawl.options.user_agent)}
        if crawl.options.header and crawl.scope.gets_headers(url):
            for line in crawl.options.header:
                name, _, value = line.partition(": ")
                headers[name.lower()] = name, value
        if cookie:
            given = headers.get("cookie")
            headers["cookie"] = "Cookie", f"{given[1]}; {cookie}" if given else cookie
        for name, value in extra:  # a page's script may not replace the crawl's own
            headers.setdefault(name.lower(), (name, value))
        return list(headers.values())
