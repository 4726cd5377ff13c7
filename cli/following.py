"""Showing a crawl until it ends, and the exit status that it earns."""

import asyncio
from contextlib import suppress

from crawlctl.cli.crawl_line import CrawlLine
from crawlctl.cli.output import say, show, show_json
from crawlctl.cli.summary import describe
from crawlctl.client.crawl import Crawl
from crawlctl.client.status import Status
from crawlctl.rules.outcomes import FAILURES, Outcome
from crawlctl.rules.states import State, StopReason

INTERRUPTED = 130


async def see_through(crawl: Crawl, *, detach: bool, as_json: bool) -> int:
    """For the commands that set a crawl going. Ctrl-C pauses it."""
    if detach:
        say(f"It runs in the background; `crawlctl wait {crawl.name}` follows it.")
        if as_json:
            show_json(await crawl.status())
        else:
            show(crawl.name)
        return 0
    try:
        return await follow(crawl, as_json=as_json)
    except asyncio.CancelledError:
        if task := asyncio.current_task():
            task.uncancel()
        if await crawl.pause():
            say(f"Paused. `crawlctl resume {crawl.name}` goes on.")
        return INTERRUPTED


async def follow(crawl: Crawl, *, as_json: bool) -> int:
    line = CrawlLine()
    try:
        async for progress in crawl._watch():
            line.update(progress)
    finally:
        line.clear()
    status = await crawl.status()
    say(describe(status))
    if as_json:
        with suppress(BrokenPipeError):  # the exit status still counts
            show_json(status)
    return _exit_status(status)


def _exit_status(status: Status) -> int:
    if status.state in (State.PAUSED, State.CANCELLED, State.DELETING):
        return 4
    if status.state is State.FAILED:
        return 1
    has_tried = status.stop_reason is StopReason.EXHAUSTED or any(map(status.counts.get, FAILURES))
    return int(has_tried and not status.counts[Outcome.FETCHED])
