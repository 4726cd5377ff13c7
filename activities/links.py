"""From a page's links to offers for the frontier, and to the packed list that is stored."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.activities.services import Crawl
from crawlctl.rules.admission import Candidate, UrlKind, refusal
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.scope import site_of
from crawlctl.rules.urls import origin_of, resolve
from crawlctl.store.records import Claim, Offer, Result, Step
from crawlctl.web.links import Link, LinkKind

# Each cache only saves work, and is emptied when it is full.
MAX_RESOLVED = 50_000
MAX_CACHED_LINK = 400
MAX_KNOWN = 300_000
LINKS_BETWEEN_BREAKS = 1000

_STEPS = {step: bytes([step]) for step in Step}
_ABSOLUTE = re.compile(r"https?://[^/\\]")
_FROM_ROOT = re.compile(r"/[^/\\\s]")
_FROM_FOLDER = re.compile(r"[\w.][^:/]*(?:/|\Z)")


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
        self._resolved: dict[str, tuple[str, bytes] | None] = {}
        self._followed: dict[bytes, int] = {}  # the least depth offered
        self._refused: set[bytes] = set()
        self._offers: dict[bytes, Offer] = {}

    def offers(self) -> list[Offer]:
        """Those since the last call."""
        offers, self._offers = self._offers, {}
        for cache, most in (
            (self._resolved, MAX_RESOLVED),
            (self._followed, MAX_KNOWN),
            (self._refused, MAX_KNOWN),
        ):
            if len(cache) > most:
                cache.clear()
        return list(offers.values())

    async def take(self, result: Result, findings: Findings) -> None:
        """Offer what a visit found, and fill in its result's links."""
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
        base, encoding, nofollow = findings.base, findings.encoding, findings.nofollow
        origin, site = origin_of(base), site_of(claim.url)
        folder = base.partition("#")[0].partition("?")[0].rpartition("/")[0] + "/"
        for link in links:
            href = link.href
            name = _cache_name(href, origin, folder, encoding)
            if name is None or (found := self._resolved.get(name)) is None:
                if (found := self._resolve(href, base, encoding)) is None:
                    continue
                if name is not None:
                    self._resolved[name] = found
            url, key = found
            is_page = link.kind is LinkKind.PAGE
            step = Step.DEEPER if is_page else Step.SAME_DEPTH
            if key in taken and taken[key][0] <= step:
                continue
            depth = claim.depth + step
            # nofollow is about links; what the page needs to be shown is still fetched.
            is_barred = nofollow and link.kind is not LinkKind.ASSET
            if is_barred or self._followed.get(key, depth + 1) > depth:
                hops = 0 if is_page else 1 if claim.kind is UrlKind.PAGE else claim.hops + 1
                candidate = Candidate(url, UrlKind(link.kind), depth, hops, site, False, is_barred)
                if not self._offer(claim, candidate, key, href, findings):
                    step = Step.NOT_FOLLOWED
            if key not in taken or step < taken[key][0]:
                taken[key] = step, link

    def _take_at_same_depth(
        self, claim: Claim, resolved: str, kind: UrlKind, hops: int, *, by_redirect: bool
    ) -> bytes:
        url = self._crawl.identity.normalize(resolved)
        key = self._crawl.identity.key(url)
        candidate = Candidate(url, kind, claim.depth, hops, site_of(claim.url), by_redirect)
        followed = self._offer(claim, candidate, key, resolved, Findings(base=resolved))
        return _STEPS[Step.SAME_DEPTH if followed else Step.NOT_FOLLOWED] + key

    def _resolve(self, href: str, base: str, encoding: str) -> tuple[str, bytes] | None:
        if (resolved := resolve(href, base, encoding)) is None:
            return None
        url = self._crawl.identity.normalize(resolved)
        return url, self._crawl.identity.key(url)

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
        original = resolve(href, page.base, page.encoding) or url
        # What a sitemap lists is finite, and chosen by the site's owner.
        may_be_endless = has_query and found.depth > 0 and not page.is_sitemap
        self._offers[key] = Offer(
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


def _cache_name(href: str, origin: str, folder: str, encoding: str) -> str | None:
    """A name that is equal only for links that lead to one URL, on whichever page they stand."""
    bare = href.partition("#")[0]
    if not bare or bare[-1] <= " " or len(bare) > MAX_CACHED_LINK:
        return None
    if encoding != "utf-8" and not bare.isascii():
        return None
    if _FROM_ROOT.match(bare):
        return f"{origin} {bare}"
    if _ABSOLUTE.match(bare):
        return f" {bare}"
    return f"{folder} {bare}" if _FROM_FOLDER.match(bare) else None
