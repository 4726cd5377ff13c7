"""One stored page, for `show`."""

from typing import Any, TypeVar

from crawlctl.reading.content.options import DEFAULT, ContentOptions, Form
from crawlctl.reading.content.source import Source, source_hash
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.pool.jobs import Job, PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import Titled, content_job
from crawlctl.results.ai_use import SignalLoader
from crawlctl.results.datasets.loading import load_answers, source_in
from crawlctl.results.datasets.selectors import ContentSelectors
from crawlctl.results.export_request import require_bodies
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.queries.pages import PageRow, snapshot
from crawlctl.store.records import CrawlRow

T = TypeVar("T")


async def stored_body(database: Database, crawl: CrawlRow, url: str, row: PageRow | None) -> bytes:
    """Raises if there is no body to show."""
    require_bodies(crawl)
    sha256 = source_hash(row) if row else None
    if sha256 and (body := await bodies.load_one(database, crawl.id, sha256)) is not None:
        return body
    state = f"has no stored content ({row.reason or row.outcome})" if row else "is not in the crawl"
    raise UsageError(f"{url} {state}; `crawlctl why {crawl.name} URL` explains it.")


async def content_of(
    pool: Pool, row: PageRow, body: bytes, form: Form, options: ContentOptions = DEFAULT
) -> Titled[str] | None:
    """A page's or a document's main content, or any other text whole. None for other types.

    Raises UnreadableDocument for a document without text.
    """
    if (source := source_in(row, body)) is None:
        return None
    if not source.has_content:
        return Titled(source.text, None)
    return await _run(pool, row, content_job(source, row.answered_url, form, options))


async def metadata_of(
    database: Database, pool: Pool, crawl: CrawlRow, row: PageRow, source: Source | None
) -> dict[str, Any]:
    async with snapshot(database) as connection:
        answers = await load_answers(connection, SignalLoader(connection, crawl), [row])
    answer = answers[row.id]
    return answer.metadata(source and await _run(pool, row, answer.metadata_job(source)))


async def selector_warnings(
    pool: Pool, crawl: CrawlRow, row: PageRow, source: Source, options: ContentOptions
) -> list[str]:
    selectors = ContentSelectors(options)
    selectors.note(
        {name: await _run(pool, row, job) for name, job in selectors.jobs(source).items()}
    )
    return list(selectors.warnings(crawl.name))


async def _run(pool: Pool, row: PageRow, job: Job[T]) -> T:
    try:
        return await pool.run(job)
    except UnreadableDocument:
        raise
    except PageUnreadable as error:
        raise CrawlctlError(
            f"{row.url} could not be read ({error}); "
            "`crawlctl show NAME URL --raw` prints it as it is stored."
        ) from None
