"""Link admission: from the links on a page to the URLs that the frontier should hear of."""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.link_cache import LinkCache
from crawlctl.reading.links import Link, LinkKind
from crawlctl.rules.admission import Candidate, UrlKind, refusal
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.scope import site_of
from crawlctl.rules.urls import resolve
from crawlctl.store.database import as_json
from crawlctl.store.records import Claim, DiscoveredUrl, Step, StoredLinks

MAX_SEEN = 200_000  # having seen a URL only saves work, so all are forgotten when there are more
LINKS_BETWEEN_BREAKS = 1000  # other tasks run in the breaks

# What Python takes for one of each, besides the characters.
_LINK_BYTES = 180
_DISCOVERED_BYTES = 280

_STEP_BYTES = {step: bytes([step]) for step in Step}
_KINDS = {kind: UrlKind(kind) for kind in LinkKind}
_text_and_rel = attrgetter("text", "rel")
_href, _text = itemgetter(0), itemgetter(1)


class FoundLinks(NamedTuple):
    """The URLs that a visit came across."""

    base: str = ""
    encoding: str = "utf-8"
    links: Sequence[Link] = ()  # as written
    nofollow: bool = False
    is_sitemap: bool = False
    redirect: str | None = None  # resolved
    sitemaps: Sequence[str] = ()  # of the origin, resolved


class AdmittedLinks(NamedTuple):
    stored: StoredLinks  # all of the page's links
    discovered: Sequence[DiscoveredUrl]  # those that the batch has not passed on already
    found: FoundLinks  # kept, so that they can be admitted again under other options
    admission: "LinkAdmission"
    size: int  # roughly the bytes that all this takes in memory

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
        self._seen = _Seen({}, set())

    async def admit(self, claim: Claim, found: FoundLinks) -> AdmittedLinks:
        page = _PageLinks(self.crawl, self._cache, self._seen, claim, found)
        for sitemap in found.sitemaps:
            page.add_at_same_depth(sitemap, UrlKind.SITEMAP, 0, by_redirect=False)
        if found.redirect:
            kind = UrlKind.PAGE if claim.kind is UrlKind.LINK_CHECK else claim.kind
            packed = page.add_at_same_depth(found.redirect, kind, claim.hops + 1, by_redirect=True)
            return self._admitted(StoredLinks(packed), page, found)
        for start in range(0, len(found.links), LINKS_BETWEEN_BREAKS):
            if start:
                await asyncio.sleep(0)
            page.add(found.links[start : start + LINKS_BETWEEN_BREAKS])
        return self._admitted(page.finish(), page, found)

    def _admitted(
        self, stored: StoredLinks, page: "_PageLinks", found: FoundLinks
    ) -> AdmittedLinks:
        discovered = list(page.discovered.values())
        size = _size(stored, discovered, found.links)
        return AdmittedLinks(stored, discovered, found, self, size)

    async def admit_again(self, claim: Claim, found: FoundLinks) -> AdmittedLinks:
        """Leaves out nothing for having been seen: the page may be ahead of those that saw it."""
        return (await LinkAdmission(self.crawl).admit(claim, found))._replace(admission=self)

    def mark_seen(self, discovered: Iterable[DiscoveredUrl]) -> None:
        depths, refused = self._seen
        for known in self._seen:
            if len(known) > MAX_SEEN:
                known.clear()
        for url in discovered:
            if url.is_path:
                depths[url.key] = min(url.depth, depths.get(url.key, url.depth))
            else:
                refused.add(url.key)


def _size(stored: StoredLinks, discovered: Sequence[DiscoveredUrl], links: Sequence[Link]) -> int:
    size = len(stored.packed) + sys.getsizeof(stored.anchors)
    size += _LINK_BYTES * len(links) + sum(map(len, map(_href, links)))
    size += sum(map(len, map(_text, links)))
    for url in discovered:
        size += _DISCOVERED_BYTES + len(url.url) + len(url.original_url or "")
        size += len(url.detail or "") + len(url.query_path or "")
    return size


class _Seen(NamedTuple):
    depths: dict[bytes, int]  # by key, the shortest path that was passed on
    refused: set[bytes]


