"""What `status` reads. No query here grows with the number of URLs."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Boolean, Integer, Subquery, and_, case, cast, func, or_, select, true
from sqlalchemy.dialects.postgresql import distinct_on

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.rules.states import State
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import CRAWL, ENDED, LEFT_OUT, row_of, seconds, total, value_of
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.schema import tables
from crawlctl.store.schema.tables import attempt, crawl, origin, origin_queue, url

ORIGINS_SHOWN = 5
SEED_PROBLEMS_SHOWN = 3
SAMPLE = 5000

_HAS_PENDING = and_(origin_queue.c.crawl_id == CRAWL, origin_queue.c.pending > 0)


class Count(NamedTuple):
    """Of the URLs that are alike in the fields before `urls`."""

    state: str
    outcome: str
    reason: str  # empty for none
    status: int  # 0 for none
    charged: bool
    dead_letter: bool
    urls: int
    retries: int
    item_count: int


@query(Count)
def _counts() -> AnySelect:
    columns = tables.counts.c
    alike = columns["state", "outcome", "reason", "status", "charged", "dead_letter"]
    sums = (total(func.sum(columns[name])).label(name) for name in Count._fields[len(alike) :])
    return (
        select(*alike, *sums)
        .where(columns.crawl_id == CRAWL)
        .group_by(*alike)
        .having(func.sum(columns.urls) != 0)
    )


async def counts(source: Database | Connection, crawl_id: int) -> list[Count]:
    return await _counts.all(source, crawl=crawl_id)


class QueueHealth(NamedTuple):
    oldest_seconds: float | None  # since the oldest pending URL was found
    origins: int  # with pending URLs
    read_only: bool  # the database takes no writes


@query(QueueHealth)
def _queue() -> AnySelect:
    # The lowest id is the oldest, and is the first entry of the index url_pending.
    oldest = (
        select(seconds(func.now() - url.c.found_at))
        .where(url.c.crawl_id == CRAWL, url.c.outcome == Outcome.PENDING)
        .order_by(url.c.id)
        .limit(1)
    )
    read_only = or_(
        func.pg_is_in_recovery(), cast(func.current_setting("transaction_read_only"), Boolean)
    )
    return select(
        oldest.label("oldest_seconds"),
        select(func.count()).where(_HAS_PENDING).label("origins"),
        read_only.label("read_only"),
    )


async def queue(database: Database, crawl_id: int) -> QueueHealth:
    return await _queue.one(database, crawl=crawl_id)


@dataclass(frozen=True)
class SlowOrigin:
    origin: str
    requests: int
    mean_ms: int


@query(SlowOrigin)
def _slowest() -> AnySelect:
    queue = origin_queue.c
    mean_ms = cast(func.round(queue.total_ms / queue.requests), Integer).label("mean_ms")
    return (
        select(queue.origin, queue.requests, mean_ms)
        .where(queue.crawl_id == CRAWL, queue.requests > 0)
        .order_by(mean_ms.desc(), queue.origin)
        .limit(ORIGINS_SHOWN)
    )


async def slowest_origins(database: Database, crawl_id: int) -> list[SlowOrigin]:
    return await _slowest.all(database, crawl=crawl_id)


class HeldOriginRow(NamedTuple):
    origin: str
    pending: int
    hold_reason: str
    held_until: datetime
    all_pending: int  # on all held origins, with those that are not listed


@query(HeldOriginRow)
def _held() -> AnySelect:
    queue = origin_queue.c
    all_pending = total(func.sum(queue.pending).over()).label("all_pending")
    return (
        select(queue.origin, queue.pending, origin.c.hold_reason, origin.c.held_until, all_pending)
        .join_from(origin_queue, origin, origin.c.origin == queue.origin)
        .where(_HAS_PENDING, origin.c.held_until > func.now())
        .order_by(queue.pending.desc())
        .limit(ORIGINS_SHOWN)
    )


async def held_origins(database: Database, crawl_id: int) -> list[HeldOriginRow]:
    return await _held.all(database, crawl=crawl_id)


class AskedPace(NamedTuple):
    """The pace that one crawl asks for on an origin."""

    origin: str
    pending: int  # in the crawl whose status is read
    crawl: str
    delay: float
    per_origin: int
    crawl_delay: float
    capped_delay: float


@query(AskedPace)
def _busiest() -> AnySelect:
    own = (
        select(*origin_queue.c["id", "origin", "pending"])
        .where(_HAS_PENDING)
        .order_by(origin_queue.c.pending.desc())
        .limit(ORIGINS_SHOWN)
        .cte("busiest")
    )
    is_folder = crawl.c.options["folder_origin"].as_string() == own.c.origin
    queue = origin_queue.c
    return (
        select(
            own.c.origin,
            own.c.pending,
            crawl.c.name.label("crawl"),
            case((is_folder, 0.0), else_=crawl.c.options["delay"].as_float()).label("delay"),
            crawl.c.options["per_origin"].as_integer().label("per_origin"),
            queue.crawl_delay,
            func.least(queue.crawl_delay, MAX_CRAWL_DELAY).label("capped_delay"),
        )
        .join_from(own, origin_queue, queue.origin == own.c.origin)
        .join(crawl, crawl.c.id == queue.crawl_id)
        .where(or_(queue.id == own.c.id, and_(queue.pending > 0, crawl.c.state == State.RUNNING)))
        .order_by(own.c.pending.desc(), own.c.origin, queue.id != own.c.id)
    )


async def busiest_origins(database: Database, crawl_id: int) -> list[AskedPace]:
    """For each, a row for every running crawl that has a say in its pace, this crawl's first."""
    return await _busiest.all(database, crawl=crawl_id)


