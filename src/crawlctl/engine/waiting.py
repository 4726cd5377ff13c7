"""Waiting for an event but not for ever, and tasks that nobody waits for."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    if event.is_set():
        return
    try:
        async with asyncio.timeout(seconds):
            await event.wait()
    except TimeoutError:
        pass


@contextmanager
def in_background(work: Coroutine[Any, Any, None]) -> Iterator[None]:
    """Run it for as long as the block does. If it has failed, the block's end raises that."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        if not task.cancel():
            task.result()
