"""What `status` reads. No query here grows with the number of URLs."""

from typing import Any

from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.store.database import Database

ORIGINS_SHOWN = 5
SAMPLE = 5000

_COUNTS = "SELECT * FROM tally WHERE crawl_id = %(crawl)s AND urls <> 0"

_QUEUE = """
SELECT (SELECT extract(epoch FROM now() - found_at)::float8 FROM url
        WHERE crawl_id = %(crawl)s AND outcome = 'pending' ORDER BY id LIMIT 1) AS oldest_seconds,
       (SELECT count(*) FROM lane WHERE crawl_id = %(crawl)s AND pending > 0) AS origins,
       pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean AS read_only
"""

_SLOWEST = f"""
SELECT origin, requests, round(total_ms::numeric / requests)::integer AS mean_ms
FROM lane WHERE crawl_id = %(crawl)s AND requests > 0
ORDER BY 3 DESC, 1 LIMIT {ORIGINS_SHOWN}
"""

_HELD = f"""
SELECT l.origin, l.pending, o.hold_reason AS reason, o.held_until AS until,
       sum(l.pending) OVER ()::bigint AS all_pending
FROM lane l JOIN origin o USING (origin)
WHERE l.crawl_id = %(crawl)s AND l.pending > 0 AND o.held_until > now()
ORDER BY l.pending DESC LIMIT {ORIGINS_SHOWN}
"""

_BUSIEST = f"""
WITH busiest AS (
    SELECT * FROM lane WHERE crawl_id = %(crawl)s AND pending > 0
    ORDER BY pending DESC LIMIT {ORIGINS_SHOWN}
)
SELECT b.origin, b.pending, c.name AS crawl, (c.options->'delay')::float8 AS delay,
       (c.options->'per_origin')::integer AS per_origin, l.crawl_delay,
       least(l.crawl_delay, {MAX_CRAWL_DELAY}) AS capped_delay
FROM busiest b JOIN lane l USING (origin) JOIN crawl c ON c.id = l.crawl_id
WHERE l.id = b.id OR (l.pending > 0 AND c.state = 'running')
ORDER BY b.pending DESC, b.origin, l.id <> b.id
"""

_FIRST_ENDED = f"""
SELECT * FROM url WHERE crawl_id = %(crawl)s AND seq IS NOT NULL ORDER BY seq LIMIT {SAMPLE}
"""

_SEED_PROBLEMS = f"""
SELECT url, outcome, reason, detail FROM ({_FIRST_ENDED}) u
WHERE depth = 0 AND kind <> 'sitemap' AND kind <> 'asset'
  AND (outcome NOT IN ('fetched', 'redirected') OR kind = 'link_check')
ORDER BY seq LIMIT 3
"""

_LEFT_OUT_EXAMPLES = f"""
SELECT DISTINCT ON (reason) reason, url FROM ({_FIRST_ENDED}) u
WHERE outcome IN ('skipped', 'disallowed') ORDER BY reason, seq
"""


async def counts(database: Database, crawl_id: int) -> list[Any]:
    return await database.rows(_COUNTS, {"crawl": crawl_id})


async def queue(database: Database, crawl_id: int) -> Any:
    return (await database.rows(_QUEUE, {"crawl": crawl_id}))[0]


async def slowest_origins(database: Database, crawl_id: int) -> list[Any]:
    return await database.rows(_SLOWEST, {"crawl": crawl_id})


async def held_origins(database: Database, crawl_id: int) -> list[Any]:
    return await database.rows(_HELD, {"crawl": crawl_id})


async def busiest_origins(database: Database, crawl_id: int) -> list[Any]:
    """For each, a row for every running crawl that has a say in its pace, this crawl's first."""
    return await database.rows(_BUSIEST, {"crawl": crawl_id})


async def seed_problems(database: Database, crawl_id: int) -> list[Any]:
    return await database.rows(_SEED_PROBLEMS, {"crawl": crawl_id})


async def left_out_examples(database: Database, crawl_id: int) -> dict[str, str]:
    return dict(await database.rows(_LEFT_OUT_EXAMPLES, {"crawl": crawl_id}))