class _PageLinks:
    """The admission of one page's links."""

    def __init__(
        self, crawl: CrawlContext, cache: LinkCache, seen: _Seen, claim: Claim, found: FoundLinks
    ) -> None:
        self.discovered: dict[bytes, DiscoveredUrl] = {}
        self._crawl = crawl
        self._cache = cache
        self._seen = seen
        self._claim = claim
        self._found = found
        self._links: dict[bytes, Link] = {}  # by key, the first of those with the least step
        self._odd_steps: dict[bytes, Step] = {}  # of the few links that are not DEEPER

    def finish(self) -> StoredLinks:
        links, steps = self._links, self._odd_steps
        links.pop(self._claim.key, None)
        if steps:
            packed = b"".join([_STEP_BYTES[steps.get(key, Step.DEEPER)] + key for key in links])
        else:
            packed = _STEP_BYTES[Step.DEEPER].join([b"", *links])
        if self._crawl.options.keep == "status" or not links:
            return StoredLinks(packed)
        return StoredLinks(packed, as_json(list(map(_text_and_rel, links.values()))))

    def add(self, links: Sequence[Link]) -> None:
        """The hottest loop of a crawl. Most links are in the cache, and seen already."""
        cache, found, kept, depths = self._cache, self._found, self._links, self._seen.depths
        cache.turn_to(found.base, found.encoding)
        of_origin, of_folder = cache.of_origin, cache.of_folder
        plain_kind, depth = None if found.nofollow else LinkKind.PAGE, self._claim.depth + 1
        for link in links:
            href, _, _, kind = link
            bare = href.partition("#")[0] if "#" in href else href
            resolved = of_origin.get(bare) or of_folder.get(bare) or cache.resolve(href, bare)
            if resolved is None:
                continue
            key = resolved.key
            if kind is plain_kind:
                if key in kept:
                    continue
                if resolved.seen_at_depth > depth:
                    resolved.seen_at_depth = depths.get(key, resolved.seen_at_depth)
                if resolved.seen_at_depth <= depth:
                    kept[key] = link
                    continue
            self._keep(key, link, self._add_link(link, resolved.url, key))

    def _keep(self, key: bytes, link: Link, step: Step) -> None:
        if key not in self._links or step < self._odd_steps.get(key, Step.DEEPER):
            self._links[key] = link
            if step is not Step.DEEPER or key in self._odd_steps:
                self._odd_steps[key] = step

    def add_at_same_depth(
        self, resolved: str, kind: UrlKind, hops: int, *, by_redirect: bool
    ) -> bytes:
        """For a redirect's target or a sitemap. Returns it as a packed link."""
        claim, identity = self._claim, self._crawl.identity
        url = identity.normalize(resolved)
        key = identity.key(url)
        # The crawl has not entered a site just because it checked a link there.
        site = None if claim.kind is UrlKind.LINK_CHECK else site_of(claim.url)
        candidate = Candidate(url, kind, claim.depth, hops, site, by_redirect)
        is_path = self._discover(candidate, key, resolved, FoundLinks(base=resolved))
        return _STEP_BYTES[Step.SAME_DEPTH if is_path else Step.NOT_FOLLOWED] + key

    def _add_link(self, link: Link, url: str, key: bytes) -> Step:
        claim = self._claim
        is_page = link.kind is LinkKind.PAGE
        step = Step.DEEPER if is_page else Step.SAME_DEPTH
        depth = claim.depth + step
        # nofollow is about links; what the page needs to be shown is still fetched.
        is_barred = self._found.nofollow and link.kind is not LinkKind.ASSET
        if not is_barred and self._seen.depths.get(key, depth + 1) <= depth:
            return step
        hops = 0 if is_page else 1 if claim.kind is UrlKind.PAGE else claim.hops + 1
        candidate = Candidate(
            url, _KINDS[link.kind], depth, hops, site_of(claim.url), False, is_barred
        )
        is_path = self._discover(candidate, key, link.href, self._found)
        return step if is_path else Step.NOT_FOLLOWED

    def _discover(self, candidate: Candidate, key: bytes, href: str, page: FoundLinks) -> bool:
        """Apply the crawl's rules. Returns whether the link counts as a path to its URL."""
        options, scope, depths = self._crawl.options, self._crawl.scope, self._seen.depths
        refused = refusal(candidate, options, scope, self._crawl.year)
        if refused and refused.reason is Reason.OUT_OF_SCOPE and options.check_links:
            candidate = candidate._replace(kind=UrlKind.LINK_CHECK)
            refused = refusal(candidate, options, scope, self._crawl.year)
        url, depth = candidate.url, candidate.depth
        is_path = refused is None or refused.reason is Reason.MAX_DEPTH
        if is_path and depths.get(key, depth + 1) <= depth:
            return True
        if not is_path and (key in depths or key in self._seen.refused):
            return False

        longest = options.max_url_length + 1  # enough to show that it is too long
        path, has_query, _ = url.partition("?")
        original = url if url.endswith(href) else resolve(href, page.base, page.encoding) or url
        # What a sitemap lists is finite, and chosen by the site's owner.
        may_be_endless = has_query and depth > 0 and not page.is_sitemap
        DiscoveredUrl(
            key=key,
            url=url[:longest],
            original_url=None if original == url else original[:longest],
            kind=candidate.kind,
            depth=depth,
            hops=candidate.hops,
            found_on=self._claim.id,
            reason=refused and refused.reason,
            detail=refused and refused.detail,
            query_path=path if may_be_endless and is_path and options.max_query_variants else None,
        ).merge_into(self.discovered)
        return is_path
