"""The assets that a crawl has neither fetched nor got from rendering a page, for its warnings."""

from typing import NamedTuple

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Subquery,
    Text,
    and_,
    exists,
    func,
    or_,
    select,
    text,
    true,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.expressions import CRAWL, row_of
from crawlctl.store.queries.lacking import Source
from crawlctl.store.query import AnySelect, query
from crawlctl.store.schema.tables import exchange, url
from crawlctl.store.schema.tables.frontier import IS_MISSING_ASSET, MAY_BE_OFFSITE_ASSET

MOST_ASSETS = 10_000


class Assets(NamedTuple):
    urls: int
    example: str | None
    detail: str | None  # of the example


def _sample(condition: str) -> Subquery:
    return (
        select(*url.c["id", "url", "detail", "found_on"])
        .where(url.c.crawl_id == CRAWL, text(condition))
        .order_by(url.c.id)
        .limit(MOST_ASSETS)
        .subquery()
    )


def _never_received(sample: Subquery) -> AnySelect:
    def first(column: ColumnElement[str]) -> ColumnElement[str]:
        return func.array_agg(aggregate_order_by(column, sample.c.id), type_=ARRAY(Text))[1]

    # `+ 0` keeps the planner from reading all of the crawl's exchanges by their key.
    was_received = exists().where(
        exchange.c.url == sample.c.url, exchange.c.crawl_id + 0 == CRAWL, exchange.c.status < 400
    )
    example, detail = first(sample.c.url).label("example"), first(sample.c.detail).label("detail")
    return select(func.count().label("urls"), example, detail).where(~was_received)


@query(Assets)
def _offsite() -> AnySelect:
    sample = _sample(MAY_BE_OFFSITE_ASSET)
    # The other links with a hop are the targets of pages' redirects, and sitemaps.
    source = row_of(url, id=sample.c.found_on)
    is_page = and_(source.c.kind == UrlKind.PAGE, source.c.outcome != Outcome.REDIRECTED)
    return (
        _never_received(sample)
        .select_from(sample.join(source, true()))
        .where(or_(is_page, source.c.kind == UrlKind.ASSET))
    )


async def offsite(source: Source, crawl_id: int) -> Assets:
    return await _offsite.one(source, crawl=crawl_id)


@query(Assets)
def _missing() -> AnySelect:
    return _never_received(_sample(IS_MISSING_ASSET))


async def missing(source: Source, crawl_id: int) -> Assets:
    return await _missing.one(source, crawl=crawl_id)
