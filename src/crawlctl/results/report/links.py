"""Links that do not lead straight to a page, and the pages that hold them."""

import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import compress, count
from typing import Literal, NamedTuple

from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.fragments import HASH_ROUTE
from crawlctl.rules.outcomes import FAILURES, Outcome, Reason
from crawlctl.rules.urls import path_of
from crawlctl.store.database import Connection
from crawlctl.store.queries import links
from crawlctl.store.queries.links import Anchor, Detour, Hop, LinkingPage, Place

# Failures that are the crawler's, or are meant for crawlers: a visitor may well get the page.
_INCONCLUSIVE = (
    Reason.BOT_CHALLENGE,
    Reason.LOGIN_REQUIRED,
    Reason.RATE_LIMITED,
    Reason.PROXY,
    Reason.BODY_TOO_LARGE,
    Reason.HEADERS_TOO_LARGE,
    Reason.UNREADABLE,
)
# These refuse who asks, or how, and do not say that the page is gone.
_TURNED_AWAY = (
    401, 402, 403, 405, 406, 407, 412, 415, 417, 418, 421, 425, 426, 428, 431, 451, 505, 999,
)  # fmt: skip
# Cloudflare's script turns the first into a mailto: link, and the second is a trap for robots.
_NOT_FOR_FOLLOWING = ("/cdn-cgi/l/email-protection", "/cdn-cgi/content")
_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|ico|bmp)\Z", re.IGNORECASE)

Kind = Literal["link", "image", "asset"]


class Verdict(Enum):
    BROKEN = auto()
    UNCHECKED = auto()
    REDIRECTED = auto()
    SOFT_404 = auto()


class Link(NamedTuple):
    chain: list[Hop]  # the URL, and then those that it redirects through
    kind: Kind
    named_by: str | None  # "seed" or "robots.txt"
    pages: int  # that link to it
    sources: list[Anchor]  # the first of them


@dataclass(slots=True)
class _Target:
    id: int
    verdict: Verdict
    hops: int
    named_by: str | None
    is_image: bool = False
    pages: int = 0
    places: dict[Place, str] = field(default_factory=dict)  # with any text from the page's notes

    def add(self, place: Place, text: str) -> None:
        self.pages += 1
        if len(self.places) < MAX_EXAMPLES:
            self.places[place] = text


class FailingLinks:
    """Load it, show it each page, and then ask it."""

    def __init__(self) -> None:
        self._targets: dict[bytes, _Target] = {}
        self._declared: dict[bytes, _Target] = {}  # as canonical, or by hreflang

    async def load(
        self, connection: Connection, crawl_id: int, is_ignored: Callable[[str], bool]
    ) -> None:
        async with links.detours(connection, crawl_id) as detours:
            async for row in detours:
                if (verdict := _verdict(row)) and not is_ignored(row.url):
                    self._targets[row.key] = _Target(row.id, verdict, row.hops, row.named_by)

    def see(self, page: LinkingPage, keys: tuple[bytes, ...]) -> None:
        targets = self._targets
        if not (numbers := list(compress(count(), map(targets.__contains__, keys)))):
            return
        notes = page.parsed_notes() if page.has_roles else {}
        alts = dict(notes.get("images", ()))
        roles = {number: (role, alone) for number, role, alone in notes.get("declared", ())}
        for number in numbers:
            target = targets[key := keys[number]]
            role, is_only_declared = roles.get(number, ("", False))
            if role and target.verdict in (Verdict.BROKEN, Verdict.SOFT_404):
                declared = _Target(target.id, target.verdict, target.hops, None)
                self._declared.setdefault(key, declared).add((page.id, number), role)
            if not is_only_declared:
                target.is_image |= number in alts
                target.add((page.id, number), alts.get(number, ""))

    async def with_verdict(self, connection: Connection, verdict: Verdict) -> Listing[Link]:
        # The others are the middle of a redirect chain, or a guess at a sitemap.
        linked = (target for target in self._targets.values() if target.pages or target.named_by)
        return await _describe(connection, [t for t in linked if t.verdict is verdict])

    async def declared(self, connection: Connection) -> Listing[Link]:
        return await _describe(connection, list(self._declared.values()))


def _verdict(end: Detour) -> Verdict | None:
    if path_of(end.url) in _NOT_FOR_FOLLOWING:
        return None
    if end.kind == UrlKind.LINK_CHECK and (
        end.outcome == Outcome.DISALLOWED or end.status in _TURNED_AWAY
    ):
        return Verdict.UNCHECKED
    if end.reason == Reason.SOFT_404:
        # No server sees a route, so this is the only way in which one can be missing.
        return Verdict.BROKEN if HASH_ROUTE.search(end.url) else Verdict.SOFT_404
    if end.outcome not in FAILURES or end.reason == Reason.SPIDER_ERROR:
        return Verdict.REDIRECTED if end.hops else None
    # Its server is there, but kept answering 429 or 503 to other requests.
    never_asked = end.reason == Reason.ORIGIN_GIVEN_UP and end.outcome == Outcome.HTTP_ERROR
    return Verdict.UNCHECKED if never_asked or end.reason in _INCONCLUSIVE else Verdict.BROKEN


async def _describe(connection: Connection, targets: list[_Target]) -> Listing[Link]:
    worst = heapq.nsmallest(MAX_ROWS, targets, key=_rank)
    chains = await links.chains(connection, [target.id for target in worst])
    anchors = await links.anchors(connection, [place for t in worst for place in t.places])

    def link(target: _Target) -> Link:
        chain, places = chains[target.id], target.places.items()
        sources = [anchors[at]._replace(text=text or anchors[at].text) for at, text in places]
        return Link(chain, _kind(target, chain[0]), target.named_by, target.pages, sources)

    return listing(map(link, worst), len(targets))


def _kind(target: _Target, first: Hop) -> Kind:
    """An image that a style sheet loads is known only by its name."""
    if target.is_image or (first.kind != UrlKind.PAGE and _IMAGE.search(path_of(first.url))):
        return "image"
    return "asset" if first.kind == UrlKind.ASSET else "link"


def _rank(target: _Target) -> tuple[int, int, int]:
    hops = target.hops if target.verdict is Verdict.REDIRECTED else 0
    return -hops, -target.pages, target.id
