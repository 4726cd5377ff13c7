"""Links that do not lead straight to a page, and the pages that hold them."""

import heapq
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import FAILURES, Outcome, Reason
from crawlctl.store.database import Connection
from crawlctl.store.queries import links
from crawlctl.store.queries.links import Anchor, Detour, Hop, Place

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
_TURNED_AWAY = (401, 403, 451, 999)


class Verdict(Enum):
    BROKEN = auto()
    UNCHECKED = auto()
    REDIRECTED = auto()


class Link(NamedTuple):
    chain: list[Hop]  # the URL, and then those that it redirects through
    named_by: str | None  # "seed" or "robots.txt"
    pages: int  # that link to it
    sources: list[Anchor]  # the first of them


@dataclass(slots=True)
class _Target:
    id: int
    verdict: Verdict
    hops: int
    named_by: str | None
    pages: int = 0
    places: list[Place] = field(default_factory=list)


async def read_links(connection: Connection, crawl_id: int) -> dict[Verdict, Listing[Link]]:
    async with links.detours(connection, crawl_id) as detours:
        targets = {
            row.key: _Target(row.id, verdict, row.hops, row.named_by)
            async for row in detours
            if (verdict := _verdict(row))
        }
    if targets:
        await _find_sources(connection, crawl_id, targets)
    # The others are the middle of a redirect chain, or a guess at a sitemap.
    linked = [target for target in targets.values() if target.pages or target.named_by]
    return {
        verdict: await _describe(connection, [t for t in linked if t.verdict is verdict])
        for verdict in Verdict
    }


def _verdict(end: Detour) -> Verdict | None:
    if end.kind == UrlKind.LINK_CHECK and (
        end.outcome == Outcome.DISALLOWED or end.status in _TURNED_AWAY
    ):
        return Verdict.UNCHECKED
    if end.outcome not in FAILURES or end.reason == Reason.SPIDER_ERROR:
        return Verdict.REDIRECTED if end.hops else None
    # Its server is there, but kept answering 429 or 503 to other requests.
    never_asked = end.reason == Reason.ORIGIN_GIVEN_UP and end.outcome == Outcome.HTTP_ERROR
    return Verdict.UNCHECKED if never_asked or end.reason in _INCONCLUSIVE else Verdict.BROKEN


async def _find_sources(
    connection: Connection, crawl_id: int, targets: dict[bytes, _Target]
) -> None:
    async for page_id, keys in links.keys_by_page(connection, crawl_id):
        if targets.keys().isdisjoint(keys):
            continue
        for number, key in enumerate(keys):
            if target := targets.get(key):
                target.pages += 1
                if target.pages <= MAX_EXAMPLES:
                    target.places.append((page_id, number))


async def _describe(connection: Connection, targets: list[_Target]) -> Listing[Link]:
    worst = heapq.nsmallest(MAX_ROWS, targets, key=_rank)
    chains = await links.chains(connection, [target.id for target in worst])
    anchors = await links.anchors(connection, [place for t in worst for place in t.places])
    found = (Link(chains[t.id], t.named_by, t.pages, [anchors[p] for p in t.places]) for t in worst)
    return listing(found, len(targets))


def _rank(target: _Target) -> tuple[int, int, int]:
    hops = target.hops if target.verdict is Verdict.REDIRECTED else 0
    return -hops, -target.pages, target.id
