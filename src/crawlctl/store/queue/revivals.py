"""Putting ended URLs back in the queue, for `resume` and `retry`. All need the crawl's lock."""

from collections.abc import Sequence

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Delete,
    Insert,
    LargeBinary,
    Select,
    Update,
    and_,
    any_,
    case,
    delete,
    func,
    literal,
    or_,
    select,
    union,
    update,
)
from sqlalchemy.dialects.postgresql import array, insert

from crawlctl.rules.access.credentials import Credentials
from crawlctl.rules.admission import TOO_DEEP, UrlKind
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Database, Statement
from crawlctl.store.expressions import CLOCK, CRAWL, among, array_of, value_of
from crawlctl.store.query import AnySelect, param, scalar, statement
from crawlctl.store.schema.tables import UrlState, exchange, origin_queue, page, query_space, url


def requeue(*which: ColumnElement[bool]) -> Update:
    return (
        update(url)
        .where(url.c.crawl_id == CRAWL, *which)
        .values(state=UrlState.QUEUED, outcome=Outcome.PENDING, seq=None, due_at=CLOCK)
        .values(reason=None, detail=None, status=None, bytes=None, dead_letter=False, tries=0)
    )


def _space_id() -> ColumnElement[int]:
    without_queries = func.regexp_replace(url.c.url, "[?][^#]*", "", "g")  # a route has its own
    return func.hashtextextended(without_queries, url.c.crawl_id)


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
    return requeue(url.c.reason == Reason.MAX_DEPTH, url.c.depth <= param("depth", BigInteger))


@statement
def _requeue_too_large() -> Update:
    return requeue(url.c.reason == Reason.BODY_TOO_LARGE)


@statement
def _reopen_query_spaces() -> Update:
    """Admit the shallowest of each path's left-out variants, as far as the new limit has room."""
    limit = param("limit", BigInteger)
    space_id = _space_id()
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
    return requeue(url.c.id.in_(select(admitted.c.id))).add_cte(counted)


def _is_unsafe() -> ColumnElement[bool]:
    return and_(url.c.crawl_id == CRAWL, url.c.reason == Reason.UNSAFE_LINK)


def _is_unsafe_variant() -> ColumnElement[bool]:
    has_query = func.strpos(url.c.url, "?") > 0
    return and_(_is_unsafe(), has_query, url.c.depth > 0)


@statement
def _mark_unsafe_too_deep() -> Update:
    is_too_deep = url.c.depth > param("depth", BigInteger), url.c.kind != UrlKind.LINK_CHECK
    marked = update(url).where(_is_unsafe(), *is_too_deep)
    return marked.values(reason=TOO_DEEP.reason, detail=TOO_DEEP.detail)


@statement
def _open_unsafe_query_spaces() -> Insert:
    spaces = select(_space_id(), url.c.crawl_id, literal(0)).where(_is_unsafe_variant())
    opened = insert(query_space).from_select(["id", "crawl_id", "variants"], spaces)
    return opened.on_conflict_do_nothing()


@statement
def _mark_unsafe_variants() -> Update:
    marked = update(url).where(_is_unsafe_variant())
    detail = "Its path has reached --max-query-variants."
    return marked.values(reason=Reason.TRAP_QUERY_SPACE, detail=detail)


@statement
def _requeue_unsafe() -> Update:
    return requeue(_is_unsafe())


def _allowing_unsafe(crawl_id: int, options: CrawlOptions) -> list[Statement]:
    """Unsafe links were refused before the limits on depth and on queries had their say."""
    statements = [_mark_unsafe_too_deep.bound(crawl=crawl_id, depth=options.max_depth)]
    if limit := options.max_query_variants:
        statements += [
            _open_unsafe_query_spaces.bound(crawl=crawl_id),
            _mark_unsafe_variants.bound(crawl=crawl_id),
            _reopen_query_spaces.bound(crawl=crawl_id, limit=limit),
        ]
    return [*statements, _requeue_unsafe.bound(crawl=crawl_id)]


def _may_avoid_actions(options: CrawlOptions) -> bool:
    """Whether a spider logs in is not among the options."""
    may_log_in = bool(options.spider) or Credentials(options).is_present
    return may_log_in and not options.allow_unsafe_links


def after_change(crawl_id: int, old: CrawlOptions, new: CrawlOptions) -> list[Statement]:
    """Revive what wider options now admit. Each URL is checked again when it is visited."""
    statements = [_reset_queues.bound(crawl=crawl_id)]
    if new.max_depth > old.max_depth:
        statements.append(_requeue_too_deep.bound(crawl=crawl_id, depth=new.max_depth))
    if new.max_page_size > old.max_page_size:
        statements.append(_requeue_too_large.bound(crawl=crawl_id))
    if new.max_query_variants != old.max_query_variants:
        statements.append(_reopen_query_spaces.bound(crawl=crawl_id, limit=new.max_query_variants))
    if _may_avoid_actions(old) and not _may_avoid_actions(new):
        statements += _allowing_unsafe(crawl_id, new)
    return statements


def _is_retriable() -> ColumnElement[bool]:
    keys = param("keys", ARRAY(LargeBinary))
    has_failed = url.c.outcome.not_in([Outcome.PENDING, Outcome.FETCHED, Outcome.SKIPPED])
    return case(
        (keys.is_(None), url.c.dead_letter), else_=and_(url.c.key == any_(keys), has_failed)
    )


def _retriable_ids() -> Select[int]:
    return select(url.c.id).where(url.c.crawl_id == CRAWL, _is_retriable()).correlate(None)


def _failed_exchanges() -> Select[bytes]:
    return select(func.unnest(page.c.exchanges)).where(among(page.c.url_id, _retriable_ids()))


@statement
def _forget_exchanges() -> Delete:
    """But for those that another page has too."""
    of_others = select(func.unnest(value_of(page.c.exchanges, url_id=url.c.id))).where(
        url.c.crawl_id == CRAWL, ~_is_retriable(), _failed_exchanges().exists()
    )
    unused = array_of(_failed_exchanges().except_(of_others))
    return delete(exchange).where(exchange.c.crawl_id == CRAWL, exchange.c.key == any_(unused))


@statement
def _forget_answers() -> Delete:
    """Only a page on which a spider failed has a body; see `kept_bodies`."""
    return delete(page).where(page.c.url_id.in_(_retriable_ids()))


@statement
def _requeue_failed() -> Update:
    return requeue(_is_retriable())


def retrying(crawl_id: int, keys: Sequence[bytes] | None) -> list[Statement]:
    """Requeue these failed URLs, or every dead letter."""
    steps = _forget_exchanges, _forget_answers, _requeue_failed, _reset_queues
    return [step.bound(crawl=crawl_id, keys=keys) for step in steps]


@scalar(bytes)
def _kept_bodies() -> CompoundSelect[bytes]:
    hashes = func.unnest(array([page.c.sha256, page.c.rendered_sha256]))
    return union(
        select(hashes).where(among(page.c.url_id, _retriable_ids()), page.c.has_body),
        select(exchange.c.sha256).where(
            exchange.c.crawl_id == CRAWL, among(exchange.c.key, _failed_exchanges())
        ),
    )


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
