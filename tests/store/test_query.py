from typing import NamedTuple

import pytest
from sqlalchemy import ARRAY, Integer, Text, func, insert, literal, select

from crawlctl.store.database import UnstorableData
from crawlctl.store.query import param, query, scalar, statement
from crawlctl.store.schema.tables import UrlState, origin, origin_queue, url


class Hold(NamedTuple):
    origin: str
    hold_reason: str | None


@statement
def _hold():
    return insert(origin).values(origin=param("origin", Text), hold_reason="100%")


@query(Hold)
def _holds():
    return select(origin.c.origin, origin.c.hold_reason).where(
        origin.c.origin == param("origin", Text)
    )


@scalar(int)
def _numbers():
    return select(func.unnest(param("numbers", ARRAY(Integer))))


async def test_a_statement_runs_alone_or_in_a_transaction(database):
    hostile = "'; %(origin)s --"
    await _hold.run(database, origin=hostile)
    assert (await _holds.one(database, origin=hostile)).hold_reason == "100%"
    _, found = await database.atomically(_hold.bound(origin="b"), _holds.bound(origin="b"))
    assert found == [("b", "100%")]
    with pytest.raises(UnstorableData):
        await database.atomically(_hold.bound(origin="c"), _numbers.bound(numbers=[2**40]))
    assert await _holds.first(database, origin="c") is None


async def test_rows_can_be_streamed(database):
    numbers = list(range(5))
    async with (
        database.transaction() as connection,
        _numbers.stream(connection, at_once=2, numbers=numbers) as rows,
    ):
        assert [number async for number in rows] == numbers


async def test_a_constant_keeps_its_partial_index_in_a_generic_plan(database):
    @scalar(int)
    def retrying():
        is_retrying = url.c.state == UrlState.RETRYING
        return select(url.c.id).where(url.c.queue_id == param("queue", Integer), is_retrying)

    async with database.connection() as connection:
        await connection.execute(f"PREPARE retrying AS {retrying.sql % {'queue': '$1'}}")
        plan = await (await connection.execute("EXPLAIN EXECUTE retrying(1)")).fetchall()
    assert "using url_troubled" in plan[0][0]


def test_a_statement_is_built_once_and_only_when_it_is_used():
    built = []

    @scalar(int)
    def one():
        built.append(1)
        return select(literal(1))

    assert not built
    assert one.bound() == one.bound()
    assert built == [1]


def test_columns_must_match_the_fields_of_the_row():
    @query(Hold)
    def mistaken():
        return select(origin_queue.c.origin, origin_queue.c.failure_detail)

    with pytest.raises(TypeError, match=r"mistaken gives \['origin', 'failure_detail'\]"):
        mistaken.bound()
