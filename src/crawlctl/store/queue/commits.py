"""One transaction for a group of visits: results, attempts, bodies and the URLs they found."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Database, Statement, as_json
from crawlctl.store.queue import budgets, claims, cookies, frontier
from crawlctl.store.queue.batches import entering
from crawlctl.store.records import Claim, CommitResult, DiscoveredUrl, LaneNews, Result, Token

# Shared by writers; `delete` takes it alone while it looks for bodies that no page needs.
BODIES_LOCK = "3, 0"

_BODIES = f"""
INSERT INTO body
SELECT b.* FROM pg_advisory_xact_lock_shared({BODIES_LOCK}),
                unnest(%(hashes)b::bytea[], %(bodies)b::bytea[]) b
ON CONFLICT DO NOTHING
"""

# Only rows that the batch still has are written, so sending a commit twice changes nothing.
_RESULTS = """
WITH result AS (
    SELECT r.*, clock_timestamp() - make_interval(secs => age) AS started_at
    FROM ROWS FROM (
        json_to_recordset(%(results)s::json) AS (
            id bigint, depth integer, outcome text, reason text, detail text, status smallint,
            charged boolean, retry_in float8, dead_letter boolean, age float8, elapsed_ms integer,
            has_page boolean, size integer, final_url text, redirect_to bytea, content_type text,
            encoding text, title text, canonical text, noindex boolean, sha256 bytea,
            has_body boolean, rendered_sha256 bytea, head json, fields json, answer smallint
        ),
        unnest(%(links)b::bytea[]), unnest(%(anchors)b::text[])
    ) r(
        id, depth, outcome, reason, detail, status, charged, retry_in, dead_letter, age,
        elapsed_ms, has_page, size, final_url, redirect_to, content_type, encoding, title,
        canonical, noindex, sha256, has_body, rendered_sha256, head, fields, answer, links, anchors
    )
), mine AS (
    UPDATE url u
    SET state = CASE WHEN r.retry_in IS NULL THEN 'done' ELSE 'troubled' END,
        outcome = CASE WHEN r.retry_in IS NULL THEN r.outcome ELSE 'pending' END,
        seq = CASE WHEN r.retry_in IS NULL THEN nextval('url_seq') END,
        due_at = clock_timestamp() + make_interval(secs => coalesce(r.retry_in, 0)),
        reason = r.reason, detail = r.detail, status = r.status, bytes = r.size,
        charged = r.charged, dead_letter = r.dead_letter, batch_id = NULL,
        attempts = attempts + (r.age IS NOT NULL)::int, tries = tries + (r.age IS NOT NULL)::int,
        relink = r.has_page AND u.depth < r.depth
    FROM result r
    WHERE u.id = r.id AND u.batch_id + 0 = %(batch)s
    RETURNING r.*, u.attempts
), attempted AS (
    INSERT INTO attempt (url_id, number, started_at, elapsed_ms, status, outcome, reason, detail)
    SELECT id, attempts, started_at, elapsed_ms, answer, outcome, reason, detail
    FROM mine WHERE age IS NOT NULL
)
INSERT INTO page (
    url_id, fetched_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title,
    canonical, noindex, sha256, has_body, rendered_sha256, head, fields, links, anchors
)
SELECT id, started_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title,
       canonical, noindex, sha256, has_body, rendered_sha256, head, fields, links,
       nullif(anchors, '')::json
FROM mine WHERE has_page
ON CONFLICT (url_id) DO UPDATE
SET (fetched_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title, canonical,
     noindex, sha256, has_body, rendered_sha256, head, fields, links, anchors)
  = (excluded.fetched_at, excluded.elapsed_ms, excluded.final_url, excluded.redirect_to,
     excluded.content_type, excluded.encoding, excluded.title, excluded.canonical,
     excluded.noindex, excluded.sha256, excluded.has_body, excluded.rendered_sha256,
     excluded.head, excluded.fields, excluded.links, excluded.anchors)
"""

# A loop on a site that has set a cookie is a gate, so its first URL gets one more request.
_CLOSE_LOOPS = """
WITH looped AS (
    SELECT start, array_agg(chain.id) AS ids
    FROM unnest(%(ids)s::bigint[]) start, redirect_chain(start) chain
    GROUP BY start HAVING bool_or(chain.id = start)
), entry AS (
    SELECT ids, first.id, first.attempts = 1 AND EXISTS (
        SELECT FROM cookie WHERE crawl_id = first.crawl_id
        AND strpos(origin_of(first.url), domain) > 0
    ) AS is_gate
    FROM looped, LATERAL (
        SELECT * FROM url WHERE id = ANY (ids) ORDER BY hops, id + 0 LIMIT 1
    ) first
), gates AS (
    UPDATE url SET state = 'queued', outcome = 'pending', seq = NULL, tries = 0, detail = NULL
    WHERE id = ANY (ARRAY(SELECT id FROM entry WHERE is_gate))
)
UPDATE url
SET outcome = 'http_error', reason = 'redirect_loop', seq = nextval('url_seq'),
    detail = 'Its redirects lead back to it, in a loop.'
