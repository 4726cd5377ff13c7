"""Crawl rows: creating one with its seeds, reading it, and writing wishes to it."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from crawlctl.rules.errors import CrawlNotFound, NameInUse
from crawlctl.rules.options import CrawlOptions, stored_options
from crawlctl.rules.scope import Seeds, folder_of, site_of
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Connection, Database, Statement, as_json
from crawlctl.store.queue import frontier
from crawlctl.store.queue.batches import locking
from crawlctl.store.records import CrawlRow, DiscoveredUrl

SEEDS_AT_ONCE = 10_000

_COLUMNS = ", ".join(field.name for field in dataclasses.fields(CrawlRow))

_CREATE = """
INSERT INTO crawl (name, options, named_origins, previous_id)
VALUES (%(name)s, %(options)s::jsonb, '{}', %(previous)s)
ON CONFLICT (name) DO NOTHING
RETURNING id
"""

_SET_STATE = f"""
UPDATE crawl c
SET state = %(state)s, stop_reason = %(stop_reason)s, error = %(error)s, revision = revision + 1,
    run_seconds = running_seconds(c), clocked_at = clock_timestamp(),
    finished_at = CASE WHEN %(state)s NOT IN ('running', 'paused') THEN clock_timestamp() END,
    options = options || %(changes)s::jsonb
WHERE id = %(crawl)s AND state = ANY (%(from)s::text[])
  AND revision = coalesce(%(revision)s, revision)
RETURNING {_COLUMNS}
"""


class Seed(NamedTuple):
    url: str
    named: bool
    offer: DiscoveredUrl


def _as_crawl(row: Any) -> CrawlRow:
    return CrawlRow(
        **row._asdict()
        | {
            "options": stored_options(row.options),
            "state": State(row.state),
            "stop_reason": row.stop_reason and StopReason(row.stop_reason),
        }
    )


async def by_id(database: Database, crawl_id: int) -> CrawlRow | None:
    rows = await database.rows(f"SELECT {_COLUMNS} FROM crawl WHERE id = %(id)s", {"id": crawl_id})
    return _as_crawl(rows[0]) if rows else None


async def by_name(database: Database, name: str) -> CrawlRow:
    query = f"SELECT {_COLUMNS} FROM crawl WHERE name = %(name)s"
    if not (rows := await database.rows(query, {"name": name}) if name.isprintable() else []):
        raise CrawlNotFound(f"There is no crawl named {name!r}; `crawlctl status` lists them all.")
    return _as_crawl(rows[0])


async def every(database: Database) -> list[CrawlRow]:
    rows = await database.rows(f"SELECT {_COLUMNS} FROM crawl ORDER BY created_at")
    return [_as_crawl(row) for row in rows]


async def names_starting(database: Database, prefix: str) -> set[str]:
    query = "SELECT name FROM crawl WHERE starts_with(name, %(prefix)s)"
    return {row.name for row in await database.rows(query, {"prefix": prefix})}


async def create(
    database: Database,
    name: str,
    options: CrawlOptions,
    seeds: Iterable[Seed],
    previous_id: int | None = None,
    also: Callable[[int], Statement] | None = None,
) -> int:
    """Write the crawl and all its seeds in one transaction, with what `also` makes of its id."""
    params = {"name": name, "options": as_json(options), "previous": previous_id}
    async with database.transaction() as connection:
        if not (row := await (await connection.execute(_CREATE, params)).fetchone()):
            raise NameInUse(
                f"A crawl named {name!r} exists; see it with `crawlctl status {name}`, "
                f"go on with `crawlctl resume {name}`, or choose another --name."
            )
        await connection.execute("SET LOCAL enable_seqscan = off")
        named_origins = await _add_seeds(connection, row.id, iter(seeds))
        await connection.execute(
            "UPDATE crawl SET named_origins = %s::text[], clocked_at = clock_timestamp() "
            "WHERE id = %s",
            (sorted(named_origins), row.id),
        )
        if also:
            await connection.execute(*also(row.id))
    return int(row.id)


async def _add_seeds(connection: Connection, crawl_id: int, seeds: Iterator[Seed]) -> set[str]:
    named_origins: set[str] = set()
    count = 0
    while chunk := list(itertools.islice(seeds, SEEDS_AT_ONCE)):
        columns = "crawl_id, number, url, named, site, folder"
        async with connection.cursor().copy(f"COPY seed ({columns}) FROM STDIN") as copy:
            for url, named, offer in chunk:
                count += 1
                row = crawl_id, count, url, named, site_of(offer.url), folder_of(offer.url)
                await copy.write_row(row)
        named_origins.update(origin_of(seed.offer.url) for seed in chunk if seed.named)
        offers: dict[bytes, DiscoveredUrl] = {}
        for seed in chunk:
            offers.setdefault(seed.offer.key, seed.offer)
        await connection.execute(*frontier.offering(crawl_id, list(offers.values()), 0))
    return named_origins


async def seeds_of(database: Database, crawl: CrawlRow) -> Seeds:
    if crawl.options.any_host and not crawl.options.same_path:
        return Seeds({}, crawl.named_origins)
    folder = "folder" if crawl.options.same_path else "'/'"
    query = f"SELECT DISTINCT site, {folder} AS folder FROM seed WHERE crawl_id = %(crawl)s"
    folders: defaultdict[str, list[str]] = defaultdict(list)
    for row in await database.rows(query, {"crawl": crawl.id}):
        folders[row.site].append(row.folder)
    return Seeds(dict(folders), crawl.named_origins)


async def seed_urls(database: Database, crawl_id: int) -> AsyncIterator[tuple[str, bool]]:
    """Each seed as it was given, and whether it was named as an argument."""
    query = f"""
        SELECT number, url, named FROM seed WHERE crawl_id = %(crawl)s AND number > %(after)s
        ORDER BY number LIMIT {SEEDS_AT_ONCE}
    """
    after = 0
    while rows := await database.rows(query, {"crawl": crawl_id, "after": after}):
        after = rows[-1].number
        for row in rows:
            yield row.url, row.named


async def set_state(
    database: Database,
    crawl_id: int,
    state: State,
    *,
    only_from: Sequence[State],
    stop_reason: StopReason | None = None,
    error: str | None = None,
    revision: int | None = None,
    changes: dict[str, Any] | None = None,
    also: Sequence[Statement] = (),
) -> CrawlRow | None:
    """None if the crawl was in another state, or has changed since `revision`."""
    params = {
        "crawl": crawl_id,
        "state": str(state),
        "from": list(map(str, only_from)),
        "stop_reason": stop_reason and str(stop_reason),
        "error": error,
        "revision": revision,
        "changes": as_json(changes or {}),
    }
    _, rows, *_ = await database.atomically(locking(crawl_id), (_SET_STATE, params), *also)
    return _as_crawl(rows[0]) if rows else None


async def first_seed(database: Database, crawl_id: int) -> str:
    query = "SELECT url FROM seed WHERE crawl_id = %(crawl)s AND number = 1"
    return str(await database.value(query, {"crawl": crawl_id}))
