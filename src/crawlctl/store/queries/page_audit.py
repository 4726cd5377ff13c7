"""What the site report finds wrong with pages themselves. See `audit` for how these are planned."""

from collections.abc import AsyncIterable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    FromClause,
    Integer,
    Text,
    and_,
    any_,
    func,
    or_,
    select,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by

from crawlctl.reading.media import HTML, XHTML
from crawlctl.rules.outcomes import Reason
from crawlctl.store.database import Connection
from crawlctl.store.expressions import URL_IDS, value_of
from crawlctl.store.queries.audit import MOST, answer_row, own_pages
from crawlctl.store.queries.links import ROWS_AT_ONCE, is_post
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.schema.tables import page, url

Label = Literal["title", "description", "heading"]
FaultName = Literal["without_alt", "mixed_content"]


def _is_html(answer: FromClause) -> ColumnElement[bool]:
    return answer.c.content_type.in_([HTML, XHTML])


def _is_indexable(answer: FromClause) -> ColumnElement[bool]:
    """A search engine sends no POST."""
    is_real = url.c.reason.is_distinct_from(Reason.SOFT_404.value)
    return and_(~answer.c.noindex, ~is_post(url), is_real)


def _name(answer: FromClause) -> ColumnElement[str]:
    # Comparing bytes is far quicker than comparing by the database's locale.
    return func.coalesce(answer.c.canonical, answer.c.final_url, url.c.url).collate("C")


def _shown_hash(answer: FromClause) -> ColumnElement[bytes]:
    return func.coalesce(answer.c.rendered_sha256, answer.c.sha256)


class UnlabelledPage(NamedTuple):
    url: str
    depth: int
    bytes: int | None
    total: int  # of such pages, with those that are not listed


def _unlabelled(label: Label) -> AnySelect:
    answer = answer_row()
    # Of the other two, null means that it was not recorded.
    is_missing = answer.c.title.is_(None) if label == "title" else answer.c[label] == ""
    return (
        own_pages(answer, url.c.url, url.c.depth, url.c.bytes, func.count().over().label("total"))
        .where(_is_html(answer), is_missing, _is_indexable(answer))
        .order_by(url.c.depth, url.c.id)
        .limit(MOST)
    )


_UNLABELLED = {each: query(UnlabelledPage)(partial(_unlabelled, each)) for each in get_args(Label)}


async def without(
    connection: Connection, crawl_id: int, label: Label, most: int
) -> list[UnlabelledPage]:
    return await _UNLABELLED[label].all(connection, crawl=crawl_id, most=most)


class Duplicates(NamedTuple):
    label: str | None  # the text that they share, or else a title
    bytes: int | None
    pages: int
    urls: list[str]  # the first few
    total: int  # of such groups, with those that are not listed


def _duplicates(
    answer: FromClause, alike: ColumnElement[Any], label: ColumnElement[str]
) -> AnySelect:
    """Pages that agree on a canonical URL, or ask not to be indexed, have been dealt with."""
    name = _name(answer)
    urls = func.array_agg(aggregate_order_by(url.c.url, url.c.depth, url.c.id), type_=ARRAY(Text))
    return (
        own_pages(
            answer,
            func.min(label.collate("C")).label("label"),
            func.max(url.c.bytes).label("bytes"),
            func.count().label("pages"),
            urls[1 : param("examples", Integer)].label("urls"),
            func.count().over().label("total"),
        )
        .where(_is_indexable(answer))
        .group_by(alike)
        .having(func.min(name) != func.max(name))
        .order_by(func.count().desc(), func.min(url.c.id))
        .limit(MOST)
    )


@query(Duplicates)
def _same_body() -> AnySelect:
    answer = answer_row()
    # All of an app's routes get the same response, so only what they show can be compared.
    is_known = or_(answer.c.rendered_sha256.is_not(None), func.strpos(url.c.url, "#") == 0)
    return _duplicates(answer, _shown_hash(answer), answer.c.title).where(url.c.bytes > 0, is_known)


async def same_body(
    connection: Connection, crawl_id: int, most: int, examples: int
) -> list[Duplicates]:
    return await _same_body.all(connection, crawl=crawl_id, most=most, examples=examples)


def _same_label(label: Label) -> AnySelect:
    answer = answer_row()
    return (
        _duplicates(answer, answer.c[label].collate("C"), answer.c[label])
        .where(_is_html(answer), answer.c[label] != "")
        .having(func.count(_shown_hash(answer).distinct()) > 1)
    )


_SAME_LABEL = {each: query(Duplicates)(partial(_same_label, each)) for each in get_args(Label)}


async def same(
    connection: Connection, crawl_id: int, label: Label, most: int, examples: int
) -> list[Duplicates]:
    return await _SAME_LABEL[label].all(connection, crawl=crawl_id, most=most, examples=examples)


class FaultyPage(NamedTuple):
    url: str
    faults: int
    examples: list[str]
    total: int  # of such pages, with those that are not listed


@query(FaultyPage)
def _faulty() -> AnySelect:
    answer = answer_row()
    fault = answer.c.faults[param("fault", Text)]
    count = fault["count"].as_integer().label("faults")
    total = func.count().over().label("total")
    return (
        own_pages(answer, url.c.url, count, fault["examples"].label("examples"), total)
        .where(count > 0)
        .order_by(count.desc(), url.c.depth, url.c.id)
        .limit(MOST)
    )


async def faulty(
    connection: Connection, crawl_id: int, fault: FaultName, most: int
) -> list[FaultyPage]:
    return await _faulty.all(connection, crawl=crawl_id, fault=fault, most=most)


class Sketched(NamedTuple):
    id: int
    sketch: bytes
    body: int  # this and the next are hashes
    name: int  # its canonical URL, or else its own


@query(Sketched)
def _sketched() -> AnySelect:
    answer = answer_row()
    body = func.encode(_shown_hash(answer), "hex")
    hashes = (
        func.hashtextextended(value, 0, type_=BigInteger).label(name)
        for name, value in (("body", body), ("name", _name(answer)))
    )
    return (
        own_pages(answer, url.c.id, answer.c.sketch, *hashes)
        .where(answer.c.sketch.is_not(None), _is_indexable(answer))
        .order_by(url.c.seq)
    )


def sketched(
    connection: Connection, crawl_id: int
) -> AbstractAsyncContextManager[AsyncIterable[Sketched]]:
    return _sketched.stream(connection, at_once=ROWS_AT_ONCE, binary=True, crawl=crawl_id)


class NamedPage(NamedTuple):
    id: int
    url: str
    title: str | None
    bytes: int | None


@query(NamedPage)
def _named() -> AnySelect:
    title = value_of(page.c.title, url_id=url.c.id).label("title")
    return select(url.c.id, url.c.url, title, url.c.bytes).where(url.c.id == any_(URL_IDS))


async def named(connection: Connection, url_ids: Sequence[int]) -> dict[int, NamedPage]:
    return {row.id: row for row in await _named.all(connection, ids=list(url_ids))}
