"""Reading one page's stored body, for the Python API."""

import asyncio
from typing import Any, get_args

from crawlctl.client import explaining
from crawlctl.reading import content
from crawlctl.rules.errors import UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.records import CrawlRow


async def body(database: Database, crawl: CrawlRow, url: str) -> bytes | None:
    row = await _find(database, crawl, url)
    return await _load(database, bytes.fromhex(row.sha256) if row.has_body else None)


async def main_content(
    database: Database, crawl: CrawlRow, url: str, form: content.Form
) -> str | None:
    if form not in (forms := get_args(content.Form)):
        raise UsageError(f"{form!r} is not a form of content; choose from {', '.join(forms)}.")
    row = await _find(database, crawl, url)
    stored = await _load(database, content.source_hash(row))
    if stored is None or (source := content.decode(row, stored)) is None:
        return None
    if not source.is_html:
        return source.text
    return await asyncio.to_thread(content.main_content, source.text, row.final_url, form)


async def _find(database: Database, crawl: CrawlRow, typed: str) -> Any:
    if crawl.options.keep != "body":
        raise UsageError(f"{crawl.name} kept no bodies; crawl again with --keep body.")
    url, row = await explaining.find(database, crawl, typed)
    if row is None:
        raise UsageError(f"{url} is not in {crawl.name}; `crawlctl why` says why.")
    return row


async def _load(database: Database, sha256: bytes | None) -> bytes | None:
    if sha256 is None:
        return None
    async with database.connection() as connection:
        return (await bodies.load(connection, [sha256])).get(sha256)
