"""The rows of an export of items: those that the crawl stored, or those that --each finds now."""

from collections.abc import AsyncIterator

from crawlctl.reading.fields import field_shapes
from crawlctl.reading.items import URL_FIELD
from crawlctl.reading.pool.jobs import Job, PageUnreadable
from crawlctl.reading.stored import items_job
from crawlctl.results.datasets.left_out import Omission
from crawlctl.results.datasets.loading import load_sources
from crawlctl.results.export import Export
from crawlctl.results.items import Item, ItemReader
from crawlctl.results.tabular.columns import Columns
from crawlctl.results.tabular.spool import Row
from crawlctl.results.unmatched import Unmatched
from crawlctl.rules.admission import UrlKind
from crawlctl.store.queries import items, pages
from crawlctl.store.queries.items import CURSORS_PER_PAGE


def item_columns(export: Export) -> Columns:
    """It starts with those that are known beforehand, so that they are there with no items too."""
    request, options = export.request, export.crawl.options
    specs = request.extract if request.each else options.extract if options.each else ()
    return Columns([URL_FIELD, *field_shapes(specs)])


def item_pieces(export: Export) -> AsyncIterator[list[Row]]:
    """A few pages' items at a time."""
    each = export.request.each
    return _stored(export) if each is None else _found(export, each)


async def _stored(export: Export) -> AsyncIterator[list[Row]]:
    reader = ItemReader(export.crawl.id)
    passed, total = 0, await items.count(export.connection, export.crawl.id)
    while piece := await reader.read(export.connection):
        yield list(map(dict, await _selected(export, piece)))
        passed += len(piece)
        export.on_progress(passed, total)


async def _selected(export: Export, piece: list[Item]) -> list[Item]:
    """Those whose pages --usable-for and --dedupe keep."""
    if not (export.request.usable_for or export.request.dedupe):
        return piece
    seqs = sorted({item.cursor // CURSORS_PER_PAGE for item in piece})
    rows = await export.selected(await pages.by_seqs(export.connection, export.crawl.id, seqs))
    kept = {row.seq for row in rows}
    return [item for item in piece if item.cursor // CURSORS_PER_PAGE in kept]


async def _found(export: Export, each: str) -> AsyncIterator[list[Row]]:
    is_fruitless, unmatched = True, Unmatched(export)
    async for url, (found,) in export.pool.map(_to_read(export, each)):
        is_fruitless &= found == []
        if isinstance(found, PageUnreadable):
            export.unread.add(url, "its items are left out", found)
        elif found:
            for item in found:
                unmatched.note(item)
            yield [{URL_FIELD: url, **item} for item in found]
    if is_fruitless:
        export.on_message(
            f"--each {each!r} gave no items; `crawlctl show {export.crawl.name} URL --raw` "
            "prints a page as it is stored."
        )
    unmatched.warn()


async def _to_read(export: Export, each: str) -> AsyncIterator[tuple[str, list[Job[list[Row]]]]]:
    async for group in export.groups():
        rows = [row for row in group if row.kind == UrlKind.PAGE]
        sources = await load_sources(export.connection, export.crawl.id, rows, with_assets=True)
        for row in rows:
            if (source := sources.get(row.id)) and source.document:
                export.left_out.add(row.url, Omission("in a document format, which has no items"))
            elif source:
                yield row.url, [items_job(source, row.answered_url, each, export.request.extract)]
