"""Scrapy as its manual teaches it, with LinkExtractor."""

import re
import sys
from collections.abc import AsyncIterator, Iterator

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import LinkExtractor

from bench.peers.scrapy_settings import SETTINGS


class SiteSpider(Spider):
    name = "site"

    def __init__(self, seed: str) -> None:
        super().__init__()
        self.seed = seed
        origin = "/".join(seed.split("/")[:3])
        self.links = LinkExtractor(allow=f"^{re.escape(origin)}/", deny_extensions=[])

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.seed)  # start_urls would not be marked as seen

    def parse(self, response: Response) -> Iterator[Request]:
        if isinstance(response, HtmlResponse):
            yield from response.follow_all(self.links.extract_links(response))


if __name__ == "__main__":
    process = AsyncCrawlerProcess(SETTINGS | {"ROBOTSTXT_OBEY": True})
    process.crawl(SiteSpider, seed=sys.argv[1])
    process.start()
