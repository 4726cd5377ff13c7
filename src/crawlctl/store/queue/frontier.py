"""Growing the frontier: new URLs, and shorter paths to known ones."""

from collections.abc import Sequence

from crawlctl.store.database import Statement, as_json
from crawlctl.store.queue.inbox import IS_NOT_SENT
from crawlctl.store.records import DiscoveredUrl

# A new URL is added, as skipped if it was refused. For a known URL a refusal changes nothing. A
# path lowers its depth, and revives it if it was left out, unless for a full query space.
#
# Here and below, `LATERAL (... LIMIT 1)` forces one index look-up for each row. The planner could
# turn a plain join around, and walk all of the crawl's URLs. An UPDATE names its ids for that.
_ADD = f"""
WITH discovered AS (
    SELECT o.*, hashtextextended(o.query_path, %(crawl)s) AS space_id,
           known.id AS known_id,
           coalesce(o.reason, 'max_depth') = 'max_depth'
               AND (o.depth < known.depth OR known.outcome = 'skipped') AS may_improve
    FROM ROWS FROM (json_to_recordset(%(urls)s::json) AS (
        key bytea, url text, original_url text, kind text, depth integer, hops smallint,
        found_on bigint, reason text, detail text, query_path text, priority integer, request json,
        folder text, lineage bytea
    )) WITH ORDINALITY o
    LEFT JOIN LATERAL (
        SELECT id, depth, outcome FROM url WHERE crawl_id = %(crawl)s AND key = o.key LIMIT 1
    ) known ON true
    WHERE {IS_NOT_SENT}
), revived AS (
    UPDATE url u
    SET depth = o.depth, hops = o.hops, found_on = o.found_on, kind = o.kind,
        reason = o.reason, detail = o.detail, priority = o.priority, request = o.request,
        folder = o.folder, lineage = o.lineage, twin = NULL,
        state = CASE WHEN o.reason IS NULL THEN 'queued' ELSE 'done' END,
        outcome = CASE WHEN o.reason IS NULL THEN 'pending' ELSE 'skipped' END,
        seq = CASE WHEN o.reason IS NOT NULL THEN u.seq END
    FROM discovered o
    WHERE u.id = o.known_id AND o.may_improve
      AND u.id = ANY (ARRAY(SELECT known_id FROM discovered WHERE may_improve))
      AND u.outcome = 'skipped' AND u.reason <> 'trap_query_space'
      AND (u.reason <> 'max_depth' OR o.depth < u.depth OR o.reason IS NULL)
), lowered AS (
    UPDATE url u
    SET depth = o.depth, found_on = o.found_on, relink = u.attempts > 0 AND u.state = 'done'
    FROM discovered o
    WHERE u.id = o.known_id AND o.may_improve
      AND u.id = ANY (ARRAY(SELECT known_id FROM discovered WHERE may_improve))
      AND (u.outcome <> 'skipped' OR u.reason = 'trap_query_space') AND o.depth < u.depth
), fresh AS (
    -- A query space is all the queries of one path, which --max-query-variants bounds.
    SELECT *, space_id IS NOT NULL
        AND row_number() OVER (PARTITION BY space_id ORDER BY ordinality)
            + coalesce((SELECT variants FROM query_space WHERE id = space_id), 0)
            > %(max_variants)s AS overflows
    FROM discovered WHERE known_id IS NULL
), counted AS (
    INSERT INTO query_space AS s
    SELECT space_id, %(crawl)s, count(*) FROM fresh
    WHERE space_id IS NOT NULL AND NOT overflows GROUP BY space_id
    ON CONFLICT (id) DO UPDATE SET variants = s.variants + excluded.variants
)
INSERT INTO url (
    crawl_id, key, lane_id, url, original_url, kind, depth, hops, found_on, priority, request,
    folder, lineage, state, outcome, reason, detail, seq
)
SELECT %(crawl)s, key, hashtextextended(origin_of(url), %(crawl)s), url, original_url, kind,
       depth, hops, found_on, priority, request, folder, lineage,
       CASE WHEN skipped THEN 'done' ELSE 'queued' END,
       CASE WHEN skipped THEN 'skipped' ELSE 'pending' END,
       CASE WHEN overflows THEN 'trap_query_space' ELSE reason END,
       CASE WHEN overflows THEN 'Its path has reached --max-query-variants.' ELSE detail END,
       CASE WHEN skipped THEN nextval('url_seq') END
FROM (SELECT *, overflows OR reason IS NOT NULL AS skipped FROM fresh ORDER BY ordinality) o
"""


def adding(crawl_id: int, urls: Sequence[DiscoveredUrl], max_variants: int) -> Statement:
    """`urls` have different keys. Needs the locks of their sites."""
    return _ADD, {"crawl": crawl_id, "urls": as_json(urls), "max_variants": max_variants}
