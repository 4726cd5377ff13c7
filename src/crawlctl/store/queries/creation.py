"""Writing a new crawl to PostgreSQL, for a client or for a workflow, and adding seeds to one."""

import itertools
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from crawlctl.rules.admission import Candidate, UrlKind, identity_of, priority_of, refusal
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions, Edition, with_edition
from crawlctl.rules.requests import Spider
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.states import ENDED_STATES, State
from crawlctl.rules.urls import host_of
from crawlctl.store.database import Database, Statement, repeated_on_conflict
from crawlctl.store.objects import new_folder
from crawlctl.store.queries import crawls, seeds
from crawlctl.store.queries.seeds import Seed
from crawlctl.store.queue import budgets, takeovers
from crawlctl.store.records import CrawlRow, DiscoveredUrl


async def create(
    database: Database,
    name: str | None,
    options: CrawlOptions,
    named: Iterable[str],
    listed: Iterable[str] = (),
    previous_id: int | None = None,
    also: Callable[[int], Statement] | None = None,
    *,
    spider: Spider | None = None,
    on_stored: Callable[[int], None] = lambda count: None,
    body_store: str | None = None,
) -> int:
    """`named` and `listed` are resolved URLs. Without a name, the first seed's host gives one."""
    options = with_edition(options, max(Edition))  # they may be an earlier crawl's
    given = _seeds(options, named, listed)
    if (first := next(given, None)) is None:
        raise UsageError("There is nothing to crawl; give a URL or --seeds FILE.")
    async with new_folder(body_store if options.keep == "body" else None) as body_folder:
        return await crawls.create(
            database,
            name or _name_of(first.url),
            options,
            itertools.chain([first], given),
            previous_id,
            also,
            spider=spider,
            may_number=not name,
            on_stored=on_stored,
            body_folder=body_folder,
        )


async def add_seeds(
    database: Database,
    crawl: CrawlRow,
    named: Iterable[str],
    listed: Iterable[str],
    on_stored: Callable[[int], None],
) -> int:
    """Returns how many URLs became pending. If any did, a crawl that has ended runs again.

    Each piece is a transaction, so that the crawl's commits never wait long.
    """
    added = stored = 0

    async def store(piece: list[Seed]) -> None:
        nonlocal added, stored
        added += await _add_piece(database, crawl.id, piece)
        on_stored(stored := stored + len(piece))

    await seeds.in_pieces(_seeds(crawl.options, named, listed), store)
    return added


@repeated_on_conflict
async def _add_piece(database: Database, crawl_id: int, piece: Sequence[Seed]) -> int:
    async with crawls.locked(database, crawl_id) as (connection, crawl):
        before = await budgets.read_in(connection, crawl_id)
        others = await seeds.queue_unknown(connection, crawl_id, piece)
        old = await seeds.already_seeds(connection, crawl_id, others)
        if not (new := [seed for seed in piece if seed.discovered.key not in old]):
            return 0
        others = [seed for seed in others if seed.discovered.key not in old]
        if crawl.options.spider and others:
            urls = [seed.discovered for seed in others]
            await connection.execute(*takeovers.taking_over(crawl_id, urls))
        await seeds.put_to_frontier(connection, crawl_id, others)
        await seeds.record(connection, crawl_id, new)
        after = await budgets.read_in(connection, crawl_id)
        await connection.execute(*crawls.revising(crawl_id))
        if after.pending > before.pending or after.relinking:
            await connection.execute(*crawls.setting_state(crawl_id, State.RUNNING, ENDED_STATES))
    return after.pending - before.pending


async def seeds_to_reuse(database: Database, crawl: CrawlRow) -> tuple[list[str], list[str]]:
    """A crawl's named seeds and its listed ones. Only the named are trusted with secrets."""
    named: list[str] = []
    listed: list[str] = []
    async for seed in seeds.given(database, crawl.id):
        (named if seed.named else listed).append(seed.url)
    # Asked last, since its seeds go with it.
    if (now := await crawls.by_id(database, crawl.id)) is None or now.state is State.DELETING:
        raise UsageError(f"{crawl.name} is being deleted; build on another crawl.")
    return named, listed


def _seeds(options: CrawlOptions, named: Iterable[str], listed: Iterable[str]) -> Iterator[Seed]:
    identity, year = identity_of(options), time.gmtime().tm_year
    # A seed's host is in scope because it is a seed's.
    everywhere = Scope(options.replace(any_host=True), Seeds({}, ()))
    for urls, is_named in ((named, True), (listed, False)):
        for typed in urls:
            url = identity.normalize(typed)
            refused = refusal(Candidate(url, UrlKind.PAGE, 0), options, everywhere, year)
            discovered = DiscoveredUrl(
                key=identity.key(url),
                url=url,
                original_url=None if typed == url else typed,
                kind=UrlKind.PAGE,
                depth=0,
                hops=0,
                found_on=None,
                reason=refused and refused.reason,
                detail=refused and refused.detail,
                query_path=None,
                priority=priority_of(url, options),
            )
            yield Seed(typed, is_named, discovered)


def _name_of(url: str) -> str:
    return re.sub(r"[^\w.-]+", "-", host_of(url).removeprefix("www.")).strip(".-")[:90] or "crawl"
