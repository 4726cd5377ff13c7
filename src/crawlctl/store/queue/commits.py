"""One transaction for a group of visits: results, attempts, bodies, items and URLs found."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Database, Statement, as_json
from crawlctl.store.queue import (
    assets,
    budgets,
    callbacks,
    claims,
    cookies,
    exchanges,
    fields,
    frontier,
    results,
    retries,
    takeovers,
    twins,
)
from crawlctl.store.queue.batches import entering, numbering
from crawlctl.store.queue.claims import ClaimRequest, RetryRequest
from crawlctl.store.records import (
    CallbackCounts,
    Claim,
    CommitResult,
    DiscoveredUrl,
    Exchange,
    Hash,
    OriginReport,
    StoredLinks,
    Token,
    UrlRecord,
)

# Shared by writers; `delete` takes it alone while it looks for bodies that no page needs.
BODIES_LOCK = "3, 0"

_BODIES = f"""
INSERT INTO body
SELECT b.* FROM pg_advisory_xact_lock_shared({BODIES_LOCK}),
                unnest(%(hashes)b::bytea[], %(bodies)b::bytea[]) b
ON CONFLICT DO NOTHING
"""

# A redirect loop on a site that has set a cookie may end once the cookie is sent back, so its
# first URL gets one more request. `+ 0` keeps the planner from walking the whole table in the
# order of its ids, just to save sorting a few rows.
_CLOSE_LOOPS = """
WITH looped AS (
    SELECT start, array_agg(chain.id) AS ids
    FROM unnest(%(ids)s::bigint[]) start, redirect_chain(start) chain
    GROUP BY start HAVING bool_or(chain.id = start)
), entry AS (
    SELECT ids, first.id, first.attempts = 1 AND EXISTS (
        SELECT FROM cookie WHERE crawl_id = first.crawl_id
        AND strpos(origin_of(first.url), domain) > 0
    ) AS wants_cookie
    FROM looped, LATERAL (
        SELECT * FROM url WHERE id = ANY (ids) ORDER BY hops, id + 0 LIMIT 1
    ) first
), again AS (
    UPDATE url SET state = 'queued', outcome = 'pending', seq = NULL, tries = 0, detail = NULL
    WHERE id = ANY (ARRAY(SELECT id FROM entry WHERE wants_cookie))
)
UPDATE url
SET outcome = 'http_error', reason = 'redirect_loop', seq = nextval('url_seq'),
    detail = 'Its redirects lead back to it, in a loop.'
WHERE id = ANY (ARRAY(SELECT unnest(ids) FROM entry WHERE NOT wants_cookie))
  AND outcome = 'redirected'
"""

# An origin is given up when it asks for a pause beyond --origin-patience, has failed
# --max-attempts times without ever answering, or has been failing for --origin-patience.
# `nullif` keeps signals that are long, and the same as before, from being written again.
_REPORTS = """
UPDATE lane l
SET requests = l.requests + n.requests, total_ms = l.total_ms + n.total_ms,
    answered = l.answered OR n.answered, crawl_delay = coalesce(n.crawl_delay, l.crawl_delay),
    good_url_id = coalesce(n.good_url_id, l.good_url_id),
    ai_signals = coalesce(nullif(n.ai_signals, l.ai_signals), l.ai_signals),
    failures = CASE WHEN n.recovered THEN 0 ELSE l.failures END + n.failures,
    doubt = CASE WHEN n.recovered OR n.failures > 0 THEN 0 ELSE l.doubt END + n.doubt,
    failing_since = coalesce(
        CASE WHEN NOT n.recovered THEN l.failing_since END,
        CASE WHEN n.hold_reason IS NOT NULL THEN clock.seconds END
    ),
    trouble = coalesce(n.hold_reason, l.trouble),
    trouble_outcome = coalesce(n.hold_outcome, l.trouble_outcome),
    due_at = CASE WHEN n.hold_reason IS NULL THEN l.due_at
        ELSE greatest(l.due_at, clock_timestamp() + make_interval(secs => n.held_for)) END,
    given_up = l.given_up OR n.hold_reason IS NOT NULL AND coalesce(
        n.held_for > %(patience)s
        OR NOT (l.answered OR n.answered) AND l.failures + n.failures >= %(max_attempts)s
        OR NOT n.recovered AND clock.seconds - l.failing_since >= %(patience)s,
        false
    )
