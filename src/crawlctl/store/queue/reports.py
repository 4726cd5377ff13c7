"""Storing what requests have shown of their origins."""

import time
from collections.abc import Mapping
from typing import Any

from crawlctl.rules.options import CrawlOptions
from crawlctl.store.database import Statement, as_json
from crawlctl.store.records import OriginReport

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


def storing(crawl_id: int, options: CrawlOptions, reports: Mapping[int, OriginReport]) -> Statement:
    now = time.monotonic()
    rows = [{"id": queue_id} | _row(report, now) for queue_id, report in reports.items()]
    return _REPORTS, {
        "crawl": crawl_id,
        "reports": as_json(rows),
        "patience": options.origin_patience,
        "max_attempts": options.max_attempts,
    }


def _row(report: OriginReport, now: float) -> dict[str, Any]:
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
