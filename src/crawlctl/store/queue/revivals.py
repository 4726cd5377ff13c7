"""Putting ended URLs back in the queue, for `resume` and `retry`. All need the crawl's lock."""

from collections.abc import Sequence

from crawlctl.rules.options import CrawlOptions
from crawlctl.store.database import Database, Statement

_REQUEUE = """
UPDATE url
SET state = 'queued', outcome = 'pending', reason = NULL, detail = NULL, status = NULL,
    bytes = NULL, dead_letter = false, tries = 0, seq = NULL, due_at = clock_timestamp()
WHERE crawl_id = %(crawl)s AND {which}
"""

_RETRIABLE = """(
    CASE WHEN %(keys)s::bytea[] IS NULL THEN dead_letter
    ELSE key = ANY (%(keys)s::bytea[]) AND outcome NOT IN ('pending', 'fetched', 'skipped') END
)"""

# A failure's page has no body, so none is orphaned.
_FORGET_ANSWERS = f"""
DELETE FROM page WHERE url_id IN (SELECT id FROM url WHERE crawl_id = %(crawl)s AND {_RETRIABLE})
"""

_REOPEN_QUERY_SPACES = """
WITH waiting AS (
    SELECT id, space_id, row_number() OVER (PARTITION BY space_id ORDER BY depth, id) AS place
    FROM url, hashtextextended(split_part(url, '?', 1), crawl_id) space_id
    WHERE crawl_id = %(crawl)s AND reason = 'trap_query_space'
), admitted AS (
    SELECT waiting.* FROM waiting JOIN query_space s ON s.id = space_id
    WHERE %(limit)s = 0 OR s.variants + place <= %(limit)s
), counted AS (
    UPDATE query_space s SET variants = variants + added
    FROM (SELECT space_id, count(*) AS added FROM admitted GROUP BY 1) a WHERE s.id = a.space_id
)
""" + _REQUEUE.format(which="id IN (SELECT id FROM admitted)")

# An origin that is still held says so again as soon as a batch asks for it.
_RESET_LANES = """
UPDATE lane SET due_at = now(), given_up = false, failures = 0, failing_since = NULL
WHERE crawl_id = %(crawl)s AND (due_at > now() OR failing_since IS NOT NULL)
"""


def after_change(crawl_id: int, old: CrawlOptions, new: CrawlOptions) -> list[Statement]:
    """Revive what wider options now admit. Each URL is checked again when it is visited."""
    params = {"crawl": crawl_id, "depth": new.max_depth, "limit": new.max_query_variants}
    statements = [_RESET_LANES]
    if new.max_depth > old.max_depth:
        statements.append(_REQUEUE.format(which="reason = 'max_depth' AND depth <= %(depth)s"))
    if new.max_page_size > old.max_page_size:
        statements.append(_REQUEUE.format(which="reason = 'body_too_large'"))
    if new.max_query_variants != old.max_query_variants:
        statements.append(_REOPEN_QUERY_SPACES)
    return [(statement, params) for statement in statements]


def retrying(crawl_id: int, keys: Sequence[bytes] | None) -> list[Statement]:
    """Requeue these failed URLs, or every dead letter."""
    params = {"crawl": crawl_id, "keys": keys}
    statements = _FORGET_ANSWERS, _REQUEUE.format(which=_RETRIABLE), _RESET_LANES
    return [(statement, params) for statement in statements]


async def retriable(database: Database, crawl_id: int, keys: Sequence[bytes] | None) -> int:
    query = f"SELECT count(*) FROM url WHERE crawl_id = %(crawl)s AND {_RETRIABLE}"
    return int(await database.value(query, {"crawl": crawl_id, "keys": keys}))
