"""Crawlee for Python: its lxml-based crawler, with its queue in memory and no ramp-up."""

import asyncio
import sys

from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

from bench.peers import CONNECTIONS


async def follow_links(context: ParselCrawlingContext) -> None:
    # "same-domain" is the one strategy that downloads the public suffix list.
    await context.enqueue_links(strategy="same-origin")


async def crawl(seed: str) -> None:
    crawler = ParselCrawler(
        request_handler=follow_links,
        configuration=Configuration(log_level="WARNING"),
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONNECTIONS,
            desired_concurrency=CONNECTIONS,
            max_concurrency=CONNECTIONS,
        ),
        respect_robots_txt_file=True,
        use_session_pool=False,
    )
    await crawler.run([seed])


if __name__ == "__main__":
    asyncio.run(crawl(sys.argv[1]))
