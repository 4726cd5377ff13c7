"""Reading the exchanges that only an archive holds."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ARRAY, LargeBinary, any_, func, select, true

from crawlctl.store.database import Connection
from crawlctl.store.expressions import CRAWL, URL_IDS, row_of
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.records import Hash, StoredHeads
from crawlctl.store.schema.tables import exchange, page


class _Keys(NamedTuple):
    url_id: int
    exchanges: list[Hash]


@query(_Keys)
def _keys() -> AnySelect:
    return select(*page.c[_Keys._fields]).where(
        page.c.url_id == any_(URL_IDS), page.c.exchanges.is_not(None)
    )


async def keys_of(connection: Connection, url_ids: Sequence[int]) -> dict[int, list[Hash]]:
    """By the id of each URL that has any."""
    return dict(await _keys.all(connection, ids=list(url_ids)))


class ExchangeRow(NamedTuple):
    url: str
    post: Hash | None
    status: int
    head: StoredHeads
    sha256: Hash
    bytes: int
    is_cut: bool
    fetched_at: datetime


@query(ExchangeRow)
def _by_keys() -> AnySelect:
    keys = func.unnest(param("keys", ARRAY(LargeBinary))).table_valued("key").render_derived()
    row = row_of(exchange, crawl_id=CRAWL, key=keys.c.key)
    return select(*row.c[ExchangeRow._fields]).join_from(keys, row, true())


async def by_keys(connection: Connection, crawl_id: int, keys: Sequence[Hash]) -> list[ExchangeRow]:
    return await _by_keys.all(connection, crawl=crawl_id, keys=list(keys))
