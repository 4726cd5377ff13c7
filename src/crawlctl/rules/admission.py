"""The one checklist that decides whether a URL enters the crawl."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from crawlctl.rules.access.actions import action_in, token_in
from crawlctl.rules.globs import Globs, globs_of
from crawlctl.rules.options import CrawlOptions, Edition
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.requests import MAX_PRIORITY, PREFERRED
from crawlctl.rules.scope import Scope, is_in_folder, site_of
from crawlctl.rules.traps import trap
from crawlctl.rules.urls import Identity

MAX_REDIRECTS = 10
MAX_NESTING = 5  # sitemap indexes in a row
MAX_IMPORTS = 50  # assets in a row, each loaded by the one before
MAX_ASSET_HOPS = MAX_IMPORTS + MAX_REDIRECTS
MAX_SITE_LENGTH = 260


class UrlKind(StrEnum):
    PAGE = "page"
    ASSET = "asset"
    SITEMAP = "sitemap"
    LINK_CHECK = "link_check"


# Reading a member from its enum takes several times as long as from the module.
_PAGE, _ASSET, _LINK_CHECK = UrlKind.PAGE, UrlKind.ASSET, UrlKind.LINK_CHECK


class Refusal(NamedTuple):
    reason: Reason
    detail: str


TOO_DEEP = Refusal(Reason.MAX_DEPTH, "It is deeper than --max-depth.")
NOFOLLOW_PAGE = Refusal(Reason.NOFOLLOW, "The page that links to it is marked nofollow.")
NOFOLLOW_LINK = Refusal(
    Reason.NOFOLLOW, "The link to it has rel=nofollow, ugc or sponsored (--obey-rel-nofollow)."
)
_LOGIN_PAGE = Refusal(
    Reason.UNSAFE_LINK,
    "It is the login page, and opening it can end a session. --allow-unsafe-links follows it.",
)
_OFFSITE_ASSET = Refusal(
    Reason.OUT_OF_SCOPE, "It is an asset on another host; --offsite-assets would fetch it."
)
# Search engines take the last two for kinds of nofollow, and sites use them in its place.
_NOFOLLOW_RELS = frozenset(("nofollow", "ugc", "sponsored"))


class Candidate(NamedTuple):
    """A normal URL, and how it was reached."""

    url: str
    kind: UrlKind
    depth: int
    hops: int = 0  # redirects, imports or indexes in a row, which add no depth
    found_on_site: str | None = None
    by_redirect: bool = False
    nofollow: Refusal | None = None
    action_sign: str | None = None  # what the link showed, apart from its URL
    found_on: str | None = None
    folder: str | None = None  # to which the seed that it came from has moved
    is_below_copy: bool = False  # the link leads deeper from one of a page's endless copies


def identity_of(options: CrawlOptions) -> Identity:
    return Identity(
        drop_query=options.query == "drop",
        drop_params=options.drop_param,
        merge_trailing_slash=options.trailing_slash == "merge",
        keep_session_ids=options.keep_session_ids,
        hash_routes=options.hash_routes,
    )


def refusal(found: Candidate, options: CrawlOptions, scope: Scope, year: int) -> Refusal | None:
    """Why a URL is left out, or None. Depth comes last: only that refusal can be outgrown."""
    url = found.url
    is_page, is_link_check = found.kind is _PAGE, found.kind is _LINK_CHECK
    # A seed is exempt from the path rules, and so is the page that it redirects to.
    is_seed = found.depth == 0 and is_page
    if len(url) > options.max_url_length:
        return Refusal(Reason.URL_TOO_LONG, f"It is over {options.max_url_length:,} characters.")
    if len(site := site_of(url)) > MAX_SITE_LENGTH:
        return Refusal(Reason.URL_TOO_LONG, "Its host name is longer than DNS allows.")
    if found.nofollow:
        return found.nofollow
    if found.hops > MAX_NESTING and not found.by_redirect:
        limit = MAX_IMPORTS if _is_whole_asset(found.kind, options) else MAX_NESTING
        if found.hops > limit:
            return Refusal(Reason.NESTED_TOO_DEEP, f"It is nested more than {limit} deep.")
    if not is_link_check and not _is_on_site(found, site, scope):
        if not _is_whole_asset(found.kind, options):
            return _out_of_scope(site)
        if not options.offsite_assets:
            return _OFFSITE_ASSET
    if is_seed:
        # A seed may well redirect to a login page, and that may have a token.
        sign = found.by_redirect and avoids_actions(options, scope) and action_in(url)
        return _unsafe(sign) if sign else None
    if options.exclude and (excluded := _exclusion(url, scope.excluded)):
        return excluded
    if is_link_check:
        return unsafe_link(url, options, scope, found.action_sign)
    if is_page:
        if options.same_path and not _is_on_path(found, scope):
            return Refusal(Reason.OUTSIDE_PATH, "It is outside the seed's folder (--same-path).")
        if options.include and not scope.included.first_match(url):
            return Refusal(Reason.NOT_INCLUDED, "It matches no --include.")
    if reason := trap(
        url,
        max_repeats=options.max_repeats,
        calendar_years=options.calendar_years,
        this_year=year,
        found_on=found.found_on if scope.is_whole_site else None,
    ) or (found.is_below_copy and Reason.TRAP_COPIES):
        return Refusal(reason, f"It looks like {reason.meaning}.")
    # After the others, which are not applied again when `resume` allows unsafe links.
    if scope.credentials.is_present and (
        unsafe := unsafe_link(url, options, scope, found.action_sign)
    ):
        return unsafe
    return TOO_DEEP if found.depth > options.max_depth else None


def second_thoughts(
    url: str, kind: UrlKind, depth: int, options: CrawlOptions, scope: Scope
) -> Refusal | None:
    """The part of the checklist that `resume` can tighten, for a URL that was admitted before."""
    if depth == 0 and kind is UrlKind.PAGE:
        return None
    if excluded := exclusion(url, options):
        return excluded
    if unsafe := unsafe_link(url, options, scope):
        return unsafe
    too_deep = depth > options.max_depth and kind is not UrlKind.LINK_CHECK
    return TOO_DEEP if too_deep else None


def max_hops(kind: UrlKind, options: CrawlOptions) -> int:
    """After so many, a URL may redirect no further. The imports that led to an asset count too."""
    return MAX_ASSET_HOPS if _is_whole_asset(kind, options) else MAX_REDIRECTS


def is_on_site(url: str, scope: Scope) -> bool:
    site = site_of(url)
    return scope.covers(site) or scope.is_seed_twin(site)


def avoids_actions(options: CrawlOptions, scope: Scope) -> bool:
    return scope.credentials.is_present and not options.allow_unsafe_links


def unsafe_link(
    url: str, options: CrawlOptions, scope: Scope, link_sign: str | None = None
) -> Refusal | None:
    """Why a crawl with credentials must not request a URL, or None."""
    if not avoids_actions(options, scope):
        return None
    if sign := action_in(url) or token_in(url) or link_sign:
        return _unsafe(sign)
    return _LOGIN_PAGE if scope.credentials.is_login_page(url) else None


def is_nofollow(rel: str) -> bool:
    return bool(rel) and not _NOFOLLOW_RELS.isdisjoint(rel.replace(",", " ").split())


def priority_of(url: str, options: CrawlOptions, given: int = 0) -> int:
    """`given` is a spider's, or that of the URL which redirects here."""
    is_preferred = options.prefer and globs_of(options.prefer).first_match(url)
    return given + PREFERRED if is_preferred and given <= MAX_PRIORITY else given


