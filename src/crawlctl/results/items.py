"""A crawl's items, as exports and the Python API give them."""

import math
from collections.abc import Iterator
from typing import Any

import orjson

from crawlctl.reading.items import URL_FIELD
from crawlctl.rules.errors import UsageError
from crawlctl.rules.states import State
from crawlctl.rules.units import plural
from crawlctl.store.database import Connection
from crawlctl.store.queries import items
from crawlctl.store.queries.items import CURSORS_PER_PAGE, PageItems
from crawlctl.store.records import CrawlRow


class Item(dict[str, Any]):
    """An item's fields, and its page's URL as `_url`. Give `cursor` as `after` to go on from it."""

    __slots__ = ("cursor",)

    cursor: int


class ItemReader:
    """Reads a crawl's items in pieces of about 1 MB, or one page's if that is more.

    Unlike the last item's, its `cursor` also moves past the pages that have no items, so that
    whoever follows a crawl does not search them again.
    """

    def __init__(self, crawl_id: int, after: int | None = None, last_seq: float = math.inf) -> None:
        """It stops at `last_seq`, which a cursor needs if it is to be used in a later snapshot."""
        self._crawl_id = crawl_id
        self._last_seq = last_seq
        self.cursor = after or 0

    async def read(self, connection: Connection) -> list[Item]:
        """The next piece. Empty when there is no more for now."""
        last_seq = int(min(self._last_seq, await items.last_seq(connection, self._crawl_id)))
        end = (last_seq + 1) * CURSORS_PER_PAGE - 1
        pages = await items.pages_after(connection, self._crawl_id, self.cursor)
        piece = [
            item for page in pages for item in _items(page) if self.cursor < item.cursor <= end
        ]
        self.cursor = piece[-1].cursor if piece else max(self.cursor, end)
        return piece


def has_items(crawl: CrawlRow) -> bool:
    return bool(crawl.options.spider or crawl.options.each)


def require_items(crawl: CrawlRow, fix: str) -> None:
    if not has_items(crawl):
        raise UsageError(
            f"{crawl.name} has no items, since it ran without --spider or --each; {fix}."
        )


async def caveats(connection: Connection, crawl: CrawlRow, *, are_stored: bool) -> list[str]:
    """Why some items may be missing. Items that are found anew do not depend on --each's run."""
    name, lacking = crawl.name, await items.lacking(connection, crawl.id)
    said = []
    if lacking.spider_errors and (are_stored or crawl.options.spider):
        culprit = "The spider" if crawl.options.spider else "--each"
        said.append(
            f"{culprit} failed on {plural(lacking.spider_errors, 'page')}, so items may be "
            f"missing; `crawlctl failed {name}` shows why."
        )
    if lacking.dead_letters:
        said.append(
            f"{plural(lacking.dead_letters, 'URL')} could not be fetched, so items may be "
            f"missing; `crawlctl retry {name}` tries again."
        )
    if lacking.pending and crawl.state is not State.RUNNING:
        said.append(
            f"{name} stopped with {plural(lacking.pending, 'URL')} pending, so items may be "
            f"missing; `crawlctl status {name}` says how to go on."
        )
    return said


def _items(page: PageItems) -> Iterator[Item]:
    for cursor, fields in enumerate(orjson.loads(page.items), page.seq * CURSORS_PER_PAGE):
        item = Item({URL_FIELD: page.url, **fields})
        item.cursor = cursor
        yield item
