"""One crawl, as the Python API and the command line control it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from crawlctl.client import credentials, explaining, starting
from crawlctl.client.servers import Servers
from crawlctl.client.status import Status, read_status
from crawlctl.client.watching import Latest, Progress, current_row, nudge, read_latest, watch
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.results.items import Item, ItemReader
from crawlctl.results.pages import Page, chosen_outcomes
from crawlctl.rules.admission import identity_of
from crawlctl.rules.errors import ServerUnreachable, UsageError
from crawlctl.rules.options import SPECS, CrawlOptions, flag_of
from crawlctl.rules.requests import request_key
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Statement
from crawlctl.store.queries import (
    crawls,
    creation,
    deletion,
    logins,
    pages,
    runs,
    spiders,
    sweeping,
)
from crawlctl.store.queries import seeds as stored_seeds
from crawlctl.store.queries.seeds import SEEDS_AT_ONCE
from crawlctl.store.queue import revivals
from crawlctl.store.queue.locks import settled_seq
from crawlctl.store.records import CrawlRow
from crawlctl.workflows.messages import CrawlRef

Result = TypeVar("Result", Page, Item)


class Crawl:
    """Get one from `Client.start` or `Client.crawl`. A command goes to PostgreSQL first.

    Methods with an underscore serve the command line too, but are no part of the public API.
    """

    def __init__(self, servers: Servers, crawl_id: int, name: str) -> None:
        self.name = name
        self._servers = servers
        self._id = crawl_id

    def __repr__(self) -> str:
        return f"<Crawl {self.name}>"

    async def status(self) -> Status:
        return await read_status(self._servers, await self._row())

    async def wait(self) -> Status:
        """Wait until it has finished, or is paused, cancelled or failed."""
        async for _ in self._watch():
            pass
        return await self.status()

    async def pause(self) -> bool:
        """Start no more requests. False if it was not running."""
        return await self._stop(State.PAUSED, [State.RUNNING], None)

    async def cancel(self) -> bool:
        """End it, keeping what it has fetched. False if it had ended already."""
        running = [State.RUNNING, State.PAUSED]
        return await self._stop(State.CANCELLED, running, StopReason.CANCELLED)

    async def resume(self, /, **changes: Any) -> None:
        """Go on, or change a running crawl. None lifts a budget, and `exclude` adds to the list.

        A header, login field or password replaces its namesake, and the others stay.
        """
        row = await self._row()
        has_credentials = not credentials.NAMES.isdisjoint(changes)
        if has_credentials or "logged_out_when" in changes:
            changes = await self._checked_credentials(row, changes)
        names = {*changes, *(credentials.NAMES if has_credentials else ())}
        while True:
            new = _adjusted(row.options, changes)
            stored = {name: getattr(new, name) for name in names}
            also = revivals.after_change(self._id, row.options, new)
            if has_credentials:
                also = [*also, logins.retrying_shut_out(self._id)]
            drops_session = credentials.drops_session(row.options, new)
            if await self._run(row, stored, also, drops_session=drops_session):
                break
            row = await self._row()
        if has_credentials:
            await credentials.pass_to_schedule(await self._servers.database(), self._id, new)

    async def add(self, /, *urls: str, seeds: str | Path | Iterable[str] | None = None) -> int:
        """Give it more seeds, and return how many URLs that leaves to be requested.

        If there are any, a crawl that has ended runs again. One that is paused stays so.
        """
        named, row = starting.named_seeds(urls), await self._row()
        if not named and seeds is None:
            raise UsageError("There is nothing to add; give a URL or --seeds FILE.")
        credentials.check_they_stay_home(row, named, {}, "add it with --seeds, which sends none")
        passwords = credentials.SeedPasswords()
        named = list(passwords.strip(named))
        listed: list[str] = []  # whole, so that a bad line adds nothing
        for url in passwords.strip(starting.listed_seeds(seeds, self._servers.say)):
            listed.append(url)
            if len(listed) % SEEDS_AT_ONCE == 0:
                self._servers.on_seeds(0, len(listed))
        if row.state is not State.PAUSED:
            await self._servers.start(browser=bool(row.options.render))
            await self._servers.bare_temporal()
        database = await self._servers.database()
        await starting.check_workers(database, starting.Feature("`add`", starting.SPIDERS))
        if passwords.found:
            await starting.check_workers(database, starting.Feature("--auth", starting.LOGINS))
            await crawls.change_options(database, self._id, passwords.added_to)
        total = len(named) + len(listed)
        added = await creation.add_seeds(
            database, row, named, listed, lambda count: self._servers.on_seeds(count, total)
        )
        if (await self._row()).state is State.RUNNING:
            await self._wake()
        return added

    async def retry(self, *urls: str) -> int:
        """Try these failed URLs again, or every dead letter. Returns how many that is."""
        database, row = await self._servers.database(), await self._row()
        keys = []
        for typed in urls:
            url, found = await explaining.find_failure(database, row, typed)
            key = request_key(identity_of(row.options).key(url), found and found.request)
            if not await revivals.retriable(database, self._id, [key]):
                now = f"is {found.outcome}" if found else "is not in the crawl"
                raise UsageError(f"{url} {now}, so there is nothing to retry; see `crawlctl why`.")
            keys.append(key)
        kept = await revivals.kept_bodies(database, self._id, keys or None)
        while count := await revivals.retriable(database, self._id, keys or None):
            if await self._run(row, {}, revivals.retrying(self._id, keys or None)):
                break
            row = await self._row()
        if kept:
            await sweeping.free_if_unused(database, kept)
        return count

    async def delete(self) -> None:
        """Stop it and remove all that it stored."""
        await self._remove()
        await deletion.free_space(await self._servers.database())

    async def pages(
        self, *, outcomes: Iterable[str] = (), after: int | None = None, follow: bool = False
    ) -> AsyncIterator[Page]:
        """URLs in the order in which they ended. `after` is the `cursor` of the last one seen.

        With `follow`, it waits for more for as long as the crawl is running.
        """
        read = partial(self._pages_after, chosen_outcomes(outcomes))
        async for page in self._in_order(read, after, follow=follow):
            yield page

    async def items(self, *, after: int | None = None, follow: bool = False) -> AsyncIterator[Item]:
        """Those of its spider or --each, in the order in which they were stored. See `pages`."""
        async for item in self._in_order(self._items_after, after, follow=follow):
            yield item

    async def body(self, url: str) -> bytes | None:
        """What the server sent for this URL, decompressed. None unless it was fetched."""
        from crawlctl.client import stored

        return await stored.body(await self._servers.database(), await self._row(), url)

    async def content(
        self, url: str, form: Literal["text", "markdown", "html"] = "markdown"
    ) -> str | None:
        """A page's main content, or a document's text. None if it has no text to read."""
        from crawlctl.client import stored

        database = await self._servers.database()
        return await stored.main_content(
            database, self._servers.pool(), await self._row(), url, form
        )

    async def _in_order(
        self,
        read: Callable[[int | None], Awaitable[tuple[list[Result], int | None]]],
        after: int | None,
        *,
        follow: bool,
    ) -> AsyncIterator[Result]:
        """`read` gives the next few results after a cursor, and the cursor to go on from."""
        progress = self._watch()
        while True:
            # Asked first, so that the last reading comes after the crawl's end.
            goes_on = follow and await anext(progress, None) is not None
            try:
                while True:
                    results, after = await read(after)
                    if not results:
                        break
                    for result in results:
                        yield result
            except ServerUnreachable:
                if not goes_on:
                    raise
            if not goes_on:
                return

    async def _pages_after(
        self, outcomes: Sequence[str], after: int | None
    ) -> tuple[list[Page], int | None]:
        database = await self._servers.database()
        settled = await settled_seq(database, self._id)
        async with pages.snapshot(database) as connection:
            rows = await pages.ended(connection, self._id, outcomes, after)
        rows = [row for row in rows if row.seq and row.seq <= settled]
        return list(map(Page.from_row, rows)), rows[-1].seq if rows else after

    async def _items_after(self, after: int | None) -> tuple[list[Item], int]:
        database = await self._servers.database()
        reader = ItemReader(self._id, after, last_seq=await settled_seq(database, self._id))
        async with pages.snapshot(database) as connection:
            return await reader.read(connection), reader.cursor

    async def _row(self) -> CrawlRow:
        return await current_row(self._servers, self._id, self.name)

    async def _watch(self) -> AsyncIterator[Progress]:
        if (row := await self._row()).state is State.RUNNING:
            await self._servers.start(browser=bool(row.options.render))
        async for progress in watch(self._servers, self._id, self.name):
            yield progress

    async def _latest(self, most: int) -> Latest:
        return await read_latest(self._servers, self._id, most)

    async def _explain(self, url: str) -> explaining.Explanation:
        return await explaining.explain(await self._servers.database(), await self._row(), url)

    async def _dead_letters(self) -> AsyncIterator[explaining.DeadLetter]:
        async for letter in explaining.dead_letters(
            await self._servers.database(), await self._row()
        ):
            yield letter

    async def _remove(self) -> None:
        database = await self._servers.database()
        while not await self._stop(State.DELETING, list(State), None):
            if await crawls.by_id(database, self._id) is None:
                return
            if await runs.schedule_of(database, self._id):
                raise UsageError(
                    f"A schedule takes its seeds and options from {self.name}; "
                    f"`crawlctl schedule delete {self.name}` first."
                )
        await deletion.delete_crawl(database, self._id)

    async def _checked_credentials(self, row: CrawlRow, changes: dict[str, Any]) -> dict[str, Any]:
        """With the cookies in place of their file, which may be a pipe that is read only once."""
        database, new = await self._servers.database(), _adjusted(row.options, changes)
        check_selectors(new)
        credentials.check_login(new, await spiders.of_crawl(database, self._id))
        await starting.check_workers(database, starting.Feature("new credentials", starting.LOGINS))
        if not credentials.has_cookie_file(new):
            return changes
        sites = (await stored_seeds.scope_of(database, row)).folders
        new = credentials.with_cookies(new, (f"http://{site}/" for site in sites))
        await starting.check_workers(database, starting.newest_feature(new))
        return changes | {"cookies": new.cookies}

    async def _run(
        self,
        row: CrawlRow,
        changes: dict[str, Any],
        also: Sequence[Statement],
        *,
        drops_session: bool = False,
    ) -> bool:
        """False, with nothing written, if another command has come since `row` was read."""
        if row.state is State.DELETING:
            raise UsageError(f"{self.name} is half deleted; `crawlctl delete` finishes that.")
        await self._servers.start(browser=bool(row.options.render))
        await self._servers.bare_temporal()
        also = [*also, *logins.starting_over(self._id, drops_session=drops_session)]
        if not await crawls.resume(await self._servers.database(), row, changes, also):
            return False
        await self._wake()
        return True

    async def _wake(self) -> None:
        from crawlctl.client import temporal

        seed = await stored_seeds.first(await self._servers.database(), self._id)
        await temporal.wake(
            await self._servers.bare_temporal(),
            self._servers.database_id,
            CrawlRef(self._id, self.name),
            f"Crawl of `{origin_of(seed)[:150].replace('`', '')}`",
        )

    async def _stop(self, state: State, only_from: list[State], reason: StopReason | None) -> bool:
        """Workers read the command from PostgreSQL, so it holds even while Temporal is away."""
        database = await self._servers.database()
        row = await crawls.set_state(
            database, self._id, state, only_from=only_from, stop_reason=reason
        )
        if row:
            await nudge(self._servers, row)
        return row is not None


def _adjusted(old: CrawlOptions, changes: dict[str, Any]) -> CrawlOptions:
    new = old.replace(**changes)
    for name in changes:
        if not SPECS[name].adjustable:
            raise UsageError(f"{flag_of(name)} cannot change once a crawl has begun; start anew.")
    new = credentials.renewed(old, new, changes)
    # What an earlier --exclude left out stays out, so the list only grows.
    return new.replace(exclude=tuple(dict.fromkeys(old.exclude + new.exclude)))
