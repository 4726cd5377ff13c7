"""Stored bodies, and the copy of a page that an earlier crawl holds."""

from collections.abc import Sequence
from typing import NamedTuple

import zstandard
from sqlalchemy import ARRAY, LargeBinary, any_, func, select

from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import CRAWL
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.records import Hash, StoredHeads
from crawlctl.store.schema.tables import body, page, url


class EarlierPage(NamedTuple):
    url: str
    status: int
    bytes: int
    sha256: Hash
    head: StoredHeads


@query(EarlierPage)
def _earlier() -> AnySelect:
    answered_url = func.coalesce(page.c.final_url, url.c.url)
    return (
        select(answered_url.label("url"), url.c.status, url.c.bytes, page.c.sha256, page.c.head)
        .join_from(url, page, page.c.url_id == url.c.id)
        .where(url.c.crawl_id == CRAWL, url.c.key == param("key", LargeBinary))
        .where(url.c.outcome == Outcome.FETCHED, page.c.has_body)
    )


async def earlier_page(database: Database, crawl_id: int, key: bytes) -> EarlierPage | None:
    return await _earlier.first(database, crawl=crawl_id, key=key)


class _Body(NamedTuple):
    sha256: Hash
    zstd: bytes


@query(_Body)
def _bodies() -> AnySelect:
    return select(body).where(body.c.sha256 == any_(param("hashes", ARRAY(LargeBinary))))


async def load(source: Database | Connection, hashes: Sequence[Hash]) -> dict[Hash, bytes]:
    """Decompressed, by hash. One that no crawl needs any more may be missing."""
    rows = await _bodies.all(source, binary=True, hashes=list(hashes))
    return {row.sha256: zstandard.decompress(row.zstd) for row in rows}


async def load_one(source: Database | Connection, sha256: Hash) -> bytes | None:
    return (await load(source, [sha256])).get(sha256)
