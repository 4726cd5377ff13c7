"""Every Core statement in the store, since one is built only when it first runs."""

import importlib
import pkgutil
import re

import pytest

from crawlctl import store
from crawlctl.store.database import Database
from crawlctl.store.query import Query
from crawlctl.store.queue import batches, claims, frontier, relinks, results, twins

STATEMENTS = {
    f"{module.name.removeprefix('crawlctl.store.')}.{name}": value
    for module in pkgutil.walk_packages(store.__path__, "crawlctl.store.")
    if ".schema" not in module.name
    for name, value in vars(importlib.import_module(module.name)).items()
    if isinstance(value, Query)
}
# These grow with the crawl, so each read must begin at a key.
LARGE_TABLES = {"url", "page", "body", "packed_body", "pack", "attempt", "seed", "screenshot"}


async def generic_plan(database: Database, sql: str):
    names = dict.fromkeys(re.findall(r"%\((\w+)\)s", sql))
    numbered = sql % {name: f"${number}" for number, name in enumerate(names, 1)}
    values = f"({', '.join('NULL' for _ in names)})" if names else ""
    async with database.connection() as connection:
        await connection.execute(f"PREPARE planned AS {numbered}")
        cursor = await connection.execute(f"EXPLAIN (FORMAT JSON) EXECUTE planned {values}")
        return (await cursor.fetchone())[0][0]["Plan"]


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.mark.parametrize("name", STATEMENTS)
async def test_a_workers_plan_reads_no_large_table_whole(database, name):
    for node in nodes(await generic_plan(database, STATEMENTS[name].sql)):
        if node["Node Type"].endswith("Scan") and node.get("Relation Name") in LARGE_TABLES:
            assert "Index Cond" in node, node


WRITES = {
    "store": results._VISITS,
    "give back": claims._GIVE_BACK,
    "count a crash": batches._COUNT_CRASH,
    "add": frontier._ADD,
    "relink": relinks._RELINK,
    "close loops": relinks._CLOSE_LOOPS,
    "pair": twins._PAIR,
}
TWO_URLS = """
INSERT INTO url (crawl_id, key, lane_id, url, kind, depth, state, outcome)
SELECT 1, int4send(n), 1, 'http://h.test/', 'page', 0, 'queued', 'pending'
FROM generate_series(1, 2) n ON CONFLICT DO NOTHING
"""


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("is_analyzed", [False, True])
async def test_a_plan_made_for_a_tiny_frontier_finds_urls_by_key(database, name, is_analyzed):
    await database.rows(TWO_URLS)
    if is_analyzed:
        await database.rows("VACUUM ANALYZE url")
    for node in nodes(await generic_plan(database, WRITES[name].replace(")b::", ")s::"))):
        if node["Node Type"].endswith("Scan") and node.get("Relation Name") == "url":
            assert "Index Cond" in node, (node["Index Name"], node["Alias"], node.get("Filter"))
