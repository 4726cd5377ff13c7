"""Small pages go to a child several at a time, since the trip costs as much as reading one."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from crawlctl.reading.pool.jobs import Job

MAX_ITEMS = 32
MAX_BYTES = 100_000
MAX_SECONDS = 2  # soon, so that a slow page among them costs little more than its own limit

T = TypeVar("T")
Item = TypeVar("Item")


@dataclass
class Bundle(Generic[Item, T]):
    """Some items in a row, or one that is large."""

    items: list[tuple[Item, int]] = field(default_factory=list)  # each with its number of jobs
    jobs: list[Job[T]] = field(default_factory=list)
    size: int = 0

    def as_one_job(self) -> Job[list[T]] | None:
        """Under the limits of its smallest job. None if the jobs are better done apart."""
        if len(self.jobs) < 2 or self.size > MAX_BYTES:
            return None
        limits = min(job.limits for job in self.jobs)
        limits = limits._replace(seconds=min(limits.seconds, MAX_SECONDS))
        calls = [job.call for job in self.jobs]
        return Job(partial(_call_each, calls), list, limits, code=self.jobs[0].code)


async def bundles(
    work: AsyncIterable[tuple[Item, Sequence[Job[T]]]],
) -> AsyncIterator[Bundle[Item, T]]:
    bundle: Bundle[Item, T] = Bundle()
    async for item, jobs in work:
        size = sum(job.size for job in jobs)
        if len(bundle.items) == MAX_ITEMS or (bundle.items and bundle.size + size > MAX_BYTES):
            yield bundle
            bundle = Bundle()
        bundle.items.append((item, len(jobs)))
        bundle.jobs += jobs
        bundle.size += size
    yield bundle


def _call_each(calls: list[Callable[[], T]]) -> list[T]:
    return [call() for call in calls]
