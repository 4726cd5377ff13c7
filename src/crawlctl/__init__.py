"""A durable, polite, distributed web crawler. The names in `__all__` are its whole public API."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from crawlctl.client.blocking import BlockingClient, BlockingCrawl, connect_blocking
    from crawlctl.client.client import Client, connect
    from crawlctl.client.crawl import Crawl
    from crawlctl.client.status import Status
    from crawlctl.results.pages import Page
    from crawlctl.rules.errors import (
        CrawlctlError,
        CrawlNotFound,
        NameInUse,
        ServerUnreachable,
        UsageError,
    )
    from crawlctl.rules.options import CrawlOptions

__all__ = [
    "BlockingClient",
    "BlockingCrawl",
    "Client",
    "Crawl",
    "CrawlNotFound",
    "CrawlOptions",
    "CrawlctlError",
    "NameInUse",
    "Page",
    "ServerUnreachable",
    "Status",
    "UsageError",
    "connect",
    "connect_blocking",
]

# Lightest first. Imported on first use, so that `crawlctl --help` is quick.
_MODULES = ("rules.errors", "rules.options", "results.pages", "client.crawl", "client.blocking")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if found := getattr(importlib.import_module(f"crawlctl.{module}"), name, None):
                return found
    raise AttributeError(f"module 'crawlctl' has no attribute {name!r}")
