"""The link graph: CSV, or JSON lines where the file's name says so."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crawlctl.results.destinations import text_file
from crawlctl.results.export import Export
from crawlctl.results.export_request import extension_of
from crawlctl.results.formats import FORMATS
from crawlctl.results.formats.csv import table
from crawlctl.results.formats.jsonl import json_line
from crawlctl.rules.units import plural
from crawlctl.store.queries import links

COLUMNS = ("source", "target", "anchor_text", "rel")


async def write(export: Export) -> str:
    output = export.request.output
    is_json = extension_of(output) in FORMATS["jsonl"].extensions
    count = 0
    with _json_lines(output) if is_json else table(export, COLUMNS) as add_row:
        async for rows in export.groups():
            async with links.on_pages(export.connection, [row.id for row in rows]) as found:
                async for link in found:
                    add_row(link)
                    count += 1
    return plural(count, "link")


@contextmanager
def _json_lines(path: Path | None) -> Iterator[Callable[[Iterable[object]], object]]:
    with text_file(path) as file:
        yield lambda link: file.write(json_line(dict(zip(COLUMNS, link, strict=True))).encode())
