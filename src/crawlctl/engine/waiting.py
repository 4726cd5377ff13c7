"""Waiting for an event, but not for ever."""

import asyncio


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    if event.is_set():
        return
    try:
        async with asyncio.timeout(seconds):
            await event.wait()
    except TimeoutError:
        pass
