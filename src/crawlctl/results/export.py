"""Running an export: one snapshot, read a group of rows at a time, handed to one format."""

import importlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

from crawlctl.results.diff import only_changed
from crawlctl.results.export_request import ExportRequest, require_bodies
from crawlctl.store.database import Connection, Database
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow

BODIES_AT_ONCE = 100
BODY_BYTES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Export:
    """What a module of `formats` is given. Its `write` returns what it wrote, in words."""

    connection: Connection
    crawl: CrawlRow
    request: ExportRequest
    changed_since: CrawlRow | None
    on_progress: Callable[[int, int], None]  # URLs passed, and their total
    on_message: Callable[[str], None]

    async def groups(self) -> AsyncIterator[list[PageRow]]:
        """The chosen URLs, in groups whose bodies fit in memory together."""
        connection, crawl, request = self.connection, self.crawl, self.request
        passed, total = 0, await pages.count(connection, crawl.id, request.outcomes)
        async for rows in pages.every(connection, crawl.id, request.outcomes):
            for group in _by_size(rows) if request.needs_bodies else [rows]:
                passed += len(group)
                if old := self.changed_since:
                    group = await only_changed(connection, old, crawl, group, markup=request.markup)
                if group:
                    yield group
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
    if request.needs_bodies:
        require_bodies(crawl)
    writer = importlib.import_module(f"crawlctl.results.formats.{request.format}")
    async with pages.snapshot(database) as connection:
        job = Export(connection, crawl, request, changed_since, on_progress, on_message)
        written: str = await writer.write(job)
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
