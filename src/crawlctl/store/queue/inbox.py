"""Passing discovered URLs to the batch that works on their origin.

A commit that added them itself would have to wait for that batch, or make it wait. So it stores
them here, in the same transaction as their page, and that batch's next commits take them in.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Connection, Statement, as_json
from crawlctl.store.records import DiscoveredUrl, Received, Token

ROWS_AT_ONCE = 200
URLS_AT_ONCE = 20_000  # a commit takes in rows until it has passed this

# For the statements that follow `sending`, and leave out what it has sent.
IS_NOT_SENT = "origin_of(url) NOT IN (SELECT * FROM sent_origins())"

# An origin that no other batch has is the commit's own to write, if it can lock it. If it cannot,
# the URLs are addressed to nobody, and any batch takes them.
_SEND = """
WITH addressed AS MATERIALIZED (
    SELECT o.*, CASE WHEN %(batch)s::bigint <> ALL (batch_ids) THEN batch_ids[1] END AS batch_id
    FROM unnest(%(origins)b::text[], %(sizes)s::integer[], %(urls)b::text[]) o(origin, size, urls)
    LEFT JOIN LATERAL (
        -- All origins of its site count, since they have one lock.
        SELECT array_agg(held_by) AS batch_ids
        FROM regexp_replace(o.origin, '^https?://(www[.])?', '') host,
             unnest(ARRAY['http://', 'https://', 'http://www.', 'https://www.']) prefix, LATERAL (
                 SELECT batch_ids FROM lane
                 WHERE id = hashtextextended(prefix || host, %(crawl)s) LIMIT 1
             ) spelling, unnest(spelling.batch_ids) held_by
    ) queue ON true
), sent AS MATERIALIZED (
    SELECT * FROM addressed
    WHERE CASE WHEN batch_id IS NULL THEN NOT try_site(origin, %(crawl)s) ELSE true END
), stored AS (
    INSERT INTO inbox (crawl_id, batch_id, size, urls)
    SELECT %(crawl)s, batch_id, sum(size), json_agg(urls::json) FROM sent GROUP BY batch_id
)
SELECT FROM set_config('crawlctl.sent_origins', ARRAY(SELECT origin FROM sent)::text, true)
"""

# Rows for nobody, or for a batch that has ended, become this batch's.
_RECEIVE = f"""
WITH waiting AS (
    SELECT id, size FROM inbox i
    WHERE crawl_id = %(crawl)s
      AND (batch_id = %(batch)s OR NOT EXISTS (SELECT FROM batch WHERE id = i.batch_id))
    ORDER BY id LIMIT {ROWS_AT_ONCE} FOR UPDATE SKIP LOCKED
)
UPDATE inbox SET batch_id = %(batch)s
WHERE id = ANY (ARRAY(
    SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM waiting) rows
    WHERE before < {URLS_AT_ONCE}
))
RETURNING id, urls
"""

_REMOVE = "DELETE FROM inbox WHERE id = ANY (%(ids)s::bigint[])"
_TAKE_OLDEST = """
DELETE FROM inbox
WHERE id = (SELECT id FROM inbox WHERE crawl_id = %(crawl)s ORDER BY id LIMIT 1)
RETURNING id, urls
"""


def by_origin(
    urls: Iterable[DiscoveredUrl], but: Collection[str]
) -> dict[str, list[DiscoveredUrl]]:
    grouped = defaultdict(list)
    for url in urls:
        # A URL that is too long is cut, perhaps before its path.
        if (origin := origin_of(url.url + "/")) not in but:
            grouped[origin].append(url)
    return grouped


def sending(token: Token, urls: Mapping[str, Sequence[DiscoveredUrl]]) -> Statement:
    """For each of these origins, lock its site or send its URLs on."""
    return _SEND, {
        "crawl": token.crawl_id,
        "batch": token.batch_id,
        "origins": list(urls),
        "sizes": [len(group) for group in urls.values()],
        "urls": [as_json(group) for group in urls.values()],
    }


def receiving(token: Token) -> Statement:
    """The rows stay until `removing`, which belongs in the commit that stores their URLs."""
    return _RECEIVE, {"crawl": token.crawl_id, "batch": token.batch_id}


def removing(ids: Collection[int]) -> Statement:
    return _REMOVE, {"ids": list(ids)}


async def take_oldest(connection: Connection, crawl_id: int) -> Received:
    """Needs the crawl alone."""
    return from_rows(await (await connection.execute(_TAKE_OLDEST, {"crawl": crawl_id})).fetchall())


def from_rows(rows: Sequence[Any]) -> Received:
    urls = [_as_url(fields) for row in rows for group in row.urls for fields in group]
    return Received([row.id for row in rows], urls)


def _as_url(fields: dict[str, Any]) -> DiscoveredUrl:
    """The JSON of a DiscoveredUrl is a stored format, so a new field needs a default."""
    for name in "key", "lineage", "twin":
        fields[name] = fields[name] and bytes.fromhex(fields[name].removeprefix("\\x"))
    fields["kind"] = UrlKind(fields["kind"])
    fields["reason"] = fields["reason"] and Reason(fields["reason"])
    return DiscoveredUrl(**fields)
