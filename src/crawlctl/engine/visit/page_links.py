"""The admission of one page's links."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.copies import Lineage
from crawlctl.engine.visit.link_notes import numbering_notes
from crawlctl.engine.visit.link_signs import LinkSigns, anchors_of
from crawlctl.reading.links import FollowedLink, Link, LinkKind, LinkNotes
from crawlctl.rules.admission import (
    NOFOLLOW_LINK,
    NOFOLLOW_PAGE,
    Candidate,
    Refusal,
    UrlKind,
    avoids_actions,
    is_nofollow,
    priority_of,
    refusal,
)
from crawlctl.rules.fragments import without_queries
from crawlctl.rules.link_cache import LinkCache, PageResolver
from crawlctl.rules.options import DEFAULTS, Edition
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.requests import MAX_PRIORITY, SpiderRequest, post_of, request_key
from crawlctl.rules.scope import site_of, twin_url
from crawlctl.rules.steps import Steps
from crawlctl.store.records import Claim, DiscoveredUrl, Step, StoredLinks

MAX_FRAGMENT = 256  # characters of it that are kept in `original_url`
CACHED_LINKS_IN_STEP = 1000

# A long <base> makes a long URL of every short link. So a page's links may come to this many
# characters for each that --max-links allows, or that its default would.
CHARACTERS_PER_LINK = 200
CHARACTERS_PER_SITEMAP_LINK = 400

AnyLink = Link | FollowedLink

_DEFAULT_MAX_LINKS: int = DEFAULTS["max_links"]
_STEP_BYTES = {step: bytes([step]) for step in Step}
# Reading a member from its enum takes several times as long as from the module.
_DEEPER, _SAME_DEPTH, _NOT_FOLLOWED = Step.DEEPER, Step.SAME_DEPTH, Step.NOT_FOLLOWED
_PAGE_LINK, _ASSET, _MAX_DEPTH = LinkKind.PAGE, UrlKind.ASSET, Reason.MAX_DEPTH
_KINDS = {kind: UrlKind(kind) for kind in LinkKind}


class FoundLinks(NamedTuple):
    """The URLs that a visit came across."""

    base: str = ""
    encoding: str = "utf-8"
    links: Sequence[AnyLink] = ()  # as written
    nofollow: bool = False
    is_sitemap: bool = False
    redirect: str | None = None  # resolved
    sitemaps: Sequence[str] = ()  # of the origin, resolved
    redirected_request: SpiderRequest | None = None  # what the redirect passes on to its target
    on_page: Sequence[AnyLink] = ()  # the page's own links, where `links` are a spider's
    refresh: str | None = None  # resolved; it is among the links too
    notes: LinkNotes | None = None
    opening: str | None = None  # see PageAudit


class Seen(NamedTuple):
    depths: dict[bytes, int]  # by key, the shortest path that was passed on
    refused: set[bytes]


class _Asked(NamedTuple):
    """What a spider has said of a URL."""

    priority: int = 0
    request: SpiderRequest | None = None


_PLAIN = _Asked()
_LAST = _Asked(-MAX_PRIORITY)


class PageLinks:
    def __init__(self, crawl: CrawlContext, seen: Seen, claim: Claim, found: FoundLinks) -> None:
        self.discovered: dict[bytes, DiscoveredUrl] = {}
        self.found = found
        self.truncation: str | None = None
        self._crawl = crawl
        self._seen = seen
        self._claim = claim
        self._links: dict[bytes, AnyLink] = {}  # by key, the first of those with the least step
        self._odd_steps: dict[bytes, Step] = {}  # of the few links that are not DEEPER
        self._signs = LinkSigns() if avoids_actions(crawl.options, crawl.scope) else None
        self._folder = claim.folder or self._moved_folder()
        self._lineage = Lineage(
            claim.lineage, found.opening, found.links, crawl.options.max_repeats
        )
        if found.on_page and not self._signs:
            self.found = found._replace(on_page=())

    def admitting(self, cache: LinkCache) -> Steps[StoredLinks]:
        claim, found = self._claim, self.found
        for sitemap in found.sitemaps:
            self._add_at_same_depth(
                sitemap.partition("#")[0], UrlKind.SITEMAP, 0, by_redirect=False
            )
            yield
        if target := found.redirect:
            kind = UrlKind.PAGE if claim.kind is UrlKind.LINK_CHECK else claim.kind
            return StoredLinks(
                self._add_at_same_depth(target, kind, claim.hops + 1, by_redirect=True)
            )
        if not found.links:
            return StoredLinks()
        resolver = PageResolver(cache, found.base, found.encoding)
        if self._signs:
            written = found.on_page or found.links
            yield from self._signs.reading(written, resolver, self._max_characters)
        yield from self._adding_links(resolver)
        stored = self._pack()
        if not claim.depth and self._crawl.scope.is_one_with_twin(site_of(claim.url)):
            self._enter_twin_of_stub()
        if found.notes and any(found.notes) and not self.truncation:
            base = None if found.base == claim.url else found.base
            notes = yield from numbering_notes(found.notes, base, self._links, resolver)
            stored = stored._replace(notes=notes)
        return stored

    def _enter_twin_of_stub(self) -> None:
        """A seed that only leads on to its twin is not the same page as that."""
        key = self._crawl.identity.key(twin_url(self._claim.url))
        if (twin := self.discovered.get(key)) is None:
            return
        followed = [each for each in self._links if each not in self._odd_steps]
        is_only_link = followed == [key] and self._links[key].rel != "canonical"
        if is_only_link or self.found.refresh == twin.url:
            twin.twin = None

    def _moved_folder(self) -> str | None:
        claim, found = self._claim, self.found
        if claim.depth or claim.kind is not UrlKind.PAGE or found.redirect:
            return None
        return self._crawl.scope.moved_folder(found.refresh or claim.url)

    def _pack(self) -> StoredLinks:
        links, steps = self._links, self._odd_steps
        links.pop(self._claim.key, None)
        if steps:
            deeper = _STEP_BYTES[_DEEPER]
            packed = b"".join(
                [(_STEP_BYTES[steps[k]] if k in steps else deeper) + k for k in links]
            )
        else:
            packed = _STEP_BYTES[_DEEPER].join([b"", *links])
        if self._crawl.options.keep == "status" or not links:
            return StoredLinks(packed)
        return StoredLinks(packed, anchors_of(links.values()))

    def _adding_links(self, resolver: PageResolver) -> Steps[None]:
        """The hottest loop of a crawl. Most links are in the cache, and seen already."""
        found, kept, depths = self.found, self._links, self._seen.depths
        of_origin, of_folder, of_page = resolver.of_origin, resolver.of_folder, resolver.of_page
        is_choosy = self._signs or self._crawl.options.obey_rel_nofollow
        is_plain = not (found.nofollow or self._crawl.spider or is_choosy)
        plain_kind, depth = _PAGE_LINK if is_plain else None, self._claim.depth + 1
        room, has_routes = self._max_characters, self._crawl.identity.hash_routes
        for start in range(0, len(found.links), CACHED_LINKS_IN_STEP):
            if start:
                yield
            for link in (rest := iter(found.links[start : start + CACHED_LINKS_IN_STEP])):
                href = link.href
                if "#" in href:  # most such links stay within the page
                    bare = self._bare(link, resolver) if has_routes else href.partition("#")[0]
                    resolved = of_page.get(bare) or of_folder.get(bare) or of_origin.get(bare)
                else:
                    bare = href
                    resolved = of_origin.get(bare) or of_folder.get(bare)
                if resolved is None:
                    resolved = resolver.resolve(href, bare)
                    yield
                    if resolved is None:
                        continue
                if (room := room - resolved.length) < 0:
                    end = min(start + CACHED_LINKS_IN_STEP, len(found.links))
                    return self._truncate(end - len([link, *rest]))
                key = resolved.key
                if link.kind is plain_kind:
                    if key in kept:
                        continue
                    if resolved.seen_at_depth > depth:
                        resolved.seen_at_depth = depths.get(key, resolved.seen_at_depth)
                    if resolved.seen_at_depth <= depth:
                        kept[key] = link
                        continue
                if isinstance(link, FollowedLink):
                    key = request_key(key, link.request)
                self._keep(key, link, self._add_link(link, resolved.url, key, resolver))
                yield

    def _bare(self, link: AnyLink, resolver: PageResolver) -> str:
        """The link less its fragment, unless that is the route of a page which may be crawled."""
        address = link.href.partition("#")[0]
        target = resolver.find(link.href, address) if link.kind is _PAGE_LINK else None
        is_page = target and self._crawl.scope.keeps_route(target.url)
        return resolver.split(link.href)[0] if is_page else address

    @property
    def _max_characters(self) -> int:
        each = CHARACTERS_PER_SITEMAP_LINK if self.found.is_sitemap else CHARACTERS_PER_LINK
        return each * max(self._crawl.options.max_links, _DEFAULT_MAX_LINKS)

    def _truncate(self, taken: int) -> None:
        self.found = self.found._replace(links=self.found.links[:taken])
        self.truncation = (
            f"Only its first {taken:,} links were taken: storing the full URLs of all would take "
            f"over {self._max_characters:,} characters. A higher --max-links allows more."
        )

    def _keep(self, key: bytes, link: AnyLink, step: Step) -> None:
        if key not in self._links or step < self._odd_steps.get(key, _DEEPER):
            self._links[key] = link
            if step is not _DEEPER or key in self._odd_steps:
                self._odd_steps[key] = step

    def _add_at_same_depth(
        self, resolved: str, kind: UrlKind, hops: int, *, by_redirect: bool
    ) -> bytes:
        """For a redirect's target or a sitemap. Returns it as a packed link."""
        claim, identity = self._claim, self._crawl.identity
        url = identity.normalize(resolved)
        asked = _Asked(claim.priority, self.found.redirected_request) if by_redirect else _PLAIN
        key = request_key(identity.key(url), asked.request)
        # The crawl has not entered a site just because it checked a link there.
        site = None if claim.kind is UrlKind.LINK_CHECK else site_of(claim.url)
        candidate = Candidate(
            url, kind, claim.depth, hops, site, by_redirect, found_on=claim.url, folder=self._folder
        )
        is_path = self._discover(candidate, key, resolved, None, asked, claim.lineage)
        return _STEP_BYTES[_SAME_DEPTH if is_path else _NOT_FOLLOWED] + key

    def _add_link(self, link: AnyLink, url: str, key: bytes, resolver: PageResolver) -> Step:
        claim = self._claim
        is_page = link.kind is _PAGE_LINK
        step = _DEEPER if is_page else _SAME_DEPTH
        depth = claim.depth + step
        nofollow = self._nofollow(link)
        if not nofollow and self._seen.depths.get(key, depth + 1) <= depth:
            return step
        hops = 0 if is_page else 1 if claim.kind is UrlKind.PAGE else claim.hops + 1
        sign = self._signs.of(link, key) if self._signs else None
        lineage, is_below_copy = self._lineage.of(link.href)
        candidate = Candidate(
            url, _KINDS[link.kind], depth, hops, site_of(claim.url), False, nofollow, sign,
            claim.url, self._folder, is_below_copy,
        )  # fmt: skip
        is_path = self._discover(candidate, key, link.href, resolver, self._asked(link), lineage)
        return step if is_path else _NOT_FOLLOWED

    def _nofollow(self, link: AnyLink) -> Refusal | None:
        # nofollow is about links; what the page needs to be shown is still fetched.
        if self.found.nofollow and link.kind is not LinkKind.ASSET:
            return NOFOLLOW_PAGE
        is_obeyed = self._crawl.options.obey_rel_nofollow
        return NOFOLLOW_LINK if is_obeyed and is_nofollow(link.rel) else None

    def _asked(self, link: AnyLink) -> _Asked:
        if isinstance(link, FollowedLink):
            return _Asked(link.priority, link.request)
        # What the spider has not followed goes last. A Follow that comes late costs a request.
        return _LAST if self._crawl.spider else _PLAIN

    def _discover(
        self,
        candidate: Candidate,
        key: bytes,
        href: str,
        resolver: PageResolver | None,
        asked: _Asked,
        lineage: bytes | None,
    ) -> bool:
        """Apply the crawl's rules. Returns whether the link counts as a path to its URL.

        Without a resolver, `href` is resolved already, and is no link in a body.
        """
        options, scope, depths = self._crawl.options, self._crawl.scope, self._seen.depths
        refused = refusal(candidate, options, scope, self._crawl.year)
        may_check = options.check_links and not post_of(asked.request)
        if refused and may_check and refused.reason is Reason.OUT_OF_SCOPE:
            candidate = candidate._replace(kind=UrlKind.LINK_CHECK)
            refused = refusal(candidate, options, scope, self._crawl.year)
        url, depth = candidate.url, candidate.depth
        is_path = refused is None or refused.reason is _MAX_DEPTH
        if is_path and depths.get(key, depth + 1) <= depth:
            return True
        if not is_path and (key in depths or key in self._seen.refused):
            return False

        longest = options.max_url_length + 1  # enough to show that it is too long
        original = url
        if not url.endswith(href):
            spelling = (resolver.spelling(href) or url) if resolver else href
            sent, hash_mark, fragment = spelling.partition("#")
            original = url if spelling == url else sent + hash_mark + fragment[:MAX_FRAGMENT]
        # What a sitemap lists is finite, and chosen by the site's owner.
        may_be_endless = "?" in url and depth > 0 and not (resolver and self.found.is_sitemap)
        if candidate.kind is _ASSET and candidate.hops == 1:  # such as /resize?image=7
            may_be_endless = may_be_endless and options.edition < Edition.ARCHIVES
        reason, detail = refused or (None, None)
        DiscoveredUrl(  # by position, which takes half the time
            key,
            url[:longest],
            None if original == url else original[:longest],
            candidate.kind,
            depth,
            candidate.hops,
            self._claim.id,
            reason,
            detail,
            without_queries(url)
            if may_be_endless and is_path and options.max_query_variants
            else None,
            priority_of(url, options, asked.priority),
            asked.request,
            self._folder,
            lineage,
            self._twin_key(candidate, asked) if is_path else None,
        ).merge_into(self.discovered)
        return is_path

    def _twin_key(self, candidate: Candidate, asked: _Asked) -> bytes | None:
        """A redirect's target is requested all the same, since its twin may be what redirects."""
        scope = self._crawl.scope
        if candidate.by_redirect or not scope.is_one_with_twin(site := site_of(candidate.url)):
            return None
        if scope.credentials.is_present and not scope.is_seed_twin(site):
            return None  # the twin gets no credentials, and may show less
        return request_key(self._crawl.identity.key(twin_url(candidate.url)), asked.request)
