"""fetch_batch: attempts at many URLs, for as long as any are due."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from crawlctl.activities.batches import open_batch, run_batch
from crawlctl.activities.failures import typed_failures
from crawlctl.engine.batch.loop import Batch
from crawlctl.engine.batch.plans import DueOrigins
from crawlctl.engine.services import Services
from crawlctl.engine.waiting import in_background
from crawlctl.store.database import ClaimLost
from crawlctl.workflows.messages import WAKE, BatchReport, CrawlRef

WAKE_EVERY = 1.0  # seconds, at most
MAX_TIMES_PASSED_ON = 20

log = logging.getLogger(__name__)


class FetchBatch:
    def __init__(self, services: Services, own_queue: str) -> None:
        self._services = services
        self._own_queue = own_queue
        self._opening: Counter[int] = Counter()  # by crawl id
        self._batches: dict[int, Batch] = {}  # the latest of each crawl

    @activity.defn
    async def fetch_batch(self, crawl: CrawlRef) -> BatchReport:
        other = self._batches.get(crawl.id)
        has_one = self._opening[crawl.id] or (other and not other.is_stopping)
        if has_one and activity.info().task_queue != self._own_queue:
            return _pass_on()
        with typed_failures():
            try:
                batch = await self._open(crawl.id)
                await self._run(crawl.id, batch)
            except ClaimLost:
                log.warning("A batch was taken over.", extra={"crawl": crawl.name})
                return BatchReport()
        return BatchReport(batch.counts.visits, batch.counts.failures)

    async def _open(self, crawl_id: int) -> Batch:
        services = self._services
        self._opening[crawl_id] += 1
        try:
            plan = DueOrigins(services.database, services.connections)
            return await open_batch(services, crawl_id, plan)
        finally:
            self._opening -= Counter([crawl_id])

    async def _run(self, crawl_id: int, batch: Batch) -> None:
        if earlier := self._batches.get(crawl_id):  # as of the workflow's last run
            earlier.stop()
        self._batches[crawl_id] = batch
        try:
            with in_background(_wake_workflow_on(batch.needs_workflow)):
                await run_batch(batch)
        finally:
            if self._batches.get(crawl_id) is batch:
                del self._batches[crawl_id]


def _pass_on() -> BatchReport:
    """A second batch here would add nothing, so fail, and Temporal tries another worker.

    Batches come by a shared queue mainly while some workers are of a release with no own queue.
    """
    attempt = activity.info().attempt
    if attempt >= MAX_TIMES_PASSED_ON:
        return BatchReport(declined=True)
    raise ApplicationError(
        "This worker has a batch of the crawl already.",
        type="PassedOn",
        category=ApplicationErrorCategory.BENIGN,
        next_retry_delay=timedelta(seconds=0.02 * attempt),
    )


async def _wake_workflow_on(event: asyncio.Event) -> None:
    """So that it starts a retry_page or another batch while this one goes on."""
    workflow = activity.client().get_workflow_handle(activity.info().workflow_id or "")
    while await event.wait():
        event.clear()
        with suppress(RPCError):  # its next survey finds them anyway
            await workflow.signal(WAKE, rpc_timeout=timedelta(seconds=5))
        await asyncio.sleep(WAKE_EVERY)
