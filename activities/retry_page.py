"""retry_page: one more attempt at one URL. Its failure is raised, for the retry policy."""

import asyncio

from temporalio import activity

from crawlctl.activities.batches import open_batch, run_batch
from crawlctl.activities.failures import typed_failures
from crawlctl.engine.batch.plans import OneRetry
from crawlctl.engine.services import Services
from crawlctl.store.database import ClaimLost
from crawlctl.workflows.messages import Retry

POSTPONED = "postponed"  # the workflow's next survey finds the URL again


class RetryPage:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def retry_page(self, retry: Retry) -> str:
        if activity.info().attempt == 1:
            await asyncio.sleep(retry.due_in)
        with typed_failures():
            try:
                batch = await open_batch(self._services, retry.crawl_id, OneRetry(retry.url_id))
                await run_batch(batch)
            except ClaimLost:
                return POSTPONED
            if (visited := batch.last_committed) is None:
                return POSTPONED
            if visited.error:
                raise visited.error
        return str(visited.record.outcome)
