"""Crawl rows: creating one with its seeds, reading it, and writing commands to it."""

import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    Boolean,
    Insert,
    Integer,
    Text,
    Update,
    any_,
    case,
    func,
    null,
    or_,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB, array, insert

from crawlctl.rules.arguments import first_free
from crawlctl.rules.errors import CrawlNotFound, NameInUse
from crawlctl.rules.options import CrawlOptions, stored_options
from crawlctl.rules.scope import Seeds, folder_of, site_of
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Connection, CrawlChanged, Database, Statement, as_json
from crawlctl.store.expressions import AFTER, CLOCK, CRAWL, has_row, running_seconds
from crawlctl.store.queries.timeouts import lift_timeouts
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue import frontier
from crawlctl.store.records import CrawlRow, DiscoveredUrl
from crawlctl.store.schema.tables import crawl, schedule, seed

SEEDS_AT_ONCE = 10_000

_COPY_SEEDS = "COPY seed (crawl_id, number, url, named, site, folder) FROM STDIN"


class Seed(NamedTuple):
    url: str
    named: bool
    discovered: DiscoveredUrl


class _StoredCrawl(NamedTuple):
    id: int
    name: str
    options: dict[str, Any]
    named_origins: list[str]
    state: str
    stop_reason: str | None
    error: str | None
    revision: int
    created_at: datetime
    finished_at: datetime | None
    previous_id: int | None

    def parsed(self) -> CrawlRow:
        parsed: dict[str, Any] = {
            "options": stored_options(self.options),
            "state": State(self.state),
            "stop_reason": self.stop_reason and StopReason(self.stop_reason),
        }
        return CrawlRow(**self._asdict() | parsed)


_COLUMNS = crawl.c[_StoredCrawl._fields]


@query(_StoredCrawl)
def _by_id() -> AnySelect:
    return select(*_COLUMNS).where(crawl.c.id == CRAWL)


async def by_id(database: Database, crawl_id: int) -> CrawlRow | None:
    row = await _by_id.first(database, crawl=crawl_id)
    return row.parsed() if row else None


@query(_StoredCrawl)
def _by_name() -> AnySelect:
    return select(*_COLUMNS).where(crawl.c.name == param("name", Text))


async def by_name(database: Database, name: str) -> CrawlRow:
    if not (row := await _by_name.first(database, name=name) if name.isprintable() else None):
        raise CrawlNotFound(f"There is no crawl named {name!r}; `crawlctl status` lists them all.")
    return row.parsed()


@query(_StoredCrawl)
def _every() -> AnySelect:
    return select(*_COLUMNS).order_by(crawl.c.created_at)


async def every(database: Database) -> list[CrawlRow]:
    return [row.parsed() for row in await _every.all(database)]


@scalar(str)
def _names() -> AnySelect:
    return select(crawl.c.name).where(func.starts_with(crawl.c.name, param("prefix", Text)))


async def names_starting(database: Database, prefix: str) -> set[str]:
    return set(await _names.all(database, prefix=prefix))


@scalar(int)
def _create() -> Insert:
    return (
        insert(crawl)
        .values(
            name=param("name", Text),
            options=param("options", JSONB),
            named_origins=array([], type_=Text),
            previous_id=param("previous", Integer),
        )
        .on_conflict_do_nothing(index_elements=[crawl.c.name])
        .returning(crawl.c.id)
    )


@statement
def _begin() -> Update:
    """The clock starts once the seeds are in, however long they took."""
    origins = param("origins", ARRAY(Text))
    return update(crawl).where(crawl.c.id == CRAWL).values(named_origins=origins, clocked_at=CLOCK)


