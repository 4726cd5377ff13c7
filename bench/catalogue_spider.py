"""crawlctl's spider for the catalogue. bench/peers/scrapy_catalogue.py is the same one."""

from collections.abc import Iterator

from crawlctl import Follow, SpiderPage


def parse(page: SpiderPage) -> Iterator[object]:
    for product in page.css("li.product"):
        yield {
            "sku": product.attrib["id"],
            "name": product.css("h2::text").get(),
            "price": product.css(".price::text").get(),
        }
    for href in page.css("nav a::attr(href)").getall():
        yield Follow(href)
