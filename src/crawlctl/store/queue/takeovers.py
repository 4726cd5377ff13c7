"""Giving a spider's Follow a URL that the crawl knows already, but that no Follow has.

That is an entry of a sitemap, an asset, or a page that `crawlctl parse` left unparsed. Were the
Follow dropped as a repeat, its callback would never run.
"""

from collections.abc import Iterable, Sequence

from crawlctl.rules.admission import UrlKind
from crawlctl.store.database import Statement, as_json
from crawlctl.store.queue.inbox import IS_NOT_SENT
from crawlctl.store.records import DiscoveredUrl

# A seed keeps its callback. A Follow with no callback and no data has the request `{}`: it takes
# only a page, and costs no second request. `DiscoveredUrl` has the same rule for URLs that meet
# before they are stored.
_TAKE_OVER = f"""
WITH followed AS (
    SELECT known.id, f.depth, f.hops, f.found_on, f.priority, f.request,
           known.outcome, known.reason
    FROM (
        SELECT * FROM json_to_recordset(%(urls)s::json) given(
            key bytea, url text, depth integer, hops smallint, found_on bigint, priority integer,
            request json
        ) WHERE {IS_NOT_SENT}
    ) f, LATERAL (SELECT * FROM url WHERE crawl_id = %(crawl)s AND key = f.key LIMIT 1) known
    WHERE known.reason = 'unparsed'
       OR f.request IS NOT NULL AND known.request IS NULL AND known.outcome <> 'skipped'
          AND CASE WHEN known.kind = 'page' THEN known.depth > 0 ELSE f.request::text <> '{{}}' END
    UNION ALL
    -- Those that were taken over while a batch visited them.
    SELECT id, depth, hops, found_on, priority, request, outcome, reason
    FROM url WHERE id = ANY (%(visited)s::bigint[]) AND request::text <> '{{}}'
), judged AS (
    SELECT *, coalesce(
        reason = 'unparsed' OR request::text <> '{{}}'
            AND (outcome IN ('fetched', 'redirected') OR reason = 'spider_error'),
        false
    ) AS is_due_again
    FROM followed
), cleared AS (
    UPDATE page SET items = NULL, traceback = NULL, printed = NULL
    WHERE url_id = ANY (ARRAY(SELECT id FROM judged WHERE is_due_again))
), requeued AS (
    UPDATE url u
    SET kind = 'page', depth = f.depth, hops = f.hops, found_on = f.found_on,
        priority = f.priority, request = f.request,
        state = 'queued', outcome = 'pending', seq = NULL, reason = NULL, detail = NULL,
        status = NULL, bytes = NULL, tries = 0, dead_letter = false, items = 0
    FROM judged f WHERE u.id = f.id AND is_due_again
)
UPDATE url u
SET kind = 'page', depth = f.depth, hops = f.hops, found_on = f.found_on,
    priority = f.priority, request = f.request
FROM judged f WHERE u.id = f.id AND NOT is_due_again
"""


def taking_over(
    crawl_id: int, urls: Iterable[DiscoveredUrl], visited: Sequence[int] = ()
) -> Statement:
    """Goes before `frontier.adding`.

    `visited` are URLs that were claimed without a Follow, and whose results have just been stored.
    """
    pages = [url for url in urls if url.reason is None and url.kind is UrlKind.PAGE]
    return _TAKE_OVER, {"crawl": crawl_id, "urls": as_json(pages), "visited": list(visited)}
