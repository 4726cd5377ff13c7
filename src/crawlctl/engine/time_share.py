"""Long work on the event loop, done in slices so that one crawl's work cannot hold up another."""

import asyncio
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

from crawlctl.rules.steps import Steps

# Jobs that have taken this many seconds go on one at a time. So each of them ends, however many
# there are, and only one holds a large result that is half made.
LONG_JOB = 0.02

T = TypeVar("T")


@dataclass
class _Turns:
    for_slice: asyncio.Lock = field(default_factory=asyncio.Lock)
    for_long_job: asyncio.Lock = field(default_factory=asyncio.Lock)


class TimeShare:
    """A job that ends within one slice runs at once. A crawl's other jobs take turns.

    Together those get `share` of the time. A thread would not do: it shares the interpreter, and
    the loop would wait 5 ms to get that back after each system call.
    """

    def __init__(self, *, slice_seconds: float, share: float) -> None:
        self._slice_seconds = slice_seconds
        self._rest_factor = 1 / share - 1
        self._turns: WeakValueDictionary[int, _Turns] = WeakValueDictionary()  # by crawl

    async def run(self, crawl_id: int, steps: Steps[T]) -> T:
        try:
            total = last = self._run_slice(steps)
            turns = self._turns.setdefault(crawl_id, _Turns())
            async with AsyncExitStack() as held:
                is_long = False
                while True:
                    if total >= LONG_JOB and not is_long:
                        await held.enter_async_context(turns.for_long_job)
                        is_long = True
                    async with turns.for_slice:
                        await asyncio.sleep(last * self._rest_factor)
                        total += (last := self._run_slice(steps))
        except StopIteration as end:
            result: T = end.value
            return result

    def _run_slice(self, steps: Steps[T]) -> float:
        """Returns the seconds that it took, or raises StopIteration with the job's result."""
        began_at = time.monotonic()
        while True:
            next(steps)
            if (spent := time.monotonic() - began_at) >= self._slice_seconds:
                return spent
