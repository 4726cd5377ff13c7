"""Reading one page's stored body, for the Python API."""

from typing import get_args

from crawlctl.client import explaining
from crawlctl.reading.content.options import Form
from crawlctl.reading.content.source import source_hash
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.pool.pool import Pool
from crawlctl.results.stored_page import content_of
from crawlctl.rules.errors import UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow


async def body(database: Database, crawl: CrawlRow, url: str) -> bytes | None:
    row = await _find(database, crawl, url)
    return await _load(database, crawl, row.body_hash)


async def main_content(
    database: Database, pool: Pool, crawl: CrawlRow, url: str, form: Form
) -> str | None:
    if form not in (forms := get_args(Form)):
        raise UsageError(f"{form!r} is not a form of content; choose from {', '.join(forms)}.")
    row = await _find(database, crawl, url)
    stored = await _load(database, crawl, source_hash(row))
    try:
        found = None if stored is None else await content_of(pool, row, stored, form)
    except UnreadableDocument:
        return None
    return None if found is None else found.content


async def _find(database: Database, crawl: CrawlRow, typed: str) -> PageRow:
    if crawl.options.keep != "body":
        raise UsageError(f"{crawl.name} kept no bodies; crawl again with --keep body.")
    url, row = await explaining.find(database, crawl, typed)
    if row is None:
        raise UsageError(f"{url} is not in {crawl.name}; `crawlctl why` says why.")
    return row


async def _load(database: Database, crawl: CrawlRow, sha256: bytes | None) -> bytes | None:
    return await bodies.load_one(database, crawl.id, sha256) if sha256 else None
