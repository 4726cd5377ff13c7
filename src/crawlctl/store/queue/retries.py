"""URLs that wait for a retry, and origins that were given up."""

from collections.abc import Collection
from typing import NamedTuple

from crawlctl.store.database import Database
from crawlctl.store.queue.batches import locking

RETRIES_PER_ORIGIN = 32
ABANDONED_AT_ONCE = 20_000

_TROUBLED = f"""
SELECT u.id, u.url,
       greatest(0, extract(epoch FROM greatest(u.due_at, l.due_at) - clock_timestamp()))::float8
           AS due_in
FROM lane l, LATERAL (
    SELECT id, url, due_at FROM url WHERE lane_id = l.id AND state = 'troubled'
    ORDER BY id LIMIT {RETRIES_PER_ORIGIN}
) u
WHERE l.crawl_id = %(crawl)s AND l.ailing AND NOT l.given_up AND u.id <> ALL (%(busy)s::bigint[])
ORDER BY due_in, u.id LIMIT %(most)s
"""

_GIVEN_UP = "SELECT * FROM lane WHERE crawl_id = %(crawl)s AND ailing AND given_up"

# A URL that was tried keeps its own last failure; the others take their origin's.
_ABANDON = f"""
WITH doomed AS (
    SELECT u.id, l.trouble_outcome, l.origin || ' was given up. ' || l.trouble AS detail
    FROM ({_GIVEN_UP}) l, LATERAL (
        SELECT id FROM url WHERE lane_id = l.id AND state = 'queued'
        UNION ALL
        SELECT id FROM url WHERE lane_id = l.id AND state = 'troubled'
    ) u
    LIMIT {ABANDONED_AT_ONCE}
)
UPDATE url u
SET state = 'done', dead_letter = true, seq = nextval('url_seq'),
    outcome = coalesce(
        (SELECT outcome FROM attempt WHERE url_id = u.id AND number = u.attempts AND u.tries > 0),
        d.trouble_outcome,
        'http_error'  -- the hold was another crawl's
    ),
    reason = CASE WHEN tries > 0 THEN u.reason ELSE 'origin_given_up' END,
    detail = CASE WHEN tries > 0 THEN u.detail ELSE d.detail END
FROM doomed d WHERE u.id = d.id
RETURNING 1
"""


class Troubled(NamedTuple):
    id: int
    url: str
    due_in: float


async def troubled(
    database: Database, crawl_id: int, busy: Collection[int], most: int
) -> list[Troubled]:
    """The next URLs to retry, soonest first, less those that are being retried."""
    rows = await database.rows(_TROUBLED, {"crawl": crawl_id, "busy": list(busy), "most": most})
    return [Troubled(*row) for row in rows]


async def abandon_given_up(database: Database, crawl_id: int) -> bool:
    """Make dead letters of some URLs of origins that were given up. True if more are left."""
    params = {"crawl": crawl_id}
    if not await database.value(f"SELECT EXISTS ({_GIVEN_UP})", params):
        return False
    _, abandoned = await database.atomically(locking(crawl_id), (_ABANDON, params))
    return len(abandoned) == ABANDONED_AT_ONCE