async def create(
    database: Database,
    name: str,
    options: CrawlOptions,
    seeds: Iterable[Seed],
    previous_id: int | None = None,
    also: Callable[[int], Statement] | None = None,
    *,
    may_number: bool = False,
) -> int:
    """Write the crawl and all its seeds in one transaction, with what `also` makes of its id.

    With `may_number`, a name that is in use gets the first free number.
    """
    row = {"name": name, "options": as_json(options), "previous": previous_id}
    async with database.transaction() as connection:
        await lift_timeouts.run(connection)
        while (crawl_id := await _create.first(connection, **row)) is None:
            if not may_number:
                raise NameInUse(
                    f"A crawl named {name!r} exists; see it with `crawlctl status {name}`, "
                    f"go on with `crawlctl resume {name}`, or choose another --name."
                )
            row["name"] = first_free(name, set(await _names.all(connection, prefix=name)))
        # A plan that is made while `url` is empty would scan it for each of a million seeds.
        await connection.execute("SET LOCAL enable_seqscan = off")
        named_origins = await _add_seeds(connection, crawl_id, iter(seeds))
        await _begin.run(connection, crawl=crawl_id, origins=sorted(named_origins))
        if also:
            await connection.execute(*also(crawl_id))
    return crawl_id


async def _add_seeds(connection: Connection, crawl_id: int, seeds: Iterator[Seed]) -> set[str]:
    named_origins: set[str] = set()
    numbers = itertools.count(1)
    while chunk := list(itertools.islice(seeds, SEEDS_AT_ONCE)):
        distinct: dict[bytes, DiscoveredUrl] = {}
        async with connection.cursor().copy(_COPY_SEEDS) as copy:
            for given, named, found in chunk:
                site, folder = site_of(found.url), folder_of(found.url)
                await copy.write_row((crawl_id, next(numbers), given, named, site, folder))
                distinct.setdefault(found.key, found)
                if named:
                    named_origins.add(origin_of(found.url))
        await connection.execute(*frontier.adding(crawl_id, list(distinct.values()), 0))
    return named_origins


class _Folder(NamedTuple):
    site: str
    folder: str


@query(_Folder)
def _folders() -> AnySelect:
    folder = case((param("same_path", Boolean), seed.c.folder), else_="/")
    return select(seed.c.site, folder.label("folder")).where(seed.c.crawl_id == CRAWL).distinct()


async def seeds_of(database: Database, crawl: CrawlRow) -> Seeds:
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


async def given_seeds(database: Database, crawl_id: int) -> AsyncIterator[GivenSeed]:
    after = 0
    while rows := await _given_seeds.all(database, crawl=crawl_id, after=after):
        after = rows[-1].number
        for row in rows:
            yield row


@scalar(str)
def _first_seed() -> AnySelect:
    return select(seed.c.url).where(seed.c.crawl_id == CRAWL, seed.c.number == 1)


async def first_seed(database: Database, crawl_id: int) -> str:
    if (first := await _first_seed.first(database, crawl=crawl_id)) is None:
        raise CrawlNotFound("The crawl has been deleted.")
    return first


@statement
def _lock_unchanged() -> AnySelect:
    """Raises CrawlChanged, unless the revision is the crawl's or NULL."""
    return select(func.enter_crawl(CRAWL, null(), param("revision", Integer)))


@query(_StoredCrawl)
def _set_state() -> Update:
    state = param("state", Text)
    return (
        update(crawl)
        .where(
            crawl.c.id == CRAWL,
            crawl.c.state == any_(param("only_from", ARRAY(Text))),
            or_(state != State.DELETING, ~has_row(schedule, crawl_id=crawl.c.id)),
        )
        .values(
            state=state,
            stop_reason=param("stop_reason", Text),
            error=param("error", Text),
            revision=crawl.c.revision + 1,
            run_seconds=running_seconds(),
            clocked_at=CLOCK,
            finished_at=case((state.not_in([State.RUNNING, State.PAUSED]), CLOCK)),
            options=crawl.c.options.concat(param("changes", JSONB)),
        )
        .returning(*_COLUMNS)
    )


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
    """None if the crawl was in another state, or has changed since `revision`.

    None too for `deleting`, if it has a schedule. `also` runs only on that same `revision`.
    """
    setting = _set_state.bound(
        crawl=crawl_id,
        state=str(state),
        only_from=list(map(str, only_from)),
        stop_reason=stop_reason and str(stop_reason),
        error=error,
        changes=as_json(changes or {}),
    )
    locking = _lock_unchanged.bound(crawl=crawl_id, revision=revision)
    try:
        _, rows, *_ = await database.atomically(locking, setting, *also)
    except CrawlChanged:
        return None
    return _StoredCrawl(*rows[0]).parsed() if rows else None
