"""Stored bodies, and the copy of a page that an earlier crawl holds."""

from collections.abc import Sequence
from typing import Any

import zstandard

from crawlctl.store.database import Connection, Database

_EARLIER = """
SELECT coalesce(p.final_url, u.url) AS url, u.status, u.bytes, p.sha256, p.head
FROM url u JOIN page p ON p.url_id = u.id
WHERE u.crawl_id = %(crawl)s AND u.key = %(key)s AND u.outcome = 'fetched' AND p.has_body
"""


async def earlier_page(database: Database, crawl_id: int, key: bytes) -> Any:
    rows = await database.rows(_EARLIER, {"crawl": crawl_id, "key": key})
    return rows[0] if rows else None


async def load(connection: Connection, hashes: Sequence[bytes]) -> dict[bytes, bytes]:
    """Decompressed, by hash. One that no crawl needs any more may be missing."""
    query = "SELECT sha256, zstd FROM body WHERE sha256 = ANY (%s::bytea[])"
    cursor = await connection.execute(query, [list(hashes)], binary=True)
    return {sha256: zstandard.decompress(zstd) for sha256, zstd in await cursor.fetchall()}
