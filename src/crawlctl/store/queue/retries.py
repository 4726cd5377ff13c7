"""URLs that wait for a retry, and origins that were given up."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Integer,
    Update,
    all_,
    and_,
    case,
    exists,
    func,
    select,
    true,
    union_all,
    update,
)

from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Database
from crawlctl.store.expressions import CLOCK, CRAWL, seconds, value_of
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.queue.batches import locking
from crawlctl.store.schema.tables import UrlState, attempt, origin_queue, url, url_seq

RETRIES_PER_ORIGIN = 32
ABANDONED_AT_ONCE = 20_000

# It follows from the other tests on a queue, and is there for the partial index that it has.
_FAILING = and_(origin_queue.c.crawl_id == CRAWL, origin_queue.c.failing)
_GIVEN_UP = and_(_FAILING, origin_queue.c.given_up)


def _urls_in(state: UrlState) -> AnySelect:
    """Of the outer query's origin queue."""
    return (
        select(url.c.id, url.c.url, url.c.due_at)
        .where(url.c.queue_id == origin_queue.c.id, url.c.state == state)
        .correlate(origin_queue)
    )


class RetryingUrl(NamedTuple):
    id: int
    url: str
    due_in: float


@query(RetryingUrl)
def _waiting() -> AnySelect:
    # Only the head of each queue is read, however many URLs of one origin have failed.
    head = _urls_in(UrlState.RETRYING).order_by(url.c.id).limit(RETRIES_PER_ORIGIN).lateral()
    due_at = func.greatest(head.c.due_at, origin_queue.c.due_at)
    due_in = func.greatest(0, seconds(due_at - CLOCK)).label("due_in")
    return (
        select(head.c.id, head.c.url, due_in)
        .join_from(origin_queue, head, true())
        .where(
            _FAILING, ~origin_queue.c.given_up, head.c.id != all_(param("busy", ARRAY(BigInteger)))
        )
        .order_by(due_in, head.c.id)
        .limit(param("most", Integer))
    )


async def waiting(
    database: Database, crawl_id: int, busy: Collection[int], most: int
) -> list[RetryingUrl]:
    """The next URLs to retry, soonest first, less those that are being retried."""
    return await _waiting.all(database, crawl=crawl_id, busy=list(busy), most=most)


@scalar(bool)
def _any_given_up() -> AnySelect:
    return select(exists().where(_GIVEN_UP))


@scalar(int)
def _abandon() -> Update:
    """A URL that was tried keeps its own last failure; the others take their origin's."""
    queue = origin_queue.c
    # A union and not IN, since each state has a partial index of its own.
    pending = union_all(_urls_in(UrlState.QUEUED), _urls_in(UrlState.RETRYING)).lateral()
    detail = queue.origin + " was given up. " + queue.failure_detail
    doomed = (
        select(pending.c.id, queue.failure_outcome.label("outcome"), detail.label("detail"))
        .join_from(origin_queue, pending, true())
        .where(_GIVEN_UP)
        .limit(ABANDONED_AT_ONCE)
        .cte("doomed")
    )
    was_tried = url.c.tries > 0
    last_outcome = value_of(attempt.c.outcome, url_id=url.c.id, number=url.c.attempts)
    return (
        update(url)
        .where(url.c.id == doomed.c.id)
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
        .returning(url.c.id)
    )


async def abandon_given_up(database: Database, crawl_id: int) -> bool:
    """Make dead letters of some URLs of origins that were given up. True if more are left."""
    if not await _any_given_up.one(database, crawl=crawl_id):
        return False
    _, abandoned = await database.atomically(locking(crawl_id), _abandon.bound(crawl=crawl_id))
    return len(abandoned) == ABANDONED_AT_ONCE
