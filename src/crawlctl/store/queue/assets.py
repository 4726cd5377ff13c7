"""Fetching as an asset an off-site URL that the crawl had taken for a link to check."""

from collections.abc import Sequence

from crawlctl.rules.admission import UrlKind
from crawlctl.store.database import Statement, as_json
from crawlctl.store.queue.inbox import IS_NOT_SENT
from crawlctl.store.records import DiscoveredUrl, UrlRecord

# A check reads no body, so a URL that has answered one is requested again.
_TAKE_OVER = f"""
WITH taken AS (
    SELECT known.id, a.hops, a.found_on, known.outcome
    FROM (
        SELECT * FROM json_to_recordset(%(urls)s::json)
            given(key bytea, url text, hops smallint, found_on bigint)
        WHERE {IS_NOT_SENT}
    ) a, LATERAL (SELECT * FROM url WHERE crawl_id = %(crawl)s AND key = a.key LIMIT 1) known
    WHERE known.kind = 'link_check' AND known.outcome <> 'skipped'
    UNION ALL
    -- Those that were taken over while a batch checked them.
    SELECT id, hops, found_on, outcome
    FROM url WHERE id = ANY (%(checked)s::bigint[]) AND kind = 'asset'
), requeued AS (
    UPDATE url u
    SET kind = 'asset', hops = t.hops, found_on = t.found_on,
        state = 'queued', outcome = 'pending', seq = NULL, reason = NULL, detail = NULL,
        status = NULL, bytes = NULL, tries = 0
    FROM taken t WHERE u.id = t.id AND t.outcome IN ('fetched', 'redirected')
      AND u.id = ANY (ARRAY(SELECT id FROM taken))
)
UPDATE url u SET kind = 'asset', hops = t.hops, found_on = t.found_on
FROM taken t WHERE u.id = t.id AND t.outcome NOT IN ('fetched', 'redirected')
  AND u.id = ANY (ARRAY(SELECT id FROM taken))
"""


def taking_over(
    crawl_id: int, urls: Sequence[DiscoveredUrl], records: Sequence[UrlRecord]
) -> Statement:
    """Goes after these records are stored, and before `frontier.adding`."""
    assets = [url for url in urls if url.reason is None and url.kind is UrlKind.ASSET]
    checked = [record.claim.id for record in records if record.claim.kind is UrlKind.LINK_CHECK]
    return _TAKE_OVER, {"crawl": crawl_id, "urls": as_json(assets), "checked": checked}
