"""A crawl's cookies, shared by its workers."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from crawlctl.store.database import Database, Statement, as_json

MAX_PER_DOMAIN = 180  # more than a jar holds, since deletions are rows too

# Saving the same cookies again changes nothing. One transaction saves at a time, so `set_at`
# rises from one commit to the next.
#
# A deletion is a row with `expires` 0, from which other workers learn of it. They need none for a
# cookie that was never stored, as most are on a site that invents new names for every answer. The
# last part keeps such a site from growing without end, and drops deletions before any cookie.
#
# `LATERAL (... LIMIT 1)` forces one index look-up for each row.
_SAVE = f"""
WITH incoming AS (
    SELECT c.*, hashed.key
    FROM json_to_recordset(%(cookies)s::json) c(
        domain text, path text, name text, value text, host_only boolean, secure boolean,
        expires float8, http_only boolean
    ), sha256(convert_to(path || ' ' || name, 'UTF8')) hashed(key)
    LEFT JOIN LATERAL (
        SELECT true AS is_stored FROM cookie
        WHERE crawl_id = %(crawl)s AND domain = c.domain AND key = hashed.key LIMIT 1
    ) known ON true
    WHERE is_stored OR expires IS DISTINCT FROM 0
), saved AS (
    INSERT INTO cookie AS c (
        crawl_id, domain, key, path, name, value, host_only, secure, expires, http_only
    )
    SELECT %(crawl)s, domain, key, path, name, value, host_only, secure, expires, http_only
    FROM incoming
    ON CONFLICT ON CONSTRAINT cookie_pkey DO UPDATE
    SET value = excluded.value, host_only = excluded.host_only, secure = excluded.secure,
        expires = excluded.expires, http_only = excluded.http_only, set_at = excluded.set_at
    WHERE (c.value, c.host_only, c.secure, c.expires, c.http_only) IS DISTINCT FROM
        (excluded.value, excluded.host_only, excluded.secure, excluded.expires, excluded.http_only)
)
DELETE FROM cookie WHERE ctid = ANY (ARRAY(
    SELECT old.ctid
    FROM (SELECT domain, array_agg(key) AS keys FROM incoming GROUP BY domain) d, LATERAL (
        SELECT ctid FROM cookie
        WHERE crawl_id = %(crawl)s AND domain = d.domain AND key <> ALL (d.keys)
        ORDER BY expires IS NOT DISTINCT FROM 0, set_at DESC
        OFFSET greatest(0, {MAX_PER_DOMAIN} - cardinality(d.keys))
    ) old
))
"""

# `OFFSET 0` forces an index look-up for each domain. Given `= ANY`, the planner may walk all of the
# crawl's cookies.
_LOAD = """
SELECT domain, path, name, value, host_only, secure, expires, http_only
FROM unnest(%(domains)s::text[]) wanted, LATERAL (
    SELECT * FROM cookie WHERE crawl_id = %(crawl)s AND domain = wanted OFFSET 0
) c
ORDER BY set_at
"""

# The second condition is that of the index `cookie_news`.
_NEWS = "cookie WHERE crawl_id = %(crawl)s AND set_at > '-infinity'"

# `|| ''` keeps PostgreSQL from walking all of the crawl's cookies to have them in order of domain.
_CHANGED_DOMAINS = f"SELECT DISTINCT domain || '' FROM {_NEWS} AND set_at > %(since)s"


class CookieRow(NamedTuple):
    """The fields of the jar's Cookie, which the store may not import."""

    domain: str
    path: str
    name: str
    value: str
    host_only: bool
    secure: bool
    expires: float | None
    http_only: bool


def locking(crawl_id: int) -> Statement:
    return "SELECT pg_advisory_xact_lock(6, %(crawl)s::integer)", {"crawl": crawl_id}


def saving(crawl_id: int, cookies: Iterable[dict[str, Any]]) -> Statement:
    """Goes after `locking`, unless the transaction has the crawl alone."""
    return _SAVE, {"crawl": crawl_id, "cookies": as_json(list(cookies))}


def reading_last_change(crawl_id: int) -> Statement:
    return f"SELECT max(set_at) FROM {_NEWS}", {"crawl": crawl_id}


async def last_change(database: Database, crawl_id: int) -> datetime | None:
    changed_at: datetime | None = await database.value(*reading_last_change(crawl_id))
    return changed_at


async def changed_domains(database: Database, crawl_id: int, since: datetime) -> list[str]:
    rows = await database.rows(_CHANGED_DOMAINS, {"crawl": crawl_id, "since": since})
    return [domain for (domain,) in rows]


async def load(database: Database, crawl_id: int, domains: Sequence[str]) -> list[CookieRow]:
    rows = await database.rows(_LOAD, {"crawl": crawl_id, "domains": list(domains)})
    return [CookieRow(*row) for row in rows]
