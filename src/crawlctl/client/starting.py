"""Checking what a new crawl is given."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crawlctl.client.files.certificates import with_certificates
from crawlctl.client.local_paths import refuse_path
from crawlctl.client.proxies import resolved
from crawlctl.client.servers import Servers
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.rules import body_store
from crawlctl.rules.access.credentials import defines_login
from crawlctl.rules.access.given_state import is_for_browser
from crawlctl.rules.arguments import check_url
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.rules.options import CrawlOptions, flag_of, without_default_depth
from crawlctl.rules.requests import Spider
from crawlctl.store.database import Database
from crawlctl.store.queue import workers

_PREFIXED = re.compile(r"=\s*(?:xpath|json):")

# The migrations that came with them.
SPIDERS, LOGINS, AUDITS, APPS = "0007", "0008", "0009", "0011"
_NEW_OPTIONS = {
    APPS: ("allow_post", "hash_routes", "scroll", "click", "offsite_assets"),
    LOGINS: (
        "login", "cookies", "auth", "client_cert", "logged_out_when", "insecure",
        "obey_rel_nofollow",
    ),
    SPIDERS: ("spider", "each", "prefer"),
}  # fmt: skip
_NEED_A_BROWSER = "wait_for", "allow_post", "hash_routes", "scroll", "click"


class Feature(NamedTuple):
    name: str
    revision: str


BODY_STORES = Feature(body_store.SETTING, body_store.REVISION)
STORAGE_STATES = Feature("--cookies in the browser", APPS)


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
    for name in _NEED_A_BROWSER:
        if getattr(options, name) and not options.render:
            fix = "add --render always or --render auto"
            raise UsageError(f"{flag_of(name)} needs a browser; {fix}.")
    check_selectors(options)
    options = with_certificates(options).replace(proxy=resolved(options.proxy))
    if not options.spider:
        return Prepared(options, None)
    if stored and "spider" not in changes:
        return Prepared(options, stored)
    from crawlctl.client.files.spiders import load_spider

    spider = await load_spider(options.spider, servers.pool())
    if not stored and "max_depth" not in changes:
        options = without_default_depth(options)
    return Prepared(options.replace(spider=spider.name), spider)


def newest_feature(options: CrawlOptions, spider: Spider | None = None) -> Feature | None:
    """One that workers of an earlier release would pass over, if the crawl has any."""
    if is_for_browser(options.cookies):
        return STORAGE_STATES
    if spider and defines_login(spider):
        return Feature("a spider's login", LOGINS)
    if options.proxy and not str(options.proxy).startswith(("http://", "https://")):
        return Feature("SOCKS, or several proxies", LOGINS)
    for revision, names in _NEW_OPTIONS.items():
        if name := next((name for name in names if getattr(options, name)), None):
            return Feature(flag_of(name), revision)
    if any(map(_PREFIXED.search, options.extract)):
        return Feature("xpath: and json: selectors", SPIDERS)
    return None


async def check_workers(database: Database, feature: Feature | None) -> None:
    if feature and (names := await workers.older_than(database, feature.revision)):
        raise CrawlctlError(
            f"The worker {names[0]} is of a release without {feature.name}; "
            "upgrade all workers first."
        )


def named_seeds(urls: Sequence[str]) -> list[str]:
    """URL arguments, resolved. It needs no server, so ask before any is started."""
    for url in urls:
        refuse_path(url)
    return [check_url(url) for url in urls]


def listed_seeds(
    seeds: str | Path | Iterable[str] | None, on_message: Callable[[str], None]
) -> Iterable[str]:
    """A seed file's URLs, or these."""
    if isinstance(seeds, str | Path):
        from crawlctl.client.files.seeds import read_seeds

        return read_seeds(seeds, on_message)
    return map(check_url, seeds or ())
