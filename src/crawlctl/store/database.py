"""Connections to PostgreSQL, and the one place where the driver's errors become ours."""

import asyncio
import select
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import orjson
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row

from crawlctl.rules.errors import StorageUnavailable, UsageError

Connection = psycopg.AsyncConnection[Any]
Params = Mapping[str, Any] | None
Statement = tuple[str, Params]

WORKER_APPLICATION = "crawlctl worker"
_CONNECT_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
_SESSION = (
    "SET search_path = crawlctl; SET jit = off; SET timezone = 'UTC';"
    "SET default_transaction_isolation = 'read committed'; SET client_encoding = 'UTF8';"
)
# A worker's statements all go by index. A plan made while a table was still empty would
# otherwise scan it, and go on scanning once it has a million rows.
_INDEXES_ONLY = (
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;"
    "SET enable_mergejoin = off; SET plan_cache_mode = force_generic_plan;"
)


class ClaimLost(Exception):
    """The batch's URLs were taken over, so it may write nothing more."""


class CrawlChanged(Exception):
    """A command changed the crawl's state or options since they were read."""


class UnstorableData(Exception):
    """PostgreSQL refused a value."""


def as_json(value: object) -> str:
    try:
        return orjson.dumps(value, default=_bytea).decode()
    except TypeError as error:
        raise UnstorableData(str(error)) from None


def _bytea(value: bytes) -> str:
    return "\\x" + value.hex()


def _settings(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
    except psycopg.Error:
        raise UsageError(
            "The database URL is not valid; set CRAWLCTL_DATABASE_URL to one like "
            "postgresql://user:password@host:5432/name."
        ) from None
    return _CONNECT_DEFAULTS | given


def connect_blocking(url: str) -> psycopg.Connection[Any]:
    return psycopg.connect(**_settings(url))


@contextmanager
def translated_errors(url: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        cause = error.diag.message_primary or str(error).strip().partition("\n")[0]
        if error.sqlstate == "CC001":
            raise ClaimLost from None
        if error.sqlstate == "CC002":
            raise CrawlChanged from None
        if isinstance(error, psycopg.DataError | errors.ProgramLimitExceeded):
            raise UnstorableData(cause) from None
        is_our_bug = isinstance(error, psycopg.ProgrammingError | psycopg.IntegrityError)
        if is_our_bug and not isinstance(
            error, errors.InsufficientPrivilege | errors.RaiseException
        ):
            raise
        settings = _settings(url)
        where = f"{settings.get('host', 'localhost')}:{settings.get('port', 5432)}"
        cause = cause.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        raise StorageUnavailable(
            f"PostgreSQL at {where} is unavailable ({cause}); check that it runs and takes writes."
        ) from None


class Database:
    """A few connections, opened on demand.

    psycopg's own pool connects in the background with a growing backoff. That hides the cause
    of a failure, and stays away long after the server is back.
    """

    def __init__(self, url: str, size: int = 4, *, for_worker: bool = False) -> None:
        self.url = url
        self._settings = _settings(url)
        self._settings["application_name"] = WORKER_APPLICATION if for_worker else "crawlctl"
        self._session = _SESSION + (_INDEXES_ONLY if for_worker else "")
        self._room = asyncio.Semaphore(size)
        self._idle: list[Connection] = []

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._room:
            with translated_errors(self.url):
                connection = await self._take()
                try:
                    yield connection
                except BaseException:
                    # Closing rolls back, and drops a session that was made read-only.
                    await connection.close()
                    raise
                if connection.info.transaction_status == TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    await connection.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as connection, connection.transaction():
            yield connection

    async def atomically(self, *statements: Statement) -> list[list[Any]]:
        """Run one transaction in one round trip, so no lock waits on a busy event loop."""
        async with self.connection() as connection:
            return (await pipelined(connection, ("BEGIN", None), *statements, ("COMMIT", None)))[
                1:-1
            ]

    async def rows(self, query: str, params: Params = None) -> list[Any]:
        async with self.connection() as connection:
            return await _rows_of(await connection.execute(query, params))

    async def value(self, query: str, params: Params = None) -> Any:
        rows = await self.rows(query, params)
        return rows[0][0] if rows else None

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def _take(self) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            if not _has_hung_up(connection):
                return connection
            await connection.close()
        connection = await psycopg.AsyncConnection.connect(
            **self._settings, autocommit=True, row_factory=namedtuple_row, prepare_threshold=1
        )
        await connection.execute(self._session, prepare=False)
        return connection


async def pipelined(connection: Connection, *statements: Statement) -> list[list[Any]]:
    failures: list[psycopg.Error] = []
    try:
        async with connection.pipeline():
            try:
                cursors = [await connection.execute(query, params) for query, params in statements]
            except psycopg.Error as error:  # left to pass, it makes psycopg log the aborted rest
                failures.append(error)
    except psycopg.Error as error:
        failures.append(error)
    if failures:
        raise failures[0]
    return [await _rows_of(cursor) for cursor in cursors]


async def _rows_of(cursor: psycopg.AsyncCursor[Any]) -> list[Any]:
    return await cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []


def _has_hung_up(connection: Connection) -> bool:
    """An idle connection has something to read only when the server has ended it."""
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return bool(poller.poll(0))
