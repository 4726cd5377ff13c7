"""Writing a new crawl to PostgreSQL, for a client or for a workflow."""

import itertools
import re
import time
from collections.abc import Callable, Iterable, Iterator

from crawlctl.rules.admission import Candidate, UrlKind, identity_of, refusal
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.states import State
from crawlctl.rules.urls import host_of
from crawlctl.store.database import Database, Statement
from crawlctl.store.queries import crawls
from crawlctl.store.queries.crawls import Seed
from crawlctl.store.records import CrawlRow, DiscoveredUrl


async def create(
    database: Database,
    name: str | None,
    options: CrawlOptions,
    named: Iterable[str],
    listed: Iterable[str] = (),
    previous_id: int | None = None,
    also: Callable[[int], Statement] | None = None,
) -> int:
    """`named` and `listed` are resolved URLs. Without a name, the first seed's host gives one."""
    seeds = _seeds(options, named, listed)
    if (first := next(seeds, None)) is None:
        raise UsageError("There is nothing to crawl; give a URL or --seeds FILE.")
    seeds = itertools.chain([first], seeds)
    return await crawls.create(
        database,
        name or _name_of(first.url),
        options,
        seeds,
        previous_id,
        also,
        may_number=not name,
    )


async def seeds_to_reuse(database: Database, crawl: CrawlRow) -> tuple[list[str], list[str]]:
    """A crawl's named seeds and its listed ones. Only the named are trusted with secrets."""
    named: list[str] = []
    listed: list[str] = []
    async for seed in crawls.given_seeds(database, crawl.id):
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
            )
            yield Seed(typed, is_named, discovered)


def _name_of(url: str) -> str:
    return re.sub(r"[^\w.-]+", "-", host_of(url).removeprefix("www.")).strip(".-")[:90] or "crawl"
