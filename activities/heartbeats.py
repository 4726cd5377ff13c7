"""Keeping a long activity alive in Temporal."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from temporalio import activity

from crawlctl.engine.waiting import in_background

HEARTBEAT_EVERY = 0.5  # seconds; the answer to a heartbeat is how a cancellation arrives


@contextmanager
def heartbeating(details: Callable[[], object] | None = None) -> Iterator[None]:
    """The Web UI shows the latest `details` with the pending activity."""

    async def beat() -> None:
        while True:
            activity.heartbeat(*([details()] if details else []))
            await asyncio.sleep(HEARTBEAT_EVERY)

    with in_background(beat()):
        yield
