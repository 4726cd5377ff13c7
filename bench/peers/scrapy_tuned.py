"""Scrapy as an expert would tune it: hrefs from lxml, its own seen set, spare middleware off."""

import sys
from collections.abc import AsyncIterator, Iterator
from typing import cast
from urllib.parse import urljoin

from lxml import etree
from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response

from bench.peers.scrapy_settings import SETTINGS

TUNING = {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_ITEMS": 1,  # or each response starts 100 tasks
    "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    "ROBOTSTXT_OBEY": False,
    "DOWNLOADER_STATS": False,
    "HTTPPROXY_ENABLED": False,
    "MEMUSAGE_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "REFERER_ENABLED": False,
    "URLLENGTH_LIMIT": 0,
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": None,
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
    },
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
    },
}
HREFS = etree.XPath("//a/@href", smart_strings=False)


class SiteSpider(Spider):
    name = "site"

    def __init__(self, seed: str) -> None:
        super().__init__()
        self.seed = seed
        self.prefix = "/".join(seed.split("/")[:3]) + "/"
        self.seen = {seed}

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.seed)

    def parse(self, response: Response) -> Iterator[Request]:
        if not isinstance(response, HtmlResponse):
            return
        hrefs = cast(list[str], HREFS(etree.HTML(response.body)))
        for href in {href.partition("#")[0].strip() for href in hrefs}:
            url = urljoin(response.url, href)
            if url not in self.seen and url.startswith(self.prefix):
                self.seen.add(url)
                yield Request(url)


if __name__ == "__main__":
    process = AsyncCrawlerProcess(SETTINGS | TUNING)
    process.crawl(SiteSpider, seed=sys.argv[1])
    process.start()
