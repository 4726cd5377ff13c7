"""Reading two crawls side by side."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    FromClause,
    Integer,
    LargeBinary,
    and_,
    any_,
    case,
    false,
    func,
    or_,
    select,
    true,
)

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.requests import SpiderRequest
from crawlctl.rules.states import StopReason
from crawlctl.rules.statuses import PERMANENT_REDIRECTS
from crawlctl.store.database import Connection
from crawlctl.store.expressions import (
    AFTER,
    CRAWL,
    has_row,
    row_of,
    unpack_links,
    value_of,
)
from crawlctl.store.queries.links import WAS_FETCHED
from crawlctl.store.queries.pages import IS_PAGE
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.records import Step
from crawlctl.store.schema.tables import crawl, page, spider, url

ROWS_AT_ONCE = 500
# A page that had this many links, and now has none, is taken for a maintenance page.
LINKS_OF_A_HUB = 10

OLD, NEW = param("old", Integer), param("new", Integer)
_ANSWERED = (Outcome.FETCHED, Outcome.REDIRECTED)
HAS_SPIDER = has_row(spider, crawl_id=NEW)


class Copy(NamedTuple):
    """What one crawl holds for a URL. Where a browser rendered it, the body is the browser's."""

    key: bytes
    seq: int | None
    url: str
    outcome: str
    status: int | None
    detail: str | None
    request: SpiderRequest | None
    content_type: str | None
    title: str | None
    fields: dict[str, Any] | None
    has_body: bool | None
    is_page: bool  # it was fetched, as a page or an asset
    sha256: bytes | None
    encoding: str | None
    answered_url: str


def _copies() -> AnySelect:
    answer = row_of(page, url_id=url.c.id)
    encoding = case((answer.c.rendered_sha256.is_(None), answer.c.encoding), else_="utf-8")
    return (
        select(
            *url.c["key", "seq", "url", "outcome", "status", "detail", "request"],
            *answer.c["content_type", "title", "fields", "has_body"],
            IS_PAGE.label("is_page"),
            func.coalesce(answer.c.rendered_sha256, answer.c.sha256).label("sha256"),
            encoding.label("encoding"),
            func.coalesce(answer.c.final_url, url.c.url).label("answered_url"),
        )
        .outerjoin_from(url, answer, true())
        .where(url.c.crawl_id == CRAWL)
    )


@query(Copy)
def _by_key() -> AnySelect:
    return _copies().where(url.c.key == any_(param("keys", ARRAY(LargeBinary))))


async def copies(connection: Connection, crawl_id: int, keys: Sequence[bytes]) -> list[Copy | None]:
    """What the crawl holds for each key, in their order."""
    found = {row.key: row for row in await _by_key.all(connection, crawl=crawl_id, keys=list(keys))}
    return [found.get(key) for key in keys]


@query(Copy)
def _fetched() -> AnySelect:
    return _copies().where(url.c.seq > AFTER, WAS_FETCHED).order_by(url.c.seq).limit(ROWS_AT_ONCE)


async def fetched(connection: Connection, crawl_id: int) -> AsyncIterator[list[Copy]]:
    """The crawl's pages and assets, some at a time."""
    after: int | None = 0
    while rows := await _fetched.all(connection, crawl=crawl_id, after=after):
        after = rows[-1].seq
        yield [row for row in rows if row.is_page]


@scalar(bool)
def _is_exhausted() -> AnySelect:
    return select(crawl.c.stop_reason == StopReason.EXHAUSTED).where(crawl.c.id == CRAWL)


async def is_exhausted(connection: Connection, crawl_id: int) -> bool:
    return bool(await _is_exhausted.first(connection, crawl=crawl_id))


class BlindSpot(NamedTuple):
    url: str
    outcome: str
    reason: str | None


# Of a URL's rows of `url` and `page` in the old crawl, and then in the new one.
_Test = Callable[[FromClause, FromClause, FromClause, FromClause], ColumnElement[bool]]


def first_that(test: _Test) -> AnySelect:
    new = url.alias("new_url")
    old = row_of(url, crawl_id=OLD, key=new.c.key)
    new_page, old_page = row_of(page, url_id=new.c.id), row_of(page, url_id=old.c.id)
    return (
        select(new.c.url, new.c.outcome, new.c.reason)
        .select_from(
            new.outerjoin(new_page, true()).outerjoin(old, true()).outerjoin(old_page, true())
        )
        .where(new.c.crawl_id == NEW, new.c.seq > 0)  # it has ended, so url_done serves
        .where(test(old, old_page, new, new_page))
        .order_by(new.c.seq)
        .limit(1)
    )


