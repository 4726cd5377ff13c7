"""Telling a pooler in transaction mode, under which session settings come and go at random."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from psycopg import AsyncConnection

ROUNDS = 5  # the pool's other clients can spoil one
PATIENCE = 5.0  # seconds; a pool of sessions that is full keeps one more client waiting


async def is_shared(
    connection: AsyncConnection[Any], connect: Callable[[], Awaitable[AsyncConnection[Any]]]
) -> bool:
    """Whether the server process behind `connection` is not its own between transactions.

    A pooler then either moves us to another process, or lends ours to a second connection.
    """
    ours = await _server_pid(connection)
    if ours == connection.info.backend_pid:  # a pooler makes up the one that it announces
        return False
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE), await connect() as second:
            for _ in range(ROUNDS):
                if await _server_pid(second) == ours or await _server_pid(connection) != ours:
                    return True
    return False


async def _server_pid(connection: AsyncConnection[Any]) -> int:
    cursor = await connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int((await cursor.fetchall())[0][0])
