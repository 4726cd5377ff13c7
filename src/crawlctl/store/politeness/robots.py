"""The robots.txt cache. One batch fetches a file while the others wait."""

from typing import NamedTuple

from sqlalchemy import Text, select

from crawlctl.store.database import Database
from crawlctl.store.query import AnySelect, param, scalar
from crawlctl.store.records import Token
from crawlctl.store.schema.tables import robots

MAX_AGE = 24 * 3600
# A new crawl takes only a recent copy, so an owner who has just edited the file sees it obeyed.
MAX_AGE_AT_START = 300

# A copy that a crash loses is fetched again, and the next commit of results flushes it anyway.
_WITHOUT_FLUSH = "set_config('synchronous_commit', 'off', true)"

_LOOK_UP = f"""
WITH oldest AS (
    SELECT greatest(now() - interval '{MAX_AGE} s', created_at - interval '{MAX_AGE_AT_START} s')
        AS fetched_at
    FROM crawl WHERE id = %(crawl)s
), fresh AS (
    SELECT text, {MAX_AGE} - extract(epoch FROM now() - fetched_at)::float8 AS good_for
    FROM robots
    WHERE origin = %(origin)s AND asker = %(asker)s AND fetched_at > (TABLE oldest)
), ours AS (
    INSERT INTO robots AS r (origin, asker, fetcher)
    SELECT %(origin)s, %(asker)s, %(batch)s WHERE NOT EXISTS (TABLE fresh)
    ON CONFLICT ON CONSTRAINT robots_pkey DO UPDATE SET fetcher = excluded.fetcher
    WHERE coalesce(r.fetched_at <= (TABLE oldest), true) AND (
        %(insist)s OR r.fetcher IS NULL OR r.fetcher = excluded.fetcher
        OR NOT EXISTS (SELECT FROM batch WHERE id = r.fetcher AND expires_at > now())
    )
    RETURNING 1
)
SELECT (SELECT text FROM fresh), coalesce((SELECT good_for FROM fresh), 0) AS good_for,
       EXISTS (TABLE ours) AS ours_to_fetch
FROM {_WITHOUT_FLUSH}
"""

_SAVE = f"""
UPDATE robots
SET text = coalesce(%(text)s::text, text), fetcher = NULL,
    fetched_at = CASE WHEN %(text)s::text IS NULL THEN fetched_at ELSE now() END
WHERE origin = %(origin)s AND asker = %(asker)s AND fetcher = %(batch)s
RETURNING {_WITHOUT_FLUSH}
"""


class Cached(NamedTuple):
    text: str | None
    good_for: float
    ours_to_fetch: bool


async def look_up(
    database: Database, token: Token, origin: str, asker: bytes, *, insist: bool
) -> Cached:
    """With `insist`, take the fetching over even from a batch that is alive."""
    params = {"crawl": token.crawl_id, "batch": token.batch_id, "origin": origin, "asker": asker}
    (row,) = await database.rows(_LOOK_UP, params | {"insist": insist})
    return Cached(*row)


async def save(
    database: Database, token: Token, origin: str, asker: bytes, text: str | None
) -> None:
    """Store what was fetched. With None, let another batch try."""
    params = {"batch": token.batch_id, "origin": origin, "asker": asker, "text": text}
    await database.rows(_SAVE, params)


@scalar(str)
def _latest() -> AnySelect:
    return (
        select(robots.c.text)
        .where(robots.c.origin == param("origin", Text), robots.c.text.is_not(None))
        .order_by(robots.c.fetched_at.desc())
        .limit(1)
    )


async def latest(database: Database, origin: str) -> str | None:
    """The last copy that anyone fetched, for explaining a URL that was never visited."""
    return await _latest.first(database, origin=origin)
