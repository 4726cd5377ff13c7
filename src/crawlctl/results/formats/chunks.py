"""A row for each chunk: JSON lines, or Parquet where the file's name says so."""

from collections import Counter
from collections.abc import AsyncIterator

from crawlctl.results.datasets.chunk_rows import Row, chunk_columns, chunk_rows
from crawlctl.results.destinations import text_file
from crawlctl.results.diff import Change
from crawlctl.results.export import Export
from crawlctl.results.formats.jsonl import json_line
from crawlctl.rules.units import plural


async def write(export: Export) -> str:
    counts: Counter[tuple[str, str]] = Counter()

    async def counted() -> AsyncIterator[list[Row]]:
        async for rows in chunk_rows(export):
            counts.update((row.get("kind", ""), row.get("change", "")) for row in rows)
            yield rows

    if export.request.is_parquet:
        from crawlctl.results.formats.parquet import write_chunks

        await write_chunks(export, chunk_columns(export), counted())
    else:
        with text_file(export.request.output) as file:
            async for rows in counted():
                file.writelines(json_line(row).encode() for row in rows)
    if not export.earlier:
        return plural(counts.total(), "chunk")
    added, changed = (counts["chunk", change] for change in (Change.ADDED, Change.CHANGED))
    chunks, pages = (plural(counts[kind, Change.REMOVED], kind) for kind in ("chunk", "page"))
    removed = f"the removal of {chunks} and {pages}"
    return f"{plural(added, 'added chunk')}, {changed:,} changed, and {removed}"
