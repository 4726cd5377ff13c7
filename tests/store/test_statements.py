"""Every Core statement in the store, since one is built only when it first runs."""

import importlib
import pkgutil
import re

import pytest

from crawlctl import store
from crawlctl.store.database import Database
from crawlctl.store.query import Query
from crawlctl.store.queue import batches, claims, results

STATEMENTS = {
    f"{module.name.removeprefix('crawlctl.store.')}.{name}": value
    for module in pkgutil.walk_packages(store.__path__, "crawlctl.store.")
    if ".schema" not in module.name
    for name, value in vars(importlib.import_module(module.name)).items()
    if isinstance(value, Query)
}
# These grow with the crawl, so each read must begin at a key.
LARGE_TABLES = {"url", "page", "body", "attempt", "seed", "screenshot"}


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


@pytest.mark.parametrize(
    "sql",
    [results._VISITS, claims._GIVE_BACK, batches._COUNT_CRASH],
    ids=["store", "give", "count"],
)
async def test_a_batchs_urls_are_found_by_id_and_not_among_all_that_are_claimed(database, sql):
    plan = await generic_plan(database, sql.replace(")b::", ")s::"))
    assert {node["Index Name"] for node in nodes(plan) if "Index Name" in node} == {"url_pkey"}
