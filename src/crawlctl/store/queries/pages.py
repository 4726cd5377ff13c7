"""Reading a crawl's URLs, with their answers, bodies and attempts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from psycopg import AsyncServerCursor

from crawlctl.store.database import Connection, Database
from crawlctl.store.records import StoredHeads

ROWS_AT_ONCE = 500
LINKS_AT_ONCE = 2000
LONGEST_PATH = 1000

_PAGES = """
SELECT u.id, u.seq, u.kind, u.state, u.url, coalesce(u.original_url, u.url) AS original_url,
       CASE WHEN p.redirect_to IS NOT NULL THEN (
           SELECT coalesce((SELECT final_url FROM page WHERE url_id = c.id),
                           (SELECT url FROM url WHERE id = c.id))
           FROM redirect_chain(u.id) c ORDER BY hop DESC LIMIT 1
       ) WHEN p.url_id IS NOT NULL THEN coalesce(p.final_url, u.url) END AS final_url,
       u.outcome, u.reason, u.detail, u.dead_letter, u.status, u.depth,
       (SELECT url FROM url WHERE id = u.found_on) AS found_on,
       p.content_type, p.title, u.bytes, encode(p.sha256, 'hex') AS sha256, u.attempts,
       p.fetched_at, p.fields, p.canonical, coalesce(p.noindex, false) AS noindex, p.elapsed_ms,
       p.encoding, coalesce(p.has_body, false) AS has_body, p.rendered_sha256,
       coalesce(p.final_url, u.url) AS answered_url
FROM url u LEFT JOIN LATERAL (SELECT * FROM page WHERE url_id = u.id LIMIT 1) p ON true
WHERE u.crawl_id = %(crawl)s AND
"""
_ENDED = f"""{_PAGES} u.seq > %(after)s AND u.outcome = ANY (%(outcomes)s::text[])
AND (u.dead_letter OR NOT %(dead_letters)s) ORDER BY u.seq LIMIT {ROWS_AT_ONCE}"""
_PENDING = f"{_PAGES} u.outcome = 'pending' AND u.id > %(after)s ORDER BY u.id LIMIT {ROWS_AT_ONCE}"

_COUNT = """
SELECT coalesce(sum(urls), 0)::bigint FROM tally
WHERE crawl_id = %(crawl)s AND outcome = ANY (%(outcomes)s::text[])
"""

_HEADS = "SELECT url_id, head FROM page WHERE url_id = ANY (%s::bigint[]) AND head IS NOT NULL"

# Subqueries, so that whatever the statistics say, a target is one look-up and the order holds.
_LINKS = """
SELECT s.url AS source, (SELECT url FROM url WHERE crawl_id = s.crawl_id AND key = l.key) AS target,
       l.anchor ->> 0 AS anchor_text, l.anchor ->> 1 AS rel
FROM unnest(%s::bigint[]) AS chosen (id),
LATERAL (
    SELECT u.url, u.crawl_id, p.links, p.anchors FROM url u JOIN page p ON p.url_id = u.id
    WHERE u.id = chosen.id AND p.redirect_to IS NULL LIMIT 1
) s,
ROWS FROM (unpack_links(s.links), json_array_elements(s.anchors)) AS l (number, step, key, anchor)
"""

_ATTEMPTS = """
SELECT url_id, number, started_at, elapsed_ms, status, outcome, reason, detail FROM attempt
WHERE url_id = ANY (%(ids)s::bigint[]) ORDER BY url_id, number
"""

_PATH = f"""
WITH RECURSIVE step AS (
    SELECT 0 AS back, id, url, found_on FROM url WHERE id = %(id)s
    UNION ALL
    SELECT back + 1, u.id, u.url, u.found_on FROM step JOIN url u ON u.id = step.found_on
    WHERE back < {LONGEST_PATH}
) CYCLE id SET looped USING seen
SELECT url FROM step WHERE NOT looped ORDER BY back DESC
"""


@asynccontextmanager
async def snapshot(database: Database) -> AsyncIterator[Connection]:
    """A connection that sees the database as it is now, however long it is used."""
    async with database.transaction() as connection:
        await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # Statistics may date from when the crawl was small.
        await connection.execute(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off", prepare=False
        )
        yield connection


async def ended(
    connection: Connection,
    crawl_id: int,
    outcomes: Sequence[str],
    after: int,
    *,
    dead_letters: bool = False,
) -> list[Any]:
    """The next URLs in the order in which they ended. `after` is the last one's `seq`."""
    params = {
        "crawl": crawl_id,
        "after": after,
        "outcomes": list(map(str, outcomes)),
        "dead_letters": dead_letters,
    }
    return await (await connection.execute(_ENDED, params)).fetchall()


async def every(
    connection: Connection, crawl_id: int, outcomes: Sequence[str]
) -> AsyncIterator[list[Any]]:
    """All URLs with these outcomes, some at a time. Those that are pending come last."""
    after = 0
    while rows := await ended(connection, crawl_id, outcomes, after):
        after = rows[-1].seq
        yield rows
    after = 0
    while "pending" in outcomes:
        cursor = await connection.execute(_PENDING, {"crawl": crawl_id, "after": after})
        if not (rows := await cursor.fetchall()):
            return
        after = rows[-1].id
        yield rows


async def count(connection: Connection, crawl_id: int, outcomes: Sequence[str]) -> int:
    params = {"crawl": crawl_id, "outcomes": list(map(str, outcomes))}
    ((total,),) = await (await connection.execute(_COUNT, params)).fetchall()
    return int(total)


async def heads_of(connection: Connection, url_ids: Sequence[int]) -> dict[int, StoredHeads]:
    return dict(await (await connection.execute(_HEADS, [list(url_ids)])).fetchall())


async def links_of(connection: Connection, url_ids: Sequence[int]) -> AsyncServerCursor[Any]:
    """A cursor to close, since a few pages can hold millions of links. A redirect is no link."""
    cursor = connection.cursor("links")
    cursor.itersize = LINKS_AT_ONCE
    return await cursor.execute(_LINKS, [list(url_ids)])


async def by_key(database: Database, crawl_id: int, key: bytes) -> Any:
    rows = await database.rows(f"{_PAGES} u.key = %(key)s", {"crawl": crawl_id, "key": key})
    return rows[0] if rows else None


async def attempts_of(database: Database, url_ids: Sequence[int]) -> list[Any]:
    return await database.rows(_ATTEMPTS, {"ids": list(url_ids)})


async def path_to(database: Database, url_id: int) -> list[str]:
    """The shortest known path of links from a seed."""
    return [row.url for row in await database.rows(_PATH, {"id": url_id})]
