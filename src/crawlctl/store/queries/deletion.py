"""Removing a crawl, a piece at a time, and the bodies that no other crawl needs."""

from crawlctl.store.database import Database
from crawlctl.store.queue.batches import locking
from crawlctl.store.queue.commits import BODIES_LOCK

URLS_AT_ONCE = 2000

_DELETE_URLS = f"""
WITH gone AS (
    DELETE FROM url WHERE id = ANY (ARRAY(
        SELECT id FROM url WHERE crawl_id = %(crawl)s AND key > %(after)s
        ORDER BY key LIMIT {URLS_AT_ONCE}
    ))
    RETURNING id, key
), attempts AS (
    DELETE FROM attempt WHERE url_id = ANY (ARRAY(SELECT id FROM gone))
), pages AS (
    DELETE FROM page WHERE url_id = ANY (ARRAY(SELECT id FROM gone))
    RETURNING sha256, has_body, rendered_sha256
)
SELECT (SELECT key FROM gone ORDER BY key DESC LIMIT 1) AS last_key,
       ARRAY(SELECT sha256 FROM pages WHERE has_body
             UNION SELECT rendered_sha256 FROM pages WHERE rendered_sha256 IS NOT NULL) AS hashes
"""

_DELETE_BODIES = """
DELETE FROM body b WHERE sha256 = ANY (%(hashes)s::bytea[])
AND NOT EXISTS (SELECT FROM page WHERE sha256 = b.sha256 AND has_body)
AND NOT EXISTS (SELECT FROM page WHERE rendered_sha256 = b.sha256)
"""

_DELETE_REST = """
WITH lanes AS (DELETE FROM lane WHERE crawl_id = %(crawl)s),
     tallies AS (DELETE FROM tally WHERE crawl_id = %(crawl)s),
     spaces AS (DELETE FROM query_space WHERE crawl_id = %(crawl)s),
     cookies AS (DELETE FROM cookie WHERE crawl_id = %(crawl)s),
     idle AS (
         DELETE FROM origin WHERE greatest(last_request_at, held_until) < now() - interval '1 day'
     ),
     stale AS (DELETE FROM robots WHERE fetched_at < now() - interval '1 day' AND fetcher IS NULL)
DELETE FROM crawl WHERE id = %(crawl)s
"""


async def delete_crawl(database: Database, crawl_id: int) -> None:
    """Safe to run again after an interruption. The crawl's state must be `deleting`."""
    crawl = {"crawl": crawl_id}
    await database.atomically(
        locking(crawl_id), ("DELETE FROM batch WHERE crawl_id = %(crawl)s", crawl)
    )
    after: bytes | None = b""
    while after is not None:
        async with database.transaction() as connection:
            cursor = await connection.execute(_DELETE_URLS, crawl | {"after": after})
            ((after, hashes),) = await cursor.fetchall()
            # No commit may be between "this body is stored already" and its page's row.
            await connection.execute(f"SELECT pg_advisory_xact_lock({BODIES_LOCK})")
            await connection.execute(_DELETE_BODIES, {"hashes": hashes})
    await database.rows(_DELETE_REST, crawl)


async def free_space(database: Database) -> None:
    await database.rows("VACUUM (SKIP_LOCKED) url, page, attempt, body, seed, screenshot")
