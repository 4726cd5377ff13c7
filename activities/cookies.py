"""A batch's copy of its crawl's cookies, which the workers share through PostgreSQL."""

from collections.abc import Iterable
from datetime import datetime

from crawlctl.rules.urls import host_of
from crawlctl.store.database import Database
from crawlctl.store.queue import cookies
from crawlctl.web.http.cookies import Cookie, CookieJar, cookie_domains

MAX_HOSTS_KNOWN = 5000


class SharedCookies:
    def __init__(self, database: Database, crawl_id: int) -> None:
        self._database = database
        self._crawl_id = crawl_id
        self._jar = CookieJar()
        self._changed_at: datetime | None = None
        self._fresh_hosts: set[str] = set()
        self.unsaved: dict[tuple[str, str, str], Cookie] = {}

    async def header_for(self, url: str) -> str | None:
        if self._changed_at and (host := host_of(url)) not in self._fresh_hosts:
            fresh_hosts, unsaved = self._fresh_hosts, dict(self.unsaved)
            rows = await cookies.load(self._database, self._crawl_id, cookie_domains(host))
            self._jar.load([*map(Cookie._make, rows), *(unsaved | self.unsaved).values()])
            if len(fresh_hosts) >= MAX_HOSTS_KNOWN:
                fresh_hosts.clear()
            fresh_hosts.add(host)
        return self._jar.header_for(url)

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        if values := [value for name, value in headers if name == "set-cookie"]:
            self.unsaved |= {cookie[:3]: cookie for cookie in self._jar.receive(url, values)}

    def committed(self, saved: Iterable[Cookie], changed_at: datetime | None) -> None:
        for cookie in saved:
            if self.unsaved.get(cookie[:3]) is cookie:
                del self.unsaved[cookie[:3]]
        if changed_at != self._changed_at:
            self._changed_at, self._fresh_hosts = changed_at, set()
