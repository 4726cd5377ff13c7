"""Removing a crawl, a piece at a time, and the bodies that no other crawl needs."""

from datetime import timedelta
from typing import Any

from sqlalchemy import (
    CTE,
    Column,
    ColumnElement,
    CompoundSelect,
    Delete,
    Insert,
    LargeBinary,
    Table,
    delete,
    func,
    select,
    union,
)
from sqlalchemy.dialects.postgresql import insert

from crawlctl.rules.errors import BodyStoreUnavailable
from crawlctl.store.database import Database
from crawlctl.store.expressions import CRAWL, among
from crawlctl.store.queries import crawls, sweeping
from crawlctl.store.query import AnySelect, param, scalar, statement
from crawlctl.store.queue.locks import locking
from crawlctl.store.schema.tables import (
    attempt,
    batch,
    callback,
    cookie,
    counts,
    crawl,
    deleted_folder,
    exchange,
    inbox,
    loose_bodies,
    origin,
    origin_queue,
    pack,
    packed_body,
    page,
    query_space,
    robots,
    site,
    url,
)

URLS_AT_ONCE = 2000
UNUSED_AFTER = timedelta(days=1)


@statement
def _delete_batches() -> Delete:
    return delete(batch).where(batch.c.crawl_id == CRAWL)


def _piece(wanted: Column[Any], key: Column[bytes]) -> AnySelect:
    """Going on from the last key spares the scan the dead index entries of the pieces before."""
    return (
        select(wanted)
        .where(key.table.c.crawl_id == CRAWL, key > param("after", LargeBinary))
        .correlate(None)
        .order_by(key)
        .limit(URLS_AT_ONCE)
    )


def _last(key: ColumnElement[bytes]) -> AnySelect:
    return select(key).order_by(key.desc()).limit(1)


def _loosening(hashes: AnySelect | CompoundSelect[Any]) -> CTE:
    """In the same statement, so that no interruption can leave a body that no sweep would find."""
    row = select(func.array_agg(hashes.subquery().c[0])).having(func.count() > 0)
    return insert(loose_bodies).from_select(["hashes"], row).cte("loosened")


@scalar(bytes)
def _delete_urls() -> AnySelect:
    piece = _piece(url.c.id, url.c.key)
    gone = delete(url).where(among(url.c.id, piece)).returning(url.c.id, url.c.key).cte("gone")
    attempts = delete(attempt).where(among(attempt.c.url_id, select(gone.c.id))).cte("attempts")
    pages = (
        delete(page)
        .where(among(page.c.url_id, select(gone.c.id)))
        .returning(page.c.sha256, page.c.has_body, page.c.rendered_sha256)
        .cte("pages")
    )
    hashes = union(
        select(pages.c.sha256).where(pages.c.has_body),
        select(pages.c.rendered_sha256).where(pages.c.rendered_sha256.is_not(None)),
    )
    return _last(gone.c.key).add_cte(attempts, _loosening(hashes))


def _deleting(table: Table, key: Column[bytes]) -> Delete:
    return delete(table).where(table.c.crawl_id == CRAWL, among(key, _piece(key, key)))


@scalar(bytes)
def _delete_exchanges() -> AnySelect:
    gone = _deleting(exchange, exchange.c.key).returning(*exchange.c["key", "sha256"]).cte("gone")
    return _last(gone.c.key).add_cte(_loosening(select(gone.c.sha256)))


@scalar(bytes)
def _delete_packed_bodies() -> AnySelect:
    key = packed_body.c.sha256
    return _last(_deleting(packed_body, key).returning(key).cte("gone").c.sha256)


@statement
def _delete_rest() -> Delete:
    """Also sweeps out what all crawls share, where none has used it for a while."""
    own = origin_queue, counts, query_space, cookie, callback, site, inbox, pack
    long_ago = func.now() - UNUSED_AFTER
    folder = select(crawl.c.body_folder).where(
        crawl.c.id == CRAWL, crawl.c.body_folder.is_not(None)
    )
    changes: list[Insert | Delete] = [
        insert(deleted_folder).from_select(["url"], folder).on_conflict_do_nothing(),
        *(delete(table).where(table.c.crawl_id == CRAWL) for table in own),
        delete(origin).where(
            func.greatest(origin.c.last_request_at, origin.c.held_until) < long_ago
        ),
        delete(robots).where(robots.c.fetched_at < long_ago, robots.c.fetcher.is_(None)),
    ]
    return delete(crawl).where(crawl.c.id == CRAWL).add_cte(*(each.cte() for each in changes))


async def delete_crawl(database: Database, crawl_id: int) -> None:
    """Safe to run again after an interruption. The crawl's state must be `deleting`.

    Its packs go last, so that a body store which is lost for good does not keep it from going.
    """
    row = await crawls.by_id(database, crawl_id)
    await database.atomically(locking(crawl_id), _delete_batches.bound(crawl=crawl_id))
    for rows in _delete_urls, _delete_exchanges, _delete_packed_bodies:
        after: bytes | None = b""
        while after is not None:
            after = await rows.first(database, crawl=crawl_id, after=after)
    await sweeping.free_bodies(database)
    await database.atomically(_delete_rest.bound(crawl=crawl_id))
    if row and row.body_folder:
        try:
            await sweeping.empty_folder(database, row.body_folder, sweeping.Freed())
        except BodyStoreUnavailable as error:
            raise BodyStoreUnavailable(
                f"{row.name} is deleted, but not its bodies. {error} Then run `crawlctl sweep`."
            ) from None


async def free_space(database: Database) -> None:
    tables = "url, page, attempt, exchange, body, packed_body, loose_bodies, seed, screenshot"
    await database.rows(f"VACUUM (SKIP_LOCKED) {tables}")
