"""A batch's copy of its crawl's cookies, which the workers share through PostgreSQL."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from weakref import WeakValueDictionary

from crawlctl.rules.urls import host_of
from crawlctl.store.database import Database
from crawlctl.store.queue import cookies
from crawlctl.web.http.cookies import Cookie, CookieJar, CookieKey, cookie_domains

MAX_DOMAINS_LOADED = 20_000  # then each is loaded again


class CrawlCookies:
    """A domain's cookies are loaded when first needed, and again after one of them has changed."""

    def __init__(self, database: Database, crawl_id: int) -> None:
        self._database = database
        self._crawl_id = crawl_id
        self._loaded: set[str] = set()  # domains, also those that are being loaded
        self._jar = CookieJar(on_eviction=self._loaded.discard)
        self._new: list[Cookie] = []
        self._unsaved: dict[str, dict[CookieKey, Cookie]] = {}  # by domain
        self._changed_at: datetime | None = None  # None while the crawl has stored no cookie
        self._checked_to: datetime | None = None  # the last change that `_loaded` reflects
        self._checking = asyncio.Lock()
        self._loading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by site

    async def load(self, url: str) -> None:
        """Take in what other workers have stored for its host."""
        if self._changed_at:
            if self._checked_to != self._changed_at:
                await self._forget_changed_domains(self._changed_at)
            domains = cookie_domains(host_of(url))
            site = domains[-1]
            if site in self._loading or not self._loaded.issuperset(domains):
                async with self._loading.setdefault(site, asyncio.Lock()):
                    await self._load_domains([name for name in domains if name not in self._loaded])

    def header_for(self, url: str) -> str | None:
        return self._jar.header_for(url)

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        if values := [value for name, value in headers if name == "set-cookie"]:
            self._note(self._jar.receive(url, values))

    def for_scripts(self, url: str) -> list[Cookie]:
        return self._jar.for_scripts(url)

    def take_from_scripts(self, cookies: Iterable[Cookie]) -> None:
        self._note(self._jar.take_from_scripts(cookies))

    def take_new(self) -> list[Cookie]:
        """The changes since the last call, from any visit, so that they are stored in order."""
        new, self._new = self._new, []
        return new

    def is_unsaved(self, cookie: Cookie) -> bool:
        """False too if a later one has replaced it, or if it came to another jar."""
        return self._unsaved.get(cookie.domain, {}).get(cookie.key) is cookie

    def mark_saved(self, saved: Iterable[Cookie]) -> None:
        for cookie in saved:
            if self.is_unsaved(cookie):
                unsaved = self._unsaved[cookie.domain]
                del unsaved[cookie.key]
                if not unsaved:
                    del self._unsaved[cookie.domain]

    def note_last_change(self, changed_at: datetime | None) -> None:
        """When any worker last stored a cookie of the crawl."""
        self._changed_at = max(filter(None, (self._changed_at, changed_at)), default=None)

    def _note(self, changes: Iterable[Cookie]) -> None:
        for cookie in changes:
            self._unsaved.setdefault(cookie.domain, {})[cookie.key] = cookie
            self._new.append(cookie)

    async def _forget_changed_domains(self, changed_at: datetime) -> None:
        """One query, however many hosts the batch is working on."""
        async with self._checking:
            since = self._checked_to
            if since and since >= changed_at:
                return
            if since:
                changed = await cookies.changed_domains(self._database, self._crawl_id, since)
                self._loaded.difference_update(changed)
            self._checked_to = changed_at

    async def _load_domains(self, domains: list[str]) -> None:
        if not domains:
            return
        if len(self._loaded) >= MAX_DOMAINS_LOADED:
            self._loaded.clear()
        # Marked first, so that a change which is noticed during the query takes the mark away.
        self._loaded.update(domains)
        unsaved = self._unsaved_of(domains)  # a commit may take these away meanwhile
        try:
            rows = await cookies.load(self._database, self._crawl_id, domains)
        except BaseException:
            self._loaded.difference_update(domains)
            raise
        stored = {cookie.key: cookie for cookie in map(Cookie._make, rows)}
        self._jar.load((stored | unsaved | self._unsaved_of(domains)).values())

    def _unsaved_of(self, domains: list[str]) -> dict[CookieKey, Cookie]:
        return {key: c for name in domains for key, c in self._unsaved.get(name, {}).items()}
