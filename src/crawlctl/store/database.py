"""Connections to PostgreSQL, and the one place where the driver's errors become ours."""

import asyncio
import functools
import random
import select
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from typing import Any, ParamSpec, TypeVar

import orjson
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import namedtuple_row

from crawlctl.rules.errors import StorageUnavailable, TransactionConflict, UsageError
from crawlctl.store import pooler
from crawlctl.store.outages import POOLED, cause_of, outage_of
from crawlctl.store.uploads import Link, Params
from crawlctl.store.uploads import Statement as Statement

Connection = psycopg.AsyncConnection[Any]
P = ParamSpec("P")
T = TypeVar("T")

MAX_TRIES = 8  # of a transaction that PostgreSQL undoes in favour of another
CONFLICT_PAUSE = 0.05  # seconds at most, times the tries so far
SPARE_CONNECTIONS = 2  # that uploads leave free, so that a short query never queues behind them

WORKER_APPLICATION = "crawlctl worker"
# Workers of 0.1.0 and 0.2.0 end any upload that takes over 4 s under the plain name.
_UPLOADING = (f"SET LOCAL application_name = '{WORKER_APPLICATION}, uploading'", None)
_UPLOADED = (f"SET LOCAL application_name = '{WORKER_APPLICATION}'", None)
# All of one worker's connections share an advisory lock of this class, which shows whose they are.
WORKER_LOCKS = 4
_SHOW_OWNER = f"SELECT pg_advisory_lock_shared({WORKER_LOCKS}, {random.getrandbits(31)});"

_CONNECT_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
# Connecting takes five round trips, and a worker's own uploads can make each of them long.
_WORKER_CONNECT_DEFAULTS = _CONNECT_DEFAULTS | {"connect_timeout": 15}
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
# What one odd value can cause: too long, out of range, a bad character, or too large to index.
# With None, it was the driver that refused.
_BAD_VALUE = {None, "22001", "22003", "22008", "22021", "22P02", "22P05", "54000", "54001"}


class ClaimLost(Exception):
    """The batch's URLs were taken over, so it may write nothing more."""


class CrawlChanged(Exception):
    """A command changed the crawl's state or options since they were read."""


class StoredAlready(Exception):
    """A commit was sent again because its answer was lost, and it had taken effect."""


class BodySwept(Exception):
    """A body was deleted after it was stored, and before the commit that would point to it."""


class UnstorableData(Exception):
    """PostgreSQL refused a value. It is a page's only if the commit works without that page."""


def as_json(value: object) -> str:
    try:
        return orjson.dumps(value, default=_bytea).decode()
    except TypeError as error:
        raise UnstorableData(str(error)) from None


def _bytea(value: bytes) -> str:
    return "\\x" + value.hex()


def _settings(url: str, defaults: dict[str, int] = _CONNECT_DEFAULTS) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
    except psycopg.Error:
        raise UsageError(
            "The database URL is not valid; set CRAWLCTL_DATABASE_URL to one like "
            "postgresql://user:password@host:5432/name."
        ) from None
    return defaults | given


def connect_blocking(url: str) -> psycopg.Connection[Any]:
    return psycopg.connect(**_settings(url))


@contextmanager
def translated_errors(url: str) -> Iterator[None]:
    """A fault of ours, such as a misspelt column, stays the driver's error."""
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate == "CC001":
            raise ClaimLost from None
        if error.sqlstate == "CC002":
            raise CrawlChanged from None
        if error.sqlstate == "CC003":
            raise StoredAlready from None
        if error.sqlstate == "CC004":
            raise BodySwept from None
        if isinstance(error, errors.DeadlockDetected | errors.SerializationFailure):
            raise TransactionConflict(
                f"PostgreSQL undid the change in favour of another ({cause_of(error)}); try again."
            ) from None
        if outage := outage_of(error):
            raise _unavailable(url, outage) from None
        raise


