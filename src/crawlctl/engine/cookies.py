"""A batch's copy of its crawl's cookies, which the workers share through PostgreSQL."""

from collections.abc import Iterable
from datetime import datetime

from crawlctl.rules.urls import host_of
from crawlctl.store.database import Database
from crawlctl.store.queue import cookies
from crawlctl.web.http.cookies import Cookie, CookieJar, CookieKey, cookie_domains

MAX_HOSTS_LOADED = 5000


class CrawlCookies:
    def __init__(self, database: Database, crawl_id: int) -> None:
        self._database = database
        self._crawl_id = crawl_id
        self._jar = CookieJar()
        self._new: list[Cookie] = []
        self._unsaved: dict[CookieKey, Cookie] = {}
        self._changed_at: datetime | None = None  # None while the crawl has stored no cookie
        self._loaded_hosts: set[str] = set()  # since that change

    async def load_header(self, url: str) -> str | None:
        """The Cookie header for a URL, with what other workers have stored for its host."""
        if self._changed_at and (host := host_of(url)) not in self._loaded_hosts:
            # A commit may replace or empty either of these while the rows are read.
            loaded_hosts, unsaved = self._loaded_hosts, dict(self._unsaved)
            rows = await cookies.load(self._database, self._crawl_id, cookie_domains(host))
            self._jar.load([*map(Cookie._make, rows), *(unsaved | self._unsaved).values()])
            if len(loaded_hosts) >= MAX_HOSTS_LOADED:
                loaded_hosts.clear()
            loaded_hosts.add(host)
        return self._jar.header_for(url)

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        if values := [value for name, value in headers if name == "set-cookie"]:
            received = self._jar.receive(url, values)
            self._unsaved.update((cookie.key, cookie) for cookie in received)
            self._new += received

    def take_new(self) -> list[Cookie]:
        """The changes since the last call, from any visit, so that they are stored in order."""
        new, self._new = self._new, []
        return new

    def mark_saved(self, saved: Iterable[Cookie]) -> None:
        for cookie in saved:
            if self._unsaved.get(cookie.key) is cookie:  # or else a later one has replaced it
                del self._unsaved[cookie.key]

    def note_last_change(self, changed_at: datetime | None) -> None:
        """After any worker has stored a cookie, each host's are loaded again."""
        if changed_at != self._changed_at:
            self._changed_at, self._loaded_hosts = changed_at, set()
