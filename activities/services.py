"""What all the batches in one worker share."""

from collections import OrderedDict
from dataclasses import dataclass, field

from crawlctl.activities.browsing import Browsing
from crawlctl.activities.presence import Presence
from crawlctl.activities.seats import Seats
from crawlctl.reading.pool import Reader
from crawlctl.rules.admission import identity_of
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.store.database import ClaimLost, Database
from crawlctl.store.queries import crawls
from crawlctl.store.records import CrawlRow
from crawlctl.web.http.client import HttpClient

CRAWLS_WITH_SEEDS_KEPT = 32


class Crawl:
    """A crawl's rules, as of one revision."""

    def __init__(self, row: CrawlRow, seeds: Seeds) -> None:
        self.row = row
        self.id = row.id
        self.options = row.options
        self.identity = identity_of(row.options)
        self.scope = Scope(row.options, seeds)


@dataclass
class Services:
    database: Database
    http: HttpClient
    presence: Presence
    seats: Seats
    browsing: Browsing | None = None
    reader: Reader = field(default_factory=Reader)
    _seeds: OrderedDict[int, Seeds] = field(default_factory=OrderedDict)

    async def load_crawl(self, crawl_id: int) -> Crawl:
        if (row := await crawls.by_id(self.database, crawl_id)) is None:
            raise ClaimLost
        seeds = self._seeds.pop(crawl_id, None) or await crawls.seeds_of(self.database, row)
        self._seeds[crawl_id] = seeds
        if len(self._seeds) > CRAWLS_WITH_SEEDS_KEPT:
            self._seeds.popitem(last=False)
        return Crawl(row, seeds)
