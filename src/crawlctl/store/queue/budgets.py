"""A crawl's budget, read from the counts that a trigger keeps in `tally`, never from its URLs."""

from typing import Any

from crawlctl.rules.states import Budget
from crawlctl.store.database import Connection, Database, Statement
from crawlctl.store.records import Token

_BUDGET = """
SELECT (c.options->>'max_pages')::bigint AS max_pages,
       (c.options->>'max_bytes')::bigint AS max_bytes,
       (c.options->>'max_time')::float8 AS max_time,
       running_seconds(c) AS seconds, t.*,
       EXISTS (SELECT FROM url WHERE crawl_id = c.id AND relink) AS relinking,
       EXISTS (SELECT FROM inbox WHERE crawl_id = c.id) AS has_inbox
FROM crawl c, LATERAL (
    SELECT coalesce(sum(urls) FILTER (WHERE charged), 0)::bigint AS pages,
           coalesce(sum(bytes), 0)::bigint AS bytes,
           coalesce(sum(urls) FILTER (WHERE state <> 'done'), 0)::bigint AS pending,
           coalesce(sum(urls) FILTER (WHERE state <> 'done' AND charged), 0)::bigint AS owed,
           coalesce(sum(urls) FILTER (WHERE state = 'active'), 0)::bigint AS active,
           coalesce(sum(urls) FILTER (WHERE state = 'done' AND outcome <> 'skipped'), 0)::bigint
               AS done
    FROM tally WHERE crawl_id = c.id
) t
WHERE c.id = %(crawl)s
"""

# --max-pages is exact with no lock. A batch commits a reservation first, and its claim then keeps
# within that, and within what the others' reservations leave. Of two that race, the later one sees
# the other's reservation, or the pages that have replaced it.
_LEFT = """(
    SELECT %(max_pages)s::bigint - coalesce(sum(urls), 0) FROM tally
    WHERE crawl_id = %(crawl)s AND charged
)"""
_RESERVED_BY_OTHERS = """(
    SELECT coalesce(sum(reserved), 0) FROM last_commit WHERE batch_id = ANY (ARRAY(
        SELECT id FROM batch WHERE crawl_id = %(crawl)s AND id <> %(batch)s
    ))
)"""
# No more than an even share of what is left, so that a slow commit cannot keep all from the others.
_RESERVE = f"""
UPDATE last_commit SET reserved = greatest(0, least(
    %(most)s::bigint, {_LEFT} - {_RESERVED_BY_OTHERS},
    ceil({_LEFT} / (
        SELECT greatest(count(*), 1) FROM batch WHERE crawl_id = %(crawl)s AND takes_lanes
    ))
))
WHERE batch_id = %(batch)s
"""
# The pages that a claim may charge, as two entries for its WITH. They end the reservation.
ROOM = f"""
budget AS (
    SELECT CASE WHEN %(max_pages)s::bigint IS NULL THEN 1e9 ELSE least(
        (SELECT reserved FROM last_commit WHERE batch_id = %(batch)s) + %(refunds)s::integer,
        {_LEFT} - {_RESERVED_BY_OTHERS}
    ) END AS room
), spent AS (
    UPDATE last_commit SET reserved = 0 WHERE batch_id = %(batch)s AND reserved > 0
)"""


def reserving(token: Token, max_pages: int, most: int) -> Statement:
    """For the batch's next claim. It must be committed before that claim's transaction begins."""
    batch = {"crawl": token.crawl_id, "batch": token.batch_id}
    return _RESERVE, batch | {"max_pages": max_pages, "most": most}


def reading(crawl_id: int) -> Statement:
    return _BUDGET, {"crawl": crawl_id}


def from_rows(rows: list[Any]) -> Budget:
    return Budget(**rows[0]._asdict()) if rows else Budget()


async def read(database: Database, crawl_id: int) -> Budget:
    return from_rows(await database.rows(*reading(crawl_id)))


async def read_in(connection: Connection, crawl_id: int) -> Budget:
    return from_rows(await (await connection.execute(*reading(crawl_id))).fetchall())
