"""The heads, anchors and notes of pages that have them in a pack. See store.packs.Details."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import any_, func, select

from crawlctl.store import packs
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import URL_IDS, value_of
from crawlctl.store.query import AnySelect, query
from crawlctl.store.records import Place
from crawlctl.store.schema.tables import crawl, page, url


class _Packed(NamedTuple):
    url_id: int
    head: list[Any]
    folder: str


@query(_Packed)
def _packed() -> AnySelect:
    folder = value_of(crawl.c.body_folder, id=url.c.crawl_id)
    return (
        select(page.c.url_id, page.c.head, folder.label("folder"))
        .join_from(page, url, url.c.id == page.c.url_id)
        .where(page.c.url_id == any_(URL_IDS), url.c.id == any_(URL_IDS))
        .where(func.json_typeof(page.c.head) == "array")
    )


async def load(source: Database | Connection, url_ids: Collection[int]) -> dict[int, packs.Frame]:
    """By the id of the URL. A page that has them in its row is left out."""
    rows = await _packed.all(source, ids=list(url_ids)) if url_ids else []
    frames = await packs.read([(row.folder, Place(*row.head)) for row in rows])
    return {row.url_id: frame for row, frame in zip(rows, frames, strict=True)}


async def resolved(source: Database | Connection, heads: Mapping[int, Any]) -> dict[int, Any]:
    """Values of `page.head` by the id of the URL, with the heads for each that was a Place."""
    frames = await load(source, [id_ for id_, head in heads.items() if isinstance(head, list)])
    in_rows = {id_: head for id_, head in heads.items() if not isinstance(head, list)}
    return in_rows | {id_: frame.details()["head"] for id_, frame in frames.items()}
