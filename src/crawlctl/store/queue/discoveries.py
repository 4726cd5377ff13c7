"""All that storing discovered URLs takes, in its order."""

from collections.abc import Sequence

from crawlctl.rules.options import CrawlOptions
from crawlctl.store.database import Connection, Statement
from crawlctl.store.queue import assets, frontier, inbox, takeovers, twins
from crawlctl.store.records import DiscoveredUrl, UrlRecord


def storing(
    crawl_id: int,
    options: CrawlOptions,
    urls: Sequence[DiscoveredUrl],
    records: Sequence[UrlRecord] = (),
) -> list[Statement]:
    """`urls` have different keys. `records` are those that this transaction has just stored.

    Each statement leaves out the origins that `inbox.sending` has sent on in this transaction.
    """
    statements = []
    if options.spider and (urls or records):
        unfollowed = [record.claim.id for record in records if record.claim.request is None]
        statements.append(takeovers.taking_over(crawl_id, urls, unfollowed))
    if options.offsite_assets and options.check_links and (urls or records):
        statements.append(assets.taking_over(crawl_id, urls, records))
    if urls:
        statements.append(frontier.adding(crawl_id, urls, options.max_query_variants))
        statements += twins.pairing(crawl_id, urls)
    return statements


async def empty_inbox(connection: Connection, crawl_id: int, options: CrawlOptions) -> None:
    """Store what waits for any batch. Needs the crawl alone."""
    while urls := (await inbox.take_oldest(connection, crawl_id)).urls:
        for statement in storing(crawl_id, options, urls):
            await connection.execute(*statement)
