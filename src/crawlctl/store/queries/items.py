"""Reading a crawl's items, in the order in which their pages ended."""

from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Text,
    cast,
    func,
    literal,
    select,
    true,
)

from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import AFTER, CRAWL, ENDED, row_of, total
from crawlctl.store.query import AnySelect, query, scalar
from crawlctl.store.schema.tables import counts, page, url

# An item's cursor is its page's `seq` times this, plus its index on the page.
CURSORS_PER_PAGE = 2**17
PAGES_AT_ONCE = 500
BYTES_AT_ONCE = 1_000_000  # a piece ends with the page that passes this


class PageItems(NamedTuple):
    seq: int
    url: str
    items: str  # a JSON array


def _next_page(cursor: ColumnElement[Any]) -> AnySelect:
    """The first page that has an item after this cursor."""
    last_cursor = url.c.seq * CURSORS_PER_PAGE + url.c.item_count - 1
    found = (
        select(*url.c["id", "seq", "url"], last_cursor.label("last_cursor"))
        .where(url.c.crawl_id == CRAWL, url.c.seq >= cursor // CURSORS_PER_PAGE)
        .where(url.c.item_count > 0, last_cursor > cursor)
        .order_by(url.c.seq)
        .limit(1)
        .correlate_except(url)
        .lateral()
    )
    answer = row_of(page, url_id=found.c.id)
    items = cast(answer.c.item_list, Text).label("item_list")
    return select(*found.c["seq", "url", "last_cursor"], items).join_from(found, answer, true())


@query(PageItems)
def _pages_after() -> AnySelect:
    # A page's size shows only once it is decompressed, so a running sum over many pages would
    # read them all. A recursion reads one at a time, and stops when it has enough.
    first = _next_page(AFTER).subquery()
    size = cast(func.octet_length(first.c.item_list), BigInteger)
    piece = select(first, literal(1).label("pages"), size.label("bytes")).cte(recursive=True)
    later = _next_page(piece.c.last_cursor).lateral()
    piece = piece.union_all(
        select(later, piece.c.pages + 1, piece.c.bytes + func.octet_length(later.c.item_list))
        .join_from(piece, later, true())
        .where(piece.c.pages < PAGES_AT_ONCE, piece.c.bytes < BYTES_AT_ONCE)
    )
    return select(piece.c.seq, piece.c.url, piece.c.item_list.label("items")).order_by(piece.c.seq)


async def pages_after(source: Database | Connection, crawl_id: int, cursor: int) -> list[PageItems]:
    """The next few pages that have items after the cursor. The first may have some before it."""
    return await _pages_after.all(source, crawl=crawl_id, after=cursor)


@scalar(int)
def _last_seq() -> AnySelect:
    return select(url.c.seq).where(ENDED).order_by(url.c.seq.desc()).limit(1)


async def last_seq(source: Database | Connection, crawl_id: int) -> int:
    return await _last_seq.first(source, crawl=crawl_id) or 0


@scalar(int)
def _count() -> AnySelect:
    return select(total(func.sum(counts.c.item_count))).where(counts.c.crawl_id == CRAWL)


async def count(source: Database | Connection, crawl_id: int) -> int:
    return await _count.one(source, crawl=crawl_id)


class Lacking(NamedTuple):
    """How many URLs have not given their items, though they may yet."""

    spider_errors: int
    dead_letters: int  # the others
    pending: int


@query(Lacking)
def _lacking() -> AnySelect:
    in_spider = counts.c.reason == Reason.SPIDER_ERROR
    tests = in_spider, counts.c.dead_letter & ~in_spider, counts.c.outcome == Outcome.PENDING
    sums = (total(func.sum(counts.c.urls).filter(test)) for test in tests)
    return select(*map(ColumnElement.label, sums, Lacking._fields)).where(
        counts.c.crawl_id == CRAWL
    )


async def lacking(connection: Connection, crawl_id: int) -> Lacking:
    return await _lacking.one(connection, crawl=crawl_id)
