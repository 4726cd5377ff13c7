"""Crawling each page once where a site answers both with and without `www.`.

Each spelling keeps its own row. The one that is found second is skipped, for as long as the first
may yet give the page.
"""

from collections.abc import Sequence

from crawlctl.store.database import Database, Statement
from crawlctl.store.queue.inbox import IS_NOT_SENT
from crawlctl.store.queue.locks import locking
from crawlctl.store.records import DiscoveredUrl

# `LATERAL (... LIMIT 1)` forces one index look-up for each row. Most have no twin, and end there.
# A row that another page has led to was judged then.
_PAIR = f"""
WITH pair AS (
    SELECT own.id, own.depth, own.found_on, found.twin, first.id AS first_id
    FROM unnest(%(keys)s::bytea[], %(twins)s::bytea[], %(pages)s::bigint[]) found(key, twin, page),
         LATERAL (SELECT * FROM url WHERE crawl_id = %(crawl)s AND key = found.twin LIMIT 1) first,
         LATERAL (
             SELECT * FROM url
             WHERE crawl_id = %(crawl)s AND key = found.key AND id <> first.id AND {IS_NOT_SENT}
             LIMIT 1
         ) own
    WHERE first.outcome IN ('pending', 'fetched') AND first.reason IS DISTINCT FROM 'soft_404'
      AND first.kind <> 'link_check' AND (first.state <> 'queued' OR first.id < own.id)
      AND own.kind <> 'link_check' AND own.found_on = found.page
      AND (own.state = 'queued' AND NOT own.charged AND own.attempts = 0
           OR own.reason = 'max_depth')
), lowered AS (
    UPDATE url u
    SET depth = pair.depth, found_on = pair.found_on, relink = u.attempts > 0 AND u.state = 'done'
    FROM pair WHERE u.id = pair.first_id AND pair.depth < u.depth
      AND u.id = ANY (ARRAY(SELECT first_id FROM pair))
)
UPDATE url u
SET state = 'done', outcome = 'skipped', reason = 'www_twin', twin = pair.twin,
    seq = coalesce(u.seq, nextval('url_seq')),
    detail = 'The same page is crawled on the www twin of its host; --allow-host keeps both.'
FROM pair WHERE u.id = pair.id AND u.id = ANY (ARRAY(SELECT id FROM pair))
"""

_RELEASE = """
WITH skipped AS (
    SELECT u.id, first.outcome = 'fetched' AND first.reason IS DISTINCT FROM 'soft_404' AS is_had
    FROM url u,
         LATERAL (SELECT * FROM url WHERE crawl_id = u.crawl_id AND key = u.twin LIMIT 1) first
    WHERE u.crawl_id = %(crawl)s AND u.seq IS NOT NULL AND u.reason = 'www_twin'
      AND first.outcome <> 'pending'
), released AS (
    UPDATE url u
    SET state = 'queued', outcome = 'pending', reason = NULL, detail = NULL, seq = NULL,
        kind = CASE WHEN is_had THEN 'link_check' ELSE u.kind END,
        twin = CASE WHEN is_had THEN u.twin END
    FROM skipped WHERE u.id = skipped.id AND (NOT is_had OR %(as_links)s)
    RETURNING 1
)
SELECT count(*) FROM released
"""


def pairing(crawl_id: int, urls: Sequence[DiscoveredUrl]) -> list[Statement]:
    """Goes after `frontier.adding`."""
    if not (paired := [url for url in urls if url.twin]):
        return []
    keys, twins = [url.key for url in paired], [url.twin for url in paired]
    pages = [url.found_on for url in paired]
    return [(_PAIR, {"crawl": crawl_id, "keys": keys, "twins": twins, "pages": pages})]


async def release(database: Database, crawl_id: int, *, as_links: bool) -> bool:
    """Once nothing is pending, queue those whose twin gave no page. True if there were any.

    With `as_links` the others are queued too, to be checked: their host may not answer at all.
    """
    params = {"crawl": crawl_id, "as_links": as_links}
    _, released = await database.atomically(locking(crawl_id), (_RELEASE, params))
    return bool(released[0][0])
