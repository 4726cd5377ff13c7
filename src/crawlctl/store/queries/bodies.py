"""Stored bodies, and the copy of a page that an earlier crawl holds."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import zstandard
from sqlalchemy import ARRAY, LargeBinary, any_, func, select, true

from crawlctl.rules.outcomes import Outcome
from crawlctl.store import packs
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import CRAWL, row_of, value_of
from crawlctl.store.queries import details
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.records import Hash, Place, StoredHeads
from crawlctl.store.schema.tables import body, crawl, packed_body, page, url

_HASHES = param("hashes", ARRAY(LargeBinary))


class EarlierPage(NamedTuple):
    id: int
    url: str
    status: int
    bytes: int
    sha256: Hash
    head: StoredHeads


@query(EarlierPage)
def _earlier() -> AnySelect:
    answered_url = func.coalesce(page.c.final_url, url.c.url)
    return (
        select(
            url.c.id,
            answered_url.label("url"),
            *url.c["status", "bytes"],
            *page.c["sha256", "head"],
        )
        .join_from(url, page, page.c.url_id == url.c.id)
        .where(url.c.crawl_id == CRAWL, url.c.key == param("key", LargeBinary))
        .where(url.c.outcome == Outcome.FETCHED, page.c.has_body)
    )


async def earlier_page(database: Database, crawl_id: int, key: bytes) -> EarlierPage | None:
    if (row := await _earlier.first(database, crawl=crawl_id, key=key)) is None:
        return None
    head = (await details.resolved(database, {row.id: row.head})).get(row.id)
    return row._replace(head=head) if head else None


class _Body(NamedTuple):
    sha256: Hash
    zstd: bytes


@query(_Body)
def _bodies() -> AnySelect:
    return select(body).where(body.c.sha256 == any_(_HASHES))


class _Packed(NamedTuple):
    sha256: Hash
    folder: str
    pack: str
    start: int
    size: int


@query(_Packed)
def _packed() -> AnySelect:
    wanted = func.unnest(_HASHES).table_valued("sha256").render_derived()
    found = row_of(packed_body, crawl_id=CRAWL, sha256=wanted.c.sha256)
    folder = value_of(crawl.c.body_folder, id=CRAWL).label("folder")
    columns = found.c.sha256, folder, *found.c["pack", "start", "size"]
    return select(*columns).select_from(wanted.join(found, true()))


async def load(
    source: Database | Connection, crawl_id: int, hashes: Sequence[Hash]
) -> dict[Hash, bytes]:
    """Decompressed, by hash. One of a crawl that is being deleted may be missing."""
    rows = await _bodies.all(source, binary=True, hashes=list(hashes))
    found = {row.sha256: zstandard.decompress(row.zstd) for row in rows}
    if rest := set(hashes) - found.keys():
        places = await _locate(source, crawl_id, rest)
        frames = await packs.read(list(places.values()))
        found |= {sha256: frame.content() for sha256, frame in zip(places, frames, strict=True)}
    return found


async def load_one(source: Database | Connection, crawl_id: int, sha256: Hash) -> bytes | None:
    return (await load(source, crawl_id, [sha256])).get(sha256)


async def prefetch(source: Database | Connection, crawl_id: int, hashes: Collection[Hash]) -> None:
    """For a few that will be loaded one by one: read how each begins, with one wait for all."""
    places = (await _locate(source, crawl_id, hashes)).values()
    await packs.read(
        [(url, at._replace(size=min(at.size, packs.BLOCK_BYTES))) for url, at in places]
    )


async def _locate(
    source: Database | Connection, crawl_id: int, hashes: Collection[Hash]
) -> dict[Hash, packs.Located]:
    rows = await _packed.all(source, crawl=crawl_id, hashes=list(hashes))
    return {row.sha256: (row.folder, Place(row.pack, row.start, row.size)) for row in rows}
