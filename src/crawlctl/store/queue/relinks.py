"""Following stored links with no new request: to lower depths, and to find redirect loops.

Both lead from one site to others, so they are no part of a commit. A commit only sets `relink` on
a page whose depth has fallen, and on a redirect.
"""

import time

from crawlctl.store.database import Database
from crawlctl.store.queue import locks
from crawlctl.store.records import Token

PAGES_AT_ONCE = 100
PAGES_SEARCHED = 5000  # for those that are not another batch's to do
SECONDS_AT_ONCE = 0.25

# The URLs of the loop that `start` is in. One of them that is pending may yet answer otherwise.
_LOOP = """(
    SELECT array_agg(chain.id) AS ids
    FROM redirect_chain(start) chain, LATERAL (SELECT state FROM url WHERE id = chain.id LIMIT 1) u
    HAVING bool_or(chain.id = start) AND bool_and(state = 'done')
)"""

# A page keeps its mark if a link's target is on a site that is locked, or may be in the inbox.
# `LATERAL (... LIMIT 1)` forces one index look-up for each row.
_RELINK = f"""
WITH parent AS MATERIALIZED (
    SELECT id, depth, outcome FROM (
        SELECT marked.* FROM (
            SELECT id, depth, outcome, url, lane_id FROM url
            WHERE crawl_id = %(crawl)s AND relink LIMIT {PAGES_SEARCHED}
        ) marked, LATERAL (SELECT batch_ids FROM lane WHERE id = lane_id LIMIT 1) queue
        WHERE batch_ids = '{{}}' OR %(batch)s::bigint = ANY (batch_ids) OFFSET 0
    ) own
    WHERE try_site(url, %(crawl)s) LIMIT {PAGES_AT_ONCE}
), looped AS (
    SELECT start, ids
    FROM (SELECT id AS start FROM parent WHERE outcome = 'redirected') redirect, LATERAL {_LOOP} l
), path AS (
    SELECT DISTINCT ON (link.key) link.key, parent.depth + link.step AS depth, parent.id AS found_on
    FROM parent JOIN page ON page.url_id = parent.id, unpack_links(page.links) link
    WHERE link.step < 2
    ORDER BY link.key, 2, 3
), shorter AS MATERIALIZED (
    SELECT u.id, path.depth, path.found_on, coalesce(try_site(u.url, %(crawl)s), false) AS is_held
    FROM path LEFT JOIN LATERAL (
        SELECT * FROM url WHERE crawl_id = %(crawl)s AND key = path.key
          -- A URL that another link left skipped takes its depth from this one, in the inbox.
          AND (outcome <> 'skipped' OR reason IN ('max_depth', 'trap_query_space', 'www_twin')
               OR NOT EXISTS (SELECT FROM inbox WHERE crawl_id = %(crawl)s))
        LIMIT 1
    ) u ON true
    WHERE coalesce(path.depth < u.depth, EXISTS (SELECT FROM inbox WHERE crawl_id = %(crawl)s))
), settled AS (
    UPDATE url u SET relink = false FROM parent
    WHERE u.id = parent.id AND u.depth = parent.depth AND u.id = ANY (ARRAY(
        SELECT id FROM parent
        EXCEPT SELECT found_on FROM shorter WHERE NOT is_held  -- a link is left for later
        EXCEPT SELECT id FROM shorter WHERE is_held  -- its own depth falls, below
        EXCEPT SELECT start FROM looped
    ))
    RETURNING 1
), lowered AS (
    UPDATE url u
    SET (depth, found_on, relink, state, outcome, reason, detail, seq) = (
        SELECT s.depth, s.found_on, u.attempts > 0 AND u.state = 'done' AND NOT revived,
               CASE WHEN revived THEN 'queued' ELSE u.state END,
               CASE WHEN revived THEN 'pending' ELSE u.outcome END,
               CASE WHEN NOT revived THEN u.reason END,
               CASE WHEN NOT revived THEN u.detail END,
               CASE WHEN NOT revived THEN u.seq END
        FROM coalesce(u.reason = 'max_depth' AND s.depth <= %(max_depth)s, false) revived
    )
    FROM shorter s
    WHERE u.id = s.id AND s.depth < u.depth
      AND u.id = ANY (ARRAY(SELECT id FROM shorter WHERE is_held))
    RETURNING u.relink
)
SELECT EXISTS (SELECT FROM lowered WHERE relink)
           OR (SELECT count(*) FROM settled) > {PAGES_AT_ONCE // 2} AS has_more,
       ARRAY(SELECT start FROM looped) AS in_loops
"""

# A redirect loop on a site that has set a cookie may end once the cookie is sent back, so its
# first URL gets one more request. `+ 0` keeps the planner from walking the whole table in the
# order of its ids, just to save sorting a few rows.
_CLOSE_LOOPS = f"""
WITH entry AS (
    SELECT ids, first.id, first.attempts = 1 AND EXISTS (
        SELECT FROM cookie WHERE crawl_id = first.crawl_id
        AND strpos(origin_of(first.url), domain) > 0
    ) AS wants_cookie
    FROM unnest(%(ids)s::bigint[]) start, LATERAL {_LOOP} l, LATERAL (
        SELECT * FROM url WHERE id = ANY (ids) ORDER BY hops, id + 0 LIMIT 1
    ) first
    WHERE (SELECT bool_and(try_site(url, crawl_id)) FROM url WHERE id = ANY (ids))
), again AS (
    UPDATE url SET state = 'queued', outcome = 'pending', seq = NULL, tries = 0, detail = NULL
    WHERE id = ANY (ARRAY(SELECT id FROM entry WHERE wants_cookie))
      AND outcome = 'redirected'
    RETURNING 1
), closed AS (
    UPDATE url
    SET outcome = 'http_error', reason = 'redirect_loop', seq = nextval('url_seq'),
        detail = 'Its redirects lead back to it, in a loop.'
    WHERE id = ANY (ARRAY(SELECT unnest(ids) FROM entry WHERE NOT wants_cookie))
      AND outcome = 'redirected'
    RETURNING 1
)
SELECT EXISTS (SELECT FROM again) OR EXISTS (SELECT FROM closed)
"""


async def advance(database: Database, token: Token, max_depth: int) -> None:
    """For a moment, or until this batch can do no more."""
    params = {"crawl": token.crawl_id, "batch": token.batch_id, "max_depth": max_depth}
    opening = locks.sharing(*token), locks.WITHOUT_FLUSH
    has_more, deadline = True, time.monotonic() + SECONDS_AT_ONCE
    while has_more and time.monotonic() < deadline:
        *_, ((has_more, in_loops),) = await database.atomically(*opening, (_RELINK, params))
        if in_loops:
            closing = _CLOSE_LOOPS, {"ids": in_loops}
            *_, ((has_closed,),) = await database.atomically(*opening, closing)
            has_more |= has_closed
