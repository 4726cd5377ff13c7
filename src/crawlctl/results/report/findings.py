"""All that the report says, read from one snapshot."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from crawlctl.results.report.fragments import BrokenFragment, Fragments, ids_in_parts
from crawlctl.results.report.links import FailingLinks, Link, Verdict
from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.results.report.near_duplicates import read_near_duplicates
from crawlctl.results.report.orphans import Orphans
from crawlctl.results.warnings.rules import read_warnings
from crawlctl.results.warnings.warning import CrawlWarning
from crawlctl.rules.admission import identity_of
from crawlctl.rules.errors import CrawlNotFound
from crawlctl.rules.options import CrawlOptions, Edition
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import LEFT_OUT
from crawlctl.store.queries import audit, links, page_audit, targets
from crawlctl.store.queries.page_audit import Duplicates, FaultyPage, UnlabelledPage
from crawlctl.store.queries.pages import snapshot
from crawlctl.store.queries.targets import KnownUrl
from crawlctl.store.records import CrawlRow

MAX_SLOWEST = 100
PROGRESS_STEPS = 200

Counted = TypeVar("Counted", Duplicates, UnlabelledPage, FaultyPage)
IsIgnored = Callable[[str], bool]


@dataclass(frozen=True)
class Findings:
    """A page is a URL of the site itself that was fetched: no asset, sitemap or checked link.

    A listing is None if the crawl did not record what it takes.
    """

    name: str
    is_kept: bool  # the crawl outlasts the report
    folder_origin: str | None
    state: str
    stop_reason: str | None
    first_seed: str
    seeds: int
    created_at: datetime
    as_of: datetime
    seconds: float
    checked_links: bool
    checked_assets: bool
    bytes: int
    counts: dict[str, int]
    warnings: list[CrawlWarning]
    left_out_reasons: dict[Reason, int]
    pages_by_depth: dict[int, int]
    pages_by_response_ms: dict[int, int]
    pages_by_second: dict[float, int]
    slowest: Listing[audit.SlowPage]
    left_out: Listing[audit.LeftOutUrl]
    broken: Listing[Link]
    unchecked: Listing[Link]
    redirects: Listing[Link]
    same_body: Listing[Duplicates]
    soft_404s: Listing[Link] | None = None
    fragments: Listing[BrokenFragment] | None = None
    declared: Listing[Link] | None = None
    orphans: Listing[KnownUrl] | None = None
    alike: Listing[Duplicates] | None = None
    untitled: Listing[UnlabelledPage] | None = None
    same_title: Listing[Duplicates] | None = None
    no_description: Listing[UnlabelledPage] | None = None
    same_description: Listing[Duplicates] | None = None
    no_heading: Listing[UnlabelledPage] | None = None
    same_heading: Listing[Duplicates] | None = None
    without_alt: Listing[FaultyPage] | None = None
    mixed_content: Listing[FaultyPage] | None = None

    @property
    def pages(self) -> int:
        return sum(self.pages_by_depth.values())

    @property
    def is_incomplete(self) -> bool:
        return bool(self.warnings) or self.state == State.RUNNING

    def response_ms(self, percentile: int) -> int | None:
        left = self.pages * percentile / 100
        for ms, pages in sorted(self.pages_by_response_ms.items()):
            if (left := left - pages) <= 0:
                return ms
        return None


async def read_findings(
    database: Database,
    crawl: CrawlRow,
    *,
    is_kept: bool = True,
    is_ignored: IsIgnored = lambda url: False,
) -> Findings:
    options = crawl.options
    # Links keep this process busy, and the rest keeps PostgreSQL so. They are read side by side.
    async with snapshot(database) as connection, snapshot(database, like=connection) as second:
        if (now := await audit.overview(connection, crawl.id)) is None:
            raise CrawlNotFound(f"{crawl.name} is being deleted, so there is nothing to report.")
        of_pages = asyncio.create_task(_of_pages(second, crawl))
        try:
            found = await _of_links(connection, crawl, is_ignored) | await _of_crawl(
                connection, crawl
            )
            found |= await of_pages
        finally:
            of_pages.cancel()
            await asyncio.gather(of_pages, return_exceptions=True)
        return Findings(
            name=crawl.name,
            is_kept=is_kept,
            folder_origin=options.folder_origin,
            checked_links=options.check_links or options.any_host,
            checked_assets=options.takes_assets,
            warnings=await read_warnings(connection, crawl, is_kept=is_kept),
            **now._asdict(),
            **found,
        )


async def _of_crawl(connection: Connection, crawl: CrawlRow) -> dict[str, Any]:
    at = connection, crawl.id
    groups = await audit.outcomes(*at)
    counts = dict.fromkeys(map(str, Outcome), 0)
    reasons: Counter[Reason] = Counter()
    for row in groups:
        counts[row.outcome] += row.urls
        if row.outcome in LEFT_OUT:
            reasons[Reason(row.reason)] += row.urls
    slowest = await audit.slowest(*at, MAX_SLOWEST)
    return {
        "bytes": sum(row.bytes for row in groups),
        "counts": counts,
        "left_out_reasons": dict(reasons.most_common()),
        "pages_by_depth": await audit.pages_by_depth(*at),
        "pages_by_response_ms": await audit.pages_by_response_ms(*at),
        "pages_by_second": await audit.pages_by_second(*at, PROGRESS_STEPS),
        "slowest": listing(slowest, len(slowest)),
        "left_out": listing(await audit.left_out(*at, MAX_ROWS), reasons.total()),
    }


def _is_audited(options: CrawlOptions) -> bool:
    return options.edition >= Edition.WHOLE_SITE and options.keep != "status"


async def _of_links(
    connection: Connection, crawl: CrawlRow, is_ignored: IsIgnored
) -> dict[str, Any]:
    """The pages' links are the bulk of what is read, so all who need them share one reading."""
    at = connection, crawl.id
    aliases = await targets.aliases(*at)
    failing, orphans = FailingLinks(), Orphans(aliases)
    fragments = Fragments(aliases, identity_of(crawl.options))
    await failing.load(*at, is_ignored)
    if not crawl.options.spider:  # whose Follows stand in place of the pages' links
        await orphans.load(*at)
    is_first_reading = True
    async for ids in ids_in_parts(*at):
        async with links.linking_pages(*at) as pages:
            async for page in pages:
                if page.notes:
                    fragments.see(page, ids)
                if is_first_reading:
                    keys = page.link_keys()
                    failing.see(page, keys)
                    orphans.see(page, keys)
        is_first_reading = False
    found: dict[str, Any] = {
        "broken": await failing.with_verdict(connection, Verdict.BROKEN),
        "unchecked": await failing.with_verdict(connection, Verdict.UNCHECKED),
        "redirects": await failing.with_verdict(connection, Verdict.REDIRECTED),
        "orphans": await orphans.found(*at),
    }
    if crawl.options.edition >= Edition.WHOLE_SITE:
        found["soft_404s"] = await failing.with_verdict(connection, Verdict.SOFT_404)
    if _is_audited(crawl.options) and not crawl.options.spider:
        found["fragments"] = await fragments.broken(*at, is_ignored)
        found["declared"] = await failing.declared(connection)
    return found


