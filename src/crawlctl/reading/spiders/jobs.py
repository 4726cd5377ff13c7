"""A spider's work, and that of --each, as jobs for the pool."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from crawlctl.reading.items import Unstorable, pack
from crawlctl.reading.media import HTML, is_html
from crawlctl.reading.pool.jobs import TRIVIAL_PAGE, TRIVIAL_URL, Job, Limits, PageUnreadable
from crawlctl.reading.spiders import failures, running
from crawlctl.reading.spiders.messages import Failure, Fetched, Scraped
from crawlctl.reading.spiders.page import SpiderPage
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.requests import Spider, SpiderRequest, callback_of

SECONDS = 30  # for a callback, by the clock
GRACE = 5  # seconds of CPU more, for one that cannot be interrupted
MEMORY = 500_000_000
MEMORY_KEPT = 300_000_000  # such as by what it imports
MEMORY_PER_BYTE = 50  # raises the limit for a body of over 10 MB

T = TypeVar("T")

_TRIVIAL = Fetched(TRIVIAL_URL, 200, [], TRIVIAL_PAGE, HTML, "utf-8", TRIVIAL_URL, 0, None)


def job_of(spider: Spider, call: Callable[[], T], size: int) -> Job[T]:
    """For any call that runs the spider's code. `size` is the page's."""
    limits = Limits(SECONDS + GRACE, max(MEMORY, MEMORY_PER_BYTE * size), kept=MEMORY_KEPT)
    return Job(call, _control, limits, size, code=spider)


def spider_job(spider: Spider, page: Fetched, options: CrawlOptions) -> Job[Scraped]:
    call = partial(running.run_callback, spider, page, options, SECONDS)
    return job_of(spider, call, len(page.body))


def spider_lost(spider: Spider, request: SpiderRequest | None, error: PageUnreadable) -> Scraped:
    return Scraped(callback_of(request), failure=failures.lost(error, spider.name))


def check_job(spider: Spider, hidden_folders: Sequence[str]) -> Job[Failure | None]:
    return job_of(spider, partial(running.check, spider, hidden_folders, SECONDS), 0)


def each_job(page: Fetched, options: CrawlOptions) -> Job[Scraped]:
    size = len(page.body)
    limits = Limits(SECONDS, max(MEMORY, MEMORY_PER_BYTE * size))
    return Job(partial(_each, page, options), partial(_each, _TRIVIAL, options), limits, size)


def each_lost(error: PageUnreadable) -> Scraped:
    return Scraped(None, failure=Failure(f"Reading it for --each {error.cause}.", ""))


def _control() -> None:
    """In a child that no spider has touched."""
    SpiderPage(_TRIVIAL, CrawlOptions()).css("a").get()


def _each(page: Fetched, options: CrawlOptions) -> Scraped:
    from crawlctl.reading.fields import extract_items
    from crawlctl.reading.selectors.decoding import selectable_text

    assert options.each
    html = is_html(page.media_type, page.body)
    text = selectable_text(page.body, page.encoding, is_html=html)
    items = extract_items(options.each, options.extract, text, page.base, is_html=html)
    try:
        return Scraped(None, pack(items))
    except Unstorable as error:
        return Scraped(None, failure=Failure(str(error), ""))
