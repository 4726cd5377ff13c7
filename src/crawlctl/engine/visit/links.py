"""Link admission: from the links on a page to the URLs that the frontier should hear of."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.time_share import TimeShare
from crawlctl.engine.visit.page_links import AnyLink, FoundLinks, PageLinks, Seen
from crawlctl.reading.links import Link, LinkKind
from crawlctl.rules.link_cache import LinkCache
from crawlctl.store.records import Claim, DiscoveredUrl, StoredLinks

__all__ = ["AdmittedLinks", "FoundLinks", "LinkAdmission"]

MAX_SEEN = 200_000  # having seen a URL only saves work, so all are forgotten when there are more

# What Python takes for one of each, besides the characters.
_LINK_BYTES = 180
_DISCOVERED_BYTES = 280
_NOTE_BYTES = 50

_TRIVIAL_HREFS = ("a", "a", "/b?c=d#e", "http://localhost/")
_href = itemgetter(0)
_time_share = TimeShare(slice_seconds=0.005, share=1 / 2)


class AdmittedLinks(NamedTuple):
    stored: StoredLinks  # all of the page's links
    discovered: Sequence[DiscoveredUrl]  # those that the batch has not passed on already
    found: FoundLinks  # kept, so that they can be admitted again under other options
    admission: "LinkAdmission"
    size: int  # roughly the bytes that all this takes in memory
    truncation: str | None  # a sentence, if its later links were left out

    def mark_seen(self) -> None:
        self.admission.mark_seen(self.discovered)


class LinkAdmission:
    """Admits links under one crawl context. Most links on a site's pages are repeats.

    A URL that has been seen is left out of later results, so `mark_seen` is for a result that is
    sure to be committed before them. If one is dropped after all, start a new LinkAdmission.
    """

    def __init__(self, crawl: CrawlContext) -> None:
        self.crawl = crawl
        self._cache = LinkCache(crawl.identity)
        self._seen = Seen({}, set())

    async def admit(self, claim: Claim, found: FoundLinks) -> AdmittedLinks:
        page = PageLinks(self.crawl, self._seen, claim, found)
        stored = await _time_share.run(self.crawl.id, page.admitting(self._cache))
        discovered = list(page.discovered.values())
        links, on_page = page.found.links, page.found.on_page
        size = _size(stored, discovered, [*links, *on_page] if on_page else links)
        return AdmittedLinks(stored, discovered, page.found, self, size, page.truncation)

    async def admit_again(self, claim: Claim, found: FoundLinks) -> AdmittedLinks:
        """Leaves out nothing for having been seen: the page may be ahead of those that saw it."""
        return (await LinkAdmission(self.crawl).admit(claim, found))._replace(admission=self)

    async def admit_trivial(self, claim: Claim) -> None:
        """If this fails too, a page whose links could not be admitted is not to blame."""
        links = [Link(href, "text", "", LinkKind.PAGE) for href in _TRIVIAL_HREFS]
        await self.admit_again(claim, FoundLinks(claim.url, links=links))

    def mark_seen(self, discovered: Iterable[DiscoveredUrl]) -> None:
        depths, refused = self._seen
        for known in self._seen:
            if len(known) > MAX_SEEN:
                known.clear()
        for url in discovered:
            if self.crawl.spider and url.request is None:
                continue  # a Follow may yet take it over
            if url.is_path:
                depths[url.key] = min(url.depth, depths.get(url.key, url.depth))
            else:
                refused.add(url.key)


def _size(
    stored: StoredLinks, discovered: Sequence[DiscoveredUrl], links: Sequence[AnyLink]
) -> int:
    # The anchors count twice, for the links' own texts, which would be slow to measure.
    size = len(stored.packed) + 2 * len(stored.anchors)
    size += _LINK_BYTES * len(links) + len("".join(map(_href, links)))
    if stored.notes:
        size += _NOTE_BYTES * len(stored.notes.get("fragments", ()))
    for url in discovered:
        size += _DISCOVERED_BYTES + len(url.url) + len(url.original_url or "")
        size += len(url.detail or "") + len(url.query_path or "")
    return size
