"""A crawl's rules, as the engine reads them."""

import time
from collections import OrderedDict
from dataclasses import dataclass

from crawlctl.rules.admission import identity_of
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.requests import Spider
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.states import State
from crawlctl.rules.urls import Identity
from crawlctl.store.database import ClaimLost, Database
from crawlctl.store.queries import crawls, seeds, spiders
from crawlctl.store.records import CrawlRow, Token

CRAWLS_WITH_SEEDS_KEPT = 32


@dataclass(frozen=True, slots=True)
class CrawlContext:
    """One revision of a crawl. After a command, the batch loads a new context."""

    id: int
    name: str
    revision: int
    state: State
    previous_id: int | None  # the crawl that a recrawl builds on
    options: CrawlOptions
    identity: Identity
    scope: Scope
    year: int  # for the rule on calendars
    spider: Spider | None = None
    body_folder: str | None = None

    def token(self, batch_id: int) -> Token:
        return Token(self.id, batch_id, self.revision)

    def log_fields(self, url: str | None = None) -> dict[str, str]:
        return {"crawl": self.name} | ({"url": url} if url else {})


class ContextLoader:
    """Keeps the seeds of recent crawls, which only `add` changes and which may number a million."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seeds: OrderedDict[int, tuple[int, Seeds]] = OrderedDict()

    async def load(self, crawl_id: int) -> CrawlContext:
        """Raises ClaimLost if the crawl has been deleted."""
        if (row := await crawls.by_id(self._database, crawl_id)) is None:
            raise ClaimLost
        spider = await spiders.of_crawl(self._database, row.id) if row.options.spider else None
        return CrawlContext(
            id=row.id,
            name=row.name,
            revision=row.revision,
            state=row.state,
            previous_id=row.previous_id,
            options=row.options,
            identity=identity_of(row.options),
            scope=Scope(row.options, await self._seeds_of(row), spider),
            year=time.gmtime().tm_year,
            spider=spider,
            body_folder=row.body_folder,
        )

    async def _seeds_of(self, crawl: CrawlRow) -> Seeds:
        count = await seeds.count(self._database, crawl.id)
        known = self._seeds.pop(crawl.id, None)
        # The row may be older than the count, so its origins are compared too.
        if not known or (known[0], known[1].named_origins) != (count, crawl.named_origins):
            known = count, await seeds.scope_of(self._database, crawl)
        self._seeds[crawl.id] = known
        if len(self._seeds) > CRAWLS_WITH_SEEDS_KEPT:
            self._seeds.popitem(last=False)
        return known[1]
