"""Beginning a crawl for a workflow, and pruning a schedule's runs. All may be tried again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from crawlctl.activities.errors import typed_failures
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.rules.arguments import first_free
from crawlctl.rules.errors import NameInUse, UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, creation, deletion, runs
from crawlctl.workflows.messages import CrawlRef
from crawlctl.workflows.run_orders import ChildOrder

HEARTBEAT_EVERY = 1.0
MAX_STEM = 80  # leaves room in a name for the time

_UNDER_WAY = (State.RUNNING, State.PAUSED)
_ENDED = [state for state in State if state not in _UNDER_WAY]

log = logging.getLogger(__name__)


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    @activity.defn
    async def begin_scheduled_run(self, scheduled: CrawlRef) -> CrawlRef | None:
        """A new run, or one that has not ended: its workflow may have been lost."""
        async with _working():
            return await self._begun() or await self._next_run(scheduled)

    @activity.defn
    async def begin_child_crawl(self, order: ChildOrder) -> CrawlRef:
        async with _working():
            return await self._begun() or await self._child(order)

    @activity.defn
    async def prune_runs(self, scheduled: CrawlRef) -> None:
        async with _working():
            database = self._database
            schedule = await runs.schedule_of(database, scheduled.id)
            if schedule is None or schedule.keep_runs is None:
                return
            series = await runs.series(database, scheduled.id)
            for run in _surplus([r for r in series if r.id != scheduled.id], schedule.keep_runs):
                if await crawls.set_state(database, run.id, State.DELETING, only_from=_ENDED):
                    await deletion.delete_crawl(database, run.id)
                    log.info("Pruned a run of %s.", scheduled.name, extra={"crawl": run.name})

    async def _next_run(self, scheduled: CrawlRef) -> CrawlRef | None:
        database = self._database
        pattern = await crawls.by_id(database, scheduled.id)
        if pattern is None or not await runs.schedule_of(database, scheduled.id):
            return None
        series = await runs.series(database, scheduled.id)
        if unfinished := next((run for run in series if run.state in _UNDER_WAY), None):
            return CrawlRef(unfinished.id, unfinished.name)
        previous_id = next((run.id for run in series if run.is_complete), pattern.id)
        stem = f"{pattern.name[:MAX_STEM]}-{activity.info().scheduled_time:%Y%m%d-%H%M%S}"
        name = first_free(stem, await crawls.names_starting(database, stem))
        named, listed = await creation.seeds_to_reuse(database, pattern)
        return await self._create(name, pattern.options, named, listed, previous_id, pattern.id)

    async def _child(self, order: ChildOrder) -> CrawlRef:
        earlier = await crawls.by_name(self._database, order.recrawl) if order.recrawl else None
        options = (earlier.options if earlier else CrawlOptions()).replace(**order.options)
        check_selectors(options)
        if earlier is None:
            return await self._create(order.name, options, order.urls, (), None, None)
        named, listed = await creation.seeds_to_reuse(self._database, earlier)
        return await self._create(order.name, options, named, listed, earlier.id, None)

    async def _create(
        self,
        name: str,
        options: CrawlOptions,
        named: Sequence[str],
        listed: Sequence[str],
        previous_id: int | None,
        repeats: int | None,
    ) -> CrawlRef:
        recording = partial(runs.recording, _workflow_run(), repeats)
        try:
            crawl_id = await creation.create(
                self._database, name, options, named, listed, previous_id, recording
            )
        except NameInUse:
            if begun := await self._begun():  # by an attempt that was thought dead
                return begun
            raise
        return CrawlRef(crawl_id, name)

    async def _begun(self) -> CrawlRef | None:
        row = await runs.begun_by(self._database, _workflow_run())
        return CrawlRef(row.id, row.name) if row else None


def _workflow_run() -> str:
    return str(activity.info().workflow_run_id)


def _surplus(newest_first: list[Any], keep: int) -> list[Any]:
    """Runs that went wrong never push out a complete one."""
    complete = [run for run in newest_first if run.is_complete][:keep]
    return [run for run in newest_first[keep:] if run not in complete and not run.has_schedule]


@asynccontextmanager
async def _working() -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(HEARTBEAT_EVERY)

    beating = asyncio.create_task(beat())
    try:
        with typed_failures():
            try:
                yield
            except UsageError as error:
                kind = type(error).__name__
                raise ApplicationError(str(error), type=kind, non_retryable=True) from None
    finally:
        beating.cancel()
