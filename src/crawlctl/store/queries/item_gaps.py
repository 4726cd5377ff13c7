"""Finding the pages whose items a new crawl did not see, though an old one may have."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    FromClause,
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
from crawlctl.rules.outcomes import FAILURES, Outcome, Reason
from crawlctl.rules.requests import FIRST_CALLBACK
from crawlctl.rules.statuses import PERMANENT_REDIRECTS
from crawlctl.store.database import Connection
from crawlctl.store.expressions import LEFT_OUT, array_of, redirect_chain, row_of, value_of
from crawlctl.store.queries.comparing import (
    HAS_SPIDER,
    NEW,
    OLD,
    BlindSpot,
    first_that,
    followed_links,
)
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.schema.tables import page, url

# A page that had this many items, and now has none, is taken for a list that others may shift to.
ITEMS_OF_A_LIST = 10


@query(BlindSpot)
def _blind_spot() -> AnySelect:
    return first_that(_may_hide_items)


def _may_hide_items(
    old: FromClause, old_page: FromClause, new: FromClause, new_page: FromClause
) -> ColumnElement[bool]:
    """Stricter than for links: items shift to a page of a list that failed in both crawls, too."""
    had_items = old.c.item_count > 0
    # With no spider to choose the links, most sites have a page that is always behind a login.
    stays_forbidden = and_(
        ~HAS_SPIDER, new.c.reason == Reason.CLIENT_ERROR, old.c.reason == Reason.CLIENT_ERROR
    )
    was_emptied = case(
        (
            and_(old.c.item_count >= ITEMS_OF_A_LIST, new.c.item_count == 0),
            ~(_sort_of(new, new_page) == any_(array_of(_sorts_of_dead_ends()))),
        )
    )
    chain = redirect_chain(new.c.id)
    leads_outside = (
        select(chain.c.id).where(value_of(url.c.outcome, id=chain.c.id).in_(LEFT_OUT)).exists()
    )
    return case(
        (new.c.kind.in_([UrlKind.ASSET, UrlKind.LINK_CHECK]), had_items),
        (new.c.reason.in_([Reason.UNPARSED, Reason.NOT_FOLLOWED, Reason.MISSING]), false()),
        (new.c.reason == Reason.PARTLY_RENDERED, or_(had_items, new.c.item_count > 0)),
        (new.c.outcome == Outcome.FETCHED, was_emptied),
        (new.c.outcome.in_(FAILURES), stays_forbidden.is_not(true())),
        (new.c.status.in_(PERMANENT_REDIRECTS), case((had_items, leads_outside))),
        else_=had_items,  # it redirects for now, or a rule leaves it out
    )


async def blind_spot(connection: Connection, old_id: int, new_id: int) -> BlindSpot | None:
    """A URL whose items the new crawl did not see, and which may hold some of the old one's."""
    return await _blind_spot.first(connection, old=old_id, new=new_id)


def _sort_of(row: FromClause, answer: FromClause) -> ColumnElement[Any]:
    """A page's callback and media type. Pages that share both are expected to be alike."""
    callback = func.coalesce(row.c.request["callback"].as_string(), FIRST_CALLBACK)
    return callback + " " + func.coalesce(answer.c.content_type, "")


def _sorts_of_dead_ends() -> AnySelect:
    old = url.alias("dead_end")
    answer = row_of(page, url_id=old.c.id)
    return (
        select(_sort_of(old, answer))
        .distinct()
        .join_from(old, answer, true())
        .where(HAS_SPIDER, old.c.crawl_id == OLD, old.c.seq > 0)  # it has ended, so url_done serves
        .where(old.c.outcome == Outcome.FETCHED, old.c.kind == UrlKind.PAGE, old.c.item_count == 0)
        .where(~followed_links(answer).exists())
    )


_dead_ends = scalar(str)(_sorts_of_dead_ends)


async def dead_ends(connection: Connection, old_id: int, new_id: int) -> list[str]:
    """The sorts of page that gave the old crawl's spider nothing, as the end of a list does."""
    return await _dead_ends.all(connection, old=old_id, new=new_id)


@scalar(str)
def _emptied() -> AnySelect:
    new = row_of(url, crawl_id=NEW, key=url.c.key)
    answer = row_of(page, url_id=new.c.id)
    return (
        select(_sort_of(new, answer))
        .select_from(url.join(new, true()).join(answer, true()))
        .where(url.c.crawl_id == OLD, url.c.seq == param("seq", BigInteger))
        .where(new.c.outcome == Outcome.FETCHED, new.c.item_count == 0)
    )


async def emptied(connection: Connection, old_id: int, new_id: int, seq: int) -> str | None:
    """The sort of the old crawl's page with this `seq`, if the new one found no item on it."""
    return await _emptied.first(connection, old=old_id, new=new_id, seq=seq)
