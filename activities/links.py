"""From a page's links to offers for the frontier, and to the packed list that is stored."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.activities.link_cache import LinkCache
from crawlctl.activities.services import Crawl
from crawlctl.reading.links import Link, LinkKind
from crawlctl.rules.admission import Candidate, UrlKind, refusal
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.scope import site_of
from crawlctl.rules.urls import resolve
from crawlctl.store.records import Claim, DiscoveredUrl, Result, Step

MAX_KNOWN = 200_000  # knowing a URL only saves work, so all are forgotten when there are more
LINKS_BETWEEN_BREAKS = 1000

_STEPS = {step: bytes([step]) for step in Step}
_KINDS = {kind: UrlKind(kind) for kind in LinkKind}


class Findings(NamedTuple):
    """The URLs that a visit came across."""

    base: str = ""
    encoding: str = "utf-8"
    links: Sequence[Link] = ()
    nofollow: bool = False
    is_sitemap: bool = False
    redirect: str | None = None  # resolved
    sitemaps: Sequence[str] = ()  # of the origin, resolved


class LinkTaker:
    """Remembers what it has offered, so it must be replaced when a commit fails."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._year = time.gmtime().tm_year
        self._cache = LinkCache(crawl.identity)
        self._followed: dict[bytes, int] = {}  # the least depth offered
        self._refused: set[bytes] = set()
        self._offers: dict[bytes, DiscoveredUrl] = {}

    def offers(self) -> list[DiscoveredUrl]:
        """Those since the last call."""
        offers, self._offers = self._offers, {}
        for known in (self._followed, self._refused):
            if len(known) > MAX_KNOWN:
                known.clear()
        return list(offers.values())

    async def take(self, result: Result, findings: Findings) -> None:
        """DiscoveredUrl what a visit found, and fill in its result's links."""
        claim = result.claim
        for sitemap in findings.sitemaps:
            self._take_at_same_depth(claim, sitemap, UrlKind.SITEMAP, 0, by_redirect=False)
        if findings.redirect:
            kind = UrlKind.PAGE if claim.kind is UrlKind.LINK_CHECK else claim.kind
            result.links = self._take_at_same_depth(
                claim, findings.redirect, kind, claim.hops + 1, by_redirect=True
            )
            return
        taken: dict[bytes, tuple[Step, Link]] = {}
        for start in range(0, len(findings.links), LINKS_BETWEEN_BREAKS):
            if start:
                await asyncio.sleep(0)
            some = findings.links[start : start + LINKS_BETWEEN_BREAKS]
            self._take_links(claim, findings, some, taken)
        taken.pop(claim.key, None)
        result.links = b"".join([_STEPS[step] + key for key, (step, _) in taken.items()])
        if self._crawl.options.keep != "status":
            result.anchors = [link[1:3] for _, link in taken.values()]

    def _take_links(
        self,
        claim: Claim,
        findings: Findings,
        links: Sequence[Link],
        taken: dict[bytes, tuple[Step, Link]],
    ) -> None:
        """The hottest loop of a crawl: most links are resolved already, and known."""
        site, followed = site_of(claim.url), self._followed
        cache = self._cache
        cache.turn_to(findings.base, findings.encoding)
        of_origin, of_folder = cache.of_origin, cache.of_folder
        page_kind, deeper, depth = LinkKind.PAGE, Step.DEEPER, claim.depth + 1
        for link in links:
            bare = link.href.partition("#")[0]
            found = of_origin.get(bare) or of_folder.get(bare) or cache.resolve(link.href, bare)
            if found is None:
                continue
            url, key = found
            if link.kind is page_kind and not findings.nofollow:
                if key in taken:
                    continue
                if followed.get(key, depth + 1) <= depth:
                    taken[key] = deeper, link
                    continue
            step = self._take_link(claim, findings, link, url, key, site)
            if key not in taken or step < taken[key][0]:
                taken[key] = step, link

    def _take_link(
        self, claim: Claim, findings: Findings, link: Link, url: str, key: bytes, site: str
    ) -> Step:
        is_page = link.kind is LinkKind.PAGE
        step = Step.DEEPER if is_page else Step.SAME_DEPTH
        depth = claim.depth + step
        # nofollow is about links; what the page needs to be shown is still fetched.
        is_barred = findings.nofollow and link.kind is not LinkKind.ASSET
        if not is_barred and self._followed.get(key, depth + 1) <= depth:
            return step
        hops = 0 if is_page else 1 if claim.kind is UrlKind.PAGE else claim.hops + 1
        candidate = Candidate(url, _KINDS[link.kind], depth, hops, site, False, is_barred)
        followed = self._offer(claim, candidate, key, link.href, findings)
        return step if followed else Step.NOT_FOLLOWED

    def _take_at_same_depth(
        self, claim: Claim, resolved: str, kind: UrlKind, hops: int, *, by_redirect: bool
    ) -> bytes:
        url = self._crawl.identity.normalize(resolved)
        key = self._crawl.identity.key(url)
        # The crawl has not entered a site just because it checked a link there.
        site = None if claim.kind is UrlKind.LINK_CHECK else site_of(claim.url)
        candidate = Candidate(url, kind, claim.depth, hops, site, by_redirect)
        followed = self._offer(claim, candidate, key, resolved, Findings(base=resolved))
        return _STEPS[Step.SAME_DEPTH if followed else Step.NOT_FOLLOWED] + key

    def _offer(self, claim: Claim, found: Candidate, key: bytes, href: str, page: Findings) -> bool:
        """Returns whether the link counts as a path to its URL."""
        options, scope = self._crawl.options, self._crawl.scope
        refused = refusal(found, options, scope, self._year)
        if refused and refused.reason is Reason.OUT_OF_SCOPE and options.check_links:
            found = found._replace(kind=UrlKind.LINK_CHECK)
            refused = refusal(found, options, scope, self._year)
        followed = refused is None or refused.reason is Reason.MAX_DEPTH
        if followed:
            if self._followed.get(key, found.depth + 1) <= found.depth:
                return True
            self._followed[key] = found.depth
        elif key in self._refused or key in self._followed or key in self._offers:
            return False
        else:
            self._refused.add(key)

        url, longest = found.url, options.max_url_length + 1
        path, has_query, _ = url.partition("?")
        original = url if url.endswith(href) else resolve(href, page.base, page.encoding) or url
        # What a sitemap lists is finite, and chosen by the site's owner.
        may_be_endless = has_query and found.depth > 0 and not page.is_sitemap
        self._offers[key] = DiscoveredUrl(
            key=key,
            url=url[:longest],
            original_url=None if original == url else original[:longest],
            kind=found.kind,
            depth=found.depth,
            hops=found.hops,
            found_on=claim.id,
            reason=refused and refused.reason,
            detail=refused and refused.detail,
            query_path=path if may_be_endless and followed and options.max_query_variants else None,
        )
        return followed
