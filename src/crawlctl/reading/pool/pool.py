"""Runs jobs in children, which start when they are needed and go when they are idle."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from copy import copy
from itertools import islice
from typing import Any, Self, TypeVar

from crawlctl.reading.pool.bundles import Bundle, bundles
from crawlctl.reading.pool.child import Child, ChildLost
from crawlctl.reading.pool.cores import usable_cores
from crawlctl.reading.pool.jobs import Job, Limits, PageUnreadable, ReadingBroken
from crawlctl.reading.pool.turns import Turns

IDLE_SECONDS = 10.0
LARGE_BYTES = 3_000_000  # such pages are read one at a time, so that their memory does not add up
# For each child, how far `map` reads ahead of the item that it gives next.
BUNDLES_AHEAD = 8
BYTES_AHEAD = 4_000_000

T = TypeVar("T")
Item = TypeVar("Item")


class Pool:
    """Use it in `async with`, or `close` it."""

    def __init__(self, size: int | None = None) -> None:
        self.size = size or usable_cores()
        self._turns = Turns(self.size)
        self._large_turns = Turns(1)
        self._idle: dict[Child, asyncio.TimerHandle] = {}
        self._ahead: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def run(self, job: Job[T], turn: Hashable = None) -> T:
        """Raises PageUnreadable, ReadingBroken, or the VisitError that the call raised.

        Jobs with different values of `turn` take turns.
        """
        alone = self._large_turns.take(turn) if job.size > LARGE_BYTES else nullcontext()
        async with alone, self._turns.take(turn):
            try:
                return await self._call(job.call, job.limits, job.code)
            except PageUnreadable as error:
                if error.needs_control:
                    await self._check(job.control)
                raise

    async def map(
        self, work: AsyncIterable[tuple[Item, Sequence[Job[T]]]]
    ) -> AsyncIterator[tuple[Item, list[T | PageUnreadable]]]:
        """Each item with what came of its jobs, in order, while the next ones are being read."""
        window: deque[tuple[Bundle[Item, T], asyncio.Task[list[T | PageUnreadable]]]] = deque()

        async def oldest() -> list[tuple[Item, list[T | PageUnreadable]]]:
            bundle, task = window.popleft()
            outcomes = iter(await task)
            self._ahead.discard(task)
            return [(item, list(islice(outcomes, jobs))) for item, jobs in bundle.items]

        async for bundle in bundles(work):
            task = asyncio.create_task(self._outcomes(bundle))
            self._ahead.add(task)
            window.append((bundle, task))
            while self._is_full([waiting.size for waiting, _ in window]):
                for done in await oldest():
                    yield done
        while window:
            for done in await oldest():
                yield done

    async def close(self) -> None:
        """Ends the idle children, and what a `map` that was left early has begun."""
        ahead, self._ahead = self._ahead, set()
        for task in ahead:
            task.cancel()
        self.end_idle()
        await asyncio.gather(*ahead, return_exceptions=True)

    def end_idle(self) -> None:
        for child in list(self._idle):
            self._dismiss(child)

    def _is_full(self, sizes: list[int]) -> bool:
        is_heavy = len(sizes) > self.size and sum(sizes) > BYTES_AHEAD * self.size
        return is_heavy or len(sizes) > BUNDLES_AHEAD * self.size

    async def _outcomes(self, bundle: Bundle[Item, T]) -> list[T | PageUnreadable]:
        if together := bundle.as_one_job():
            with suppress(PageUnreadable):  # one by one, it shows which page that is
                return list(await self.run(together))
        return [await self._outcome(job) for job in bundle.jobs]

    async def _outcome(self, job: Job[T]) -> T | PageUnreadable:
        try:
            return await self.run(job)
        except PageUnreadable as error:
            return copy(error)  # without its traceback, whose frames hold the page

    async def _check(self, control: Callable[[], object]) -> None:
        try:
            await self._call(control, Limits())
        except PageUnreadable as error:
            last_words = error.trace.strip().rpartition("\n")[2]
            raise ReadingBroken(last_words or f"a trivial page {error.cause}") from error

    async def _call(self, call: Callable[[], T], limits: Limits, code: Hashable = None) -> T:
        try:
            return await self._call_in(self._take(code), call, limits)
        except ChildLost:
            return await self._call_in(Child(code), call, limits)

    async def _call_in(self, child: Child, call: Callable[[], T], limits: Limits) -> T:
        try:
            return await child.run(call, limits)
        finally:
            if child.is_reusable:
                loop = asyncio.get_running_loop()
                self._idle[child] = loop.call_later(IDLE_SECONDS, self._dismiss, child)
            else:
                child.end()

    def _take(self, code: Hashable) -> Child:
        """The one that was used last, so that those that are not needed stay idle."""
        child = next((child for child in reversed(self._idle) if child.code == code), None)
        if child is None:
            return Child(code)
        self._idle.pop(child).cancel()
        return child

    def _dismiss(self, child: Child) -> None:
        self._idle.pop(child).cancel()
        child.end()
