"""A crawl's cookies, shared by its workers."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from crawlctl.store.database import Database, Statement, as_json

MAX_PER_DOMAIN = 180  # more than a jar holds, since deletions are rows too

# The last part keeps a site that invents a name for every answer from growing without end.
# Here and below, `+ interval '0'` makes PostgreSQL sort one domain's rows. It could otherwise walk
# all of the crawl's cookies, through the index that has them in that order.
_SAVE = f"""
WITH incoming AS (
    SELECT *, sha256(convert_to(path || ' ' || name, 'UTF8')) AS key
    FROM json_to_recordset(%(cookies)s::json) c(
        domain text, path text, name text, value text, host_only boolean, secure boolean,
        expires float8
    )
), saved AS (
    INSERT INTO cookie (crawl_id, domain, key, path, name, value, host_only, secure, expires)
    SELECT %(crawl)s, domain, key, path, name, value, host_only, secure, expires FROM incoming
    ON CONFLICT ON CONSTRAINT cookie_pkey DO UPDATE
    SET value = excluded.value, host_only = excluded.host_only, secure = excluded.secure,
        expires = excluded.expires, set_at = excluded.set_at
)
DELETE FROM cookie c
USING (SELECT DISTINCT domain FROM incoming) d, LATERAL (
    SELECT key FROM cookie WHERE crawl_id = %(crawl)s AND domain = d.domain
    ORDER BY set_at + interval '0' DESC OFFSET {MAX_PER_DOMAIN}
) old
WHERE (c.crawl_id, c.domain, c.key) = (%(crawl)s, d.domain, old.key)
  AND old.key NOT IN (SELECT key FROM incoming)
"""

_LOAD = """
SELECT domain, path, name, value, host_only, secure, expires FROM cookie
WHERE crawl_id = %(crawl)s AND domain = ANY (%(domains)s::text[])
ORDER BY set_at + interval '0'
"""


class CookieRow(NamedTuple):
    """The fields of the jar's Cookie, which the store may not import."""

    domain: str
    path: str
    name: str
    value: str
    host_only: bool
    secure: bool
    expires: float | None


def saving(crawl_id: int, cookies: Iterable[dict[str, Any]]) -> Statement:
    return _SAVE, {"crawl": crawl_id, "cookies": as_json(list(cookies))}


def reading_last_change(crawl_id: int) -> Statement:
    return "SELECT max(set_at) FROM cookie WHERE crawl_id = %(crawl)s", {"crawl": crawl_id}


async def last_change(database: Database, crawl_id: int) -> datetime | None:
    changed_at: datetime | None = await database.value(*reading_last_change(crawl_id))
    return changed_at


async def load(database: Database, crawl_id: int, domains: Sequence[str]) -> list[CookieRow]:
    rows = await database.rows(_LOAD, {"crawl": crawl_id, "domains": list(domains)})
    return [CookieRow(*row) for row in rows]
