"""Checking what a new crawl is given."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from crawlctl.client.files.certificates import with_certificates
from crawlctl.client.servers import Servers
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.rules.arguments import check_url
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.rules.options import CrawlOptions, flag_of, without_default_depth
from crawlctl.rules.requests import Spider
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Database
from crawlctl.store.queue import workers
from crawlctl.store.records import CrawlRow

_PREFIXED = re.compile(r"=\s*(?:xpath|json):")


class Prepared(NamedTuple):
    options: CrawlOptions
    spider: Spider | None


async def prepare(
    servers: Servers, base: CrawlOptions, changes: dict[str, Any], stored: Spider | None = None
) -> Prepared:
    """Check what only the client can, and read files: a worker may be on another machine.

    `stored` is the spider that `base` names, if that is an earlier crawl's.
    """
    options = base.replace(**changes)
    check_selectors(options)
    options = with_certificates(options)
    if not options.spider:
        return Prepared(options, None)
    if stored and "spider" not in changes:
        return Prepared(options, stored)
    from crawlctl.client.files.spiders import load_spider

    spider = await load_spider(options.spider, servers.pool())
    if not stored and "max_depth" not in changes:
        options = without_default_depth(options)
    return Prepared(options.replace(spider=spider.name), spider)


def newest_option(options: CrawlOptions) -> str | None:
    """One that workers from before spiders would pass over, if any is set."""
    if any(map(_PREFIXED.search, options.extract)):
        return "xpath: and json: selectors"
    return next((flag_of(n) for n in ("spider", "each", "prefer") if getattr(options, n)), None)


async def check_workers(database: Database, feature: str | None) -> None:
    if feature and (names := await workers.before_spiders(database)):
        raise CrawlctlError(
            f"The worker {names[0]} is of a release without {feature}; upgrade all workers first."
        )


def listed_seeds(seeds: str | Path | Iterable[str] | None) -> Iterable[str]:
    """A seed file's URLs, or these."""
    if isinstance(seeds, str | Path):
        from crawlctl.client.files.seeds import read_seeds

        return read_seeds(seeds)
    return map(check_url, seeds or ())


def check_headers_stay_home(earlier: CrawlRow, named: Iterable[str], fix: str) -> None:
    """Headers go to the seeds' origins, so new seeds must not inherit them unasked."""
    strangers = {origin_of(url) for url in named} - set(earlier.named_origins)
    if earlier.options.header and strangers:
        raise UsageError(f"{earlier.name}'s --header was not meant for {min(strangers)}; {fix}.")
