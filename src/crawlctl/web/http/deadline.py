"""A timeout whose clock can be stopped, and run on."""

import asyncio
from types import TracebackType


class Deadline:
    """Like `asyncio.timeout`. It sets one timer however often it is stopped, as timers are slow."""

    def __init__(self, seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._timeout = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | None = None
        self._seconds_left = seconds  # when it was last stopped
        self._ends_at: float | None = None  # None while it is stopped

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self.run_on()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._timer:
            self._timer.cancel()
        await self._timeout.__aexit__(kind, error, trace)

    def stop(self) -> float:
        """Returns the seconds that are left."""
        if self._ends_at is not None:
            self._seconds_left, self._ends_at = self._ends_at - self._loop.time(), None
            self._timeout.reschedule(None)  # it may have been about to end
        return self._seconds_left

    def run_on(self) -> None:
        self._ends_at = self._loop.time() + self._seconds_left
        self._timer = self._timer or self._loop.call_at(self._ends_at, self._ring, self._ends_at)

    def _ring(self, set_for: float) -> None:
        self._timer = None
        if self._ends_at is None:
            return
        if self._ends_at > set_for:
            self._timer = self._loop.call_at(self._ends_at, self._ring, self._ends_at)
        else:
            self._timeout.reschedule(self._ends_at)