WHERE id = ANY (ARRAY(SELECT unnest(ids) FROM entry WHERE NOT is_gate)) AND outcome = 'redirected'
"""

_LANE_NEWS = """
UPDATE lane l
SET requests = l.requests + n.requests, total_ms = l.total_ms + n.total_ms,
    answered = l.answered OR n.answered, crawl_delay = coalesce(n.crawl_delay, l.crawl_delay),
    failures = CASE WHEN n.recovered THEN 0 ELSE l.failures END + n.failures,
    failing_since = coalesce(
        CASE WHEN NOT n.recovered THEN l.failing_since END,
        CASE WHEN n.trouble IS NOT NULL THEN clock.seconds END
    ),
    trouble = coalesce(n.trouble, l.trouble),
    trouble_outcome = coalesce(n.trouble_outcome, l.trouble_outcome),
    due_at = CASE WHEN n.trouble IS NULL THEN l.due_at
        ELSE greatest(l.due_at, clock_timestamp() + make_interval(secs => n.held_for)) END,
    given_up = l.given_up OR n.trouble IS NOT NULL AND coalesce(
        n.held_for > %(patience)s
        OR NOT (l.answered OR n.answered) AND l.failures + n.failures >= %(max_attempts)s
        OR NOT n.recovered AND clock.seconds - l.failing_since >= %(patience)s,
        false
    )
FROM json_to_recordset(%(news)s::json) n(
    id bigint, requests integer, total_ms bigint, answered boolean, recovered boolean,
    failures integer, trouble_outcome text, trouble text, held_for float8, crawl_delay float8
), (SELECT running_seconds(c) AS seconds FROM crawl c WHERE id = %(crawl)s) clock
WHERE l.id = n.id
"""


@dataclass
class Group:
    """All that a batch has to tell the database."""

    results: list[Result] = field(default_factory=list)
    offers: list[DiscoveredUrl] = field(default_factory=list)
    unvisited: list[Claim] = field(default_factory=list)
    lane_news: list[LaneNews] = field(default_factory=list)
    left_lanes: dict[int, float] = field(default_factory=dict)  # seconds until each is due again
    cookies: list[dict[str, Any]] = field(default_factory=list)
    relink: bool = False


async def commit(
    database: Database,
    token: Token,
    options: CrawlOptions,
    group: Group,
    order: claims.ClaimRequest | int | None,
) -> CommitResult:
    """Store the group, then claim more: the URLs that it found are there to be had at once."""
    crawl_id = token.crawl_id
    # Bodies go first: they are the bulk, and need not wait for the crawl's lock.
    statements = [*_storing_bodies(group.results), entering(token)]
    if group.cookies:
        statements.append(cookies.saving(crawl_id, group.cookies))
    if group.lane_news:
        limits = {"patience": options.origin_patience, "max_attempts": options.max_attempts}
        statements.append(
            (_LANE_NEWS, {"crawl": crawl_id, "news": as_json(group.lane_news)} | limits)
        )
    if group.results:
        statements.append(_storing_results(token, group.results))
    if group.offers:
        statements.append(frontier.offering(crawl_id, group.offers, options.max_query_variants))
    if redirects := [r.claim.id for r in group.results if r.outcome is Outcome.REDIRECTED]:
        statements.append((_CLOSE_LOOPS, {"ids": redirects}))
    if group.relink:
        statements.append(frontier.relinking(crawl_id, options.max_depth))
    if group.unvisited:
        statements.append(claims.giving_back(token, group.unvisited))
    if group.left_lanes:
        statements.append(claims.leaving_lanes(token, group.left_lanes))
    if order is not None:
        statements.append(claims.claiming(token, order))
    *_, claimed, spent, cookie_news = await database.atomically(
        *statements, budgets.reading(crawl_id), cookies.reading_last_change(crawl_id)
    )
    lanes, urls = claims.from_rows([] if order is None else claimed)
    return CommitResult(lanes, urls, budgets.from_rows(spent), cookie_news[0][0])


def _storing_bodies(results: Sequence[Result]) -> list[Statement]:
    bodies = {
        sha256: zstd
        for result in results
        if (page := result.page)
        for sha256, zstd in ((page.sha256, page.zstd), (page.rendered_sha256, page.rendered_zstd))
        if sha256 and zstd
    }
    hashes = sorted(bodies)  # one order for all writers, or two of them could deadlock
    return [(_BODIES, {"hashes": hashes, "bodies": [bodies[h] for h in hashes]})] if bodies else []


def _storing_results(token: Token, results: Sequence[Result]) -> Statement:
    now = time.monotonic()
    return _RESULTS, {
        "batch": token.batch_id,
        "results": as_json([_as_row(result, now) for result in results]),
        "links": [result.links for result in results],
        "anchors": [as_json(result.anchors) if result.anchors else "" for result in results],
    }


def _as_row(result: Result, now: float) -> dict[str, Any]:
    row = {
        "id": result.claim.id,
        "depth": result.claim.depth,
        "outcome": result.outcome,
        "reason": result.reason,
        "detail": result.detail,
        "status": result.status,
        "charged": result.charged,
        "retry_in": result.retry_in,
        "dead_letter": result.dead_letter,
        "has_page": result.page is not None,
    }
    if attempt := result.attempt:
        row |= {
            "age": now - attempt.started,
            "elapsed_ms": attempt.elapsed_ms,
            "answer": attempt.status,
        }
    if page := result.page:
        row |= {
            "size": page.size,
            "final_url": page.final_url,
            "redirect_to": page.redirect_to,
            "content_type": page.content_type,
            "encoding": page.encoding,
            "title": page.title,
            "canonical": page.canonical,
            "noindex": page.noindex,
            "sha256": page.sha256,
            "has_body": page.zstd is not None,
            "rendered_sha256": page.rendered_sha256,
            "head": page.head,
            "fields": page.fields,
        }
    return row
