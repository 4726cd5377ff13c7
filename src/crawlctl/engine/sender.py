"""Sending one request of a crawl, when politeness and the batch allow it."""

from collections.abc import Callable
from functools import partial
from typing import Literal, Protocol

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.cookies import CrawlCookies
from crawlctl.engine.headers import Headers, Visitor, cookie_header, request_headers
from crawlctl.engine.heartbeat import Session
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.engine.politeness.limiter import OriginLimiter, PaceOf, Postponed, SlotLost
from crawlctl.engine.politeness.origin import Origin
from crawlctl.engine.politeness.robots import RobotsCache
from crawlctl.rules.access.credentials import Password
from crawlctl.rules.access.proxies import proxy_for
from crawlctl.rules.pace import Pace
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Database
from crawlctl.store.records import QueueRow
from crawlctl.web.http.auth import HttpAuth
from crawlctl.web.http.bodies import Reserve
from crawlctl.web.http.client import HttpClient, Request, Response

NO_CONCURRENCY_LIMIT = 10**6


class Backpressure(Protocol):
    """How a batch keeps requests back."""

    @property
    def is_full(self) -> bool: ...

    @property
    def is_budget_spent(self) -> bool: ...

    async def wait_for_room(self) -> None: ...

    async def wait_for_budget(self) -> None:
        """Until `is_budget_spent` can be trusted."""


class Sender:
    """Every request goes through here: pages, robots.txt, and what a browser asks for."""

    def __init__(
        self,
        crawl: CrawlContext,
        batch_id: int,
        session: Session,
        database: Database,
        http: HttpClient,
        connections: ConnectionLimit,
        backpressure: Backpressure | None = None,
    ) -> None:
        self.crawl = crawl  # replaced after a command, so that waiting requests obey it too
        self.cookies = CrawlCookies(database, crawl.id)  # these two are replaced by each login
        self.login_headers: tuple[str, ...] = ()
        self._auth: dict[tuple[str, Password], HttpAuth] = {}
        self._batch_id = batch_id
        self._session = session
        self._database = database
        self._http = http
        self._connections = connections
        self._backpressure = backpressure

    def new_origin(self, name: str, stored: QueueRow | None = None) -> Origin:
        robots = RobotsCache(self._database, self.crawl, self._batch_id, name)
        return Origin(name, robots, self._session.leases, stored)

    async def fetch(
        self,
        url: str,
        origin: Origin,
        on_send: Callable[[], None],
        *,
        max_bytes: int,
        overflow: Literal["fail", "cut"] = "fail",
        read_body: bool = True,
        headers: Headers = (),
        reserve: Reserve | None = None,
        body: bytes | None = None,
        method: str | None = None,
        visitor: Visitor | None = None,
    ) -> Response:
        """Raises a VisitError or Postponed. `on_send` is called as the request is written.

        Without a `visitor`, it has the crawl's cookies and credentials.
        """
        crawl, options = self.crawl, self.crawl.options
        visitor = visitor or Visitor(self.cookies, options.header + self.login_headers, True)
        shows_certificate = options.client_cert and crawl.scope.gets_headers(url)
        is_folder = options.folder_origin and origin_of(url) == options.folder_origin
        if visitor.cookies:
            await visitor.cookies.load(url)
        request = Request(
            url=url,
            headers=request_headers(crawl, visitor, url, headers),
            latest_cookie=partial(cookie_header, crawl, visitor, url),
            timeout=options.timeout,
            max_bytes=max_bytes,
            allow_private=crawl.scope.may_be_private(url),
            proxy=None if is_folder else proxy_for(options.proxy, url),
            ca_pem=options.ca_cert,
            insecure=options.insecure,
            client_pem=options.client_cert if shows_certificate else None,
            overflow=overflow,
            read_body=read_body,
            archives_errors=options.is_archive,
            reserve=reserve,
            body=body,
            method=method,
        )
        if options.auth and visitor.uses_auth and (auth := self._auth_for(url)):
            response = await auth.fetch(request, lambda r: self._fetch(r, origin, on_send))
        else:
            response = await self._fetch(request, origin, on_send)
        if visitor.cookies:
            visitor.cookies.receive(url, response.headers)
        return response

    async def _fetch(
        self, request: Request, origin: Origin, on_send: Callable[[], None]
    ) -> Response:
        while True:
            if self._backpressure:  # with no connection, which other crawls may need
                await self._backpressure.wait_for_room()
            try:
                return await self._send(request, origin, on_send)
            except SlotLost:
                continue

    async def _send(
        self, request: Request, origin: Origin, on_send: Callable[[], None]
    ) -> Response:
        """Acquire a connection of the origin, the crawl and the worker, then wait for the slot."""
        # The URL names the limiter, since robots.txt may redirect to another origin.
        limits: list[tuple[str, PaceOf]] = [
            (origin_of(request.url), lambda: origin.pace(self.crawl.options))
        ]
        if self.crawl.options.concurrency:
            limits.append((f"crawl:{self.crawl.id}", self._crawl_pace))
        acquired: list[tuple[OriginLimiter, PaceOf]] = []
        backpressure = self._backpressure

        async def slot() -> None:
            if backpressure:
                await backpressure.wait_for_budget()
                await backpressure.wait_for_room()
            for limiter, _ in acquired:  # only the origin's has a delay, so only it waits
                await limiter.take_slot()
            if not self._session.is_alive or (backpressure and backpressure.is_budget_spent):
                raise Postponed
            on_send()

        try:
            for name, pace in limits:
                limiter = self._session.leases.open_limiter(name)
                await limiter.acquire(pace)
                acquired.append((limiter, pace))
            await self._connections.acquire(self.crawl.id)
            try:
                if backpressure and backpressure.is_full:
                    raise SlotLost
                return await self._http.fetch(request, slot)
            finally:
                self._connections.release(self.crawl.id)
        finally:
            for limiter, pace in acquired:
                limiter.release(pace)

    def _crawl_pace(self) -> Pace:
        """--concurrency is leased like an origin that stands for the whole crawl."""
        return Pace(0, self.crawl.options.concurrency or NO_CONCURRENCY_LIMIT)

    def _auth_for(self, url: str) -> HttpAuth | None:
        scope = self.crawl.scope
        password = scope.credentials.password_for(url, is_trusted=scope.gets_headers(url))
        if password is None:
            return None
        return self._auth.setdefault((origin_of(url), password), HttpAuth(*password))
