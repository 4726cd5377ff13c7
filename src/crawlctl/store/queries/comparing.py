"""Reading two crawls side by side."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from crawlctl.store.database import Connection

ROWS_AT_ONCE = 500
# A page that had this many links, and now has none, is taken for a maintenance page.
LINKS_OF_A_HUB = 10

_COPIES = """
SELECT u.key, u.seq, u.url, u.outcome, u.status, u.detail, p.content_type, p.fields,
       u.outcome = 'fetched' AND u.kind IN ('page', 'asset') AS is_page,
       coalesce(p.rendered_sha256, p.sha256) AS sha256, p.has_body,
       CASE WHEN p.rendered_sha256 IS NULL THEN p.encoding ELSE 'utf-8' END AS encoding
FROM url u LEFT JOIN LATERAL (SELECT * FROM page WHERE url_id = u.id LIMIT 1) p ON true
WHERE u.crawl_id = %(crawl)s AND
"""
_BY_KEY = f"{_COPIES} u.key = ANY (%(keys)s::bytea[])"
_FETCHED = f"""{_COPIES} u.seq > %(after)s AND u.outcome = 'fetched'
ORDER BY u.seq LIMIT {ROWS_AT_ONCE}"""

_BLIND_SPOT = f"""
SELECT n.url, n.outcome, n.reason
FROM url n
LEFT JOIN LATERAL (SELECT * FROM page WHERE url_id = n.id LIMIT 1) np ON true
LEFT JOIN LATERAL (SELECT * FROM url WHERE crawl_id = %(old)s AND key = n.key LIMIT 1) o ON true
LEFT JOIN LATERAL (SELECT * FROM page WHERE url_id = o.id LIMIT 1) op ON true
WHERE n.crawl_id = %(new)s AND n.seq > 0 AND CASE
    -- A limit: what was within it may have moved beyond it.
    WHEN n.reason IN ('max_depth', 'trap_query_space', 'truncated') THEN true
    WHEN n.reason = 'partly_rendered' THEN o.reason IS DISTINCT FROM n.reason
    WHEN n.kind = 'link_check' THEN o.kind <> 'link_check' AND length(op.links) > 0
    WHEN n.outcome = 'fetched' THEN CASE WHEN np.sha256 <> op.sha256 THEN
        NOT EXISTS (SELECT FROM unpack_links(np.links) WHERE step < 2)
        AND (SELECT count(*) FROM unpack_links(op.links) WHERE step < 2) >= {LINKS_OF_A_HUB} END
    WHEN n.outcome = 'redirected' AND n.status IN (301, 308) THEN false
    WHEN n.outcome = 'redirected' AND o.outcome = 'redirected' THEN np.redirect_to <> op.redirect_to
    WHEN n.outcome = 'not_found' THEN (n.depth = 0 OR n.kind = 'sitemap') AND length(op.links) > 0
    -- It was not read. That hides nothing if it is known to hold no links, or was closed before.
    WHEN o.outcome IN ('fetched', 'redirected')
        THEN length(op.links) > 0 OR op.content_type LIKE '%%html%%'
    ELSE (n.dead_letter OR n.reason = 'bot_challenge') AND n.kind <> 'asset'
        AND (o.dead_letter OR o.reason = 'bot_challenge') IS NOT TRUE
END
ORDER BY n.seq LIMIT 1
"""

_DROPPED_SEED = """
SELECT url FROM url o
WHERE crawl_id = %(old)s AND seq > 0 AND found_on IS NULL AND outcome IN ('fetched', 'redirected')
  AND NOT EXISTS (SELECT FROM url WHERE crawl_id = %(new)s AND key = o.key)
LIMIT 1
"""

_IS_EXHAUSTED = "SELECT FROM crawl WHERE id = %(crawl)s AND stop_reason = 'exhausted'"


async def copies(connection: Connection, crawl_id: int, keys: Sequence[bytes]) -> list[Any]:
    """What the crawl holds for each key, in their order: a row, or None."""
    cursor = await connection.execute(_BY_KEY, {"crawl": crawl_id, "keys": list(keys)})
    found = {row.key: row for row in await cursor.fetchall()}
    return [found.get(key) for key in keys]


async def fetched(connection: Connection, crawl_id: int) -> AsyncIterator[list[Any]]:
    """The crawl's pages and assets, some at a time."""
    params = {"crawl": crawl_id, "after": 0}
    while rows := await (await connection.execute(_FETCHED, params)).fetchall():
        params["after"] = rows[-1].seq
        yield [row for row in rows if row.is_page]


async def is_exhausted(connection: Connection, crawl_id: int) -> bool:
    return (await connection.execute(_IS_EXHAUSTED, {"crawl": crawl_id})).rowcount > 0


async def blind_spot(connection: Connection, old_id: int, new_id: int) -> Any:
    """A URL whose links the new crawl did not see, and which may lead to the old one's pages."""
    return await (await connection.execute(_BLIND_SPOT, {"old": old_id, "new": new_id})).fetchone()


async def dropped_seed(connection: Connection, old_id: int, new_id: int) -> str | None:
    row = await (await connection.execute(_DROPPED_SEED, {"old": old_id, "new": new_id})).fetchone()
    return row.url if row else None
