"""What the rules for warnings look at. Reading it takes no longer for a larger crawl."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from crawlctl.rules.outcomes import Outcome, Reason, Sign
from crawlctl.store.queries import lacking, lacking_assets, progress, seeds
from crawlctl.store.queries.lacking import Beginning, Lack, Redirect, Signed, Source
from crawlctl.store.queries.lacking_assets import Assets
from crawlctl.store.queries.progress import SeedProblem
from crawlctl.store.records import CrawlRow
from crawlctl.store.schema.tables import UrlState


class Found(NamedTuple):
    urls: int
    example: str | None
    has_seed: bool = False

    def plus(self, other: "Found") -> "Found":
        example = self.example or other.example
        return Found(self.urls + other.urls, example, self.has_seed or other.has_seed)


NOTHING = Found(0, None)


@dataclass(frozen=True)
class Evidence:
    crawl: CrawlRow
    reasons: Counter[str]  # of all the URLs that have ended, on whatever site
    redirected: int
    pending: Found
    pages: int  # fetched, of its own sites
    items: int
    seeds: Found
    seed_problems: list[SeedProblem]
    examples: dict[str, str]  # by the reason for leaving them out
    beginning: Beginning
    lacks: list[Lack]
    redirects: list[Redirect]
    signs: dict[Sign, Signed]
    details: dict[Sign, list[str]]  # of pages with each sign that the browser has found
    filled_fields: dict[str, str]
    offsite_assets: Assets
    missing_assets: Assets

    def lacking(self, is_meant: Callable[[Lack], bool]) -> Found:
        sampled: Counter[str] = Counter()
        for lack in self.lacks:
            sampled[lack.reason] += lack.urls
        found = NOTHING
        for lack in filter(is_meant, self.lacks):
            urls = _estimate(lack.urls, sampled[lack.reason], self.reasons[lack.reason])
            found = found.plus(Found(urls, lack.example, lack.has_seed))
        return found

    def with_reason(self, reason: Reason) -> Found:
        return self.lacking(lambda lack: lack.reason == reason)

    def redirecting(self, among: list[Redirect], example: str | None = None) -> Found:
        if not among:
            return NOTHING
        urls = _estimate(len(among), len(self.redirects), self.redirected)
        return Found(urls, example or among[0].url, any(each.is_seed for each in among))

    def with_sign(self, sign: Sign) -> Found:
        signed = self.signs.get(sign)
        return Found(signed.pages, signed.example, bool(signed.has_seed)) if signed else NOTHING


async def read_evidence(source: Source, crawl: CrawlRow) -> Evidence:
    at = source, crawl.id
    outcomes: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    groups = await progress.counts(*at)
    for group in groups:
        outcomes[group.outcome] += group.urls
        if group.reason and group.state == UrlState.DONE:
            reasons[group.reason] += group.urls
    beginning = await lacking.beginning(*at)
    is_seen_whole = beginning.urls < progress.SAMPLE
    fetched = outcomes[Outcome.FETCHED] - reasons[Reason.LINK_CHECKED]
    pending, redirected = outcomes[Outcome.PENDING], outcomes[Outcome.REDIRECTED]
    options = crawl.options
    possible = Sign.IN_MARKUP | Sign.IN_BROWSER if options.render else Sign.IN_MARKUP
    signs = {sign: await lacking.with_sign(*at, sign, possible) for sign in possible}
    is_archive = options.is_archive
    stays_home, no_assets = is_archive and not options.offsite_assets, Assets(0, None, None)
    return Evidence(
        crawl=crawl,
        reasons=reasons,
        redirected=redirected,
        pending=Found(pending, await lacking.first_pending(*at)),
        pages=(beginning.pages if is_seen_whole else fetched) + reasons[Reason.SPIDER_ERROR],
        items=sum(group.item_count for group in groups),
        seeds=Found(await seeds.count(*at), await seeds.first(*at)),
        seed_problems=await progress.seed_problems(*at),
        examples=await progress.left_out_examples(*at),
        beginning=beginning,
        lacks=await lacking.by_reason(*at, list(reasons)) if reasons else [],
        redirects=await lacking.redirects(*at) if redirected else [],
        signs=signs,
        details={
            sign: await lacking.details_with_sign(*at, sign, possible)
            for sign, signed in signs.items()
            if signed.pages and sign in Sign.IN_BROWSER
        },
        filled_fields=await lacking.filled_fields(*at) if options.extract else {},
        offsite_assets=await lacking_assets.offsite(*at) if stays_home else no_assets,
        missing_assets=await lacking_assets.missing(*at) if is_archive else no_assets,
    )


def _estimate(found: int, sampled: int, total: int) -> int:
    """Exact unless the sample was full."""
    return found if sampled < lacking.SAMPLE else round(found * total / sampled)
