"""Running an export: one snapshot, read a group of rows at a time, handed to one format."""

import importlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

from crawlctl.reading.pool.pool import Pool
from crawlctl.results.diff import Comparison
from crawlctl.results.export_request import ExportRequest, require_bodies
from crawlctl.results.items import caveats, require_items
from crawlctl.results.unread import UnreadPages
from crawlctl.results.warnings.rules import read_warnings
from crawlctl.results.warnings.warning import Code
from crawlctl.store.database import Connection, Database
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow

BODIES_AT_ONCE = 100
BODY_BYTES_AT_ONCE = 4_000_000

_SAID_OF_ITEMS = (Code.STOPPED, Code.DEAD_LETTERS, Code.MAX_PAGES, Code.MAX_TIME, Code.MAX_BYTES)


@dataclass(frozen=True)
class Export:
    """What a module of `formats` is given. Its `write` returns what it wrote, in words."""

    connection: Connection
    crawl: CrawlRow
    request: ExportRequest
    comparison: Comparison | None  # with --changed-since
    pool: Pool
    unread: UnreadPages
    on_progress: Callable[[int, int], None]  # URLs or stored items passed, and their total
    on_message: Callable[[str], None]

    async def groups(self) -> AsyncIterator[list[PageRow]]:
        """The chosen URLs, in groups whose bodies fit in memory together."""
        connection, crawl, request = self.connection, self.crawl, self.request
        passed, total = 0, await pages.count(connection, crawl.id, request.outcomes)
        async for rows in pages.every(connection, crawl.id, request.outcomes):
            chosen = await self.comparison.only_changed(rows) if self.comparison else rows
            passed += len(rows) - len(chosen)
            for group in _by_size(chosen) if request.needs_bodies else [chosen]:
                if group:
                    yield group
                passed += len(group)
                self.on_progress(passed, total)


async def export(
    database: Database,
    crawl: CrawlRow,
    request: ExportRequest,
    *,
    changed_since: CrawlRow | None,
    on_progress: Callable[[int, int], None],
    on_message: Callable[[str], None],
) -> str:
    """Returns what was written, such as "12 rows"."""
    are_stored = request.items and request.each is None
    if are_stored:
        require_items(crawl, "give --each SELECTOR and --extract to find some in its pages")
    if request.needs_bodies:
        require_bodies(crawl)
    writer = importlib.import_module(f"crawlctl.results.formats.{request.format}")
    unread = UnreadPages(on_message)
    async with pages.snapshot(database) as connection, Pool() as pool:
        comparison = None
        if old := changed_since:
            comparison = Comparison(connection, old, crawl, pool, unread, markup=request.markup)
        job = Export(connection, crawl, request, comparison, pool, unread, on_progress, on_message)
        written: str = await (writer.write_items if request.items else writer.write)(job)
        if request.items:
            for caveat in await caveats(connection, crawl, are_stored=are_stored):
                on_message(caveat)
        for warning in await read_warnings(connection, crawl):
            if not (request.items and warning.code in _SAID_OF_ITEMS):
                on_message(f"Warning: {warning}. {warning.fix}")
    unread.sum_up()
    return written


def _by_size(rows: Sequence[PageRow]) -> Iterator[list[PageRow]]:
    group: list[PageRow] = []
    size = 0
    for row in rows:
        group.append(row)
        # A rendered body's size is not on record, and its source may be tiny.
        size += BODY_BYTES_AT_ONCE // 4 if row.rendered_sha256 else row.bytes or 0
        if size >= BODY_BYTES_AT_ONCE or len(group) == BODIES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group
