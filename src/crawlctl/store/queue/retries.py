"""URLs that wait for a retry, and origins that were given up.

Most go back into their origin's queue when they are due. A few get a retry_page each.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    ColumnElement,
    Integer,
    Subquery,
    Update,
    all_,
    and_,
    any_,
    case,
    exists,
    func,
    or_,
    select,
    true,
    union_all,
    update,
)

from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Database, Statement
from crawlctl.store.expressions import CLOCK, CRAWL, among, seconds, total, value_of
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.queue.locks import sharing
from crawlctl.store.schema.tables import (
    UrlState,
    attempt,
    counts,
    crawl,
    origin_queue,
    url,
    url_seq,
)

RETRIES_PER_ORIGIN = 32
REQUEUED_AT_ONCE = 5000
ABANDONED_AT_ONCE = 20_000
GIVES_WAY_FOR = timedelta(minutes=5)

# It follows from the other tests on a queue, and is there for the partial index that it has.
_FAILING = and_(origin_queue.c.crawl_id == CRAWL, origin_queue.c.failing)
_RETRYING = and_(_FAILING, ~origin_queue.c.given_up)
_GIVEN_UP = and_(_FAILING, origin_queue.c.given_up)


def _urls_in(state: UrlState) -> AnySelect:
    """Of the outer query's origin queue."""
    return (
        select(url.c.id)
        .where(url.c.queue_id == origin_queue.c.id, url.c.state == state)
        .correlate(origin_queue)
    )


def _retries(*, in_batch: bool) -> AnySelect:
    """Of the outer query's origin queue, oldest first."""
    return (
        _urls_in(UrlState.RETRYING)
        .add_columns(url.c.url, _due_at().label("due_at"))
        .where(url.c.retry_in_batch if in_batch else ~url.c.retry_in_batch)
        .order_by(url.c.id)
    )


def _due_at() -> ColumnElement[datetime]:
    """Some retries give way to first attempts.

    One that timed out would keep a connection from good pages. One on an origin that is down would
    spend its attempts on finding that out.
    """
    queue = origin_queue.c
    is_down = and_(queue.failures > 0, queue.good_url_id.is_not(None))
    has_others = or_(queue.queued > queue.owed, func.cardinality(queue.batch_ids) > 0)
    gives_way = and_(or_(url.c.reason == Reason.TIMEOUT, is_down), has_others, _has_pages_left())
    return func.greatest(
        case((gives_way, url.c.due_at + GIVES_WAY_FOR), else_=url.c.due_at), queue.due_at
    )


def _has_pages_left() -> ColumnElement[bool]:
    charged = select(total(func.sum(counts.c.urls))).filter_by(crawl_id=CRAWL, charged=True)
    limit = select(crawl.c.options["max_pages"].as_float()).where(crawl.c.id == CRAWL)
    return func.coalesce(charged.scalar_subquery() < limit.scalar_subquery(), True)


def _seconds_until(due_at: ColumnElement[datetime]) -> ColumnElement[float]:
    return func.greatest(0, seconds(due_at - CLOCK))


@statement
def _requeue() -> Update:
    """They stay charged, which puts them at the front."""
    due = _retries(in_batch=True).where(_due_at() <= CLOCK).limit(REQUEUED_AT_ONCE).lateral()
    batch_ids = origin_queue.c.batch_ids
    is_own = or_(func.cardinality(batch_ids) == 0, param("batch", BigInteger) == any_(batch_ids))
    own = select(due.c.id, due.c.url).join_from(origin_queue, due, true()).where(_RETRYING, is_own)
    ids = _with_sites_locked(own.limit(REQUEUED_AT_ONCE))
    return (
        update(url)
        .where(among(url.c.id, select(ids.c.id)), _state_now() == UrlState.RETRYING.value)
        .values(state=UrlState.QUEUED)
    )


def _with_sites_locked(urls: AnySelect) -> Subquery:
    """Less those whose site another transaction has."""
    rows = urls.subquery()
    return select(rows).where(func.try_site(rows.c.url, CRAWL, type_=Boolean)).subquery()


