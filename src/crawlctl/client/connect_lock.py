"""Connecting once, however many calls need the connection at the same moment."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crawlctl.rules.errors import ServerUnreachable


class ConnectLock:
    """Those who wait behind an attempt that fails get its error, not each a timeout of its own."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._failure: ServerUnreachable | None = None
        self._failed_patience: float | None = None

    @asynccontextmanager
    async def held(self, patience: float | None = None) -> AsyncIterator[None]:
        """An attempt speaks only for those who would have waited as long."""
        earlier = self._failure
        async with self._lock:
            if self._failure and self._failure is not earlier and patience == self._failed_patience:
                raise self._failure
            try:
                yield
            except ServerUnreachable as error:
                self._failure, self._failed_patience = error, patience
                raise
