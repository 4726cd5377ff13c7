"""Pages that answer conditional requests, and comparing the crawls of a site that changes."""

import asyncio
import hashlib

from crawlctl.reading.pool.pool import Pool
from crawlctl.results.diff import Comparison
from crawlctl.results.unread import UnreadPages
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, pages
from tests.support.crawling import Run
from tests.support.site import Reply


def with_etag(body, **headers):
    etag = f'"{hashlib.sha256(body.encode()).hexdigest()[:12]}"'

    def reply(hit):
        if hit.header("if-none-match") == etag:
            return Reply(304, headers={"ETag": etag, "Content-Length": None})
        return Reply(body=body, headers={"ETag": etag} | headers)

    return reply


def recrawl(stack, earlier, *urls, **options):
    return Run(stack.client.recrawl(earlier.name, *urls, **options))


def changes(stack, old, new, **options):
    """What `diff` says, by path, without the cost of starting a command."""

    async def compare():
        database = Database(stack.info.database_url)
        rows = [await crawls.by_name(database, crawl.name) for crawl in (old, new)]
        async with pages.snapshot(database) as connection, Pool() as pool:
            comparison = Comparison(connection, *rows, pool, UnreadPages(print), **options)
            found = [d async for d in comparison.differences()]
        await database.close()
        return {d.url[d.url.index("/", 8) :]: d.change for d in found}

    return asyncio.run(compare())
