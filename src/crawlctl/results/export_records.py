"""The rows of jsonl, csv, parquet and markdown: a page's fields, and what its body adds."""

from collections.abc import AsyncIterator
from typing import Any

from crawlctl.reading.content import Form, decode, source_hash
from crawlctl.reading.fields import field_shapes
from crawlctl.reading.pool.jobs import Job, PageUnreadable
from crawlctl.reading.stored import content_job, fields_job
from crawlctl.results.export import Export
from crawlctl.results.pages import Page
from crawlctl.store.queries import bodies

Record = dict[str, Any]

_PROSE_TYPES = ("text/plain", "text/markdown")
_LACKS = {"fields": "the fields of --extract are left empty", "content": "its content is left out"}


def fields_of(export: Export) -> dict[str, bool]:
    """Each field's name, and whether it is a list. The export's own replace the crawl's."""
    return field_shapes(export.crawl.options.extract) | field_shapes(export.request.extract)


async def records(export: Export, form: Form | None) -> AsyncIterator[Record]:
    """With a `form`, each has `content`. What cannot be read of a page is None."""
    async for (record, parts), results in export.pool.map(_to_read(export, form)):
        for part, result in zip(parts, results, strict=True):
            if isinstance(result, PageUnreadable):
                export.unread.add(record["url"], _LACKS[part], result)
                if part == "fields":
                    record["fields"] |= dict.fromkeys(field_shapes(export.request.extract))
            elif part == "fields":
                record["fields"] |= result
            else:
                record["content"] = result
        yield record


async def _to_read(
    export: Export, form: Form | None
) -> AsyncIterator[tuple[tuple[Record, list[str]], list[Job[Any]]]]:
    """Each record with the names of the parts that its body is to add, and a job for each."""
    specs = export.request.extract
    async for rows in export.groups():
        hashes = [source_hash(row) if form or specs else None for row in rows]
        wanted = [sha256 for sha256 in hashes if sha256]
        stored = await bodies.load(export.connection, wanted) if wanted else {}
        for row, sha256 in zip(rows, hashes, strict=True):
            record = Page.from_row(row).exported() | ({"content": None} if form else {})
            source = decode(row, stored[sha256]) if sha256 in stored else None
            jobs: dict[str, Job[Any]] = {}
            if source and source.is_html:
                if specs:
                    jobs["fields"] = fields_job(source, row.final_url or row.url, specs)
                if form:
                    jobs["content"] = content_job(source, row.final_url or row.url, form)
            elif source and form == "text" and row.content_type in _PROSE_TYPES:
                jobs["content"] = content_job(source, row.url, "text")  # so that its size counts
            yield (record, list(jobs)), list(jobs.values())
