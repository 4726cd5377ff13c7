"""The Python API's entry point."""

import asyncio
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from crawlctl.client import credentials, starting
from crawlctl.client.crawl import Crawl
from crawlctl.client.servers import Servers
from crawlctl.rules.access.credentials import Credentials
from crawlctl.rules.arguments import check_name
from crawlctl.rules.body_store import chosen_store
from crawlctl.rules.errors import CrawlctlError, ServerUnreachable, UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.store.database import Database, Statement
from crawlctl.store.queries import crawls, creation, spiders
from crawlctl.store.records import CrawlRow
from crawlctl.workflows.messages import task_queue


class Client:
    """Get one from `connect`. Use it in `async with`, or `close` it."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the connections. Crawls, and the local stack, go on."""
        await self._servers.close()

    async def start(
        self,
        /,
        *urls: str,
        name: str | None = None,
        seeds: str | Path | Iterable[str] | None = None,
        options: CrawlOptions | None = None,
        **changes: Any,
    ) -> Crawl:
        """Start a crawl. `seeds` is a seed file or more URLs; other keywords are options.

        With a login, cookies or a password, it waits to see that they work.
        """
        named = starting.named_seeds(urls)
        checked = await starting.prepare(self._servers, options or CrawlOptions(), changes)
        if not named and seeds is None:
            raise UsageError("There is nothing to crawl; give a URL or --seeds FILE.")
        listed = starting.listed_seeds(seeds, self._servers.say)
        return await self._launch(name, checked, named, listed)

    async def recrawl(
        self,
        earlier: str,
        /,
        *urls: str,
        name: str | None = None,
        seeds: str | Path | Iterable[str] | None = None,
        **changes: Any,
    ) -> Crawl:
        """Start a crawl with the seeds and options of `earlier`, downloading only what changed.

        `urls` and `seeds` replace its seeds, and other keywords its options.
        """
        named = starting.named_seeds(urls)
        database = await self._servers.database()
        row = await crawls.by_name(database, earlier)
        spider = await spiders.of_crawl(database, row.id)
        if changes.get("login") or changes.get("login_field"):
            new = row.options.replace(**changes)
            changes["login_field"] = credentials.fields_after(row.options, new, changes)
        checked = await starting.prepare(self._servers, row.options, changes, spider)
        if urls or seeds is not None:
            fix = "give {} again, or use `crawlctl start`"
            credentials.check_they_stay_home(row, named, changes, fix)
            given = starting.listed_seeds(seeds, self._servers.say)
            return await self._launch(name, checked, named, given, row.id)
        named, listed = await creation.seeds_to_reuse(database, row)
        return await self._launch(name, checked, named, listed, row.id)

    async def crawl(self, name: str) -> Crawl:
        """The crawl of this name, or for NAME@latest a schedule's run. Raises CrawlNotFound."""
        row = await crawls.by_name(await self._servers.database(), name)
        return Crawl(self._servers, row.id, row.name)

    async def crawls(self) -> list[Crawl]:
        """All crawls, oldest first."""
        rows = await crawls.every(await self._servers.database())
        return [Crawl(self._servers, row.id, row.name) for row in rows]

    async def task_queue(self) -> str:
        """The Temporal task queue of this database's workers, for `crawl_as_child`."""
        await self._servers.database()
        return task_queue(self._servers.database_id)

    async def _crawl_to_change(self, name: str) -> Crawl:
        """NAME@latest is refused, since the same command would change another crawl each time."""
        crawl = await self.crawl(name)
        if crawl.name != name:
            raise UsageError(
                f"{name} can only be read; to change that run, give its own name, {crawl.name}."
            )
        return crawl

    async def _launch(
        self,
        name: str | None,
        prepared: starting.Prepared,
        named: Iterable[str],
        listed: Iterable[str],
        previous_id: int | None = None,
    ) -> Crawl:
        from crawlctl.client import temporal

        if name is not None:
            check_name(name)
        servers, (options, spider) = self._servers, prepared
        body_store = chosen_store(os.environ) if options.keep == "body" else None
        passwords = credentials.SeedPasswords()
        named, listed = list(passwords.strip(named)), passwords.strip(listed)
        options = options.replace(**passwords.added_to(options))
        credentials.check_login(options, spider)
        if credentials.has_cookie_file(options):
            listed = list(listed)
            options = credentials.with_cookies(options, named + listed)
        await servers.start(browser=bool(options.render))
        database = await servers.database()
        await temporal.check(await servers.bare_temporal(), servers.database_id)
        await starting.check_workers(database, starting.newest_feature(options, spider))
        await starting.check_workers(database, starting.BODY_STORES if body_store else None)

        def adding_passwords(crawl_id: int) -> Statement:
            """Those of a seed file are known only once it has been read."""
            return crawls.revising(crawl_id, passwords.added_to(options))

        crawl_id = await creation.create(
            database,
            name,
            options,
            named,
            listed,
            previous_id,
            adding_passwords,
            spider=spider,
            on_stored=lambda count: servers.on_seeds(count, None),
            body_store=body_store,
        )
        row = await crawls.by_id(database, crawl_id)
        assert row
        crawl = Crawl(servers, row.id, row.name)
        try:
            await crawl._wake()
        except ServerUnreachable as error:
            raise ServerUnreachable(f"{error} Then run `crawlctl resume {row.name}`.") from None
        if Credentials(row.options, spider).expects_login:
            await _see_it_log_in(database, crawl, row)
        return crawl


async def _see_it_log_in(database: Database, crawl: Crawl, row: CrawlRow) -> None:
    """A start that fails leaves nothing behind, so the mended command can use the same name."""
    try:
        refusal = await credentials.first_refusal(database, row)
    except asyncio.CancelledError:
        await crawl._remove()
        raise
    if refusal:
        await crawl._remove()
        raise CrawlctlError(refusal)


def connect(
    database_url: str | None = None,
    *,
    home: str | Path | None = None,
    on_message: Callable[[str], None] | None = None,
) -> Client:
    """A client of your own servers, or else of the local stack, which is started when needed.

    The defaults are CRAWLCTL_DATABASE_URL and CRAWLCTL_HOME. `on_message` is told what the local
    stack installs and starts, and which lines of a seed file are passed over.
    """
    return Client(Servers(database_url, home, on_message or (lambda sentence: None)))