def _state_now() -> ColumnElement[str]:
    """Hidden from the planner, which would walk a partial index and not look up the ids."""
    return url.c.state.concat("")


def requeuing(crawl_id: int, batch_id: int | None = None) -> Statement:
    """In the origin queues that this batch has, or that none has."""
    return _requeue.bound(crawl=crawl_id, batch=batch_id)


@scalar(float)
def _next_in_batch() -> AnySelect:
    each = _retries(in_batch=True).lateral()
    due_in = _seconds_until(each.c.due_at)
    return select(func.min(due_in)).join_from(origin_queue, each, true()).where(_RETRYING)


async def next_in_batch(database: Database, crawl_id: int) -> float | None:
    """Seconds until a batch has a retry to make."""
    return await _next_in_batch.one(database, crawl=crawl_id)


async def requeue_due(database: Database, crawl_id: int) -> None:
    """Batches do this too, except those of 0.2.0 or earlier."""
    if await next_in_batch(database, crawl_id) == 0:
        await database.atomically(sharing(crawl_id), requeuing(crawl_id))


class RetryingUrl(NamedTuple):
    id: int
    url: str
    due_in: float


@query(RetryingUrl)
def _waiting() -> AnySelect:
    head = _retries(in_batch=False).limit(RETRIES_PER_ORIGIN).lateral()
    due_in = _seconds_until(head.c.due_at).label("due_in")
    return (
        select(head.c.id, head.c.url, due_in)
        .join_from(origin_queue, head, true())
        .where(_RETRYING, head.c.id != all_(param("busy", ARRAY(BigInteger))))
        .order_by(due_in, head.c.id)
        .limit(param("most", Integer))
    )


async def waiting(
    database: Database, crawl_id: int, busy: Collection[int], most: int
) -> list[RetryingUrl]:
    """The next URLs that need a retry_page, soonest first, less those that have one."""
    return await _waiting.all(database, crawl=crawl_id, busy=list(busy), most=most)


@scalar(bool)
def _any_to_abandon() -> AnySelect:
    return select(exists().where(_GIVEN_UP, origin_queue.c.queued + origin_queue.c.retrying > 0))


@statement
def _abandon() -> Update:
    """A URL that was tried keeps its own last failure; the others take their origin's."""
    queue = origin_queue.c
    # A union and not IN, since each state has a partial index of its own.
    pending = union_all(_urls_in(UrlState.QUEUED), _urls_in(UrlState.RETRYING)).lateral()
    detail = queue.origin + " was given up. " + queue.failure_detail
    doomed = _with_sites_locked(
        select(pending.c.id, queue.origin.label("url"))
        .add_columns(queue.failure_outcome.label("outcome"), detail.label("detail"))
        .join_from(origin_queue, pending, true())
        .where(_GIVEN_UP)
        .limit(ABANDONED_AT_ONCE)
    )
    was_tried = url.c.tries > 0
    last_outcome = value_of(attempt.c.outcome, url_id=url.c.id, number=url.c.attempts)
    return (
        update(url)
        .where(url.c.id == doomed.c.id)
        .where(_state_now().in_([UrlState.QUEUED.value, UrlState.RETRYING.value]))
        .values(
            state=UrlState.DONE,
            dead_letter=True,
            seq=url_seq.next_value(),
            outcome=func.coalesce(
                case((was_tried, last_outcome)),
                doomed.c.outcome,
                Outcome.HTTP_ERROR.value,  # the hold was another crawl's
            ),
            reason=case((was_tried, url.c.reason), else_=Reason.ORIGIN_GIVEN_UP.value),
            detail=case((was_tried, url.c.detail), else_=doomed.c.detail),
        )
    )


async def abandon_given_up(database: Database, crawl_id: int) -> bool:
    """Make dead letters of some URLs of origins that were given up. True if more are left."""
    if not await _any_to_abandon.one(database, crawl=crawl_id):
        return False
    await database.atomically(sharing(crawl_id), _abandon.bound(crawl=crawl_id))
    return await _any_to_abandon.one(database, crawl=crawl_id)
