"""`crawlctl parse`: trying a spider on one stored page, or giving it to the whole crawl."""

import asyncio
import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from crawlctl.client import explaining, starting
from crawlctl.client.crawl import Crawl
from crawlctl.client.files.spiders import load_spider
from crawlctl.client.servers import Servers
from crawlctl.engine import broken_spiders
from crawlctl.engine.context import ContextLoader
from crawlctl.engine.replay import Replay, stored_page
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.spiders.jobs import spider_lost
from crawlctl.reading.spiders.stored import Replayed, replay_job
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.rules.options import without_default_depth
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.requests import Spider, SpiderRequest
from crawlctl.rules.states import State
from crawlctl.store.database import Connection, Database
from crawlctl.store.queries import bodies, crawls, replay, spiders
from crawlctl.store.queue import batches, budgets
from crawlctl.store.records import CrawlRow

POLL = 0.1  # seconds


class Parsed(NamedTuple):
    pages: int
    failed: int
    pending: int


async def parse_one(handle: Crawl, path: str, typed: str, callback: str | None) -> Replayed:
    servers, (crawl, spider) = handle._servers, await _prepare(handle, path)
    database = await servers.database()
    url, found = await explaining.find(database, crawl, typed)
    if found and found.outcome == Outcome.REDIRECTED and found.final_url:
        url, found = await explaining.find(database, crawl, found.final_url)
    row = next(iter(await replay.answered(database, [found.id])), None) if found else None
    sha256 = row.body_hash if row else None
    body = await bodies.load_one(database, crawl.id, sha256) if sha256 else None
    if row is None or body is None:
        raise UsageError(f"{crawl.name} has no stored page for {url}; `crawlctl why` says why.")
    if callback:
        row = row._replace(request=(row.request or SpiderRequest()) | {"callback": callback})
    try:
        return await servers.pool().run(replay_job(spider, stored_page(row, body), crawl.options))
    except PageUnreadable as error:
        return Replayed(spider_lost(spider, row.request, error))


async def parse_all(crawl: Crawl, path: str, on_progress: Callable[[int, int], None]) -> Parsed:
    """All or nothing. A crawl goes on afterwards, unless its user had stopped it."""
    row, spider = await _prepare(crawl, path)
    database = await crawl._servers.database()
    await starting.check_workers(database, starting.Feature("--spider", starting.SPIDERS))
    was_running = await crawl.pause()
    try:
        await _wait_until_still(database, row.id)
        parsed = await _replace_spider(crawl._servers, row.id, spider, on_progress)
    finally:
        if was_running:
            await crawl.resume()
    was_broken = row.state is State.PAUSED and row.error is not None
    has_new_work = parsed.pending and (await crawl._row()).state is State.FINISHED
    if not was_running and (was_broken or has_new_work):
        await crawl.resume()
    return parsed


async def _prepare(crawl: Crawl, path: str) -> tuple[CrawlRow, Spider]:
    if (row := await crawl._row()).options.keep != "body":
        raise UsageError(f"{row.name} kept no bodies; crawl again with --keep body.")
    return row, await load_spider(path, crawl._servers.pool())


async def _wait_until_still(database: Database, crawl_id: int) -> None:
    """For a crawl that is not running: until its last visits are stored, or taken over."""
    while (await budgets.read(database, crawl_id)).active:
        await batches.take_over_expired(database, crawl_id)
        await asyncio.sleep(POLL)


async def _replace_spider(
    servers: Servers, crawl_id: int, spider: Spider, on_progress: Callable[[int, int], None]
) -> Parsed:
    database = await servers.database()
    async with crawls.locked(database, crawl_id) as (connection, row):
        if row.state is State.RUNNING or (await budgets.read_in(connection, crawl_id)).active:
            raise CrawlctlError(f"{row.name} was resumed meanwhile; run `crawlctl parse` again.")
        changes: dict[str, object] = {"spider": spider.name}
        if not row.options.spider:
            changes["max_depth"] = without_default_depth(row.options).max_depth
        if row.options.each:
            changes |= {"each": None, "extract": ()}
        crawl = await ContextLoader(database).load(crawl_id)
        crawl = dataclasses.replace(crawl, options=row.options.replace(**changes), spider=spider)
        await connection.execute("SET LOCAL enable_seqscan = off")  # its statistics may be old
        await Replay(connection, crawl, servers.pool(), on_progress).run()
        await connection.execute(*spiders.saving(crawl_id, spider))
        await connection.execute(*crawls.revising(crawl_id, changes))
        return await _judge(connection, row)


async def _judge(connection: Connection, crawl: CrawlRow) -> Parsed:
    callbacks = await spiders.callbacks(connection, crawl.id)
    if broken := broken_spiders.broken(callbacks, is_ending=True):
        raise CrawlctlError(
            f"{crawl.name} keeps its spider and items, since {broken_spiders.describe(broken[0])}"
        )
    failed = sum(callback.failed for callback in callbacks)
    pages = failed + sum(callback.succeeded for callback in callbacks)
    return Parsed(pages, failed, (await budgets.read_in(connection, crawl.id)).pending)
