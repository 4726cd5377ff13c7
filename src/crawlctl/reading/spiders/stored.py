"""Running a spider on a stored page, which has first to be read again."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from crawlctl.reading.document import read_document
from crawlctl.reading.pool.jobs import Job
from crawlctl.reading.spiders import jobs, running
from crawlctl.reading.spiders.messages import Fetched, Scraped
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.requests import Spider, SpiderRequest

_RENDERED = ("content-type", "text/html; charset=utf-8")


class StoredPage(NamedTuple):
    url: str
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes
    is_rendered: bool
    depth: int
    request: SpiderRequest | None


class Replayed(NamedTuple):
    scraped: Scraped
    base: str = ""
    encoding: str = "utf-8"
    nofollow: bool = False


def replay_job(spider: Spider, page: StoredPage, options: CrawlOptions) -> Job[Replayed]:
    return jobs.job_of(
        spider, partial(_replay, spider, page, options, jobs.SECONDS), len(page.body)
    )


def _replay(spider: Spider, page: StoredPage, options: CrawlOptions, seconds: float) -> Replayed:
    labels = page.headers
    if page.is_rendered:
        labels = [header for header in labels if header[0] != "content-type"] + [_RENDERED]
    document = read_document(
        page.url,
        labels,
        page.body,
        user_agent=options.user_agent,
        assets=False,
        sitemap=False,
        max_links=options.max_links,
    )
    fetched = Fetched(
        page.url,
        page.status,
        page.headers,
        page.body,
        document.media_type,
        document.encoding,
        document.base,
        page.depth,
        page.request,
    )
    scraped = running.run_callback(spider, fetched, options, seconds)
    return Replayed(scraped, document.base, document.encoding, document.nofollow)
