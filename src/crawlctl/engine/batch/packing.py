"""Moving the bulk of a commit into packs, for a crawl that has a body store."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import orjson
import zstandard

from crawlctl.rules.errors import BodyStoreUnavailable
from crawlctl.store.database import ClaimLost, CrawlChanged, StoredAlready, UnstorableData, as_json
from crawlctl.store.objects import folder_at
from crawlctl.store.packs import Pack
from crawlctl.store.queue import bodies
from crawlctl.store.queue.commits import CommitGroup
from crawlctl.store.records import PageRecord, Place, StoredLinks, UrlRecord

Visit = tuple[UrlRecord, StoredLinks]

QUICK_BYTES = 500_000  # of anchors; so many take less time to pack than the loop can spare


@asynccontextmanager
async def packed(
    group: CommitGroup, folder_url: str | None, batch_id: int
) -> AsyncIterator[CommitGroup]:
    """The group to commit within this block. Its packs are written by then."""
    if folder_url is None:
        yield group
        return
    folder = folder_at(folder_url)
    is_quick = sum(len(links.anchors) for _, links in group.visits) <= QUICK_BYTES
    group = _pack(group, batch_id) if is_quick else await asyncio.to_thread(_pack, group, batch_id)
    for pack in filter(None, (group.exchange_pack, group.page_pack)):
        await folder.write(pack.name, pack.data)
    try:
        yield group
    except (ClaimLost, CrawlChanged, StoredAlready, UnstorableData):
        # The commit was refused. After any other failure, only a sweep can tell if it took effect.
        if group.page_pack:
            with suppress(BodyStoreUnavailable):
                await folder.delete([group.page_pack.name])
        raise


def _pack(group: CommitGroup, batch_id: int) -> CommitGroup:
    """Exchanges commit ahead of the pages, so they have a pack of their own."""
    if group.exchange_bodies:
        pack = Pack.of(batch_id, [], group.exchange_bodies)
        group = group._replace(exchange_bodies={}, exchange_pack=pack)
    if not (page_bodies := bodies.of_pages(group.records)):
        return group
    compress = zstandard.ZstdCompressor(level=1).compress
    details = {
        record.claim.id: compress(_details(page, links))
        for record, links in group.visits
        if (page := record.page) and page.zstd and not page.redirect_to  # SQL reads a redirect's
    }
    pack = Pack.of(batch_id, list(details.values()), page_bodies)
    places = dict(zip(details, pack.details, strict=True))
    visits = [_slimmed(*visit, places.get(visit[0].claim.id)) for visit in group.visits]
    return group._replace(visits=visits, page_pack=pack)


def _details(page: PageRecord, links: StoredLinks) -> bytes:
    """See store.packs.Details."""
    anchors = orjson.Fragment(links.anchors or "[]")
    return as_json({"head": page.head, "anchors": anchors, "notes": links.notes}).encode()


def _slimmed(record: UrlRecord, links: StoredLinks, details: Place | None) -> Visit:
    """Copies, since the buffer keeps its own until they are stored."""
    if (page := record.page) is None:
        return record, links
    # An empty body counts as kept, and is not sent to PostgreSQL.
    page = dataclasses.replace(page, zstd=page.zstd and b"", rendered_zstd=None)
    if details:
        page.head = list(details)  # type: ignore[assignment]
        links = links._replace(anchors=_only_rels(links.anchors), notes=links.notes and {})
    return record._replace(page=page), links


def _only_rels(anchors: str) -> str:
    """What `v_links` still shows. A link with no `rel` takes two bytes, or at the end none."""
    rels = [rel for _, rel in orjson.loads(anchors or "[]")]
    while rels and not rels[-1]:
        rels.pop()
    return anchors and as_json([[None, rel] if rel else 0 for rel in rels])
