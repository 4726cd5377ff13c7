"""What the site report reads. Use one snapshot for all of it.

Every query walks the crawl's URLs by index and looks each page up, so none depends on statistics.
"""

import struct
from collections.abc import AsyncIterator, Sequence
from typing import Any

from crawlctl.store.database import Connection, Params

ROWS_AT_ONCE = 500

_ENDED = "u.crawl_id = %(crawl)s AND u.seq IS NOT NULL"
_WITH_PAGE = "url u, LATERAL (SELECT * FROM page WHERE url_id = u.id LIMIT 1) p"
# A sitemap that was given as a seed has the kind 'page', but is not charged.
_OWN_PAGES = f"{_WITH_PAGE} WHERE {_ENDED} AND outcome = 'fetched' AND kind = 'page' AND charged"
_HTML_PAGES = f"{_OWN_PAGES} AND content_type IN ('text/html', 'application/xhtml+xml')"

_CRAWL = """
SELECT state, stop_reason, created_at, running_seconds(c) AS seconds, now() AS as_of,
       (SELECT url FROM seed WHERE crawl_id = c.id ORDER BY number LIMIT 1) AS first_seed,
       (SELECT count(*) FROM seed WHERE crawl_id = c.id) AS seeds
FROM crawl c WHERE id = %(crawl)s AND state <> 'deleting'
"""

_COUNTS = """
SELECT outcome, reason, sum(urls)::bigint AS urls, sum(bytes)::bigint AS bytes
FROM tally WHERE crawl_id = %(crawl)s AND urls <> 0 GROUP BY 1, 2 ORDER BY 3 DESC, 2
"""

_DEPTHS = f"SELECT depth, count(*) FROM {_OWN_PAGES} GROUP BY 1"

_RESPONSE_TIMES = f"SELECT elapsed_ms, count(*) FROM {_OWN_PAGES} GROUP BY 1"

_PROGRESS = f"""
WITH answer AS MATERIALIZED (
    SELECT extract(epoch FROM fetched_at)::float8 + elapsed_ms / 1000.0::float8 AS at,
           extract(epoch FROM fetched_at)::float8 AS asked
    FROM {_OWN_PAGES}
), span AS (
    SELECT min(asked) AS start, greatest(max(at) - min(asked), 0.001) AS seconds FROM answer
)
SELECT ceil((at - start) / seconds * %(steps)s) * seconds / %(steps)s AS seconds, count(*) AS pages
FROM answer, span GROUP BY 1 ORDER BY 1
"""

_SLOWEST = f"""
SELECT url, elapsed_ms, bytes FROM {_OWN_PAGES} ORDER BY elapsed_ms DESC, id LIMIT %(most)s
"""

_UNTITLED = f"""
SELECT url, depth, bytes, count(*) OVER () AS total
FROM {_HTML_PAGES} AND title IS NULL AND NOT noindex ORDER BY depth, id LIMIT %(most)s
"""

# Pages that agree on a canonical URL, or ask not to be indexed, have been dealt with.
_GROUPS = """
SELECT min(title COLLATE "C") AS title, max(bytes) AS bytes, count(*) AS pages,
       (array_agg(url ORDER BY depth, id))[:%(examples)s] AS urls, count(*) OVER () AS total
FROM {pages} AND NOT noindex GROUP BY {alike}
HAVING {differ} AND min({name}) <> max({name})
ORDER BY 3 DESC, min(id) LIMIT %(most)s
"""
_NAME = 'coalesce(canonical, final_url, url) COLLATE "C"'
_SAME_BODY = _GROUPS.format(
    pages=f"{_OWN_PAGES} AND bytes > 0", alike="sha256", differ="true", name=_NAME
)
_SAME_TITLE = _GROUPS.format(
    pages=f"{_HTML_PAGES} AND title IS NOT NULL",
    alike='title COLLATE "C"',
    differ="count(DISTINCT sha256) > 1",
    name=_NAME,
)

_LEFT_OUT = f"""
SELECT url, reason, detail, (SELECT url FROM url WHERE id = u.found_on) AS found_on
FROM (
    SELECT id, row_number() OVER (PARTITION BY reason ORDER BY seq) AS place
    FROM url u WHERE {_ENDED} AND outcome IN ('skipped', 'disallowed')
) ranked, LATERAL (SELECT * FROM url WHERE id = ranked.id LIMIT 1) u
WHERE place <= %(most)s ORDER BY place, reason
"""

_DETOURS = f"""
SELECT u.id, u.key, coalesce(last.hop, 0) AS hops, e.kind, e.outcome, e.reason, e.status,
       CASE WHEN u.found_on IS NULL THEN 'seed'
            WHEN u.kind = 'sitemap' AND u.hops = 0 AND u.url <> origin_of(u.url) || '/sitemap.xml'
            THEN 'robots.txt' END AS named_by
FROM url u
LEFT JOIN LATERAL (
    SELECT * FROM redirect_chain(u.id) WHERE u.outcome = 'redirected' ORDER BY hop DESC LIMIT 1
) last ON true,
LATERAL (SELECT * FROM url WHERE id = coalesce(last.id, u.id) LIMIT 1) e
WHERE {_ENDED} AND u.outcome NOT IN ('fetched', 'skipped')
"""