def is_strictly_ranked(options: CrawlOptions) -> bool:
    """Under a page budget, a lower priority waits for the links that a higher one may have."""
    return bool(options.max_pages and (options.prefer or options.spider))


def exclusion(url: str, options: CrawlOptions) -> Refusal | None:
    return _exclusion(url, globs_of(options.exclude)) if options.exclude else None


@lru_cache(maxsize=1024)
def _out_of_scope(site: str) -> Refusal:
    """Cached, so that a page's many links to one site share the sentence."""
    return Refusal(
        Reason.OUT_OF_SCOPE, f"{site} is out of scope; --allow-host {site} would add it."
    )


def _unsafe(sign: str) -> Refusal:
    detail = f"It looks like an action: {sign}. --allow-unsafe-links follows it."
    return Refusal(Reason.UNSAFE_LINK, detail)


def _exclusion(url: str, excluded: Globs) -> Refusal | None:
    glob = excluded.first_match(url)
    return Refusal(Reason.EXCLUDED, f"It matches --exclude '{glob}'.") if glob else None


def _is_whole_asset(kind: UrlKind, options: CrawlOptions) -> bool:
    return kind is _ASSET and options.edition >= Edition.ARCHIVES


def _is_on_path(found: Candidate, scope: Scope) -> bool:
    url, folder = found.url, found.folder
    return scope.within_seed_folder(url) or (folder is not None and is_in_folder(url, folder))


def _is_on_site(found: Candidate, site: str, scope: Scope) -> bool:
    if scope.covers(site):
        return True
    if scope.is_whole_site:
        return scope.is_seed_twin(site)
    # Only a seed's redirect leads onto its www twin; from there the twin's own links go on.
    entered = found.found_on_site == site or (found.by_redirect and found.depth == 0)
    return entered and scope.is_seed_twin(site)
