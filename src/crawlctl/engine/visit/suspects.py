"""Finding the URL that keeps killing workers, among the hundreds that each of them had claimed.

A worker cannot record what killed it. So a suspect's crash is counted before its visit, and taken
back unless its batch is lost.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext

from crawlctl.rules.crashes import ALONE_AFTER
from crawlctl.store.database import Database
from crawlctl.store.queue import batches
from crawlctl.store.records import Claim, Token


class Suspects:
    """One for each worker."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._alone = asyncio.Lock()

    @asynccontextmanager
    async def watching(
        self, claim: Claim, token: Token, committed: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """Around a suspect's visit. It lasts until the commit, which could kill as well."""
        async with self._alone if claim.crashes >= ALONE_AFTER else nullcontext():
            await batches.count_crash(self._database, token, claim)
            yield
            await committed()
