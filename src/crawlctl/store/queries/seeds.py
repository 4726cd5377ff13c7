"""A crawl's seeds: storing them, and reading them back as they were given or as a scope."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from psycopg.rows import scalar_row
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
SEEDS_A_TURN = 50  # that are read before the event loop may serve the connection again

_COPY_SEEDS = "COPY seed (crawl_id, number, url, named, site, folder) FROM STDIN"
# Nobody else writes meanwhile, so a look-up will do. It is quicker than ON CONFLICT.
_QUEUE = """
INSERT INTO url (crawl_id, key, lane_id, url, original_url, priority, kind, depth, state, outcome)
SELECT %(crawl)s, key, hashtextextended(origin_of(url), %(crawl)s), url, original_url, priority,
       'page', 0, 'queued', 'pending'
FROM unnest(%(keys)b::bytea[], %(urls)b::text[], %(originals)b::text[], %(priorities)b::integer[])
    given(key, url, original_url, priority)
WHERE (SELECT id FROM url WHERE crawl_id = %(crawl)s AND key = given.key) IS NULL
RETURNING key
"""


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


async def in_pieces(seeds: Iterable[Seed], store: Callable[[list[Seed]], Awaitable[None]]) -> None:
    """Store one piece after another, reading the next while PostgreSQL works on the last."""
    seeds = iter(seeds)
    piece = await _next_piece(seeds)
    while piece:
        storing = asyncio.ensure_future(store(piece))
        try:
            piece = await _next_piece(seeds)
        except asyncio.CancelledError:
            storing.cancel()
            raise
        finally:
            await storing  # also after a bad line: the connection must be free to roll back


async def _next_piece(seeds: Iterator[Seed]) -> list[Seed]:
    piece: list[Seed] = []
    while len(piece) < SEEDS_AT_ONCE and (more := list(itertools.islice(seeds, SEEDS_A_TURN))):
        piece += more
        await asyncio.sleep(0)
    return piece


async def queue_unknown(connection: Connection, crawl_id: int, seeds: Sequence[Seed]) -> list[Seed]:
    """The quick way in, for URLs that are admitted and new. Returns the other seeds.

    Like all that stores seeds, it needs a transaction, and the crawl's lock unless that is new.
    """
    # A plan that is made while `url` is empty would scan it for each of a million seeds.
    await connection.execute("SET LOCAL enable_seqscan = off")
    urls = _distinct(seed for seed in seeds if seed.discovered.reason is None)
    columns = {
        "crawl": crawl_id,
        "keys": [found.key for found in urls],
        "urls": [found.url for found in urls],
        "originals": [found.original_url for found in urls],
        "priorities": [found.priority for found in urls],
    }
    cursor = await connection.cursor(row_factory=scalar_row).execute(_QUEUE, columns, binary=True)
    queued = set(await cursor.fetchall())
    return [seed for seed in seeds if seed.discovered.key not in queued]


async def put_to_frontier(connection: Connection, crawl_id: int, seeds: Sequence[Seed]) -> None:
    """For those that were refused, or that are known and may now have a lower depth."""
    if seeds:
        await connection.execute(*frontier.adding(crawl_id, _distinct(seeds), 0))


def _distinct(seeds: Iterable[Seed]) -> list[DiscoveredUrl]:
    """The first spelling of each."""
    by_key: dict[bytes, DiscoveredUrl] = {}
    for each in seeds:
        by_key.setdefault(each.discovered.key, each.discovered)
    return list(by_key.values())


async def record(connection: Connection, crawl_id: int, seeds: Sequence[Seed]) -> None:
    """Keep them as they were given, for the scope and for a recrawl."""
    first = await count(connection, crawl_id) + 1
    async with connection.cursor().copy(_COPY_SEEDS) as copy:
        for number, (typed, named, found) in enumerate(seeds, first):
            site, folder = site_of(found.url), folder_of(found.url)
            await copy.write_row((crawl_id, number, typed, named, site, folder))
    if origins := {origin_of(seed.discovered.url) for seed in seeds if seed.named}:
        await _name_origins.run(connection, crawl=crawl_id, origins=list(origins))


async def add_first(
    connection: Connection, crawl_id: int, seeds: Iterable[Seed], on_stored: Callable[[int], None]
) -> None:
    """Those of a new crawl. `on_stored` is told how many so far."""
    stored = 0

    async def store(piece: list[Seed]) -> None:
        nonlocal stored
        others = await queue_unknown(connection, crawl_id, piece)
        await put_to_frontier(connection, crawl_id, others)
        await record(connection, crawl_id, piece)
        on_stored(stored := stored + len(piece))

    await in_pieces(seeds, store)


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


async def already_seeds(connection: Connection, crawl_id: int, seeds: Sequence[Seed]) -> set[bytes]:
    """Their keys, and those that a spider follows: as seeds they would lose their callbacks."""
    keys = [seed.discovered.key for seed in seeds]
    return set(await _seeded.all(connection, crawl=crawl_id, keys=keys))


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
