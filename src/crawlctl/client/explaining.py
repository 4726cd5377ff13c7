"""Why a URL is where it is: for `why` and `failed`."""

import json
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from crawlctl.results.pages import Page, posted_body
from crawlctl.rules.admission import Candidate, UrlKind, identity_of, refusal
from crawlctl.rules.fragments import HASH_ROUTE, split_id
from crawlctl.rules.outcomes import FAILURES, Outcome, Reason
from crawlctl.rules.requests import callback_of
from crawlctl.rules.robots import Robots
from crawlctl.rules.scope import Scope, is_in_folder, twin_url
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.urls import (
    origin_of,
    parse_typed,
    resolve,
    route_of,
    target_of,
    without_fragment,
)
from crawlctl.store.database import Database
from crawlctl.store.politeness import robots
from crawlctl.store.queries import pages, progress, seeds, spiders, targets
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.queries.spiders import SpiderOutput
from crawlctl.store.records import CrawlRow
from crawlctl.store.schema.tables import UrlState


@dataclass(frozen=True)
class Attempt:
    number: int
    started_at: datetime
    elapsed_ms: int
    status: int | None
    outcome: str
    reason: str | None
    detail: str | None


@dataclass(frozen=True)
class Scraping:
    """What a spider or --each made of a page."""

    method: str = "GET"
    post: str | None = None  # the body
    callback: str | None = None
    data: dict[str, Any] | None = None
    items: int = 0
    traceback: str | None = None
    printed: str | None = None


@dataclass(frozen=True)
class Explanation:
    url: str  # the normal form
    explanation: str
    page: Page | None  # None if the crawl never came across it
    path: list[str]  # the links from a seed to it
    attempts: list[Attempt]
    scraping: Scraping = Scraping()


DeadLetter = tuple[Page, list[Attempt], Scraping]


async def find(database: Database, crawl: CrawlRow, typed: str) -> tuple[str, PageRow | None]:
    """A URL's normal form, and its row or None. It may lack its scheme, or be a path or a route."""
    typed, identity = typed.strip(), identity_of(crawl.options)
    seed = await seeds.first(database, crawl.id)
    if is_path := typed.startswith(("/", "#/", "#!")) and not typed.startswith("//"):
        spellings = [resolve(typed, seed) or seed]
    else:
        spellings = [parse_typed(typed)]
        if not typed.lower().startswith(("http:", "https:")):
            spellings.insert(seed.startswith("https:"), parse_typed(f"http://{typed.lstrip('/')}"))
    urls = [identity.normalize(spelling) for spelling in spellings]
    for url in urls:
        row = await pages.by_key(database, crawl.id, identity.key(url))
        # A path alone names no host, so it stands for whichever spelling was crawled.
        if is_path and (row is None or row.reason == Reason.WWW_TWIN):
            row = await pages.by_key(database, crawl.id, identity.key(twin_url(url))) or row
        if row:
            return row.url, row
    for url in filter(route_of, urls):
        if row := await _stored_for_route(database, crawl, url):
            return row.url, row
    for url in urls if crawl.options.spider else ():
        if row := await pages.post_to(database, crawl.id, identity.key(url)):
            return row.url, row
    return urls[0], None


async def _stored_for_route(database: Database, crawl: CrawlRow, url: str) -> PageRow | None:
    """The page whose heading its `?id=` names, or else the bare URL if that is no page."""
    key = identity_of(crawl.options).key
    page, anchor = split_id(url)
    row = await pages.by_key(database, crawl.id, key(page)) if anchor else None
    if row and not anchor.isdigit() and await targets.has_id(database, row.id, unquote(anchor)):
        return row
    row = await pages.by_key(database, crawl.id, key(without_fragment(url)))
    return row if row and row.kind != UrlKind.PAGE else None


def dropped_route(crawl: CrawlRow, typed: str) -> str | None:
    """A sentence, if the answer is about another page than the one that the user means."""
    if crawl.options.hash_routes or not HASH_ROUTE.match(route_of(typed)):
        return None
    return f"{crawl.name} ran without --hash-routes, so this is the page without its route."


async def find_failure(
    database: Database, crawl: CrawlRow, typed: str
) -> tuple[str, PageRow | None]:
    """Like `find`, but a failed POST to the URL goes before a GET of it that did not fail."""
    url, row = await find(database, crawl, typed)
    if crawl.options.spider and row and row.outcome not in FAILURES:
        post = await pages.post_to(database, crawl.id, identity_of(crawl.options).key(url))
        if post and post.outcome in FAILURES:
            return url, post
    return url, row


async def explain(database: Database, crawl: CrawlRow, typed: str) -> Explanation:
    url, row = await find(database, crawl, typed)
    if row is None:
        return Explanation(url, await _why_unknown(database, crawl, url), None, [], [])
    attempts = await _attempts(database, [row.id])
    path = await pages.path_to(database, row.id)
    (scraping,) = await _scrapings(database, crawl, [row])
    page = Page.from_row(row)
    why = " ".join(filter(None, (dropped_route(crawl, typed), _why_known(crawl, row))))
    return Explanation(url, why, page, path, attempts[row.id], scraping)


