"""Pairing two crawls' items by key. As with pages, any doubt is `unknown`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from crawlctl.reading.items import URL_FIELD
from crawlctl.results.diff import Change
from crawlctl.results.gaps import ItemGaps
from crawlctl.results.item_diff.versions import (
    NO_KEY,
    Side,
    Unmatched,
    Versions,
    canonical,
    new_versions,
)
from crawlctl.results.items import ItemReader
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural
from crawlctl.store.database import Connection
from crawlctl.store.records import CrawlRow

FIELDS_SHOWN = 30
NAME_CHARACTERS_SHOWN = 60


@dataclass(frozen=True, slots=True)
class ItemDifference:
    """A line of `diff --items --json`."""

    key: dict[str, Any] | None  # None if the item has none
    url: str
    change: Change
    detail: str | None
    fields: list[str]  # those that changed
    old: dict[str, Any] | None
    new: dict[str, Any] | None


class ItemComparison:
    """Give it a snapshot, so that a running crawl stands still."""

    def __init__(
        self,
        connection: Connection,
        old: CrawlRow,
        new: CrawlRow,
        key_fields: Sequence[str],
        say: Callable[[str], None],
    ) -> None:
        self._connection = connection
        self._crawls = {Side.NEW: new, Side.OLD: old}
        self._key_fields = list(dict.fromkeys(key_fields))
        self._say = say
        self._gaps = ItemGaps(connection, new, old)

    async def differences(self) -> AsyncIterator[ItemDifference]:
        """Of the new crawl's items, and then of those that only the old one has."""
        with new_versions(self._key_fields) as versions:
            without_key = {side: await self._load(versions, side) for side in self._crawls}
            versions.finish()
            for found in versions.unmatched():
                await asyncio.sleep(0)  # Ctrl-C takes effect only where we wait
                if found.key != NO_KEY and found.here == found.there == 1:
                    if found.side is Side.NEW:
                        yield self._changed(versions.only_item(Side.OLD, found.key), found.item)
                else:
                    yield self._unpaired(found, await self._doubt(versions, found))
            for side in (Side.OLD, Side.NEW):
                self._report_keys(self._crawls[side], without_key[side], versions.shared_keys(side))

    async def _load(self, versions: Versions, side: Side) -> int:
        """Returns how many items have no key."""
        crawl = self._crawls[side]
        reader, unseen, without_key = ItemReader(crawl.id), list(self._key_fields), 0
        examples: dict[str, None] = {}
        while items := await reader.read(self._connection):
            versions.add(side, items)
            without_key += sum(not versions.has_key(item) for item in items)
            unseen = [name for name in unseen if not any(name in item for item in items)]
            for item in items if unseen else ():
                if len(examples) <= FIELDS_SHOWN:
                    examples |= dict.fromkeys(item)
        if unseen and examples:
            names = [repr(name[:NAME_CHARACTERS_SHOWN]) for name in islice(examples, FIELDS_SHOWN)]
            raise UsageError(
                f"No item of {crawl.name} has the field {unseen[0]!r}; give --key one of "
                f"{', '.join(names)}{' or another' if len(examples) > FIELDS_SHOWN else ''}."
            )
        return without_key

    async def _doubt(self, versions: Versions, found: Unmatched) -> str | None:
        """Why an item that has no partner may not be added or removed for all that."""
        name = self._crawls[Side.NEW if found.side is Side.OLD else Side.OLD].name
        if found.key == NO_KEY:
            return f"It has no key, and {name} has no item equal to it."
        if found.there:
            return f"Items that differ share its key, and {name} has none equal to it."
        if found.side is Side.NEW:
            return None  # as with pages, it is added even if the old crawl only missed it
        if gap := await self._gaps.doubt(found.cursor):
            return f"It was not found, and {gap}."
        if versions.has_unmatched_without_key(Side.NEW, found.item[URL_FIELD]):
            return "It was not found, and its page now has an item with no key."
        return None

    def _changed(self, old: dict[str, Any], new: dict[str, Any]) -> ItemDifference:
        fields = [name for name in new | old if name != URL_FIELD and _differs(name, old, new)]
        return ItemDifference(
            self._key(new), new[URL_FIELD], Change.CHANGED, None, fields, old, new
        )

    def _unpaired(self, found: Unmatched, doubt: str | None) -> ItemDifference:
        item = found.item
        old, new = (item, None) if found.side is Side.OLD else (None, item)
        change = Change.UNKNOWN if doubt else Change.REMOVED if old else Change.ADDED
        key = None if found.key == NO_KEY else self._key(item)
        return ItemDifference(key, item[URL_FIELD], change, doubt, [], old, new)

    def _key(self, item: dict[str, Any]) -> dict[str, Any]:
        return {name: item.get(name) for name in self._key_fields}

    def _report_keys(self, crawl: CrawlRow, without_key: int, shared: int) -> None:
        if without_key:
            self._say(
                f"{crawl.name} has {plural(without_key, 'item')} with no key; "
                "such an item is paired only with an equal one."
            )
        if shared:
            self._say(
                f"{crawl.name} has {plural(shared, 'key')} shared by items that differ; "
                "another --key may tell them apart."
            )


def _differs(name: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    return name not in old or name not in new or canonical(old[name]) != canonical(new[name])