_LINKS = f"SELECT id, links FROM {_WITH_PAGE} WHERE {_ENDED} AND outcome = 'fetched' ORDER BY seq"

_CHAINS = """
SELECT start, u.url, u.kind, u.status, u.outcome, u.reason, u.detail
FROM unnest(%(ids)s::bigint[]) start,
LATERAL (
    SELECT 0 AS hop, start AS id
    UNION ALL
    SELECT * FROM redirect_chain(start)
    WHERE (SELECT outcome FROM url WHERE id = start) = 'redirected'
) step,
LATERAL (SELECT * FROM url WHERE id = step.id LIMIT 1) u
ORDER BY start, step.hop
"""

# A page's anchors are parsed once, however many of its links are asked for.
_ANCHORS = """
SELECT id, number, url, anchors -> number ->> 0 AS text
FROM (
    SELECT id, array_agg(number) AS numbers, (SELECT url FROM url WHERE id = link.id),
           (SELECT anchors::jsonb FROM page WHERE url_id = link.id)
    FROM unnest(%(ids)s::bigint[], %(numbers)s::integer[]) link(id, number) GROUP BY id
) source, unnest(numbers) number
"""


async def crawl(connection: Connection, crawl_id: int) -> Any:
    """None if it has been deleted."""
    return await (await connection.execute(_CRAWL, {"crawl": crawl_id})).fetchone()


async def counts(connection: Connection, crawl_id: int) -> list[Any]:
    return await _rows(connection, _COUNTS, crawl=crawl_id)


async def pages_by_depth(connection: Connection, crawl_id: int) -> dict[int, int]:
    return dict(await _rows(connection, _DEPTHS, crawl=crawl_id))


async def pages_by_response_ms(connection: Connection, crawl_id: int) -> dict[int, int]:
    return dict(await _rows(connection, _RESPONSE_TIMES, crawl=crawl_id))


async def pages_by_second(connection: Connection, crawl_id: int, steps: int) -> dict[float, int]:
    """Pages that arrived in each of so many equal steps of time, by the step's end."""
    return dict(await _rows(connection, _PROGRESS, crawl=crawl_id, steps=steps))


async def slowest(connection: Connection, crawl_id: int, most: int) -> list[Any]:
    return await _rows(connection, _SLOWEST, crawl=crawl_id, most=most)


async def untitled(connection: Connection, crawl_id: int, most: int) -> list[Any]:
    return await _rows(connection, _UNTITLED, crawl=crawl_id, most=most)


async def same_body(connection: Connection, crawl_id: int, most: int, examples: int) -> list[Any]:
    return await _rows(connection, _SAME_BODY, crawl=crawl_id, most=most, examples=examples)


async def same_title(connection: Connection, crawl_id: int, most: int, examples: int) -> list[Any]:
    return await _rows(connection, _SAME_TITLE, crawl=crawl_id, most=most, examples=examples)


async def left_out(connection: Connection, crawl_id: int, most: int) -> list[Any]:
    """Up to `most` URLs for each reason. The reasons take turns."""
    return await _rows(connection, _LEFT_OUT, crawl=crawl_id, most=most)


async def detours(connection: Connection, crawl_id: int) -> AsyncIterator[Any]:
    """The URLs that gave no page themselves, each with the outcome at the end of its redirects."""
    async for row in _stream(connection, _DETOURS, {"crawl": crawl_id}):
        yield row


async def links(
    connection: Connection, crawl_id: int
) -> AsyncIterator[tuple[int, tuple[bytes, ...]]]:
    """Each page's id, and the keys of its links in order. Far quicker than `unpack_links`."""
    async for url_id, packed in _stream(connection, _LINKS, {"crawl": crawl_id}):
        yield url_id, struct.unpack("x16s" * (len(packed) // 17), packed)


async def chains(connection: Connection, url_ids: Sequence[int]) -> list[Any]:
    """For each `start`, a row for itself and then one for each URL that it redirects through."""
    return await _rows(connection, _CHAINS, ids=list(url_ids))


async def anchors(connection: Connection, places: Sequence[tuple[int, int]]) -> list[Any]:
    """The page's URL and the link's text, for each page's id and number of a link on it."""
    ids, numbers = [url_id for url_id, _ in places], [number for _, number in places]
    return await _rows(connection, _ANCHORS, ids=ids, numbers=numbers)


async def _rows(connection: Connection, query: str, **params: Any) -> list[Any]:
    return await (await connection.execute(query, params)).fetchall()


async def _stream(connection: Connection, query: str, params: Params) -> AsyncIterator[Any]:
    async with connection.cursor("audit", binary=True) as cursor:
        await cursor.execute(query, params)
        while rows := await cursor.fetchmany(ROWS_AT_ONCE):
            for row in rows:
                yield row
