"""Removing a crawl, a piece at a time, and the bodies that no other crawl needs."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import ARRAY, Delete, LargeBinary, any_, delete, exists, func, select, union

from crawlctl.store.database import Connection, Database, repeated_on_conflict
from crawlctl.store.expressions import CRAWL, among, array_of
from crawlctl.store.query import AnySelect, Query, param, query, statement
from crawlctl.store.queue.bodies import BODIES_LOCK
from crawlctl.store.queue.locks import locking
from crawlctl.store.schema.tables import (
    attempt,
    batch,
    body,
    callback,
    cookie,
    counts,
    crawl,
    exchange,
    inbox,
    origin,
    origin_queue,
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


class _Deleted(NamedTuple):
    last_key: bytes | None  # None when no row was left
    hashes: list[bytes]  # of the bodies that the rows had


@query(_Deleted)
def _delete_urls() -> AnySelect:
    # Going on from the last key spares the scan the dead index entries of the pieces before.
    piece = (
        select(url.c.id)
        .where(url.c.crawl_id == CRAWL, url.c.key > param("after", LargeBinary))
        .correlate(None)
        .order_by(url.c.key)
        .limit(URLS_AT_ONCE)
    )
    gone = delete(url).where(among(url.c.id, piece)).returning(url.c.id, url.c.key).cte("gone")
    attempts = delete(attempt).where(among(attempt.c.url_id, select(gone.c.id))).cte("attempts")
    pages = (
        delete(page)
        .where(among(page.c.url_id, select(gone.c.id)))
        .returning(page.c.sha256, page.c.has_body, page.c.rendered_sha256)
        .cte("pages")
    )
    last_key = select(gone.c.key).order_by(gone.c.key.desc()).limit(1).scalar_subquery()
    hashes = union(
        select(pages.c.sha256).where(pages.c.has_body),
        select(pages.c.rendered_sha256).where(pages.c.rendered_sha256.is_not(None)),
    )
    return select(last_key.label("last_key"), array_of(hashes).label("hashes")).add_cte(attempts)


@query(_Deleted)
def _delete_exchanges() -> AnySelect:
    piece = (
        select(exchange.c.key)
        .where(exchange.c.crawl_id == CRAWL, exchange.c.key > param("after", LargeBinary))
        .correlate(None)
        .order_by(exchange.c.key)
        .limit(URLS_AT_ONCE)
    )
    gone = (
        delete(exchange)
        .where(exchange.c.crawl_id == CRAWL, among(exchange.c.key, piece))
        .returning(exchange.c.key, exchange.c.sha256)
        .cte("gone")
    )
    last_key = select(gone.c.key).order_by(gone.c.key.desc()).limit(1).scalar_subquery()
    return select(last_key.label("last_key"), array_of(select(gone.c.sha256)).label("hashes"))


@statement
def _delete_unused_bodies() -> Delete:
    # Tests apart, not one with OR, so that each has its own index.
    return delete(body).where(
        body.c.sha256 == any_(param("hashes", ARRAY(LargeBinary))),
        ~exists().where(page.c.sha256 == body.c.sha256, page.c.has_body),
        ~exists().where(page.c.rendered_sha256 == body.c.sha256),
        ~exists().where(exchange.c.sha256 == body.c.sha256),
    )


@statement
def _delete_rest() -> Delete:
    """Also sweeps out what all crawls share, where none has used it for a while."""
    own = origin_queue, counts, query_space, cookie, callback, site, inbox
    long_ago = func.now() - UNUSED_AFTER
    deletions = [
        *(delete(table).where(table.c.crawl_id == CRAWL) for table in own),
        delete(origin).where(
            func.greatest(origin.c.last_request_at, origin.c.held_until) < long_ago
        ),
        delete(robots).where(robots.c.fetched_at < long_ago, robots.c.fetcher.is_(None)),
    ]
    return delete(crawl).where(crawl.c.id == CRAWL).add_cte(*(each.cte() for each in deletions))


async def delete_crawl(database: Database, crawl_id: int) -> None:
    """Safe to run again after an interruption. The crawl's state must be `deleting`."""
    await database.atomically(locking(crawl_id), _delete_batches.bound(crawl=crawl_id))
    for rows in _delete_urls, _delete_exchanges:
        after: bytes | None = b""
        while after is not None:
            after = await _delete_piece(database, rows, crawl_id, after)
    await database.atomically(_delete_rest.bound(crawl=crawl_id))


@repeated_on_conflict
async def _delete_piece(
    database: Database, rows: Query[_Deleted], crawl_id: int, after: bytes
) -> bytes | None:
    async with database.transaction() as connection:
        last_key, hashes = await rows.one(connection, crawl=crawl_id, after=after)
        await _sweep(connection, hashes)
    return last_key


@repeated_on_conflict
async def sweep_bodies(database: Database, hashes: list[bytes]) -> None:
    """Delete those of these that no page or exchange has."""
    async with database.transaction() as connection:
        await _sweep(connection, hashes)


async def _sweep(connection: Connection, hashes: list[bytes]) -> None:
    # No commit may be between "this body is stored already" and its page's row.
    await connection.execute(f"SELECT pg_advisory_xact_lock({BODIES_LOCK})")
    await _delete_unused_bodies.run(connection, hashes=hashes)


async def free_space(database: Database) -> None:
    await database.rows("VACUUM (SKIP_LOCKED) url, page, attempt, exchange, body, seed, screenshot")
