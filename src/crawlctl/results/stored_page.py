"""One stored page, for `show`."""

from typing import Any

from crawlctl.reading.content import Form, decode, main_content, source_hash
from crawlctl.results.export_request import require_bodies
from crawlctl.rules.errors import UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.records import CrawlRow


async def stored_body(database: Database, crawl: CrawlRow, url: str, row: Any) -> bytes:
    """`row` is the URL's row of store.pages, or None. Raises if there is no body to show."""
    require_bodies(crawl)
    if row and (sha256 := source_hash(row)):
        async with database.connection() as connection:
            if (body := (await bodies.load(connection, [sha256])).get(sha256)) is not None:
                return body
    state = f"has no stored content ({row.reason or row.outcome})" if row else "is not in the crawl"
    raise UsageError(f"{url} {state}; `crawlctl why {crawl.name} URL` explains it.")


def content_of(row: Any, body: bytes, form: Form) -> str | None:
    """A page's main content, or any other text whole. None if it is not text."""
    if (source := decode(row, body)) is None:
        return None
    return main_content(source.text, row.final_url, form) if source.is_html else source.text
