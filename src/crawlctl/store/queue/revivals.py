"""Putting ended URLs back in the queue, for `resume` and `retry`. All need the crawl's lock."""

from collections.abc import Sequence

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Delete,
    LargeBinary,
    Update,
    and_,
    any_,
    case,
    delete,
    func,
    or_,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import array

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Database, Statement
from crawlctl.store.expressions import CLOCK, CRAWL, among
from crawlctl.store.query import AnySelect, param, scalar, statement
from crawlctl.store.schema.tables import UrlState, origin_queue, page, query_space, url


def _requeue(*which: ColumnElement[bool]) -> Update:
    return (
        update(url)
        .where(url.c.crawl_id == CRAWL, *which)
        .values(state=UrlState.QUEUED, outcome=Outcome.PENDING, seq=None, due_at=CLOCK)
        .values(reason=None, detail=None, status=None, bytes=None, dead_letter=False, tries=0)
    )


@statement
def _reset_queues() -> Update:
    """An origin that is still held says so again as soon as a batch asks for it."""
    queue = origin_queue.c
    return (
        update(origin_queue)
        .where(
            queue.crawl_id == CRAWL,
            or_(queue.due_at > func.now(), queue.failing_since.is_not(None)),
        )
        .values(due_at=func.now(), given_up=False, failures=0, doubt=0, failing_since=None)
    )


@statement
def _requeue_too_deep() -> Update:
    return _requeue(url.c.reason == Reason.MAX_DEPTH, url.c.depth <= param("depth", BigInteger))


@statement
def _requeue_too_large() -> Update:
    return _requeue(url.c.reason == Reason.BODY_TOO_LARGE)


@statement
def _reopen_query_spaces() -> Update:
    """Admit the shallowest of each path's left-out variants, as far as the new limit has room."""
    limit = param("limit", BigInteger)
    space_id = func.hashtextextended(func.split_part(url.c.url, "?", 1), url.c.crawl_id)
    place = func.row_number().over(partition_by=space_id, order_by=[url.c.depth, url.c.id])
    waiting = (
        select(url.c.id, space_id.label("space_id"), place.label("place"))
        .where(url.c.crawl_id == CRAWL, url.c.reason == Reason.TRAP_QUERY_SPACE)
        .cte("waiting")
    )
    admitted = (
        select(waiting)
        .join(query_space, query_space.c.id == waiting.c.space_id)
        .where(or_(limit == 0, query_space.c.variants + waiting.c.place <= limit))
        .cte("admitted")
    )
    added = (
        select(admitted.c.space_id, func.count().label("urls"))
        .group_by(admitted.c.space_id)
        .subquery()
    )
    counted = (
        update(query_space)
        .where(query_space.c.id == added.c.space_id)
        .values(variants=query_space.c.variants + added.c.urls)
        .cte("counted")
    )
    return _requeue(url.c.id.in_(select(admitted.c.id))).add_cte(counted)


def after_change(crawl_id: int, old: CrawlOptions, new: CrawlOptions) -> list[Statement]:
    """Revive what wider options now admit. Each URL is checked again when it is visited."""
    statements = [_reset_queues.bound(crawl=crawl_id)]
    if new.max_depth > old.max_depth:
        statements.append(_requeue_too_deep.bound(crawl=crawl_id, depth=new.max_depth))
    if new.max_page_size > old.max_page_size:
        statements.append(_requeue_too_large.bound(crawl=crawl_id))
    if new.max_query_variants != old.max_query_variants:
        statements.append(_reopen_query_spaces.bound(crawl=crawl_id, limit=new.max_query_variants))
    return statements


def _is_retriable() -> ColumnElement[bool]:
    keys = param("keys", ARRAY(LargeBinary))
    has_failed = url.c.outcome.not_in([Outcome.PENDING, Outcome.FETCHED, Outcome.SKIPPED])
    return case(
        (keys.is_(None), url.c.dead_letter), else_=and_(url.c.key == any_(keys), has_failed)
    )


@statement
def _forget_answers() -> Delete:
    """Only a page on which a spider failed has a body; see `kept_bodies`."""
    failed = select(url.c.id).where(url.c.crawl_id == CRAWL, _is_retriable())
    return delete(page).where(page.c.url_id.in_(failed))


@statement
def _requeue_failed() -> Update:
    return _requeue(_is_retriable())


def retrying(crawl_id: int, keys: Sequence[bytes] | None) -> list[Statement]:
    """Requeue these failed URLs, or every dead letter."""
    steps = _forget_answers, _requeue_failed, _reset_queues
    return [step.bound(crawl=crawl_id, keys=keys) for step in steps]


@scalar(bytes)
def _kept_bodies() -> AnySelect:
    failed = select(url.c.id).where(url.c.crawl_id == CRAWL, _is_retriable())
    hashes = func.unnest(array([page.c.sha256, page.c.rendered_sha256]))
    return select(hashes).where(among(page.c.url_id, failed), page.c.has_body)


async def kept_bodies(
    database: Database, crawl_id: int, keys: Sequence[bytes] | None
) -> list[bytes]:
    """Those that `retrying` may leave without a page."""
    return list(filter(None, await _kept_bodies.all(database, crawl=crawl_id, keys=keys)))


@scalar(int)
def _count_retriable() -> AnySelect:
    return select(func.count()).where(url.c.crawl_id == CRAWL, _is_retriable())


async def retriable(database: Database, crawl_id: int, keys: Sequence[bytes] | None) -> int:
    return await _count_retriable.one(database, crawl=crawl_id, keys=keys)