def first_ended() -> Subquery:
    """Filters go outside its LIMIT, so a search that finds nothing reads only this sample."""
    return select(url).where(ENDED).order_by(url.c.seq).limit(SAMPLE).subquery()


@dataclass(frozen=True)
class SeedProblem:
    url: str
    outcome: str
    reason: str | None
    detail: str | None


@query(SeedProblem)
def _seed_problems() -> AnySelect:
    first = first_ended().c
    failed = first.outcome.not_in([Outcome.FETCHED, Outcome.REDIRECTED])
    # With --check-links, a seed's off-site assets are link checks at depth 0 as well.
    seed_led_away = and_(
        value_of(url.c.kind, id=first.found_on) == UrlKind.PAGE,
        value_of(url.c.outcome, id=first.found_on) == Outcome.REDIRECTED,
    )
    return (
        select(first.url, first.outcome, first.reason, first.detail)
        .where(first.depth == 0, first.kind.not_in([UrlKind.SITEMAP, UrlKind.ASSET]))
        .where(case((first.kind == UrlKind.LINK_CHECK, seed_led_away), else_=failed))
        .order_by(first.seq)
        .limit(SEED_PROBLEMS_SHOWN)
    )


async def seed_problems(source: Database | Connection, crawl_id: int) -> list[SeedProblem]:
    return await _seed_problems.all(source, crawl=crawl_id)


class _Example(NamedTuple):
    reason: str
    url: str


@query(_Example)
def _left_out_examples() -> AnySelect:
    first = first_ended().c
    return (
        select(first.reason, first.url)
        .ext(distinct_on(first.reason))
        .where(first.outcome.in_(LEFT_OUT))
        .order_by(first.reason, first.seq)
    )


async def left_out_examples(source: Database | Connection, crawl_id: int) -> dict[str, str]:
    return dict(await _left_out_examples.all(source, crawl=crawl_id))


@scalar(str)
def _moved_folders() -> AnySelect:
    first = first_ended().c
    return select(first.folder).where(first.folder.is_not(None)).distinct()


async def moved_folders(database: Database, crawl_id: int) -> list[str]:
    return await _moved_folders.all(database, crawl=crawl_id)


class RequestedUrl(NamedTuple):
    url: str
    outcome: str
    status: int | None
    seconds_ago: float  # since its last attempt ended


@query(RequestedUrl)
def _last_requested() -> AnySelect:
    # As in first_ended, the filter is outside the LIMIT: skipped URLs may be millions in a row.
    last = select(url).where(ENDED).order_by(url.c.seq.desc()).limit(SAMPLE).subquery()
    # The join leaves out what ended with no request, as on an origin that was given up.
    tried = row_of(attempt, url_id=last.c.id, number=last.c.attempts)
    ago = seconds(func.now() - tried.c.started_at) - tried.c.elapsed_ms * 0.001
    return (
        select(*last.c["url", "outcome", "status"], ago.label("seconds_ago"))
        .join_from(last, tried, true())
        .where(last.c.outcome.not_in(LEFT_OUT))
        .order_by(last.c.seq.desc())
        .limit(param("most", Integer))
    )


async def last_requested(database: Database, crawl_id: int, most: int) -> list[RequestedUrl]:
    """The latest first, from among the last `SAMPLE` URLs that have ended."""
    return await _last_requested.all(database, crawl=crawl_id, most=most)
