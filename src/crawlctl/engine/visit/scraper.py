"""The part of a visit that --spider or --each adds: from the page to its items."""

import asyncio
import logging

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.footprint import Backlog
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.spiders import jobs
from crawlctl.reading.spiders.messages import Fetched, Scraped

log = logging.getLogger(__name__)


class Scraper:
    def __init__(self, pool: Pool, backlog: Backlog) -> None:
        self._pool = pool
        self._backlog = backlog
        # A small page can give many items, so few may be past the check for room at once.
        self._limit = asyncio.Semaphore(2 * pool.size)

    async def scrape(self, crawl: CrawlContext, page: Fetched) -> Scraped:
        async with self._limit:
            await self._backlog.wait_for_buffer()
            scraped = await self._run(crawl, page)
        if scraped.printed:
            log.info("The spider printed: %s", scraped.printed, extra=crawl.log_fields(page.url))
        return scraped

    async def _run(self, crawl: CrawlContext, page: Fetched) -> Scraped:
        spider, options = crawl.spider, crawl.options
        job = jobs.spider_job(spider, page, options) if spider else jobs.each_job(page, options)
        try:
            return await self._pool.run(job, crawl.id)
        except PageUnreadable as error:
            return (
                jobs.spider_lost(spider, page.request, error) if spider else jobs.each_lost(error)
            )
