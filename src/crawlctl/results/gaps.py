"""Why one crawl may have missed what another has. A reason goes on from "It was not found, and".

One gap casts doubt on all that the crawl lacks, not only on what lay behind the gap before: links
and items move, as entries do from one page of a list to the next.
"""

from crawlctl.rules.admission import identity_of
from crawlctl.rules.options import flag_of
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Connection
from crawlctl.store.queries import comparing, item_gaps
from crawlctl.store.queries.comparing import BlindSpot
from crawlctl.store.queries.items import CURSORS_PER_PAGE
from crawlctl.store.records import CrawlRow

# Without one of these, a crawl misses URLs and keeps no record of having missed them.
_WIDENING_OPTIONS = ("sitemaps", "offsite_assets", "render", "allow_post", "scroll", "click")
_CREDENTIALS = ("login", "cookies", "auth", "header", "client_cert")  # any may stand for another


async def link_gap(connection: Connection, crawl: CrawlRow, other: CrawlRow) -> str | None:
    """Why `crawl` may never have come across a URL of `other`."""
    if not await comparing.is_exhausted(connection, crawl.id):
        return f"{crawl.name} has not come to the end of its scope"
    if identity_of(other.options) != identity_of(crawl.options):
        return f"{crawl.name} has other rules for which URLs are one page"
    for option in _WIDENING_OPTIONS:
        if getattr(other.options, option) and not getattr(crawl.options, option):
            return f"{crawl.name} ran without {flag_of(option)}"
    if other.options.takes_assets and not crawl.options.takes_assets:
        return f"{crawl.name} ran without --assets"
    had = [option for option in _CREDENTIALS if getattr(other.options, option)]
    if had and not any(getattr(crawl.options, option) for option in _CREDENTIALS):
        return f"{crawl.name} ran without {flag_of(had[0])}"
    if not await comparing.have_same_spider(connection, other.id, crawl.id):
        return "the two crawls did not run the same spider"
    if seed := await comparing.dropped_seed(connection, other.id, crawl.id):
        return f"{crawl.name} did not start from {seed}"
    if spot := await comparing.blind_spot(connection, other.id, crawl.id):
        return f"may lie behind {_described(spot, 'no links')}"
    return None


class ItemGaps:
    """Why `crawl` may lack an item of `other` that the site had all the same."""

    def __init__(self, connection: Connection, crawl: CrawlRow, other: CrawlRow) -> None:
        self._connection, self._crawl, self._other = connection, crawl, other
        self._is_asked = False
        self._gap: str | None = None
        self._dead_ends: list[str] | None = None
        self._last_page = 0, False  # its `seq`, and whether it was emptied

    async def doubt(self, cursor: int) -> str | None:
        """About the item of `other` with this cursor. Ask in their order, to save queries."""
        if not self._is_asked:
            self._gap = await _item_gap(self._connection, self._crawl, self._other)
            self._is_asked = True
        if self._gap:
            return self._gap
        if (seq := cursor // CURSORS_PER_PAGE) != self._last_page[0]:
            self._last_page = seq, await self._was_emptied(seq)
        return "its page still answers, but gave no items at all" if self._last_page[1] else None

    async def _was_emptied(self, seq: int) -> bool:
        """So looks a maintenance page, or a new layout that the selectors miss."""
        ids = self._other.id, self._crawl.id
        if (sort := await item_gaps.emptied(self._connection, *ids, seq)) is None:
            return False
        if self._dead_ends is None:
            self._dead_ends = await item_gaps.dead_ends(self._connection, *ids)
        return sort not in self._dead_ends


async def _item_gap(connection: Connection, crawl: CrawlRow, other: CrawlRow) -> str | None:
    if crawl.options.each != other.options.each:
        return "the two crawls did not have the same --each"
    if crawl.options.each and set(crawl.options.extract) != set(other.options.extract):
        return "the two crawls did not have the same --extract"
    if spot := await item_gaps.blind_spot(connection, other.id, crawl.id):
        return f"may be on or behind {_described(spot, 'no items')}"
    return await link_gap(connection, crawl, other)


def _described(spot: BlindSpot, if_fetched: str) -> str:
    why = spot.reason or (if_fetched if spot.outcome == Outcome.FETCHED else spot.outcome)
    return f"{spot.url} ({why})"
