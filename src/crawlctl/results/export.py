"""Running an export: one snapshot, read a group of rows at a time, handed to one format."""

import importlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.results.datasets.left_out import LeftOut, Omission
from crawlctl.results.datasets.loading import by_size
from crawlctl.results.datasets.selection import Selection, selection_of
from crawlctl.results.datasets.selectors import ContentSelectors
from crawlctl.results.diff import Change, Comparison
from crawlctl.results.export_request import ExportRequest, require_bodies
from crawlctl.results.items import caveats, require_items
from crawlctl.results.unread import UnreadPages
from crawlctl.results.warnings.rules import read_warnings
from crawlctl.results.warnings.warning import Code
from crawlctl.rules.errors import UsageError
from crawlctl.rules.states import State
from crawlctl.rules.units import plural
from crawlctl.store.database import Connection, Database
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow

_SAID_OF_ITEMS = (Code.STOPPED, Code.DEAD_LETTERS, Code.MAX_PAGES, Code.MAX_TIME, Code.MAX_BYTES)


@dataclass(frozen=True)
class Export:
    """What a module of `formats` is given. Its `write` returns what it wrote, in words."""

    connection: Connection
    crawl: CrawlRow
    request: ExportRequest
    pool: Pool
    selection: Selection
    earlier: Selection | None  # of the crawl that --changed-since names
    selectors: ContentSelectors
    unread: UnreadPages
    on_progress: Callable[[int, int], None]  # URLs or stored items passed, and their total
    on_message: Callable[[str], None]
    left_out: LeftOut = field(default_factory=LeftOut)
    without_content: LeftOut = field(default_factory=lambda: LeftOut("Written without content"))
    in_part: LeftOut = field(default_factory=lambda: LeftOut("Written in part"))

    @cached_property
    def comparison(self) -> Comparison | None:
        return self.compared_with(self.earlier.crawl) if self.earlier else None

    def compared_with(self, old: CrawlRow) -> Comparison:
        crawls, how = (old, self.crawl), self.request.compare
        return Comparison(self.connection, *crawls, self.pool, self.unread, how, self.selectors)

    async def all_groups(self) -> AsyncIterator[list[PageRow]]:
        """The URLs of the chosen outcomes, in groups whose bodies fit in memory together."""
        connection, crawl, request = self.connection, self.crawl, self.request
        passed, total = 0, await pages.count(connection, crawl.id, request.outcomes)
        async for rows in pages.every(connection, crawl.id, request.outcomes):
            for group in by_size(rows) if request.needs_bodies else [rows]:
                yield group
                passed += len(group)
                self.on_progress(passed, total)

    async def groups(self) -> AsyncIterator[list[PageRow]]:
        """The same, less what --usable-for, --dedupe and --changed-since leave out."""
        async for group in self.all_groups():
            if rows := await self._changed(await self.selected(group)):
                yield rows

    async def selected(self, rows: list[PageRow]) -> list[PageRow]:
        omissions = await self.selection.omissions(rows)
        for row in rows:
            if omission := omissions.get(row.id):
                self.left_out.add(row.url, omission)
        return [row for row in rows if row.id not in omissions]

    async def exported_earlier(self, rows: Sequence[PageRow]) -> dict[bytes, PageRow]:
        """By key, those of these pages that the same export of the earlier crawl has."""
        if not self.earlier:
            return {}
        keys = [row.key for row in rows]
        found = await pages.by_keys(self.connection, self.earlier.crawl.id, keys)
        chosen = list(filter(self.is_chosen_page, found.values()))
        omissions = await self.earlier.omissions(chosen)
        return {row.key: row for row in chosen if row.id not in omissions}

    def is_chosen_page(self, row: PageRow) -> bool:
        return row.is_page and row.outcome in self.request.outcomes

    def name_unread(self, url: str, lacks: str, error: PageUnreadable) -> None:
        """A document without text is nothing unusual, and is only counted."""
        if not isinstance(error, UnreadableDocument):
            self.unread.add(url, lacks, error)

    def note_unread_pages(self, url: str, count: int) -> None:
        if count:
            self.in_part.add(url, Omission("with scanned or damaged pages", plural(count, "page")))

    async def _changed(self, rows: list[PageRow]) -> list[PageRow]:
        """A page that was refused or a duplicate before is new to the export, changed or not."""
        if not self.comparison:
            return rows
        changed = {row.id for row in await self.comparison.only_changed(rows)}
        if self.request.dedupe or self.request.usable_for:
            same = [row for row in rows if row.is_page and row.id not in changed]
            earlier = await self.exported_earlier(same)
            changed.update(row.id for row in same if row.key not in earlier)
        return [row for row in rows if row.id in changed]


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
    if request.has_stored_items:
        require_items(crawl, "give --each SELECTOR and --extract to find some in its pages")
    if request.needs_bodies:
        require_bodies(crawl)
    if changed_since and changed_since.state is State.DELETING:
        raise UsageError(f"{changed_since.name} is half deleted, so it cannot be compared.")
    if changed_since and request.format == "chunks":
        require_bodies(changed_since)
    writer = importlib.import_module(f"crawlctl.results.formats.{request.format}")
    async with pages.snapshot(database) as connection, Pool() as pool, AsyncExitStack() as stack:

        async def select(of: CrawlRow) -> Selection:
            return await stack.enter_async_context(selection_of(connection, of, request, pool))

        job = Export(
            connection,
            crawl,
            request,
            pool,
            await select(crawl),
            await select(changed_since) if changed_since else None,
            ContentSelectors(request.content_options),
            UnreadPages(on_message),
            on_progress,
            on_message,
        )
        written: str = await (writer.write_items if request.items else writer.write)(job)
        async for message in _warnings(job):
            on_message(message)
        job.unread.sum_up()
        omitted = (each.lines() for each in (job.in_part, job.without_content, job.left_out))
        for line in chain(await _losses(job), *omitted):
            on_message(line)
    return written


async def _warnings(export: Export) -> AsyncIterator[str]:
    connection, crawl, request = export.connection, export.crawl, export.request
    if request.items:
        for caveat in await caveats(connection, crawl, are_stored=request.has_stored_items):
            yield caveat
    for warning in await read_warnings(connection, crawl):
        if not (request.items and warning.code in _SAID_OF_ITEMS):
            yield f"Warning: {warning}. {warning.fix}"
    if request.format in ("warc", "wacz") and not crawl.options.takes_assets:
        yield "It lacks the pages' images and other assets; --offsite-assets at `start` gets them."
    for message in export.selectors.warnings(crawl.name):
        yield message
    for caveat in dict.fromkeys(chain(*map(export.selection.signals.caveats, request.usable_for))):
        yield caveat


async def _losses(export: Export) -> list[str]:
    """Only chunks have rows for what is removed, and no format has any for what is unknown."""
    if not (export.comparison and export.earlier):
        return []
    old, new = export.earlier.crawl.name, export.crawl.name
    losses = LeftOut(f"In {old} and not in {new}, as `crawlctl diff {old} {new}` lists")
    async for loss in export.comparison.losses():
        if loss.change is Change.UNKNOWN or export.request.format != "chunks":
            losses.add(loss.url, Omission(loss.change, (loss.detail or "").rstrip(".")))
    return list(losses.lines())
