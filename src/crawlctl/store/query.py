"""SQLAlchemy Core statements, compiled once and run on our own connections.

    @query(Seed)
    def _seeds() -> AnySelect:
        return select(seed.c.url, seed.c.named).where(seed.c.crawl_id == param("crawl", Integer))

    await _seeds.all(database, crawl=7)             # a list of Seed
    await database.atomically(_seeds.bound(crawl=7), ...)

Only a `param` is sent apart from the SQL. Every other value is written into it as a constant,
because a prepared statement's generic plan cannot use a partial index on `state = 'queued'` if
'queued' is a parameter. Values pass through psycopg's adapters alone, not SQLAlchemy's.
"""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any, Generic, TypeVar

from psycopg import AsyncServerCursor
from psycopg.rows import AsyncRowFactory, args_row, scalar_row
from sqlalchemy import ColumnClause, ColumnElement, ReturnsRows, Select, cast
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.types import TypeEngine

from crawlctl.store.database import Connection, Database, Statement, repeated_on_conflict

T = TypeVar("T")
Row = TypeVar("Row")
AnySelect = Select[*tuple[Any, ...]]
Build = Callable[[], ReturnsRows]

_DIALECT = postgresql.dialect(paramstyle="pyformat")  # type: ignore[no-untyped-call]


class _Placeholder(ColumnClause[Any]):
    inherit_cache = True


@compiles(_Placeholder)
def _in_psycopg_style(placeholder: _Placeholder, *_: object, **__: object) -> str:
    return f"%({placeholder.name})s"


def param(name: str, type_: TypeEngine[T] | type[TypeEngine[T]]) -> ColumnElement[T]:
    """A value that is given, as a keyword argument, each time that the statement runs."""
    return cast(_Placeholder(name), type_)


class Query(Generic[Row]):
    """It is built when it is first used, so a command pays only for those that it runs."""

    def __init__(
        self, build: Build, rows: AsyncRowFactory[Row], fields: Sequence[str] | None = None
    ) -> None:
        self._build = build
        self._rows = rows
        self._fields = fields

    @cached_property
    def sql(self) -> str:
        built = self._build()
        columns = built.exported_columns.keys()
        if self._fields is not None and columns != self._fields:
            raise TypeError(f"{self._build.__name__} gives {columns}, not {self._fields}")
        return str(built.compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True}))

    def bound(self, **params: object) -> Statement:
        """For `Database.atomically`, which gives back plain tuples."""
        return self.sql, params

    async def run(self, source: Database | Connection, /, **params: object) -> None:
        await _on(source, lambda connection: connection.execute(self.sql, params))

    async def all(
        self, source: Database | Connection, /, *, binary: bool = False, **params: object
    ) -> list[Row]:
        """`binary` halves what is sent of large bytea values."""

        async def fetch(connection: Connection) -> list[Row]:
            cursor = connection.cursor(row_factory=self._rows, binary=binary)
            return await (await cursor.execute(self.sql, params)).fetchall()

        return await _on(source, fetch)

    async def first(self, source: Database | Connection, /, **params: Any) -> Row | None:
        return next(iter(await self.all(source, **params)), None)

    async def one(self, source: Database | Connection, /, **params: Any) -> Row:
        (row,) = await self.all(source, **params)
        return row

    @asynccontextmanager
    async def stream(
        self, connection: Connection, /, *, at_once: int, binary: bool = False, **params: object
    ) -> AsyncIterator[AsyncServerCursor[Row]]:
        """Rows to iterate over, with only so many in memory. Needs a transaction."""
        name = self._build.__name__
        async with connection.cursor(name, row_factory=self._rows, binary=binary) as cursor:
            cursor.itersize = at_once
            yield await cursor.execute(self.sql, params)


def query(row: Callable[..., Row]) -> Callable[[Build], Query[Row]]:
    """For a statement whose columns have the names and the order of `row`'s fields."""
    return lambda build: Query(build, args_row(row), list(inspect.signature(row).parameters))


def scalar(type_: type[T]) -> Callable[[Build], Query[T]]:
    """For a statement with one column, whose values stand for its rows."""
    return lambda build: Query(build, scalar_row)


def statement(build: Build) -> Query[None]:
    """For a statement that is run for its effect."""
    return Query(build, scalar_row)


async def _on(source: Database | Connection, work: Callable[[Connection], Awaitable[T]]) -> T:
    return await (_alone(source, work) if isinstance(source, Database) else work(source))


@repeated_on_conflict
async def _alone(database: Database, work: Callable[[Connection], Awaitable[T]]) -> T:
    """As a transaction of its own."""
    async with database.connection() as connection:
        return await work(connection)
