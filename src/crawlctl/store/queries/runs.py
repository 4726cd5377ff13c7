"""Schedules, and the crawls that workflows begin."""

from typing import NamedTuple

from sqlalchemy import (
    Delete,
    Double,
    Insert,
    Integer,
    Text,
    and_,
    any_,
    delete,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from crawlctl.rules.arguments import RUNS
from crawlctl.rules.errors import CrawlNotFound
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.requests import Spider
from crawlctl.rules.states import State
from crawlctl.store.database import Database, Statement
from crawlctl.store.expressions import CRAWL, array_of, has_row, total
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue.locks import locking
from crawlctl.store.schema.tables import counts, crawl, run, schedule

_WORKFLOW_RUN = param("workflow_run", Text)


@scalar(int)
def _add_schedule() -> Insert:
    timing = param("every", Double), param("cron", Text), param("keep_runs", Integer)
    row = select(crawl.c.id, *timing, param("name", Text), param("source", Text)).where(
        crawl.c.id == CRAWL, crawl.c.state != State.DELETING
    )
    return (
        insert(schedule)
        .from_select(
            ["crawl_id", "every", "cron", "keep_runs", "spider_name", "spider_source"], row
        )
        .on_conflict_do_nothing()
        .returning(schedule.c.crawl_id)
    )


async def add_schedule(
    database: Database,
    crawl_id: int,
    every: float | None,
    cron: str | None,
    keep_runs: int | None,
    spider: Spider | None = None,
) -> bool:
    """False if the crawl has one already, or is being deleted."""
    name, source = spider or (None, None)
    adding = _add_schedule.bound(
        crawl=crawl_id, every=every, cron=cron, keep_runs=keep_runs, name=name, source=source
    )
    _, added = await database.atomically(locking(crawl_id), adding)
    return bool(added)


@statement
def _remove_schedule() -> Delete:
    return delete(schedule).where(schedule.c.crawl_id == CRAWL)


async def remove_schedule(database: Database, crawl_id: int) -> None:
    await _remove_schedule.run(database, crawl=crawl_id)


class ScheduleRow(NamedTuple):
    name: str
    crawl_id: int
    every: float | None  # it has either this or `cron`
    cron: str | None
    keep_runs: int | None


def _schedules() -> AnySelect:
    return select(crawl.c.name, *schedule.c[ScheduleRow._fields[1:]]).join_from(schedule, crawl)


@query(ScheduleRow)
def _schedule_of() -> AnySelect:
    return _schedules().where(schedule.c.crawl_id == CRAWL)


async def schedule_of(database: Database, crawl_id: int) -> ScheduleRow | None:
    return await _schedule_of.first(database, crawl=crawl_id)


@query(Spider)
def _own_spider() -> AnySelect:
    name, source = schedule.c.spider_name, schedule.c.spider_source
    return select(name.label("name"), source.label("source")).where(
        schedule.c.crawl_id == CRAWL, name.is_not(None)
    )


async def own_spider(database: Database, crawl_id: int) -> Spider | None:
    """The one that a schedule was given in place of its crawl's."""
    return await _own_spider.first(database, crawl=crawl_id)


@query(ScheduleRow)
def _every_schedule() -> AnySelect:
    return _schedules().order_by(crawl.c.name)


async def schedules(database: Database) -> list[ScheduleRow]:
    return await _every_schedule.all(database)


class RunRow(NamedTuple):
    id: int
    name: str
    state: str
    is_complete: bool
    has_schedule: bool


@query(RunRow)
def _series() -> AnySelect:
    # A crawl that met an outage finishes too, with little but dead letters.
    fetched = total(func.sum(counts.c.urls).filter(counts.c.outcome == Outcome.FETCHED))
    dead_letters = total(func.sum(counts.c.urls).filter(counts.c.dead_letter))
    mostly_fetched = select(fetched > dead_letters).where(counts.c.crawl_id == crawl.c.id)
    # One array of ids, because an OR with a subquery could not use the index.
    ids = func.array_append(array_of(select(run.c.crawl_id).where(run.c.repeats == CRAWL)), CRAWL)
    return (
        select(
            *crawl.c["id", "name", "state"],
            and_(crawl.c.state == State.FINISHED, mostly_fetched.scalar_subquery()).label(
                "is_complete"
            ),
            has_row(schedule, crawl_id=crawl.c.id).label("has_schedule"),
        )
        .where(crawl.c.id == any_(ids))
        .order_by(crawl.c.created_at.desc())
    )


async def series(database: Database, crawl_id: int) -> list[RunRow]:
    """A crawl's scheduled runs, newest first, and last the crawl itself."""
    return await _series.all(database, crawl=crawl_id)


async def complete(database: Database, crawl_id: int, name: str, which: str) -> int:
    """The id of the run that `which`, one of RUNS, stands for. The first run follows the crawl."""
    rows = await series(database, crawl_id)
    if all(row.id == crawl_id and not row.has_schedule for row in rows):
        raise CrawlNotFound(
            f"{name} has no schedule, so there is no {name}@{which}; use {name} itself, "
            f"or run `crawlctl schedule create {name}`."
        )
    ids = [row.id for row in rows if row.is_complete]
    if ids in ([], [crawl_id]):
        raise CrawlNotFound(
            f"The schedule of {name} has no complete run yet; use {name} itself until "
            "`crawlctl schedule list` shows one."
        )
    if RUNS.index(which) >= len(ids):
        raise CrawlNotFound(f"Nothing complete came before {name}@latest; wait for the next run.")
    return ids[RUNS.index(which)]


class BegunCrawl(NamedTuple):
    id: int
    name: str


@query(BegunCrawl)
def _begun_by() -> AnySelect:
    return (
        select(crawl.c.id, crawl.c.name)
        .join_from(run, crawl)
        .where(run.c.workflow_run == _WORKFLOW_RUN)
    )


async def begun_by(database: Database, workflow_run: str) -> BegunCrawl | None:
    return await _begun_by.first(database, workflow_run=workflow_run)


@scalar(int)
def _repeated_by() -> AnySelect:
    return select(run.c.repeats).where(run.c.crawl_id == CRAWL)


async def repeated_by(database: Database, crawl_id: int) -> int | None:
    """For a scheduled run, the id of the crawl that has the schedule."""
    return await _repeated_by.first(database, crawl=crawl_id)


@statement
def _record() -> Insert:
    return insert(run).values(
        crawl_id=CRAWL, workflow_run=_WORKFLOW_RUN, repeats=param("repeats", Integer)
    )


def recording(workflow_run: str, repeats: int | None, crawl_id: int) -> Statement:
    return _record.bound(crawl=crawl_id, workflow_run=workflow_run, repeats=repeats)
