"""Why one crawl may have missed what another has. A reason goes on from "It was not found, and".

One gap casts doubt on all that the crawl lacks, not only on what lay behind the gap before: links
and items move, as entries do from one page of a list to the next.
"""

from crawlctl.rules.admission import identity_of
from crawlctl.rules.options import flag_of
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Connection
from crawlctl.store.queries import comparing
from crawlctl.store.queries.comparing import BlindSpot
from crawlctl.store.records import CrawlRow

# Without one of these, a crawl misses URLs and keeps no record of having missed them.
_WIDENING_OPTIONS = ("sitemaps", "assets", "header", "render")


async def link_gap(connection: Connection, crawl: CrawlRow, other: CrawlRow) -> str | None:
    """Why `crawl` may never have come across a URL of `other`."""
    if not await comparing.is_exhausted(connection, crawl.id):
        return f"{crawl.name} has not come to the end of its scope"
    if identity_of(other.options) != identity_of(crawl.options):
        return f"{crawl.name} has other rules for which URLs are one page"
    for option in _WIDENING_OPTIONS:
        if getattr(other.options, option) and not getattr(crawl.options, option):
            return f"{crawl.name} ran without {flag_of(option)}"
    if not await comparing.have_same_spider(connection, other.id, crawl.id):
        return "the two crawls did not run the same spider"
    if seed := await comparing.dropped_seed(connection, other.id, crawl.id):
        return f"{crawl.name} did not start from {seed}"
    if spot := await comparing.blind_spot(connection, other.id, crawl.id):
        return f"may lie behind {_described(spot, 'no links')}"
    return None


async def item_gap(connection: Connection, crawl: CrawlRow, other: CrawlRow) -> str | None:
    """Why `crawl` may lack an item of `other` that the site had all the same."""
    if crawl.options.each != other.options.each:
        return "the two crawls did not have the same --each"
    if spot := await comparing.item_blind_spot(connection, other.id, crawl.id):
        return f"may be on or behind {_described(spot, 'no items')}"
    return await link_gap(connection, crawl, other)


def _described(spot: BlindSpot, if_fetched: str) -> str:
    why = spot.reason or (if_fetched if spot.outcome == Outcome.FETCHED else spot.outcome)
    return f"{spot.url} ({why})"