def _unavailable(url: str, outage: str) -> StorageUnavailable:
    settings = _settings(url)
    where = f"{settings.get('host', 'localhost')}:{settings.get('port', 5432)}"
    return StorageUnavailable(f"PostgreSQL at {where} {outage}")


def repeated_on_conflict(
    transaction: Callable[P, Awaitable[T]],
) -> Callable[P, Coroutine[Any, Any, T]]:
    """For a function that changes nothing unless its transaction commits."""

    @functools.wraps(transaction)
    async def repeating(*args: P.args, **kwargs: P.kwargs) -> T:
        for tries in range(1, MAX_TRIES):
            with suppress(TransactionConflict):
                return await transaction(*args, **kwargs)
            await asyncio.sleep(random.uniform(0, CONFLICT_PAUSE * tries))
        return await transaction(*args, **kwargs)

    return repeating


class Database:
    """A few connections, opened on demand.

    psycopg's own pool connects in the background with a growing backoff. That hides the cause
    of a failure, and stays away long after the server is back.
    """

    def __init__(self, url: str, size: int = 4, *, for_worker: bool = False) -> None:
        self.url = url
        self._for_worker = for_worker
        self._settings = _settings(url, _WORKER_CONNECT_DEFAULTS) if for_worker else _settings(url)
        self._settings["application_name"] = WORKER_APPLICATION if for_worker else "crawlctl"
        self._session = _SESSION + (_INDEXES_ONLY + _SHOW_OWNER if for_worker else "")
        self._is_pooler_checked = False
        self._room = asyncio.Semaphore(size)
        self._upload_room = asyncio.Semaphore(max(1, size - SPARE_CONNECTIONS))
        self._link = Link()
        self._idle: list[Connection] = []

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        async with self._room:
            with translated_errors(self.url):
                connection = await self._take()
                try:
                    yield connection
                except BaseException as error:
                    # Closing rolls back, and drops a session that was made read-only.
                    if not isinstance(error, UsageError):
                        await connection.close()
                    raise
                finally:
                    if connection.info.transaction_status == TransactionStatus.IDLE:
                        self._idle.append(connection)
                    else:
                        await connection.close()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as connection, connection.transaction():
            yield connection

    @repeated_on_conflict
    async def atomically(self, first: Statement, *others: Statement) -> list[list[Any]]:
        """Run one transaction in one round trip, so no lock waits on a busy event loop.

        Nor does one wait on a slow link: the others' large values are sent before `first`.
        That costs the server a copy, so the bulk belongs in `first`.
        """
        ahead, readers = self._link.sent_ahead(others)
        opening, uploaded = [("BEGIN", None), *ahead], []
        is_upload = bool(ahead) or self._link.is_large(first)
        if is_upload and self._for_worker:
            opening.insert(1, _UPLOADING)
            uploaded.append(_UPLOADED)
        turn = self._upload_room if is_upload else nullcontext()
        async with turn, self.connection() as connection:
            with _refused_values(), self._link.timing([first, *others]):
                rows = await pipelined(
                    connection, *opening, first, *uploaded, *readers, ("COMMIT", None)
                )
        return [rows[len(opening)], *rows[len(opening) + 1 + len(uploaded) : -1]]

    @repeated_on_conflict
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
        connection = await self._connect()
        try:
            # First, since the settings would stay behind for the pooler's other clients.
            if not self._is_pooler_checked and await pooler.is_shared(connection, self._connect):
                raise _unavailable(self.url, POOLED)
            self._is_pooler_checked = True
            await connection.execute(self._session, prepare=False)
        except BaseException:
            await connection.close()
            raise
        return connection

    async def _connect(self) -> Connection:
        return await psycopg.AsyncConnection.connect(
            **self._settings, autocommit=True, row_factory=namedtuple_row, prepare_threshold=1
        )


@contextmanager
def _refused_values() -> Iterator[None]:
    try:
        yield
    except (psycopg.DataError, errors.ProgramLimitExceeded, errors.StatementTooComplex) as error:
        if error.sqlstate in _BAD_VALUE:
            raise UnstorableData(cause_of(error)) from None
        raise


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
