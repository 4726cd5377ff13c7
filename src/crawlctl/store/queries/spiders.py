"""A crawl's spider, how its callbacks have fared, and what they left on a page."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ARRAY, Insert, Text, any_, func, literal, null, select, true
from sqlalchemy.dialects.postgresql import insert

from crawlctl.rules.requests import Spider
from crawlctl.store.database import Connection, Database, Statement
from crawlctl.store.expressions import CRAWL, URL_IDS
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.records import CallbackCounts
from crawlctl.store.schema.tables import callback, callback_shard, page, spider


@query(Spider)
def _of_crawl() -> AnySelect:
    return select(spider.c.name, spider.c.source).where(spider.c.crawl_id == CRAWL)


async def of_crawl(database: Database, crawl_id: int) -> Spider | None:
    return await _of_crawl.first(database, crawl=crawl_id)


@statement
def _save() -> Insert:
    file = {"name": param("name", Text), "source": param("source", Text)}
    return (
        insert(spider)
        .values(crawl_id=CRAWL, **file)
        .on_conflict_do_update(index_elements=[spider.c.crawl_id], set_=file)
    )


def saving(crawl_id: int, saved: Spider) -> Statement:
    return _save.bound(crawl=crawl_id, name=saved.name, source=saved.source)


@query(CallbackCounts)
def _callbacks() -> AnySelect:
    names = "name", "succeeded", "failed", "last_failure", "last_printed_on"
    shards = select(*callback_shard.c[names], callback_shard.c.counted_at).filter_by(crawl_id=CRAWL)
    parts = shards.union_all(
        select(*callback.c[names], null()).filter_by(crawl_id=CRAWL)
    ).subquery()
    return select(*parts.c[names]).order_by(parts.c.name, parts.c.counted_at.nulls_first())


async def callbacks(source: Database | Connection, crawl_id: int) -> list[CallbackCounts]:
    return CallbackCounts.summed(await _callbacks.all(source, crawl=crawl_id))


@scalar(str)
def _that_have_paused() -> AnySelect:
    return select(callback.c.name).where(callback.c.crawl_id == CRAWL, callback.c.has_paused)


async def that_have_paused(database: Database, crawl_id: int) -> list[str]:
    return await _that_have_paused.all(database, crawl=crawl_id)


@statement
def _note_pause() -> Insert:
    rows = select(CRAWL, func.unnest(param("names", ARRAY(Text))), literal(0), literal(0), true())
    columns = ["crawl_id", "name", "succeeded", "failed", "has_paused"]
    return (
        insert(callback)
        .from_select(columns, rows)
        .on_conflict_do_update(constraint=callback.primary_key, set_={"has_paused": True})
    )


def noting_pause(crawl_id: int, names: list[str]) -> Statement:
    return _note_pause.bound(crawl=crawl_id, names=names)


class SpiderOutput(NamedTuple):
    url_id: int
    traceback: str | None
    printed: str | None


@query(SpiderOutput)
def _outputs() -> AnySelect:
    return select(*page.c[SpiderOutput._fields]).where(page.c.url_id == any_(URL_IDS))


async def outputs(database: Database, url_ids: Sequence[int]) -> dict[int, SpiderOutput]:
    return {row.url_id: row for row in await _outputs.all(database, ids=list(url_ids))}