@query(BlindSpot)
def _blind_spot() -> AnySelect:
    return first_that(_may_hide_links)


def _may_hide_links(
    old: FromClause, old_page: FromClause, new: FromClause, new_page: FromClause
) -> ColumnElement[bool]:
    """The first case that fits decides. CASE also keeps the costly tests from running early."""
    # What was within a limit may have moved beyond it.
    limits = Reason.MAX_DEPTH, Reason.TRAP_QUERY_SPACE, Reason.TRUNCATED
    had_links = func.length(old_page.c.links) > 0
    was_emptied = and_(
        ~followed_links(new_page).exists(),
        followed_links(old_page).with_only_columns(func.count()).scalar_subquery()
        >= LINKS_OF_A_HUB,
    )
    new_body, old_body = (
        func.coalesce(*p.c["rendered_sha256", "sha256"]) for p in (new_page, old_page)
    )
    redirects = new.c.outcome == Outcome.REDIRECTED
    is_entry = or_(new.c.depth == 0, new.c.kind == UrlKind.SITEMAP)
    return case(
        (new.c.reason.in_(limits), true()),
        (and_(new.c.reason == Reason.SPIDER_ERROR, ~HAS_SPIDER), false()),  # --each hides no link
        (new.c.reason == Reason.PARTLY_RENDERED, old.c.reason.is_distinct_from(new.c.reason)),
        (new.c.kind == UrlKind.LINK_CHECK, and_(old.c.kind != UrlKind.LINK_CHECK, had_links)),
        (
            new.c.outcome == Outcome.FETCHED,
            case((new_body != old_body, was_emptied)),
        ),
        (and_(redirects, new.c.status.in_(PERMANENT_REDIRECTS)), false()),
        (
            and_(redirects, old.c.outcome == Outcome.REDIRECTED),
            new_page.c.redirect_to != old_page.c.redirect_to,
        ),
        (new.c.outcome == Outcome.NOT_FOUND, and_(is_entry, had_links)),
        # It was not read. That hides nothing if it is known to hold no links, or was closed before.
        (old.c.outcome.in_(_ANSWERED), or_(had_links, old_page.c.content_type.like("%html%"))),
        (and_(old.c.reason == Reason.SPIDER_ERROR, had_links), true()),
        else_=and_(_is_closed(new), new.c.kind != UrlKind.ASSET, _is_closed(old).is_not(true())),
    )


def followed_links(answer: FromClause) -> AnySelect:
    link = unpack_links(answer.c.links)
    return select(link.c.key).where(link.c.step < int(Step.NOT_FOLLOWED))


def _is_closed(row: FromClause) -> ColumnElement[bool]:
    return or_(row.c.dead_letter, row.c.reason == Reason.BOT_CHALLENGE)


async def blind_spot(connection: Connection, old_id: int, new_id: int) -> BlindSpot | None:
    """A URL whose links the new crawl did not see, and which may lead to the old one's pages."""
    return await _blind_spot.first(connection, old=old_id, new=new_id)


@scalar(bool)
def _have_same_spider() -> AnySelect:
    old, new = (value_of(spider.c.source, crawl_id=crawl_id) for crawl_id in (OLD, NEW))
    return select(old.is_not_distinct_from(new))


async def have_same_spider(connection: Connection, old_id: int, new_id: int) -> bool:
    """Also if neither has one."""
    return await _have_same_spider.one(connection, old=old_id, new=new_id)


@scalar(str)
def _dropped_seed() -> AnySelect:
    return (
        select(url.c.url)
        .where(url.c.crawl_id == OLD, url.c.seq > 0)  # it has ended, so url_done serves
        .where(url.c.found_on.is_(None), url.c.outcome.in_(_ANSWERED))
        .where(~has_row(url, crawl_id=NEW, key=url.c.key))
        .limit(1)
    )


async def dropped_seed(connection: Connection, old_id: int, new_id: int) -> str | None:
    return await _dropped_seed.first(connection, old=old_id, new=new_id)
