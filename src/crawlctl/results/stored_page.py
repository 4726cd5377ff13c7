"""One stored page, for `show`."""

from crawlctl.reading.content.options import Form
from crawlctl.reading.content.source import decode, source_hash
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import content_job
from crawlctl.results.export_request import require_bodies
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow


async def stored_body(database: Database, crawl: CrawlRow, url: str, row: PageRow | None) -> bytes:
    """Raises if there is no body to show."""
    require_bodies(crawl)
    sha256 = source_hash(row) if row else None
    if sha256 and (body := await bodies.load_one(database, sha256)) is not None:
        return body
    state = f"has no stored content ({row.reason or row.outcome})" if row else "is not in the crawl"
    raise UsageError(f"{url} {state}; `crawlctl why {crawl.name} URL` explains it.")


async def content_of(pool: Pool, row: PageRow, body: bytes, form: Form) -> str | None:
    """A page's main content, or any other text whole. None if it is not text."""
    if (source := decode(row, body)) is None:
        return None
    if not source.is_html:
        return source.text
    try:
        return await pool.run(content_job(source, row.final_url or row.url, form))
    except PageUnreadable as error:
        raise CrawlctlError(
            f"{row.url} could not be read ({error}); "
            "`crawlctl show NAME URL --raw` prints it as it is stored."
        ) from None
