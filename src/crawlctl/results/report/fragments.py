"""Links to a place that their page does not have."""

import heapq
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from crawlctl.results.report.aliases import final_keys
from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.rules.fragments import missing_id
from crawlctl.rules.link_cache import LinkCache, PageResolver
from crawlctl.rules.urls import Identity
from crawlctl.store.database import Connection
from crawlctl.store.queries import page_audit, targets
from crawlctl.store.queries.links import LinkingPage
from crawlctl.store.queries.targets import Alias

IDS_AT_ONCE = 100_000_000  # bytes, roughly; a site with more has its links read again for the rest
SETS_KEPT = 512  # a page's ids take ten times the memory as a set
_PAGE_BYTES = 200


class Source(NamedTuple):
    url: str
    text: str


class BrokenFragment(NamedTuple):
    url: str  # with the fragment
    pages: int  # that link to it
    sources: list[Source]  # the first of them


@dataclass(slots=True)
class _Missing:
    pages: int = 0
    texts: dict[int, str] = field(default_factory=dict)  # by the id of the page with the link


async def ids_in_parts(connection: Connection, crawl_id: int) -> AsyncIterator[dict[bytes, str]]:
    """Each page's ids by its key. There is at least one part, and usually no more."""
    part: dict[bytes, str] = {}
    size = 0
    async with targets.page_ids(connection, crawl_id) as rows:
        async for key, ids in rows:
            if size > IDS_AT_ONCE:
                yield part
                part, size = {}, 0
            part[key] = ids
            size += _PAGE_BYTES + len(ids)
    yield part


class Fragments:
    """Show it each page with each part of the ids, and then ask it."""

    def __init__(self, aliases: Sequence[Alias], identity: Identity) -> None:
        self._as_set = lru_cache(SETS_KEPT)(lambda ids: frozenset(ids.split("\n")))
        self._cache = LinkCache(identity)
        self._final = final_keys(alias for alias in aliases if alias.keeps_fragment)
        self._missing: dict[tuple[bytes, str], _Missing] = {}

    def see(self, page: LinkingPage, ids_of: dict[bytes, str]) -> None:
        notes = page.parsed_notes()
        resolver = PageResolver(self._cache, notes.get("base", page.url), "utf-8")
        missed: dict[tuple[bytes, str], str] = {}
        for href, text in notes.get("fragments", {}).items():
            bare, fragment = resolver.split(href)
            if (target := resolver.find(href, bare)) is None:
                continue
            ids = ids_of.get(self._final.get(target.key, target.key))
            if ids is not None and (name := missing_id(self._as_set(ids), fragment)):
                missed[target.key, name] = missed.get((target.key, name)) or text
        for place, text in missed.items():
            missing = self._missing.setdefault(place, _Missing())
            missing.pages += 1
            if len(missing.texts) < MAX_EXAMPLES:
                missing.texts[page.id] = text

    async def broken(
        self, connection: Connection, crawl_id: int, is_ignored: Callable[[str], bool]
    ) -> Listing[BrokenFragment]:
        keys = {key for key, _ in self._missing}
        urls = {row.key: row.url async for row in targets.by_keys(connection, crawl_id, keys)}
        by_url = ((f"{urls[key]}#{name}", each) for (key, name), each in self._missing.items())
        counted = [(url, missing) for url, missing in by_url if not is_ignored(url)]
        worst = heapq.nsmallest(MAX_ROWS, counted, key=lambda each: (-each[1].pages, each[0]))
        pages = await page_audit.named(connection, [n for _, each in worst for n in each.texts])
        found = (
            BrokenFragment(
                url, each.pages, [Source(pages[n].url, t) for n, t in each.texts.items()]
            )
            for url, each in worst
        )
        return listing(found, len(counted))
