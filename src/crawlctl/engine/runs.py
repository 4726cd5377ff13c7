"""Beginning a crawl for a workflow, and pruning a schedule's runs. All may be tried again."""

import logging
import os
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from crawlctl.reading.selector_checks import check_selectors
from crawlctl.rules import body_store
from crawlctl.rules.arguments import first_free
from crawlctl.rules.errors import BodyStoreUnavailable, NameInUse, UsageError
from crawlctl.rules.options import CrawlOptions, without_default_depth
from crawlctl.rules.requests import Spider
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.objects import folder_at
from crawlctl.store.queries import crawls, creation, deletion, runs, spiders
from crawlctl.store.queue import workers
from crawlctl.workflows.messages import CrawlRef
from crawlctl.workflows.run_messages import ChildRequest

MAX_STEM = 80  # leaves room in a name for the time

_UNDER_WAY = (State.RUNNING, State.PAUSED)
_ENDED = [state for state in State if state not in _UNDER_WAY]

log = logging.getLogger(__name__)


class CrawlStarter:
    """Begins one crawl for one run of a workflow, however often it is asked."""

    def __init__(self, database: Database, workflow_run: str) -> None:
        self._database = database
        self._workflow_run = workflow_run

    async def begin_scheduled(self, scheduled: CrawlRef, due_at: datetime) -> CrawlRef | None:
        """A new run, or one that has not ended: its workflow may have been lost."""
        if begun := await self._begun():
            return begun
        database = self._database
        pattern = await crawls.by_id(database, scheduled.id)
        if pattern is None or not await runs.schedule_of(database, scheduled.id):
            return None
        series = await runs.series(database, scheduled.id)
        if unfinished := next((run for run in series if run.state in _UNDER_WAY), None):
            return CrawlRef(unfinished.id, unfinished.name)
        previous_id = next((run.id for run in series if run.is_complete), pattern.id)
        stem = f"{pattern.name[:MAX_STEM]}-{due_at:%Y%m%d-%H%M%S}"
        name = first_free(stem, await crawls.names_starting(database, stem))
        named, listed = await creation.seeds_to_reuse(database, pattern)
        options = pattern.options
        if spider := await runs.own_spider(database, pattern.id):
            options = options if options.spider else without_default_depth(options)
            options = options.replace(spider=spider.name)
        spider = spider or await spiders.of_crawl(database, pattern.id)
        return await self._create(name, options, named, listed, previous_id, pattern.id, spider)

    async def begin_child(self, request: ChildRequest) -> CrawlRef:
        if begun := await self._begun():
            return begun
        earlier = await crawls.by_name(self._database, request.recrawl) if request.recrawl else None
        options = (earlier.options if earlier else CrawlOptions()).replace(**request.options)
        check_selectors(options)
        if earlier is None:
            return await self._create(request.name, options, request.urls, (), None, None)
        named, listed = await creation.seeds_to_reuse(self._database, earlier)
        spider = await spiders.of_crawl(self._database, earlier.id) if options.spider else None
        return await self._create(request.name, options, named, listed, earlier.id, None, spider)

    async def _create(
        self,
        name: str,
        options: CrawlOptions,
        named: Sequence[str],
        listed: Sequence[str],
        previous_id: int | None,
        repeats: int | None,
        spider: Spider | None = None,
    ) -> CrawlRef:
        recording = partial(runs.recording, self._workflow_run, repeats)
        store = await self._body_store(repeats or previous_id)
        try:
            crawl_id = await creation.create(
                self._database,
                name,
                options,
                named,
                listed,
                previous_id,
                recording,
                spider=spider,
                body_store=store,
            )
        except NameInUse:
            if begun := await self._begun():  # by an attempt that was thought dead
                return begun
            raise
        return CrawlRef(crawl_id, name)

    async def _body_store(self, model_id: int | None) -> str | None:
        """That of the crawl which the new one is modelled on, or else this worker's."""
        if model_id and (model := await crawls.by_id(self._database, model_id)):
            return model.body_folder and folder_at(model.body_folder).store_url
        store = body_store.chosen_store(os.environ)
        if store and (names := await workers.older_than(self._database, body_store.REVISION)):
            raise UsageError(
                f"The worker {names[0]} is of a release without {body_store.SETTING}; "
                "upgrade all workers first."
            )
        return store

    async def _begun(self) -> CrawlRef | None:
        row = await runs.begun_by(self._database, self._workflow_run)
        return CrawlRef(row.id, row.name) if row else None


async def prune(database: Database, scheduled: CrawlRef) -> None:
    """Delete the runs beyond --keep-runs. Runs that went wrong never push out a complete one."""
    schedule = await runs.schedule_of(database, scheduled.id)
    if schedule is None or (keep := schedule.keep_runs) is None:
        return
    newest_first = [r for r in await runs.series(database, scheduled.id) if r.id != scheduled.id]
    complete = [run for run in newest_first if run.is_complete][:keep]
    for run in newest_first[keep:]:
        if run in complete or run.has_schedule:
            continue
        if await crawls.set_state(database, run.id, State.DELETING, only_from=_ENDED):
            try:
                await deletion.delete_crawl(database, run.id)
            except BodyStoreUnavailable as error:
                log.warning("%s", error, extra={"crawl": run.name})
            log.info("Pruned a run of %s.", scheduled.name, extra={"crawl": run.name})
