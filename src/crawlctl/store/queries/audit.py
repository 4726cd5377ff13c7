"""What the site report reads of a crawl's pages. Use one snapshot for all of it.

Every query walks the crawl's URLs by index and looks each page up, so none depends on statistics.
"""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Double,
    FromClause,
    Integer,
    cast,
    func,
    select,
    true,
)

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import State
from crawlctl.store.database import Connection
from crawlctl.store.expressions import (
    CRAWL,
    ENDED,
    LEFT_OUT,
    row_of,
    running_seconds,
    seconds,
    total,
    value_of,
)
from crawlctl.store.queries.links import WAS_FETCHED, is_post
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.schema.tables import counts, crawl, page, seed, url

MOST = param("most", Integer)


class Overview(NamedTuple):
    state: str
    stop_reason: str | None
    created_at: datetime
    seconds: float
    as_of: datetime
    first_seed: str
    seeds: int


@query(Overview)
def _overview() -> AnySelect:
    seeds = select(func.count()).where(seed.c.crawl_id == crawl.c.id).scalar_subquery()
    return select(
        crawl.c.state,
        crawl.c.stop_reason,
        crawl.c.created_at,
        running_seconds().label("seconds"),
        func.now().label("as_of"),
        value_of(seed.c.url, crawl_id=crawl.c.id, number=1).label("first_seed"),
        seeds.label("seeds"),
    ).where(crawl.c.id == CRAWL, crawl.c.state != State.DELETING)


async def overview(connection: Connection, crawl_id: int) -> Overview | None:
    """None if the crawl has been deleted."""
    return await _overview.first(connection, crawl=crawl_id)


class OutcomeCount(NamedTuple):
    outcome: str
    reason: str
    urls: int
    bytes: int


@query(OutcomeCount)
def _outcomes() -> AnySelect:
    urls = total(func.sum(counts.c.urls)).label("urls")
    return (
        select(
            counts.c.outcome, counts.c.reason, urls, total(func.sum(counts.c.bytes)).label("bytes")
        )
        .where(counts.c.crawl_id == CRAWL)
        .group_by(counts.c.outcome, counts.c.reason)
        .having(func.sum(counts.c.urls) != 0)
        .order_by(urls.desc(), counts.c.reason)
    )


async def outcomes(connection: Connection, crawl_id: int) -> list[OutcomeCount]:
    return await _outcomes.all(connection, crawl=crawl_id)


def own_pages(answer: FromClause, *columns: ColumnElement[Any]) -> AnySelect:
    """The site's fetched pages. `answer` is each one's row of `page`, from `answer_row`."""
    return (
        select(*columns)
        .select_from(url.join(answer, true()))
        # A sitemap that was given as a seed has the kind 'page', but is not charged.
        .where(ENDED, WAS_FETCHED, url.c.kind == UrlKind.PAGE, url.c.charged)
    )


def answer_row() -> FromClause:
    return row_of(page, url_id=url.c.id)


class _Bar(NamedTuple):
    value: Any
    pages: int


def _bar(value: ColumnElement[Any]) -> tuple[ColumnElement[Any], ColumnElement[int]]:
    return value.label("value"), func.count().label("pages")


@query(_Bar)
def _depths() -> AnySelect:
    return own_pages(answer_row(), *_bar(url.c.depth)).group_by(url.c.depth)


async def pages_by_depth(connection: Connection, crawl_id: int) -> dict[int, int]:
    return dict(await _depths.all(connection, crawl=crawl_id))


@query(_Bar)
def _response_times() -> AnySelect:
    answer = answer_row()
    return own_pages(answer, *_bar(answer.c.elapsed_ms)).group_by(answer.c.elapsed_ms)


async def pages_by_response_ms(connection: Connection, crawl_id: int) -> dict[int, int]:
    return dict(await _response_times.all(connection, crawl=crawl_id))


@query(_Bar)
def _arrivals() -> AnySelect:
    answer, steps = answer_row(), param("steps", Integer)
    asked = seconds(answer.c.fetched_at)
    arrived = asked + cast(answer.c.elapsed_ms, Double) / 1000.0
    # Materialized, since it is read twice: for the span of time, and then for the steps.
    times = own_pages(answer, asked.label("asked"), arrived.label("arrived"))
    time = times.cte("times").prefix_with("MATERIALIZED")
    start = func.min(time.c.asked)
    length = func.greatest(func.max(time.c.arrived) - start, 0.001, type_=Double)
    # Materialized too, or a plan that expects few pages works it out again for each.
    span = (
        select(start.label("start"), length.label("length")).cte("span").prefix_with("MATERIALIZED")
    )
    step = func.ceil((time.c.arrived - span.c.start) / span.c.length * steps, type_=Double)
    end = step * span.c.length / steps
    return select(*_bar(end)).select_from(time.join(span, true())).group_by(end).order_by(end)


async def pages_by_second(connection: Connection, crawl_id: int, steps: int) -> dict[float, int]:
    """Pages that arrived in each of so many equal steps of time, by the step's end."""
    return dict(await _arrivals.all(connection, crawl=crawl_id, steps=steps))


class SlowPage(NamedTuple):
    url: str
    elapsed_ms: int
    bytes: int | None


@query(SlowPage)
def _slowest() -> AnySelect:
    answer = answer_row()
    return (
        own_pages(answer, url.c.url, answer.c.elapsed_ms, url.c.bytes)
        .where(~is_post(url))  # its time would be taken for that of the page at its URL
        .order_by(answer.c.elapsed_ms.desc(), url.c.id)
        .limit(MOST)
    )


async def slowest(connection: Connection, crawl_id: int, most: int) -> list[SlowPage]:
    return await _slowest.all(connection, crawl=crawl_id, most=most)


class LeftOutUrl(NamedTuple):
    url: str
    reason: str
    detail: str | None
    found_on: str | None


@query(LeftOutUrl)
def _left_out() -> AnySelect:
    # Only ids are sorted. The wide rows are looked up for the few that are kept.
    place = func.row_number().over(partition_by=url.c.reason, order_by=url.c.seq)
    ranked = (
        select(url.c.id, place.label("place")).where(ENDED, url.c.outcome.in_(LEFT_OUT)).subquery()
    )
    kept = row_of(url, id=ranked.c.id)
    found_on = value_of(url.c.url, id=kept.c.found_on)
    return (
        select(kept.c.url, kept.c.reason, kept.c.detail, found_on.label("found_on"))
        .select_from(ranked.join(kept, true()))
        .where(ranked.c.place <= MOST)
        .order_by(ranked.c.place, kept.c.reason)
    )


async def left_out(connection: Connection, crawl_id: int, most: int) -> list[LeftOutUrl]:
    """Up to `most` URLs for each reason. The reasons take turns."""
    return await _left_out.all(connection, crawl=crawl_id, most=most)
