"""A clock that the test controls: when every task waits, it jumps to the next timer."""

import asyncio
import selectors
import time
from unittest import mock

TICK = 1e-6  # each turn of the loop takes this long, so that no wait is for nothing
REAL_PATIENCE = 60


class Clock:
    """Stands in for `time.monotonic`, which both asyncio and the engine read."""

    def __init__(self, on_jump=lambda now: None):
        self.now = 1000.0
        self._on_jump = on_jump

    def run(self, coroutine, seconds=10_000):
        """Run it to its end. It fails if that takes more than so many of this clock's seconds."""
        self._on_jump(self.now)
        loop = asyncio.SelectorEventLoop(_Selector(self))
        with (
            mock.patch.object(time, "monotonic", lambda: self.now),
            asyncio.Runner(loop_factory=lambda: loop) as runner,
        ):
            return runner.run(asyncio.wait_for(coroutine, seconds))

    def jump(self, seconds):
        self.now += seconds
        self._on_jump(self.now)

    def charge(self, monkeypatch, owner, name, seconds):
        """Make each call of a function take so long. Returns a list that gets their arguments."""
        calls, function = [], getattr(owner, name)

        def slow(*arguments):
            calls.append(arguments)
            self.jump(seconds)
            return function(*arguments)

        monkeypatch.setattr(owner, name, slow)
        return calls


class _Selector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        self._clock.now += TICK
        if timeout == 0:
            return super().select(0)
        # Beside the loop's own pipe there is a socket: a query is under way, and takes no time.
        if len(self.get_map()) > 1:
            events = super().select(REAL_PATIENCE)
            assert events, "PostgreSQL did not answer"
            return events
        self._clock.jump(timeout)
        return []


async def longest_stall(coroutine):
    """Run it, and return the most seconds that another task was woken late meanwhile."""
    task, longest = asyncio.create_task(coroutine), 0
    while not task.done():
        due = time.monotonic() + 0.001
        await asyncio.sleep(0.001)
        longest = max(longest, time.monotonic() - due)
    await task
    return longest


async def until(condition):
    """Let the clock run until `condition()` is true, and return its value."""
    while not (value := condition()):
        await asyncio.sleep(0.01)
    return value
