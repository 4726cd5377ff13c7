"""fetch_batch and retry_page: a batch, run as a Temporal activity."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError

from crawlctl.activities.batch import Batch
from crawlctl.activities.errors import typed_failures
from crawlctl.activities.plans import DueOrigins, OneTroubledUrl
from crawlctl.activities.services import Services
from crawlctl.store.database import ClaimLost
from crawlctl.workflows.messages import WAKE, BatchReport, CrawlRef, Retry

HEARTBEAT_EVERY = 0.5
WAKE_EVERY = 1.0
MAX_OFFERS_OF_A_BATCH = 20

log = logging.getLogger(__name__)


class Fetching:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._batches: dict[int, Batch] = {}  # by crawl

    @activity.defn
    async def fetch_batch(self, crawl: CrawlRef) -> BatchReport:
        """First attempts at many URLs, for as long as any are due."""
        if (other := self._batches.get(crawl.id)) and not other.is_stopping:
            return _pass_on()
        has_trouble = asyncio.Event()
        batch = self._batches[crawl.id] = Batch(
            self._services, crawl.id, DueOrigins(), has_trouble.set
        )
        waking = asyncio.create_task(_wake_workflow_on(has_trouble))
        try:
            with typed_failures():
                if not await _run(batch):
                    log.warning("A batch was taken over.", extra={"crawl": crawl.name})
                    return BatchReport()
        finally:
            waking.cancel()
            if self._batches.get(crawl.id) is batch:
                del self._batches[crawl.id]
        return BatchReport(batch.journal.committed_visits, dict(batch.journal.committed_errors))

    @activity.defn
    async def retry_page(self, retry: Retry) -> str:
        """One more attempt at a troubled URL. Its failure is raised, for the retry policy."""
        if activity.info().attempt == 1:
            await asyncio.sleep(retry.due_in)
        batch = Batch(self._services, retry.crawl_id, OneTroubledUrl(retry.url_id))
        with typed_failures():
            if not await _run(batch) or (visited := batch.last_visited) is None:
                return "postponed"
            if visited.error:
                raise visited.error
        return str(visited.result.outcome)


async def _run(batch: Batch) -> bool:
    """Cancellation and shutdown let what is in flight finish. False if it was taken over."""
    running = asyncio.create_task(batch.run())
    shutdown = asyncio.create_task(activity.wait_for_worker_shutdown())
    shutdown.add_done_callback(lambda _: batch.stop())
    while not running.done():
        activity.heartbeat()
        try:
            await asyncio.wait([running], timeout=HEARTBEAT_EVERY)
        except asyncio.CancelledError:
            batch.stop()
    shutdown.cancel()
    try:
        running.result()
    except ClaimLost:
        return False
    return True


def _pass_on() -> BatchReport:
    """A second batch here would add nothing, so let Temporal offer it to another worker."""
    attempt = activity.info().attempt
    if attempt >= MAX_OFFERS_OF_A_BATCH:
        return BatchReport(declined=True)
    raise ApplicationError(
        "This worker has a batch of the crawl already.",
        type="PassedOn",
        category=ApplicationErrorCategory.BENIGN,
        next_retry_delay=timedelta(seconds=0.02 * attempt),
    )


async def _wake_workflow_on(has_trouble: asyncio.Event) -> None:
    """So that troubled URLs get their retry_page while the batch goes on."""
    workflow = activity.client().get_workflow_handle(activity.info().workflow_id or "")
    while await has_trouble.wait():
        has_trouble.clear()
        with suppress(RPCError):  # its next survey finds them anyway
            await workflow.signal(WAKE, rpc_timeout=timedelta(seconds=5))
        await asyncio.sleep(WAKE_EVERY)
