"""The rows of jsonl, csv, parquet and markdown: a page's fields, and what its body adds."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from crawlctl.reading.content import Form, Source, decode, main_content, source_hash
from crawlctl.reading.document import MAX_DECLARED_URL
from crawlctl.reading.fields import extract_fields, field_shapes
from crawlctl.reading.html import read_html
from crawlctl.results.export import Export
from crawlctl.results.pages import Page
from crawlctl.rules.urls import resolve
from crawlctl.store.queries import bodies
from crawlctl.store.queries.pages import PageRow

Record = dict[str, Any]

_PROSE_TYPES = ("text/plain", "text/markdown")


def fields_of(export: Export) -> dict[str, bool]:
    """Each field's name, and whether it is a list. The export's own replace the crawl's."""
    return field_shapes(export.crawl.options.extract) | field_shapes(export.request.extract)


async def records(export: Export, form: Form | None) -> AsyncIterator[Record]:
    """With a `form`, each has `content`."""
    specs = export.request.extract
    async for rows in export.groups():
        hashes = [source_hash(row) if form or specs else None for row in rows]
        wanted = [sha256 for sha256 in hashes if sha256]
        stored = await bodies.load(export.connection, wanted) if wanted else {}
        for row, sha256 in zip(rows, hashes, strict=True):
            record = Page.from_row(row).exported() | ({"content": None} if form else {})
            if sha256 in stored and (source := decode(row, stored[sha256])):
                try:
                    record |= _read(row, source, form, specs)
                except Exception as error:  # one bad page must not cost all the others
                    export.on_message(f"{row.url} could not be read ({type(error).__name__}).")
                    record["fields"] = (row.fields or {}) | dict.fromkeys(field_shapes(specs))
            yield record


def _read(row: PageRow, source: Source, form: Form | None, specs: Sequence[str]) -> Record:
    if not source.is_html:
        is_prose = form == "text" and row.content_type in _PROSE_TYPES
        return {"content": source.text} if is_prose else {}
    found: Record = {}
    url = row.final_url or row.url
    if specs:
        extracted = extract_fields(specs, source.text, _base(source.text, url))
        found["fields"] = (row.fields or {}) | extracted
    if form:
        found["content"] = main_content(source.text, url, form)
    return found


def _base(html: str, url: str) -> str:
    href = read_html(html, token="", assets=False, max_links=0).base or ""
    return (len(href) <= MAX_DECLARED_URL and resolve(href, url)) or url
