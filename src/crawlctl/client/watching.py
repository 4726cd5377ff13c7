"""Following a crawl until it is no longer running, through outages of either server."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from crawlctl.client.servers import Servers
from crawlctl.client.status import read_status
from crawlctl.rules.errors import CrawlctlError, CrawlNotFound, ServerUnreachable
from crawlctl.rules.outcomes import FAILURES
from crawlctl.rules.states import Budget, State
from crawlctl.store.queries import crawls, progress
from crawlctl.store.queries.progress import RequestedUrl
from crawlctl.store.queue import budgets
from crawlctl.store.records import CrawlRow
from crawlctl.workflows.messages import CrawlRef

MIN_PAUSE, MAX_PAUSE = 0.03, 0.5
CHECK_EVERY = 3.0
OUTAGE_PATIENCE = 120.0
NUDGE_SECONDS = 2.0
LAST_COMMITS_SECONDS = 2.0


@dataclass(frozen=True)
class Progress:
    budget: Budget
    errors: int
    condition: str
    diagnosis: str
    items: int | None = None  # unless the crawl has none to give


@dataclass(frozen=True)
class Latest:
    budget: Budget
    urls: list[RequestedUrl]  # the latest first


async def read_latest(servers: Servers, crawl_id: int, most: int) -> Latest:
    database = await servers.database()
    urls = await progress.last_requested(database, crawl_id, most)
    return Latest(await budgets.read(database, crawl_id), urls)


async def current_row(servers: Servers, crawl_id: int, name: str) -> CrawlRow:
    if (row := await crawls.by_id(await servers.database(), crawl_id)) is None:
        raise CrawlNotFound(f"The crawl {name!r} has been deleted.")
    return row


async def nudge(servers: Servers, crawl: CrawlRow) -> None:
    """Have the workflow look at PostgreSQL now, if Temporal is there. It would later anyway."""
    from crawlctl.client import temporal

    with suppress(ServerUnreachable, TimeoutError):
        client = await servers.bare_temporal(NUDGE_SECONDS)
        async with asyncio.timeout(NUDGE_SECONDS):
            await temporal.nudge(client, CrawlRef(crawl.id, crawl.name))


async def watch(servers: Servers, crawl_id: int, name: str) -> AsyncIterator[Progress]:
    """Whoever watches a crawl also mends the local stack, whose supervisor may be gone too."""
    began = checked_at = reached_at = time.monotonic()
    condition, diagnosis, done = "working", "", 0
    while True:
        try:
            row = await current_row(servers, crawl_id, name)
            if row.state is State.PAUSED:
                await _wait_for_last_commits(servers, crawl_id)
            if row.state is not State.RUNNING:
                return
            if time.monotonic() - checked_at >= CHECK_EVERY:
                checked_at = time.monotonic()
                await servers.mend()
                status = await read_status(servers, row, with_warnings=False)
                if status.state is not State.RUNNING:
                    continue
                # Twice, since `resume` sets the state a moment before it starts the workflow.
                if condition == status.condition == "no_workflow":
                    raise CrawlctlError(status.diagnosis)
                if not diagnosis and not status.active:
                    await nudge(servers, row)  # in case the command that resumed it died first
                condition, diagnosis = status.condition, status.diagnosis
            database = await servers.database()
            spent = await budgets.read(database, crawl_id)
            counts = await progress.counts(database, crawl_id)
        except ServerUnreachable as error:
            if not await servers.mend():
                raise ServerUnreachable(
                    f"The local stack was stopped; `crawlctl wait {name}` starts it and goes on."
                ) from None
            if time.monotonic() - reached_at > OUTAGE_PATIENCE:
                raise
            yield Progress(Budget(), 0, "unreachable", str(error))
            await asyncio.sleep(1)
            continue
        now = time.monotonic()
        # Seldom for a long crawl, but not so as to be late for its end.
        time_left = spent.pending * (now - reached_at) / max(1, spent.done - done)
        pause = min(MAX_PAUSE, (now - began) / 20, time_left if spent.done > done else MAX_PAUSE)
        reached_at, done = now, spent.done
        errors = sum(count.urls for count in counts if count.outcome in FAILURES)
        has_items = row.options.spider or row.options.each
        items = sum(count.item_count for count in counts) if has_items else None
        yield Progress(spent, errors, condition, diagnosis, items)
        await asyncio.sleep(max(MIN_PAUSE, pause if spent.pending else 0))


async def _wait_for_last_commits(servers: Servers, crawl_id: int) -> None:
    """Or the summary of a crawl that has just paused would count while its numbers change."""
    database, deadline = await servers.database(), time.monotonic() + LAST_COMMITS_SECONDS
    while (await budgets.read(database, crawl_id)).active and time.monotonic() < deadline:
        await asyncio.sleep(MIN_PAUSE)
