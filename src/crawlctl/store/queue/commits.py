"""One transaction for a group of visits: results, attempts, bodies, items and URLs found."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import BodySwept, Database, Statement
from crawlctl.store.packs import Pack
from crawlctl.store.queue import (
    bodies,
    budgets,
    callbacks,
    claims,
    cookies,
    discoveries,
    exchanges,
    fields,
    inbox,
    locks,
    reports,
    results,
    retries,
)
from crawlctl.store.queue.batches import numbering, refusing_repeat
from crawlctl.store.queue.claims import ClaimRequest, RetryRequest
from crawlctl.store.records import (
    CallbackCounts,
    Claim,
    CommitResult,
    DiscoveredUrl,
    Exchange,
    Hash,
    OriginReport,
    StoredLinks,
    Token,
    UrlRecord,
)

Request = ClaimRequest | RetryRequest | None


class CommitGroup(NamedTuple):
    """All that a batch has to tell the database."""

    number: int  # higher than that of the batch's last group
    visits: Sequence[tuple[UrlRecord, StoredLinks]] = ()
    discovered: Sequence[DiscoveredUrl] = ()  # with different keys
    unvisited: Sequence[Claim] = ()
    reports: Mapping[int, OriginReport] = {}  # by origin queue
    released: Mapping[int, float] = {}  # origin queues, and the seconds until each is due again
    cookies: Sequence[dict[str, Any]] = ()
    exchanges: Sequence[Exchange] = ()  # those of the visits' that may not be stored yet
    exchange_bodies: Mapping[Hash, bytes] = {}  # theirs, compressed
    received: Sequence[int] = ()  # rows of the inbox, whose URLs are among the discovered
    page_pack: Pack | None = None  # in the body store already, with the bodies that the visits lack
    exchange_pack: Pack | None = None  # the same, in place of `exchange_bodies`

    @property
    def records(self) -> list[UrlRecord]:
        return [record for record, _ in self.visits]

    @property
    def is_empty(self) -> bool:
        parts = self.visits, self.unvisited, self.reports, self.released, self.cookies
        return not (any(parts) or self.received)

    @property
    def queue_ids(self) -> set[int]:
        claimed = [*self.unvisited, *(record.claim for record in self.records)]
        return {claim.queue_id for claim in claimed}.union(self.reports, self.released)

    @property
    def refunds(self) -> int:
        """The pages that it gives back to the budget."""
        return sum(not record.charged for record in self.records) + sum(
            not claim.charged for claim in self.unvisited
        )


async def commit(
    database: Database, token: Token, options: CrawlOptions, group: CommitGroup, request: Request
) -> CommitResult:
    """Store the group, then claim more: the URLs that it found are there to be had at once.

    Raises StoredAlready, and changes nothing, if the group has been stored before.
    """
    while True:
        with suppress(BodySwept):
            return await _commit(database, token, options, group, request)


async def _commit(
    database: Database, token: Token, options: CrawlOptions, group: CommitGroup, request: Request
) -> CommitResult:
    crawl_id = token.crawl_id
    page_bodies = bodies.of_pages(group.records)
    loose = await bodies.store_ahead(database, token, {**group.exchange_bodies, **page_bodies})
    visited_origins = {origin_of(record.claim.url) for record in group.records}
    elsewhere = inbox.by_origin(group.discovered, but=visited_origins)
    if shared := _shared_part(token, group, request, elsewhere):
        await database.atomically(locks.sharing(*token), locks.WITHOUT_FLUSH, *shared)

    statements = [locks.sharing(*token)]
    if not group.is_empty:
        statements.append(numbering(token, group.number))
    statements += bodies.keeping(crawl_id, page_bodies, group.page_pack, loose)
    statements += _locking_sites(group, request)
    if elsewhere:
        statements.append(inbox.sending(token, elsewhere))
    statements += _storing(token, options, group)

    answers = {}
    if isinstance(request, ClaimRequest):
        if request.requeue_retries:
            statements.append(retries.requeuing(crawl_id, token.batch_id))
        answers["inbox"] = inbox.receiving(token)
    if request is not None:
        answers["claims"] = claims.claiming(token, request, group.refunds)
    answers["budget"] = budgets.reading(crawl_id)
    answers["cookies"] = cookies.reading_last_change(crawl_id)
    every = await database.atomically(*statements, *answers.values())
    rows = dict(zip(answers, every[len(statements) :], strict=True))
    return CommitResult(
        *claims.from_rows(rows.get("claims", [])),
        budgets.from_rows(rows["budget"]),
        rows["cookies"][0][0],
        inbox.from_rows(rows.get("inbox", [])),
    )


def _shared_part(
    token: Token, group: CommitGroup, request: Request, origins: Collection[str]
) -> list[Statement]:
    """What other batches must see, or would wait for. It commits ahead, and is safe to repeat."""
    statements = []
    if origins:
        statements.append(locks.adding_sites(token.crawl_id, origins))
    if group.exchanges:
        statements += bodies.keeping(token.crawl_id, group.exchange_bodies, group.exchange_pack)
        statements.append(exchanges.storing(token.crawl_id, group.exchanges))
    if isinstance(request, ClaimRequest) and request.max_pages is not None:
        statements.append(budgets.reserving(token, request.max_pages, request.most_urls))
    if group.cookies:
        statements += [
            refusing_repeat(token, group.number),  # another batch may have saved newer ones since
            cookies.locking(token.crawl_id),
            cookies.saving(token.crawl_id, group.cookies),
        ]
    return statements


def _locking_sites(group: CommitGroup, request: Request) -> list[Statement]:
    queue_ids = group.queue_ids
    if isinstance(request, ClaimRequest):
        queue_ids.update(request.prefetch)
    elif isinstance(request, RetryRequest) and not queue_ids:  # or else they are that URL's
        return [locks.locking_urls([request.url_id])]
    return [locks.locking_queues(queue_ids)] if queue_ids else []


def _storing(token: Token, options: CrawlOptions, group: CommitGroup) -> list[Statement]:
    crawl_id, records, statements = token.crawl_id, group.records, []
    if group.reports:
        statements.append(reports.storing(crawl_id, options, group.reports))
    if group.visits:
        statements.append(results.storing(token, group.visits))
    if calls := _calls(records):
        statements.append(callbacks.counting(crawl_id, calls))
    if options.extract:
        statements += fields.noting(crawl_id, records)
    statements += discoveries.storing(crawl_id, options, group.discovered, records)
    if group.received:
        statements.append(inbox.removing(group.received))
    if group.unvisited:
        statements.append(claims.giving_back(token, group.unvisited))
    if group.released:
        statements.append(claims.releasing(token, group.released))
    return statements


def _calls(records: Sequence[UrlRecord]) -> list[CallbackCounts]:
    return [
        CallbackCounts.of(record.claim.url, scraped)
        for record in records
        if (scraped := record.scraped) and scraped.callback
    ]
