"""Counting how each of a spider's callbacks fares, in the commit of its pages."""

from collections.abc import Iterable

from crawlctl.store.database import Statement, as_json
from crawlctl.store.records import CallbackCounts

_COUNT = """
INSERT INTO callback_shard AS c (
    crawl_id, shard, name, succeeded, failed, last_failure, last_printed_on
)
SELECT %(crawl)s, own_shard(), * FROM json_to_recordset(%(counts)s::json) n(
    name text, succeeded bigint, failed bigint, last_failure text, last_printed_on text
)
ON CONFLICT (crawl_id, name, shard) DO UPDATE
SET succeeded = c.succeeded + excluded.succeeded, failed = c.failed + excluded.failed,
    last_failure = coalesce(excluded.last_failure, c.last_failure),
    last_printed_on = coalesce(excluded.last_printed_on, c.last_printed_on),
    counted_at = excluded.counted_at
"""


def counting(crawl_id: int, calls: Iterable[CallbackCounts]) -> Statement:
    return _COUNT, {"crawl": crawl_id, "counts": as_json(CallbackCounts.summed(calls))}
