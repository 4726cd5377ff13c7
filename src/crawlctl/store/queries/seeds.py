"""A crawl's seeds: storing them, and reading them back as they were given or as a scope."""

import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    Boolean,
    LargeBinary,
    Text,
    Update,
    and_,
    any_,
    case,
    func,
    or_,
    select,
    update,
)

from crawlctl.rules.errors import CrawlNotFound
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.scope import Seeds, folder_of, site_of
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import AFTER, CRAWL, array_of
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue import frontier
from crawlctl.store.records import CrawlRow, DiscoveredUrl
from crawlctl.store.schema.tables import crawl, seed, url

SEEDS_AT_ONCE = 10_000

_COPY_SEEDS = "COPY seed (crawl_id, number, url, named, site, folder) FROM STDIN"


class Seed(NamedTuple):
    url: str
    named: bool
    discovered: DiscoveredUrl


@scalar(int)
def _count() -> AnySelect:
    return select(func.coalesce(func.max(seed.c.number), 0)).where(seed.c.crawl_id == CRAWL)


async def count(source: Database | Connection, crawl_id: int) -> int:
    return await _count.one(source, crawl=crawl_id)


@statement
def _name_origins() -> Update:
    origin = func.unnest(crawl.c.named_origins.concat(param("origins", ARRAY(Text)))).label(
        "origin"
    )
    origins = select(origin).correlate(crawl).distinct().order_by(origin)
    return update(crawl).where(crawl.c.id == CRAWL).values(named_origins=array_of(origins))


async def add(connection: Connection, crawl_id: int, seeds: Iterable[Seed]) -> None:
    """Needs a transaction, and the crawl's lock unless the crawl is new."""
    # A plan that is made while `url` is empty would scan it for each of a million seeds.
    await connection.execute("SET LOCAL enable_seqscan = off")
    named_origins: set[str] = set()
    numbers, seeds = itertools.count(await count(connection, crawl_id) + 1), iter(seeds)
    while chunk := list(itertools.islice(seeds, SEEDS_AT_ONCE)):
        distinct: dict[bytes, DiscoveredUrl] = {}
        async with connection.cursor().copy(_COPY_SEEDS) as copy:
            for typed, named, found in chunk:
                site, folder = site_of(found.url), folder_of(found.url)
                await copy.write_row((crawl_id, next(numbers), typed, named, site, folder))
                distinct.setdefault(found.key, found)
                if named:
                    named_origins.add(origin_of(found.url))
        await connection.execute(*frontier.adding(crawl_id, list(distinct.values()), 0))
    await _name_origins.run(connection, crawl=crawl_id, origins=list(named_origins))


@scalar(bytes)
def _seeded() -> AnySelect:
    is_given = url.c.key == any_(param("keys", ARRAY(LargeBinary)))
    is_followed = and_(
        url.c.request.is_not(None),
        url.c.outcome != Outcome.SKIPPED,
        url.c.reason.is_distinct_from(Reason.UNPARSED.value),
    )
    is_seed = url.c.found_on.is_(None)
    return select(url.c.key).where(url.c.crawl_id == CRAWL, is_given, or_(is_seed, is_followed))


async def not_yet_seeds(connection: Connection, crawl_id: int, seeds: Sequence[Seed]) -> list[Seed]:
    """Nor what a spider follows: as a seed it would go to `parse`, and not to its callback."""
    keys = [seed.discovered.key for seed in seeds]
    known = set(await _seeded.all(connection, crawl=crawl_id, keys=keys))
    return [seed for seed in seeds if seed.discovered.key not in known]


class _Folder(NamedTuple):
    site: str
    folder: str


@query(_Folder)
def _folders() -> AnySelect:
    folder = case((param("same_path", Boolean), seed.c.folder), else_="/")
    return select(seed.c.site, folder.label("folder")).where(seed.c.crawl_id == CRAWL).distinct()


async def scope_of(database: Database, crawl: CrawlRow) -> Seeds:
    if crawl.options.any_host and not crawl.options.same_path:
        return Seeds({}, crawl.named_origins)
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for row in await _folders.all(database, crawl=crawl.id, same_path=crawl.options.same_path):
        folders[row.site].append(row.folder)
    return Seeds(dict(folders), crawl.named_origins)


class GivenSeed(NamedTuple):
    number: int
    url: str
    named: bool  # as an argument, and not in a file


@query(GivenSeed)
def _given_seeds() -> AnySelect:
    return (
        select(seed.c.number, seed.c.url, seed.c.named)
        .where(seed.c.crawl_id == CRAWL, seed.c.number > AFTER)
        .order_by(seed.c.number)
        .limit(SEEDS_AT_ONCE)
    )


async def given(database: Database, crawl_id: int) -> AsyncIterator[GivenSeed]:
    after = 0
    while rows := await _given_seeds.all(database, crawl=crawl_id, after=after):
        after = rows[-1].number
        for row in rows:
            yield row


@scalar(str)
def _first_seed() -> AnySelect:
    return select(seed.c.url).where(seed.c.crawl_id == CRAWL, seed.c.number == 1)


async def first(source: Database | Connection, crawl_id: int) -> str:
    if (url := await _first_seed.first(source, crawl=crawl_id)) is None:
        raise CrawlNotFound("The crawl has been deleted.")
    return url
