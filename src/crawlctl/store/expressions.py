"""Pieces that many queries share: our SQL functions, and the shapes that keep a plan on indexes.

A table's statistics often date from when a crawl was small, and a worker keeps its first plan.
Given a plain join, the planner may then scan or hash a table of millions of rows. `row_of`,
`value_of` and `among` leave it no such choice.
"""

from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    CompoundSelect,
    Double,
    FromClause,
    Integer,
    Select,
    Table,
    TableValuedAlias,
    and_,
    any_,
    cast,
    extract,
    func,
    select,
)

from crawlctl.rules.outcomes import Outcome
from crawlctl.store.query import param
from crawlctl.store.schema.tables import crawl, url
from crawlctl.store.schema.tables.columns import Time

T = TypeVar("T")

CRAWL = param("crawl", Integer)
URL_IDS = param("ids", ARRAY(BigInteger))
AFTER = param("after", BigInteger)  # the last row of the piece before

# The crawl's URLs that have ended, in the words of the partial index url_done.
ENDED = and_(url.c.crawl_id == CRAWL, url.c.seq.is_not(None))
LEFT_OUT = (Outcome.SKIPPED, Outcome.DISALLOWED)
CLOCK = func.clock_timestamp(type_=Time)  # now() stands still during a transaction


def row_of(table: Table, **key: ColumnElement[Any]) -> FromClause:
    """The row with this unique key, to be joined `ON true`.

    Its LIMIT keeps the planner from merging it into the outer query, so it stays one look-up in
    an index for each outer row.
    """
    row = table.alias()
    return select(row).filter_by(**key).correlate_except(row).limit(1).lateral()


def value_of(column: Column[T], **key: ColumnElement[Any] | int) -> ColumnElement[T]:
    """A column of the row with this unique key, or null. A subquery is always a look-up."""
    row = column.table.alias()
    return select(row.c[column.key]).filter_by(**key).correlate_except(row).scalar_subquery()


def has_row(table: Table, **key: ColumnElement[Any]) -> ColumnElement[bool]:
    row = table.alias()
    return select(1).select_from(row).filter_by(**key).correlate_except(row).exists()


def among(column: ColumnElement[Any], values: Select[Any]) -> ColumnElement[bool]:
    """Like IN, which is planned as a join. An array is made first, and then probes the index."""
    return column == any_(array_of(values))


def array_of(values: Select[Any] | CompoundSelect[Any]) -> ColumnElement[Any]:
    return func.array(values.scalar_subquery())


def total(summed: ColumnElement[Any]) -> ColumnElement[int]:
    """A sum as an integer, and 0 for no rows. PostgreSQL's own is a numeric, or null."""
    return cast(func.coalesce(summed, 0), BigInteger)


def seconds(time: ColumnElement[Any]) -> ColumnElement[float]:
    """The length of an interval, or a timestamp counted from 1970."""
    return cast(extract("epoch", time), Double)


def running_seconds() -> ColumnElement[float]:
    """Of the row of `crawl` that the statement reads."""
    return func.running_seconds(crawl.table_valued(), type_=Double)


def redirect_chain(url_id: ColumnElement[int]) -> TableValuedAlias:
    return func.redirect_chain(url_id).table_valued("hop", "id")


def unpack_links(links: ColumnElement[bytes]) -> TableValuedAlias:
    return func.unpack_links(links).table_valued("number", "step", "key")
