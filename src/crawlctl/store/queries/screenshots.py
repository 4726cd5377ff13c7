"""Screenshots. A row is first the request for a picture, then the picture or why there is none."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    Delete,
    Insert,
    Integer,
    LargeBinary,
    Text,
    Update,
    and_,
    delete,
    exists,
    func,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from crawlctl.reading.media import HTML, XHTML
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.pictures import Format, Style
from crawlctl.store.database import Database
from crawlctl.store.expressions import AFTER, CRAWL, URL_IDS
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.records import Token
from crawlctl.store.schema.tables import batch, crawl, page, screenshot, url

ROWS_AT_ONCE = 1000

_FORMAT, _FULL_PAGE = param("format", Text), param("full_page", Boolean)
_URL, _BATCH = param("url", BigInteger), param("batch", BigInteger)
_IN_STYLE = and_(
    screenshot.c.crawl_id == CRAWL,
    screenshot.c.format == _FORMAT,
    screenshot.c.full_page == _FULL_PAGE,
)
_THE_ONE = and_(_IN_STYLE, screenshot.c.url_id == _URL, screenshot.c.batch_id == _BATCH)


class PictureRow(NamedTuple):
    id: int
    seq: int
    url: str
    detail: str | None
    size: int | None  # None if it has no picture


@query(PictureRow)
def _pages() -> AnySelect:
    size = func.octet_length(screenshot.c.picture).label("size")
    return (
        select(url.c.id, url.c.seq, url.c.url, screenshot.c.detail, size)
        .join_from(url, page, page.c.url_id == url.c.id)
        .outerjoin(screenshot, and_(_IN_STYLE, screenshot.c.url_id == url.c.id))
        .where(url.c.crawl_id == CRAWL, url.c.seq > AFTER, url.c.outcome == Outcome.FETCHED)
        .where(url.c.kind == UrlKind.PAGE, page.c.content_type.in_([HTML, XHTML]))
        .order_by(url.c.seq)
        .limit(ROWS_AT_ONCE)
    )


async def pages(database: Database, crawl_id: int, style: Style) -> AsyncIterator[list[PictureRow]]:
    """The crawl's fetched HTML pages, some at a time, each with the state of its picture."""
    after = 0
    while rows := await _pages.all(database, **_in_style(crawl_id, style), after=after):
        after = rows[-1].seq
        yield rows


@statement
def _request() -> Insert:
    # Read from `crawl`, so that a crawl that was deleted meanwhile gives no rows and no error.
    rows = select(crawl.c.id, _FORMAT, _FULL_PAGE, func.unnest(URL_IDS)).where(crawl.c.id == CRAWL)
    return (
        insert(screenshot)
        .from_select(["crawl_id", "format", "full_page", "url_id"], rows)
        .on_conflict_do_update(
            constraint=screenshot.primary_key,
            set_={"pending": True},
            where=screenshot.c.picture.is_(None),
        )
    )


async def request(database: Database, crawl_id: int, style: Style, url_ids: Sequence[int]) -> None:
    await _request.run(database, **_in_style(crawl_id, style), ids=list(url_ids))


@statement
def _withdraw() -> Delete:
    return delete(screenshot).where(_IN_STYLE, screenshot.c.pending)


async def withdraw(database: Database, crawl_id: int, style: Style) -> None:
    await _withdraw.run(database, **_in_style(crawl_id, style))


@scalar(int)
def _pending() -> AnySelect:
    return select(func.count()).where(screenshot.c.crawl_id == CRAWL, screenshot.c.pending)


@scalar(int)
def _pending_in_style() -> AnySelect:
    return select(func.count()).where(_IN_STYLE, screenshot.c.pending)


async def count_pending(database: Database, crawl_id: int, style: Style | None = None) -> int:
    """In one style, or in all."""
    if style is None:
        return await _pending.one(database, crawl=crawl_id)
    return await _pending_in_style.one(database, **_in_style(crawl_id, style))


@scalar(bytes)
def _picture() -> AnySelect:
    return select(screenshot.c.picture).where(_IN_STYLE, screenshot.c.url_id == _URL)


async def picture(database: Database, crawl_id: int, style: Style, url_id: int) -> bytes | None:
    return await _picture.first(database, **_in_style(crawl_id, style), url=url_id)


class Shot(NamedTuple):
    """A request that a batch has claimed."""

    url_id: int
    url: str
    style: Style


def _shot(url_id: int, url: str, format: Format, full_page: bool) -> Shot:
    return Shot(url_id, url, Style(format, full_page))


@query(_shot)
def _claim() -> Update:
    # A batch that has ended, or whose worker has died, has no claim.
    is_claimed = exists().where(
        batch.c.id == screenshot.c.batch_id, batch.c.expires_at > func.now()
    )
    free = (
        select(screenshot.c.format, screenshot.c.full_page, screenshot.c.url_id)
        .where(screenshot.c.crawl_id == CRAWL, screenshot.c.pending, ~is_claimed)
        .order_by(screenshot.c.url_id)
        .limit(param("count", Integer))
        .with_for_update(skip_locked=True)
        .cte("free")
    )
    answered_url = func.coalesce(page.c.final_url, url.c.url).label("url")
    return (
        update(screenshot)
        .where(
            screenshot.c.crawl_id == CRAWL,
            *(screenshot.c[key] == value for key, value in free.c.items()),
        )
        .where(url.c.id == free.c.url_id, page.c.url_id == url.c.id)
        .values(batch_id=_BATCH)
        .returning(screenshot.c.url_id, answered_url, screenshot.c.format, screenshot.c.full_page)
    )


async def claim(database: Database, token: Token, count: int) -> list[Shot]:
    return sorted(
        await _claim.all(database, crawl=token.crawl_id, batch=token.batch_id, count=count)
    )


@scalar(bool)
def _is_wanted() -> AnySelect:
    return select(exists().where(_THE_ONE))


async def is_wanted(database: Database, token: Token, shot: Shot) -> bool:
    return await _is_wanted.one(database, **_the_one(token, shot))


@statement
def _save() -> Update:
    picture, detail = param("picture", LargeBinary), param("detail", Text)
    return (
        update(screenshot)
        .where(_THE_ONE)
        .values(pending=False, batch_id=None, picture=picture, detail=detail)
    )


async def save(
    database: Database, token: Token, shot: Shot, picture: bytes | None, detail: str | None
) -> None:
    await _save.run(database, **_the_one(token, shot), picture=picture, detail=detail)


def _in_style(crawl_id: int, style: Style) -> dict[str, Any]:
    return {"crawl": crawl_id} | style._asdict()


def _the_one(token: Token, shot: Shot) -> dict[str, Any]:
    return _in_style(token.crawl_id, shot.style) | {"url": shot.url_id, "batch": token.batch_id}
