"""The catalogue's spider on tuned Scrapy, with a JSON lines feed. Arguments: seed, feed."""

import sys
from collections.abc import Iterator

from scrapy import Request
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response

from bench.peers.scrapy_settings import SETTINGS
from bench.peers.scrapy_tuned import TUNING, SiteSpider


class CatalogueSpider(SiteSpider):
    def parse(self, response: Response) -> Iterator[object]:
        for product in response.css("li.product"):
            yield {
                "sku": product.attrib["id"],
                "name": product.css("h2::text").get(),
                "price": product.css(".price::text").get(),
            }
        for href in response.css("nav a::attr(href)").getall():
            if (url := response.urljoin(href)) not in self.seen:
                self.seen.add(url)
                yield Request(url)


if __name__ == "__main__":
    seed, feed = sys.argv[1:]
    feeds = {"FEEDS": {feed: {"format": "jsonlines", "overwrite": True}}}
    process = AsyncCrawlerProcess(SETTINGS | TUNING | feeds)
    process.crawl(CatalogueSpider, seed=seed)
    process.start()
