"""Pages that a sitemap lists, and that no page links to."""

from collections.abc import Sequence

from crawlctl.results.report.aliases import final_keys
from crawlctl.results.report.listing import MAX_ROWS, Listing, listing
from crawlctl.store.database import Connection
from crawlctl.store.queries import links, targets
from crawlctl.store.queries.links import LinkingPage
from crawlctl.store.queries.targets import Alias, KnownUrl


class Orphans:
    """Load it, show it each page, and then ask it."""

    def __init__(self, aliases: Sequence[Alias]) -> None:
        self._final = final_keys(aliases)
        self._listed: dict[bytes, None] = {}  # in the sitemaps' order
        self._unlinked: set[bytes] = set()  # of those, and of the aliases that lead to them

    async def load(self, connection: Connection, crawl_id: int) -> None:
        async with links.linking_pages(connection, crawl_id, only_sitemaps=True) as sitemaps:
            async for sitemap in sitemaps:
                keys = (self._final.get(key, key) for key in sitemap.link_keys())
                self._listed |= dict.fromkeys(keys)
        ways_there = (alias for alias, end in self._final.items() if end in self._listed)
        self._unlinked = {*self._listed, *ways_there}

    def see(self, page: LinkingPage, keys: tuple[bytes, ...]) -> None:
        if self._unlinked and not page.is_sitemap:
            self._unlinked.difference_update(keys)

    async def found(self, connection: Connection, crawl_id: int) -> Listing[KnownUrl] | None:
        """None if no sitemap listed anything."""
        if not self._listed:
            return None
        by_alias = {end for alias, end in self._final.items() if alias not in self._unlinked}
        keys = [key for key in self._listed if key in self._unlinked and key not in by_alias]
        rows: list[KnownUrl] = []
        total = 0
        async for row in targets.by_keys(connection, crawl_id, keys):
            total += row.is_page
            if row.is_page and len(rows) < MAX_ROWS:
                rows.append(row)
        return listing(rows, total)
