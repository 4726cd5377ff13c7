"""A crawl's cookies, shared by its workers."""

from collections.abc import Iterable, Sequence
from typing import Any

from crawlctl.store.database import Database, Statement, as_json

MAX_PER_DOMAIN = 180  # more than a jar holds, since deletions are rows too

# The last part keeps a site that invents a name for every answer from growing without end.
_SAVE = f"""
WITH news AS (
    SELECT *, sha256(convert_to(path || ' ' || name, 'UTF8')) AS key
    FROM json_to_recordset(%(cookies)s::json) c(
        domain text, path text, name text, value text, host_only boolean, secure boolean,
        expires float8
    )
), saved AS (
    INSERT INTO cookie (crawl_id, domain, key, path, name, value, host_only, secure, expires)
    SELECT %(crawl)s, domain, key, path, name, value, host_only, secure, expires FROM news
    ON CONFLICT ON CONSTRAINT cookie_pkey DO UPDATE
    SET value = excluded.value, host_only = excluded.host_only, secure = excluded.secure,
        expires = excluded.expires, set_at = excluded.set_at
)
DELETE FROM cookie c
USING (SELECT DISTINCT domain FROM news) d, LATERAL (
    SELECT key FROM cookie WHERE crawl_id = %(crawl)s AND domain = d.domain
    ORDER BY set_at + interval '0' DESC OFFSET {MAX_PER_DOMAIN}
) old
WHERE (c.crawl_id, c.domain, c.key) = (%(crawl)s, d.domain, old.key)
  AND old.key NOT IN (SELECT key FROM news)
"""

_LOAD = """
SELECT domain, path, name, value, host_only, secure, expires FROM cookie
WHERE crawl_id = %(crawl)s AND domain = ANY (%(domains)s::text[])
ORDER BY set_at + interval '0'
"""


def saving(crawl_id: int, cookies: Iterable[dict[str, Any]]) -> Statement:
    return _SAVE, {"crawl": crawl_id, "cookies": as_json(list(cookies))}


def reading_last_change(crawl_id: int) -> Statement:
    return "SELECT max(set_at) FROM cookie WHERE crawl_id = %(crawl)s", {"crawl": crawl_id}


async def load(database: Database, crawl_id: int, domains: Sequence[str]) -> list[Any]:
    return await database.rows(_LOAD, {"crawl": crawl_id, "domains": list(domains)})
