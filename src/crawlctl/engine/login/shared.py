"""A batch's copy of its crawl's login, which the workers share through PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

from crawlctl.engine.context import ContextLoader
from crawlctl.engine.cookies import CrawlCookies
from crawlctl.engine.login.weak_signs import WeakSigns
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.sender import Sender
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from crawlctl.store.queries import logins
from crawlctl.store.queries.logins import LoginRow, MadeLogin
from crawlctl.store.queue import cookies
from crawlctl.store.records import Token
from crawlctl.web.http.cookies import Cookie

MAX_POLL_SECONDS = 0.5


@dataclass
class Turn:
    """The counts are stored as it ends."""

    refusal: str | None
    failures: int  # submissions in a row that met a 5xx, or no answer
    shut_out: int  # URLs that a new login did not open, since it was last seen to work

    @classmethod
    def of(cls, row: LoginRow) -> Self:
        return cls(row.refusal, row.failures, row.shut_out)


class SharedLogin:
    """It keeps the sender's cookies and headers those of the latest login."""

    def __init__(
        self, database: Database, contexts: ContextLoader, sender: Sender, token: Token
    ) -> None:
        self.row = LoginRow()
        self.weak_signs = WeakSigns()
        self._database = database
        self._contexts = contexts
        self._sender = sender
        self._token = token
        self._local_turn = asyncio.Lock()
        self._read_at_revision = 0
        self._turn: Turn | None = None  # which this batch may hold

    async def refresh(self) -> None:
        revision = self._sender.crawl.revision
        row = await logins.read(self._database, self._token.crawl_id)
        if row.number > self.row.number:
            await self._take_up(row)
        elif row.number == self.row.number:
            self.row = row
        if self.row.clean_page is not None:
            self.weak_signs.clean_page = self.row.clean_page
        self._read_at_revision = max(revision, self._read_at_revision)

    async def wait_until_ready(self) -> None:
        """While a login is known to be under way, here or in another batch."""
        if self._local_turn.locked() or self._turn or self._is_stale():
            async with self._local_turn:
                if self._turn:  # PostgreSQL was away when it ended
                    await self._end_turn()
                if self._is_stale():
                    await self._wait_for_others()

    @asynccontextmanager
    async def turn(self, number: int) -> AsyncIterator[Turn]:
        """To deal with the login of that number. Raises Postponed once another has replaced it."""
        async with self._local_turn:
            row = None
            while row is None:
                if self.row.number == number:
                    await self._wait_for_others()
                if self.row.number != number:
                    raise Postponed
                self._turn = Turn.of(self.row)  # the answer may be lost
                row = await logins.take_turn(self._database, self._token, number)
            self._turn = Turn.of(row)
            try:
                yield self._turn
            finally:
                with suppress(StorageUnavailable):
                    await self._end_turn()

    async def replace(self, made: MadeLogin, jar: Iterable[Cookie]) -> None:
        """In a turn. Raises Postponed if `resume` has taken that away."""
        rows = [cookie._asdict() for cookie in jar]
        is_stored = await logins.replace(self._database, self._token, made, rows)
        await self.refresh()
        if not is_stored:
            raise Postponed

    async def save_clean_page(self) -> None:
        """For batches that begin only after the login has ended."""
        if self.row.clean_page is None and (page := self.weak_signs.clean_page) is not None:
            self.row = self.row._replace(clean_page=page)
            with suppress(StorageUnavailable):
                await logins.note_clean_page(self._database, self._token.crawl_id, page)

    async def refuse(self, refusal: str) -> None:
        await logins.refuse(self._database, self._token, refusal)

    def _is_stale(self) -> bool:
        is_elsewhere = self.row.holder not in (None, self._token.batch_id)
        return is_elsewhere or self._read_at_revision < self._sender.crawl.revision

    async def _wait_for_others(self) -> None:
        wait = 0.02
        await self.refresh()
        while self._is_stale():
            await asyncio.sleep(wait := min(wait * 1.5, MAX_POLL_SECONDS))
            await self.refresh()

    async def _end_turn(self) -> None:
        assert self._turn
        await logins.end_turn(self._database, self._token, self._turn.failures, self._turn.shut_out)
        self._turn = None

    async def _take_up(self, row: LoginRow) -> None:
        """With a new jar, since answers that are still on their way will write to the old one."""
        sender, crawl_id = self._sender, self._token.crawl_id
        crawl = await self._contexts.load(crawl_id)  # `resume` may have brought new credentials
        jar = CrawlCookies(self._database, crawl_id)
        jar.note_last_change(await cookies.last_change(self._database, crawl_id))
        if row.number > self.row.number:
            self.row, sender.cookies = row, jar
            sender.login_headers = tuple((row.made or {}).get("headers", ()))
            sender.crawl = max(crawl, sender.crawl, key=lambda context: context.revision)
