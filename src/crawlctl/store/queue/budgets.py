"""A crawl's budget, read from the counts that a trigger keeps in `tally`, never from its URLs."""

from typing import Any

from crawlctl.rules.states import Budget
from crawlctl.store.database import Connection, Database, Statement

_BUDGET = """
SELECT (c.options->>'max_pages')::bigint AS max_pages,
       (c.options->>'max_bytes')::bigint AS max_bytes,
       (c.options->>'max_time')::float8 AS max_time,
       running_seconds(c) AS seconds, t.*,
       EXISTS (SELECT FROM url WHERE crawl_id = c.id AND relink) AS relinking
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


def reading(crawl_id: int) -> Statement:
    return _BUDGET, {"crawl": crawl_id}


def from_rows(rows: list[Any]) -> Budget:
    return Budget(**rows[0]._asdict()) if rows else Budget()


async def read(database: Database, crawl_id: int) -> Budget:
    return from_rows(await database.rows(*reading(crawl_id)))


async def read_in(connection: Connection, crawl_id: int) -> Budget:
    return from_rows(await (await connection.execute(*reading(crawl_id))).fetchall())
