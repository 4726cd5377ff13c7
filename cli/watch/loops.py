"""Reading a crawl, or all of them, again and again, and drawing what was read."""

import asyncio
import time
from dataclasses import replace

from crawlctl.cli.pace import RateMeter
from crawlctl.cli.watch.frames import URLS_SHOWN, last_frame, running_frame
from crawlctl.cli.watch.listing import list_frame
from crawlctl.cli.watch.screen import Screen
from crawlctl.client.client import Client
from crawlctl.client.crawl import Crawl
from crawlctl.client.watching import Latest
from crawlctl.rules.states import State

URLS_FOR_FIRST_RATE = 2000  # a few seconds of a fast crawl, whose commits come in bursts


async def watch_crawl(crawl: Crawl, every: float) -> None:
    screen = Screen()
    latest = await crawl._latest(URLS_FOR_FIRST_RATE)
    meter = meter_from(latest, time.monotonic())
    while (status := await crawl.status()).state is State.RUNNING:
        shown, latest = latest.urls[:URLS_SHOWN], await crawl._latest(URLS_SHOWN)
        if not latest.urls:  # a page's thousands of skipped links can hide them from the query
            latest = replace(latest, urls=shown)
        meter.add(time.monotonic(), latest.budget.done)
        screen.draw(running_frame(status, latest, meter.rate(), screen.size()))
        await asyncio.sleep(every)
    screen.draw_last(last_frame(status, screen.size().columns))


async def watch_all(client: Client, every: float) -> None:
    screen = Screen()
    while True:
        statuses = await asyncio.gather(*(crawl.status() for crawl in await client.crawls()))
        screen.draw(list_frame(statuses, screen.size()))
        await asyncio.sleep(every)


def meter_from(latest: Latest, now: float) -> RateMeter:
    """As if it had watched these URLs end, so that the first frame has a rate."""
    meter = RateMeter()
    ages = sorted((url.seconds_ago for url in latest.urls), reverse=True)
    for done, age in enumerate(ages, latest.budget.done - len(ages) + 1):
        meter.add(now - age, done)
    return meter
