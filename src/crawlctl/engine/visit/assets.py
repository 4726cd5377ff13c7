"""Link admission in a crawl that takes assets, where some links need more than their own page."""

import asyncio
from collections.abc import Iterable, Sequence

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.time_share import TimeShare
from crawlctl.engine.visit.links import AdmittedLinks, FoundLinks, LinkAdmission
from crawlctl.engine.visit.page_links import AnyLink
from crawlctl.reading.assets.import_maps import ScriptContext, ScriptResolver
from crawlctl.reading.assets.javascript import Lookup, Reference
from crawlctl.reading.links import FRAME, IN_SCRIPT, Link, LinkKind
from crawlctl.rules.admission import Candidate, UrlKind, is_on_site, refusal
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.rules.options import Edition
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.steps import Steps
from crawlctl.rules.urls import resolve
from crawlctl.store.database import Database
from crawlctl.store.queries import scripts
from crawlctl.store.records import Claim, DiscoveredUrl

STORAGE_PAUSE = 1.0  # seconds

# These say which pages to crawl. A page that is crawled needs its frames all the same.
_OF_PAGES_ONLY = (Reason.MAX_DEPTH, Reason.OUTSIDE_PATH, Reason.NOT_INCLUDED)

_time_share = TimeShare(slice_seconds=0.005, share=1 / 4)


def admission_for(database: Database, crawl: CrawlContext) -> LinkAdmission:
    if crawl.options.takes_assets and crawl.options.edition >= Edition.ARCHIVES:
        return AssetAdmission(database, crawl)
    return LinkAdmission(crawl)


class AssetAdmission(LinkAdmission):
    def __init__(self, database: Database, crawl: CrawlContext) -> None:
        super().__init__(crawl)
        self._database = database

    async def admit(self, claim: Claim, found: FoundLinks) -> AdmittedLinks:
        links = found.links
        if claim.kind is UrlKind.ASSET and not is_on_site(claim.url, self.crawl.scope):
            links = [link for link in links if link.kind is LinkKind.ASSET]  # it leads to no page
        if any(link.rel.startswith(IN_SCRIPT) for link in links):
            context = await self._context_of(claim) or ScriptContext(base=found.base, scopes={})
            steps = _resolving(links, ScriptResolver(found.base, context))
            links = await _time_share.run(self.crawl.id, steps)
        elif any(link.rel == FRAME for link in links):
            links = await _time_share.run(self.crawl.id, self._judging_frames(claim, found, links))
        return await super().admit(claim, found._replace(links=links))

    def mark_seen(self, discovered: Iterable[DiscoveredUrl]) -> None:
        """A link that is only checked may yet turn out to be an asset."""
        if self.crawl.options.offsite_assets:
            discovered = (url for url in discovered if url.kind is not UrlKind.LINK_CHECK)
        super().mark_seen(discovered)

    async def _context_of(self, script: Claim) -> ScriptContext | None:
        """An outage is waited out, as it is by the commit. Failing would blame the script."""
        while True:
            try:
                return await scripts.context_of(self._database, script.id)
            except StorageUnavailable:
                await asyncio.sleep(STORAGE_PAUSE)

    def _judging_frames(
        self, claim: Claim, found: FoundLinks, links: Sequence[AnyLink]
    ) -> Steps[Sequence[AnyLink]]:
        """A frame is a page of the crawl where it can be one, and else an asset."""
        judged = list(links)
        for index, link in enumerate(links):
            if link.rel == FRAME:
                kind = LinkKind.ASSET if self._is_asset(claim, found, link.href) else LinkKind.PAGE
                judged[index] = Link(link.href, "", "", kind)
                yield
        return judged

    def _is_asset(self, claim: Claim, found: FoundLinks, frame: str) -> bool:
        crawl, resolved = self.crawl, resolve(frame, found.base, found.encoding)
        if resolved is None or not is_on_site(resolved, crawl.scope):
            return True
        url = crawl.identity.normalize(resolved)
        as_page = Candidate(url, UrlKind.PAGE, claim.depth + 1, folder=claim.folder)
        refused = refusal(as_page, crawl.options, crawl.scope, crawl.year)
        return found.nofollow or (refused is not None and refused.reason in _OF_PAGES_ONLY)


def _resolving(links: Sequence[AnyLink], resolver: ScriptResolver) -> Steps[Sequence[AnyLink]]:
    resolved = []
    for link in links:
        if not link.rel.startswith(IN_SCRIPT):
            resolved.append(link)
        elif href := resolver.href_of(Reference(link.href, Lookup(link.rel[len(IN_SCRIPT) :]))):
            resolved.append(Link(href, "", "", LinkKind.ASSET))
        yield
    return resolved
