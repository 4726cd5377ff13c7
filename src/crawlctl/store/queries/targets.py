"""What the report needs of the URLs that links lead to, by their keys. Use a snapshot."""

from collections.abc import AsyncIterable, AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager
from itertools import islice
from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    LargeBinary,
    Text,
    and_,
    case,
    cast,
    func,
    or_,
    select,
    true,
)

from crawlctl.reading.media import HTML, XHTML
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import CRAWL, ENDED, row_of, value_of
from crawlctl.store.queries.links import LINKS_AT_ONCE, ROWS_AT_ONCE, WAS_FETCHED
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.schema.tables import page, url


class Alias(NamedTuple):
    key: bytes
    stands_for: bytes
    keeps_fragment: bool


@query(Alias)
def _aliases() -> AnySelect:
    # Only a redirect's row of `page` is looked up.
    is_redirect = and_(url.c.outcome == Outcome.REDIRECTED, url.c.twin.is_(None))
    target = case((is_redirect, value_of(page.c.redirect_to, url_id=url.c.id)), else_=url.c.twin)
    head = cast(value_of(page.c.head, url_id=url.c.id), Text)
    has_own = or_(url.c.reason.is_not(None), head.regexp_match(r'"location", ?"[^"]*#'))
    keeps_fragment = case((is_redirect, has_own.is_not(True)), else_=true())
    return select(
        url.c.key, target.label("stands_for"), keeps_fragment.label("keeps_fragment")
    ).where(ENDED, or_(is_redirect, url.c.twin.is_not(None)))


async def aliases(connection: Connection, crawl_id: int) -> list[Alias]:
    """URLs whose page is stored under another: redirects, and spellings on the www twin."""
    return await _aliases.all(connection, binary=True, crawl=crawl_id)


class PageIds(NamedTuple):
    key: bytes
    ids: str


@query(PageIds)
def _page_ids() -> AnySelect:
    answer = row_of(page, url_id=url.c.id)
    is_real = url.c.reason.is_distinct_from(Reason.SOFT_404.value)
    return (
        select(url.c.key, answer.c.ids)
        .join_from(url, answer, true())
        .where(ENDED, WAS_FETCHED, is_real, answer.c.ids.is_not(None))
    )


def page_ids(
    connection: Connection, crawl_id: int
) -> AbstractAsyncContextManager[AsyncIterable[PageIds]]:
    return _page_ids.stream(connection, at_once=ROWS_AT_ONCE, binary=True, crawl=crawl_id)


@scalar(str)
def _ids_of() -> AnySelect:
    return select(func.coalesce(page.c.ids, "")).where(page.c.url_id == param("url", BigInteger))


async def has_id(database: Database, url_id: int, name: str) -> bool:
    """Whether a page has an element with this id."""
    return name in (await _ids_of.first(database, url=url_id) or "").split("\n")


class KnownUrl(NamedTuple):
    key: bytes
    url: str
    title: str | None
    is_page: bool  # fetched as HTML, and no seed


@query(KnownUrl)
def _by_keys() -> AnySelect:
    given = func.unnest(param("keys", ARRAY(LargeBinary))).table_valued("key").render_derived()
    known = row_of(url, crawl_id=CRAWL, key=given.c.key)
    answer = row_of(page, url_id=known.c.id)
    is_page = and_(
        known.c.outcome == Outcome.FETCHED,
        known.c.kind == UrlKind.PAGE,
        known.c.depth > 0,
        answer.c.content_type.in_([HTML, XHTML]),
    )
    return select(
        known.c.key, known.c.url, answer.c.title, is_page.is_(True).label("is_page")
    ).select_from(given.join(known, true()).outerjoin(answer, true()))


async def by_keys(
    connection: Connection, crawl_id: int, keys: Collection[bytes]
) -> AsyncIterator[KnownUrl]:
    rest = iter(keys)
    while piece := list(islice(rest, LINKS_AT_ONCE)):
        for row in await _by_keys.all(connection, crawl=crawl_id, keys=piece):
            yield row
