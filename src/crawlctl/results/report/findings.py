"""All that the report says, read from one snapshot."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from crawlctl.results.report.links import Link, Verdict, read_links
from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS, Listing, listing
from crawlctl.rules.errors import CrawlNotFound
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Database
from crawlctl.store.expressions import LEFT_OUT
from crawlctl.store.queries import audit
from crawlctl.store.queries.pages import snapshot
from crawlctl.store.records import CrawlRow

MAX_SLOWEST = 100
PROGRESS_STEPS = 200

Counted = TypeVar("Counted", audit.Duplicates, audit.UntitledPage)


@dataclass(frozen=True)
class Findings:
    """A page is a URL of the site itself that was fetched: no asset, sitemap or checked link."""

    name: str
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
    left_out_reasons: dict[Reason, int]
    pages_by_depth: dict[int, int]
    pages_by_response_ms: dict[int, int]
    pages_by_second: dict[float, int]
    broken: Listing[Link]
    unchecked: Listing[Link]
    redirects: Listing[Link]
    same_body: Listing[audit.Duplicates]
    untitled: Listing[audit.UntitledPage] | None  # None when the crawl kept no titles
    same_title: Listing[audit.Duplicates] | None
    slowest: Listing[audit.SlowPage]
    left_out: Listing[audit.LeftOutUrl]

    @property
    def pages(self) -> int:
        return sum(self.pages_by_depth.values())

    def response_ms(self, percentile: int) -> int | None:
        left = self.pages * percentile / 100
        for ms, pages in sorted(self.pages_by_response_ms.items()):
            if (left := left - pages) <= 0:
                return ms
        return None

    def summary(self) -> dict[str, Any]:
        """The fields of `crawlctl report NAME --json`."""
        return {
            "name": self.name,
            "state": self.state,
            "stop_reason": self.stop_reason,
            "pages": self.pages,
            "counts": self.counts,
            "broken_links": self.broken.total,
            "unchecked_links": self.unchecked.total,
            "redirects": self.redirects.total,
            "duplicate_pages": self.same_body.total,
            "missing_titles": self.untitled.total if self.untitled else None,
            "duplicate_titles": self.same_title.total if self.same_title else None,
            "median_ms": self.response_ms(50),
            "p95_ms": self.response_ms(95),
        }


async def read_findings(database: Database, crawl: CrawlRow) -> Findings:
    async with snapshot(database) as connection:
        at = connection, crawl.id
        if (now := await audit.overview(*at)) is None:
            raise CrawlNotFound(f"{crawl.name} is being deleted, so there is nothing to report.")
        groups = await audit.outcomes(*at)
        counts = dict.fromkeys(map(str, Outcome), 0)
        reasons: Counter[Reason] = Counter()
        for row in groups:
            counts[row.outcome] += row.urls
            if row.outcome in LEFT_OUT:
                reasons[Reason(row.reason)] += row.urls
        links = await read_links(*at)
        slowest = await audit.slowest(*at, MAX_SLOWEST)
        untitled = same_title = None
        if crawl.options.keep != "status":
            untitled = _counted(await audit.untitled(*at, MAX_ROWS))
            same_title = _counted(await audit.same_title(*at, MAX_ROWS, MAX_EXAMPLES))
        return Findings(
            name=crawl.name,
            **now._asdict(),
            checked_links=crawl.options.check_links or crawl.options.any_host,
            checked_assets=crawl.options.assets,
            bytes=sum(row.bytes for row in groups),
            counts=counts,
            left_out_reasons=dict(reasons.most_common()),
            pages_by_depth=await audit.pages_by_depth(*at),
            pages_by_response_ms=await audit.pages_by_response_ms(*at),
            pages_by_second=await audit.pages_by_second(*at, PROGRESS_STEPS),
            broken=links[Verdict.BROKEN],
            unchecked=links[Verdict.UNCHECKED],
            redirects=links[Verdict.REDIRECTED],
            same_body=_counted(await audit.same_body(*at, MAX_ROWS, MAX_EXAMPLES)),
            untitled=untitled,
            same_title=same_title,
            slowest=listing(slowest, len(slowest)),
            left_out=listing(await audit.left_out(*at, MAX_ROWS), reasons.total()),
        )


def _counted(rows: list[Counted]) -> Listing[Counted]:
    return listing(rows, rows[0].total if rows else 0)