async def _of_pages(connection: Connection, crawl: CrawlRow) -> dict[str, Any]:
    at = connection, crawl.id

    async def without(label: page_audit.Label) -> Listing[UnlabelledPage]:
        return _counted(await page_audit.without(*at, label, MAX_ROWS))

    async def same(label: page_audit.Label) -> Listing[Duplicates]:
        return _counted(await page_audit.same(*at, label, MAX_ROWS, MAX_EXAMPLES))

    same_body = await page_audit.same_body(*at, MAX_ROWS, MAX_EXAMPLES)
    found: dict[str, Any] = {"same_body": _counted(same_body)}
    if crawl.options.keep != "status":
        found |= {"untitled": await without("title"), "same_title": await same("title")}
    if _is_audited(crawl.options):
        found |= {
            "no_description": await without("description"),
            "same_description": await same("description"),
            "no_heading": await without("heading"),
            "same_heading": await same("heading"),
            "without_alt": _counted(await page_audit.faulty(*at, "without_alt", MAX_ROWS)),
            "mixed_content": _counted(await page_audit.faulty(*at, "mixed_content", MAX_ROWS)),
            "alike": await read_near_duplicates(*at),
        }
    return found


def _counted(rows: list[Counted]) -> Listing[Counted]:
    return listing(rows, rows[0].total if rows else 0)