async def dead_letters(database: Database, crawl: CrawlRow) -> AsyncIterator[DeadLetter]:
    after = None
    while rows := await pages.ended(database, crawl.id, FAILURES, after, dead_letters=True):
        after = rows[-1].seq
        attempts = await _attempts(database, [row.id for row in rows])
        for row, scraping in zip(rows, await _scrapings(database, crawl, rows), strict=True):
            yield Page.from_row(row), attempts[row.id], scraping


async def _scrapings(
    database: Database, crawl: CrawlRow, rows: Sequence[PageRow]
) -> list[Scraping]:
    outputs = await spiders.outputs(database, [row.id for row in rows])
    return [_scraping(crawl, row, outputs.get(row.id)) for row in rows]


def _scraping(crawl: CrawlRow, row: PageRow, output: SpiderOutput | None) -> Scraping:
    post, data = posted_body(row.request), (row.request or {}).get("data")
    has_callback = crawl.options.spider and row.kind == UrlKind.PAGE
    return Scraping(
        method="GET" if post is None else "POST",
        post=post,
        callback=callback_of(row.request) if has_callback else None,
        data=json.loads(data) if data else None,
        items=row.item_count,
        traceback=output.traceback if output else None,
        printed=output.printed if output else None,
    )


async def _attempts(database: Database, url_ids: Sequence[int]) -> dict[int, list[Attempt]]:
    attempts = defaultdict(list)
    for row in await pages.attempts_of(database, url_ids):
        attempts[row.url_id].append(Attempt(*row[1:]))
    return attempts


def _why_known(crawl: CrawlRow, row: PageRow) -> str:
    match row.outcome:
        case Outcome.FETCHED:
            note = f": {Reason(row.reason).meaning}" if row.reason else ""
            return f"It was fetched, with status {row.status}{note}."
        case Outcome.REDIRECTED:
            return f"It redirects, with status {row.status}, and ends at {row.final_url}"
        case Outcome.SKIPPED:
            return f"It was left out. {row.detail}"
        case Outcome.DISALLOWED:
            return f"It was never requested. {row.detail}"
        case Outcome.PENDING:
            return _why_pending(crawl, row)
    if row.reason == Reason.SPIDER_ERROR and crawl.options.spider:
        mend = f"`crawlctl parse {crawl.name} --spider FILE` runs a mended one, with no request."
        return f"It was fetched, but the spider failed on it. {row.detail} {mend}"
    if row.dead_letter:
        return f"It is a dead letter. {row.detail} `crawlctl retry {crawl.name}` tries again."
    return f"It failed, and asking again would not help. {row.detail}"


def _why_pending(crawl: CrawlRow, row: PageRow) -> str:
    if crawl.state is not State.RUNNING:
        cause = crawl.stop_reason if crawl.state is State.FINISHED else crawl.state
        return f"It is pending: the crawl stopped ({cause}) before it was done with it."
    if row.state == UrlState.RETRYING:
        return f"It waits to be tried again. {row.detail}"
    where = (
        "A worker has claimed it" if row.state == UrlState.ACTIVE else "It waits in the frontier"
    )
    return f"{where}; `crawlctl status {crawl.name}` says what sets the pace."


async def _why_unknown(database: Database, crawl: CrawlRow, url: str) -> str:
    options = crawl.options
    so_far = "" if crawl.stop_reason is StopReason.EXHAUSTED else " so far"
    sentence = f"No crawled page links to it{so_far}."
    would = "If one did,"
    if options.spider:
        sentence, would = f"The spider has not followed it{so_far}.", "If it did,"
    spider = await spiders.of_crawl(database, crawl.id)
    scope = Scope(options, await seeds.scope_of(database, crawl), spider)
    if twin := await pages.by_key(database, crawl.id, identity_of(options).key(twin_url(url))):
        sentence += f" {twin.url} is in the crawl."
    if options.hash_routes and not route_of(url):
        routed = f"{without_fragment(await seeds.first(database, crawl.id))}#{target_of(url)}"
        if route := await pages.by_key(database, crawl.id, identity_of(options).key(routed)):
            sentence += f" {route.url} is in the crawl."
    folders = await progress.moved_folders(database, crawl.id) if options.same_path else []
    folder = next((folder for folder in folders if is_in_folder(url, folder)), None)
    found = Candidate(url, UrlKind.PAGE, min(1, options.max_depth), folder=folder)
    if refused := refusal(found, options, scope, time.gmtime().tm_year):
        return f"{sentence} {would} it would be left out. {refused.detail}"
    text = None if options.ignore_robots else await robots.latest(database, origin_of(url))
    if text and (denial := Robots(text, options.user_agent).denial(url)):
        return f"{sentence} {would} robots.txt would forbid it, at {denial}"
    return sentence