FROM json_to_recordset(%(reports)s::json) n(
    id bigint, requests integer, total_ms bigint, answered boolean, recovered boolean,
    failures integer, hold_outcome text, hold_reason text, held_for float8, crawl_delay float8,
    good_url_id bigint, doubt float8, ai_signals text
), (SELECT running_seconds(c) AS seconds FROM crawl c WHERE id = %(crawl)s) clock
WHERE l.id = n.id
"""


class CommitGroup(NamedTuple):
    """All that a batch has to tell the database."""

    number: int  # higher than that of the batch's last group
    visits: Sequence[tuple[UrlRecord, StoredLinks]] = ()
    discovered: Sequence[DiscoveredUrl] = ()  # with different keys
    unvisited: Sequence[Claim] = ()
    reports: Mapping[int, OriginReport] = {}  # by origin queue
    released: Mapping[int, float] = {}  # origin queues, and the seconds until each is due again
    cookies: Sequence[dict[str, Any]] = ()
    exchanges: Sequence[Exchange] = ()  # those of the visits' that may not be stored yet
    exchange_bodies: Mapping[Hash, bytes] = {}  # theirs, compressed

    @property
    def is_empty(self) -> bool:
        return not (self.visits or self.unvisited or self.reports or self.released or self.cookies)


async def commit(
    database: Database,
    token: Token,
    options: CrawlOptions,
    group: CommitGroup,
    request: ClaimRequest | RetryRequest | None,
    *,
    relink: bool = False,
) -> CommitResult:
    """Store the group, then claim more: the URLs that it found are there to be had at once.

    With `relink`, shorter paths are also carried on through some pages' stored links.
    Raises StoredAlready, and changes nothing, if the group has been stored before.
    """
    crawl_id, records = token.crawl_id, [record for record, _ in group.visits]
    # Bodies go first: they are the bulk, and need not wait for the crawl's lock.
    statements = [*_storing_bodies(records, group.exchange_bodies), entering(token)]
    if not group.is_empty:
        statements.append(numbering(token, group.number))
    if group.cookies:
        statements.append(cookies.saving(crawl_id, group.cookies))
    if group.reports:
        statements.append(_storing_reports(crawl_id, options, group.reports))
    if group.visits:
        statements.append(results.storing(token, group.visits))
    if group.exchanges:
        statements.append(exchanges.storing(crawl_id, group.exchanges))
    if calls := _calls(records):
        statements.append(callbacks.counting(crawl_id, calls))
    if options.extract:
        statements += fields.noting(crawl_id, records)
    if options.spider and group.visits:
        unfollowed = [record.claim.id for record in records if record.claim.request is None]
        statements.append(takeovers.taking_over(crawl_id, group.discovered, unfollowed))
    if options.offsite_assets and options.check_links and group.visits:
        statements.append(assets.taking_over(crawl_id, group.discovered, records))
    if group.discovered:
        statements.append(frontier.adding(crawl_id, group.discovered, options.max_query_variants))
        statements += twins.pairing(crawl_id, group.discovered)
    if redirects := [r.claim.id for r in records if r.outcome is Outcome.REDIRECTED]:
        statements.append((_CLOSE_LOOPS, {"ids": redirects}))
    if relink:
        statements.append(frontier.relinking(crawl_id, options.max_depth))
    if group.unvisited:
        statements.append(claims.giving_back(token, group.unvisited))
    if group.released:
        statements.append(claims.releasing(token, group.released))
    if isinstance(request, ClaimRequest) and request.requeue_retries:
        statements.append(retries.requeuing(crawl_id))
    if request is not None:
        statements.append(claims.claiming(token, request))
    *_, claimed, budget, last_cookie = await database.atomically(
        *statements, budgets.reading(crawl_id), cookies.reading_last_change(crawl_id)
    )
    queues, urls = claims.from_rows([] if request is None else claimed)
    return CommitResult(queues, urls, budgets.from_rows(budget), last_cookie[0][0])


def _storing_bodies(records: Sequence[UrlRecord], others: Mapping[Hash, bytes]) -> list[Statement]:
    bodies = dict(others) | {
        sha256: zstd
        for record in records
        if (page := record.page)
        for sha256, zstd in ((page.sha256, page.zstd), (page.rendered_sha256, page.rendered_zstd))
        if sha256 and zstd
    }
    hashes = sorted(bodies)  # one order for all writers, or two of them could deadlock
    return [(_BODIES, {"hashes": hashes, "bodies": [bodies[h] for h in hashes]})] if bodies else []


def _calls(records: Sequence[UrlRecord]) -> list[CallbackCounts]:
    return [
        CallbackCounts.of(record.claim.url, scraped)
        for record in records
        if (scraped := record.scraped) and scraped.callback
    ]


def _storing_reports(
    crawl_id: int, options: CrawlOptions, reports: Mapping[int, OriginReport]
) -> Statement:
    now = time.monotonic()
    rows = [{"id": queue_id} | _report_row(report, now) for queue_id, report in reports.items()]
    return _REPORTS, {
        "crawl": crawl_id,
        "reports": as_json(rows),
        "patience": options.origin_patience,
        "max_attempts": options.max_attempts,
    }


def _report_row(report: OriginReport, now: float) -> dict[str, Any]:
    row = {
        "requests": report.requests,
        "total_ms": report.total_ms,
        "answered": report.answered,
        "recovered": report.recovered_at is not None,
        "failures": report.failures,
        "crawl_delay": report.crawl_delay,
        "good_url_id": report.good_url_id,
        "doubt": report.doubt,
        "ai_signals": report.ai_signals,
    }
    if hold := report.hold:
        held_for = max(0.0, hold.until - now)
        return row | {
            "hold_reason": hold.reason,
            "hold_outcome": hold.outcome,
            "held_for": held_for,
        }
    return row
