"""Crawl rows: creating one with its seeds, reading it, and writing commands to it."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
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

from crawlctl.rules.arguments import first_free, split_run
from crawlctl.rules.errors import CrawlNotFound, NameInUse
from crawlctl.rules.options import CrawlOptions, stored_options
from crawlctl.rules.requests import Spider
from crawlctl.rules.states import State, StopReason
from crawlctl.store.database import (
    Connection,
    CrawlChanged,
    Database,
    Statement,
    as_json,
    pipelined,
    repeated_on_conflict,
)
from crawlctl.store.expressions import CLOCK, CRAWL, has_row, running_seconds
from crawlctl.store.queries import runs, seeds, spiders
from crawlctl.store.queries.seeds import Seed
from crawlctl.store.queries.timeouts import lift_timeouts
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue import discoveries
from crawlctl.store.records import CrawlRow
from crawlctl.store.schema.tables import crawl, inbox, schedule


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
    body_folder: str | None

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


async def by_id(database: Database | Connection, crawl_id: int) -> CrawlRow | None:
    row = await _by_id.first(database, crawl=crawl_id)
    return row.parsed() if row else None


@query(_StoredCrawl)
def _by_name() -> AnySelect:
    return select(*_COLUMNS).where(crawl.c.name == param("name", Text))


async def by_name(database: Database, name: str) -> CrawlRow:
    """The name may also stand for a schedule's run, as `docs@latest` does."""
    stem, which = split_run(name)
    row = await _by_name.first(database, name=stem) if stem.isprintable() else None
    if row and which:
        row = await _by_id.first(database, crawl=await runs.complete(database, row.id, stem, which))
    if not row:
        raise CrawlNotFound(f"There is no crawl named {stem!r}; `crawlctl status` lists them all.")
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
            body_folder=param("folder", Text),
        )
        .on_conflict_do_nothing(index_elements=[crawl.c.name])
        .returning(crawl.c.id)
    )


@statement
def _begin() -> Update:
    """The clock starts once the seeds are in, however long they took."""
    return update(crawl).where(crawl.c.id == CRAWL).values(clocked_at=CLOCK)


async def create(
    database: Database,
    name: str,
    options: CrawlOptions,
    given: Iterable[Seed],
    previous_id: int | None = None,
    also: Callable[[int], Statement] | None = None,
    *,
    spider: Spider | None = None,
    may_number: bool = False,
    on_stored: Callable[[int], None],
    body_folder: str | None = None,
) -> int:
    """Write the crawl and all its seeds in one transaction, with what `also` makes of its id.

    With `may_number`, a name that is in use gets the first free number.
    """
    row = {
        "name": name,
        "options": as_json(options),
        "previous": previous_id,
        "folder": body_folder,
    }
    async with database.transaction() as connection:
        await lift_timeouts.run(connection)
        while (crawl_id := await _create.first(connection, **row)) is None:
            if not may_number:
                raise NameInUse(
                    f"A crawl named {name!r} exists; see it with `crawlctl status {name}`, "
                    f"go on with `crawlctl resume {name}`, or choose another --name."
                )
            row["name"] = first_free(name, set(await _names.all(connection, prefix=name)))
        await seeds.add_first(connection, crawl_id, given, on_stored)
        await _begin.run(connection, crawl=crawl_id)
        if spider:
            await connection.execute(*spiders.saving(crawl_id, spider))
        if also:
            await connection.execute(*also(crawl_id))
    return crawl_id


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


def setting_state(
    crawl_id: int,
    state: State,
    only_from: Sequence[State],
    stop_reason: StopReason | None = None,
    error: str | None = None,
    changes: dict[str, Any] | None = None,
) -> Statement:
    """Needs the crawl's lock."""
    return _set_state.bound(
        crawl=crawl_id,
        state=str(state),
        only_from=list(map(str, only_from)),
        stop_reason=stop_reason and str(stop_reason),
        error=error,
        changes=as_json(changes or {}),
    )


@statement
def _revise() -> Update:
    options = crawl.c.options.concat(param("changes", JSONB))
    return (
        update(crawl)
        .where(crawl.c.id == CRAWL)
        .values(revision=crawl.c.revision + 1, options=options)
    )


def revising(crawl_id: int, changes: dict[str, Any] | None = None) -> Statement:
    """Has its batches read the crawl again. Needs the crawl's lock."""
    return _revise.bound(crawl=crawl_id, changes=as_json(changes or {}))


@asynccontextmanager
async def locked(database: Database, crawl_id: int) -> AsyncIterator[tuple[Connection, CrawlRow]]:
    """A transaction that has the crawl alone, with its inbox emptied, and the crawl as it is."""
    async with database.transaction() as connection:
        await lift_timeouts.run(connection)
        await _lock_unchanged.run(connection, crawl=crawl_id, revision=None)
        row = await _by_id.first(connection, crawl=crawl_id)
        if row is None or row.state == State.DELETING:
            raise CrawlNotFound("The crawl has been deleted.")
        current = row.parsed()
        await discoveries.empty_inbox(connection, crawl_id, current.options)
        yield connection, current


@scalar(bool)
def _has_inbox() -> AnySelect:
    return select(has_row(inbox, crawl_id=CRAWL))


@repeated_on_conflict
async def empty_inbox(database: Database, crawl_id: int) -> None:
    """For when no batch may be left to do it."""
    if not await _has_inbox.one(database, crawl=crawl_id):
        return
    with suppress(CrawlNotFound):
        async with locked(database, crawl_id):
            pass


@repeated_on_conflict
async def resume(
    database: Database, seen: CrawlRow, changes: dict[str, Any], also: Sequence[Statement]
) -> bool:
    """False, with nothing changed, if a command has come since the crawl was `seen`."""
    async with locked(database, seen.id) as (connection, row):
        if is_unchanged := row.revision == seen.revision:
            running = setting_state(row.id, State.RUNNING, [row.state], changes=changes)
            await pipelined(connection, running, *also)
    return is_unchanged


@repeated_on_conflict
async def change_options(
    database: Database, crawl_id: int, changes: Callable[[CrawlOptions], dict[str, Any]]
) -> None:
    async with locked(database, crawl_id) as (connection, row):
        await connection.execute(*revising(crawl_id, changes(row.options)))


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
    setting = setting_state(crawl_id, state, only_from, stop_reason, error, changes)
    locking = _lock_unchanged.bound(crawl=crawl_id, revision=revision)
    try:
        _, rows, *_ = await database.atomically(locking, setting, *also)
    except CrawlChanged:
        return None
    return _StoredCrawl(*rows[0]).parsed() if rows else None
