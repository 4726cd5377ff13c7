"""Storing the exchanges that only an archive holds. They commit ahead of their pages."""

from collections.abc import Sequence

from crawlctl.store.database import Statement, as_json
from crawlctl.store.records import Exchange

_EXCHANGES = """
INSERT INTO exchange (crawl_id, key, url, status, head, sha256, bytes, is_cut, post)
SELECT %(crawl)s, e.* FROM ROWS FROM (
    json_to_recordset(%(exchanges)s::json) AS (
        key bytea, url text, status smallint, head json, sha256 bytea, bytes integer, is_cut boolean
    ),
    unnest(%(posts)b::bytea[])
) e
ORDER BY key
ON CONFLICT DO NOTHING
"""
_IN_JSON = "key", "url", "status", "head", "sha256", "is_cut"


def storing(crawl_id: int, exchanges: Sequence[Exchange]) -> Statement:
    """In one order for all commits, since two that have the same new one could deadlock."""
    rows = [
        {name: getattr(each, name) for name in _IN_JSON} | {"bytes": len(each.body)}
        for each in exchanges
    ]
    posts = [each.post for each in exchanges]
    return _EXCHANGES, {"crawl": crawl_id, "exchanges": as_json(rows), "posts": posts}
