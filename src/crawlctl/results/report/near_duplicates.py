"""Groups of pages whose text is nearly the same, found in time that is linear in their number."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Sequence

from crawlctl.reading.audit.sketch import BANDS, are_alike, band_of, signature_of
from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.store.database import Connection
from crawlctl.store.queries import page_audit
from crawlctl.store.queries.page_audit import Duplicates, Sketched


async def read_near_duplicates(connection: Connection, crawl_id: int) -> Listing[Duplicates]:
    """Not the groups that have one body, which are duplicates, or agree on a canonical URL."""
    async with page_audit.sketched(connection, crawl_id) as rows:
        pages = [row async for row in rows]
    groups = [
        group
        for group in await asyncio.to_thread(groups_of, pages)  # other queries go on meanwhile
        if len({page.body for page in group}) > 1 and len({page.name for page in group}) > 1
    ]
    largest = heapq.nlargest(MAX_ROWS, groups, key=len)
    shown = [page.id for group in largest for page in group[:MAX_EXAMPLES]]
    named = await page_audit.named(connection, shown)

    def row(group: list[Sketched]) -> Duplicates:
        first, urls = named[group[0].id], [named[page.id].url for page in group[:MAX_EXAMPLES]]
        return Duplicates(first.title, first.bytes, len(group), urls, len(groups))

    return listing(map(row, largest), len(groups))


def groups_of(pages: Sequence[Sketched]) -> list[list[Sketched]]:
    """Each page joins the first that it is like, of those with which it has a band in common."""
    leaders: dict[int, int] = {}
    signatures = [signature_of(page.sketch) for page in pages]
    for band in map(band_of, range(BANDS)):
        first_with: dict[bytes, int] = {}
        for number, signature in enumerate(signatures):
            first = first_with.setdefault(signature[band], number)
            is_candidate = first != number and number not in leaders
            if is_candidate and are_alike(pages[first].sketch, pages[number].sketch):
                leaders[number] = first
    followers: defaultdict[int, list[Sketched]] = defaultdict(list)
    for number in sorted(leaders):  # a leader comes before its followers, so its own is final
        leaders[number] = leaders.get(leaders[number], leaders[number])
        followers[leaders[number]].append(pages[number])
    return [[pages[leader], *rest] for leader, rest in sorted(followers.items())]
