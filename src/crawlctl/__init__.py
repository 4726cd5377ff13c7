"""A durable, polite, distributed web crawler. The names in `__all__` are its whole public API."""

import importlib
from typing import TYPE_CHECKING, Any

from crawlctl.rules.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from crawlctl.client.blocking import BlockingClient, BlockingCrawl, connect_blocking
    from crawlctl.client.client import Client, connect
    from crawlctl.client.crawl import Crawl
    from crawlctl.client.status import Status
    from crawlctl.reading.spiders.follow import Follow
    from crawlctl.reading.spiders.page import SpiderPage
    from crawlctl.results.items import Item
    from crawlctl.results.pages import Page
    from crawlctl.rules.errors import (
        CrawlctlError,
        CrawlNotFound,
        NameInUse,
        ServerUnreachable,
        UsageError,
    )
    from crawlctl.rules.options import CrawlOptions
    from crawlctl.workflows.child import crawl_as_child
    from crawlctl.workflows.messages import CrawlEnd

__all__ = [
    "BlockingClient",
    "BlockingCrawl",
    "Client",
    "Crawl",
    "CrawlEnd",
    "CrawlNotFound",
    "CrawlOptions",
    "CrawlctlError",
    "Follow",
    "Item",
    "NameInUse",
    "Page",
    "ServerUnreachable",
    "SpiderPage",
    "Status",
    "UsageError",
    "connect",
    "connect_blocking",
    "crawl_as_child",
]

# Imported on first use, so that `crawlctl --help` is quick and a workflow's sandbox gets no I/O.
_MODULES = {
    "client.blocking": ("BlockingClient", "BlockingCrawl", "connect_blocking"),
    "client.client": ("Client", "connect"),
    "client.crawl": ("Crawl",),
    "client.status": ("Status",),
    "reading.spiders.follow": ("Follow",),
    "reading.spiders.page": ("SpiderPage",),
    "results.items": ("Item",),
    "results.pages": ("Page",),
    "rules.errors": (
        "CrawlctlError",
        "CrawlNotFound",
        "NameInUse",
        "ServerUnreachable",
        "UsageError",
    ),
    "rules.options": ("CrawlOptions",),
    "workflows.child": ("crawl_as_child",),
    "workflows.messages": ("CrawlEnd",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"crawlctl.{module}"), name)
    raise AttributeError(f"module 'crawlctl' has no attribute {name!r}")
