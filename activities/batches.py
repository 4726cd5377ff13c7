"""Running a batch within an activity, for fetch_batch and retry_page."""

import asyncio

from temporalio import activity

from crawlctl.activities.heartbeats import heartbeating
from crawlctl.engine.batch.loop import Batch
from crawlctl.engine.batch.plans import Plan
from crawlctl.engine.services import Services


async def open_batch(services: Services, crawl_id: int, plan: Plan) -> Batch:
    with heartbeating():  # reading a million seeds takes a while
        return await Batch.open(services, crawl_id, plan)


async def run_batch(batch: Batch) -> None:
    """Cancellation and shutdown only stop it, so that what is in flight is still committed."""
    running = asyncio.create_task(batch.run())
    shutdown = asyncio.create_task(activity.wait_for_worker_shutdown())
    shutdown.add_done_callback(lambda _: batch.stop())
    with heartbeating(batch.sample):
        while not running.done():
            try:
                await asyncio.wait([running])
            except asyncio.CancelledError:
                batch.stop()
    shutdown.cancel()
    running.result()
