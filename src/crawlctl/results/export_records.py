"""The rows of jsonl, csv, parquet and markdown: a page's fields, and what its body adds."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from crawlctl.reading.content.options import Form
from crawlctl.reading.content.source import decode, source_hash
from crawlctl.reading.fields import field_shapes, is_typed, reads_only_html
from crawlctl.reading.pool.jobs import Job, PageUnreadable
from crawlctl.reading.stored import content_job, fields_job
from crawlctl.results.export import Export
from crawlctl.results.pages import EXPORTED, Page, posted_body
from crawlctl.results.unmatched import Unmatched
from crawlctl.store.queries import bodies

Record = dict[str, Any]

_PROSE_TYPES = ("text/plain", "text/markdown")
_LACKS = {"fields": "the fields of --extract are left empty", "content": "its content is left out"}


def columns_of(export: Export) -> list[str]:
    """Only a spider can POST."""
    return [*EXPORTED, "post"] if export.crawl.options.spider else list(EXPORTED)


def fields_of(export: Export) -> dict[str, bool]:
    """Each field's name, and whether it is a list. The export's own replace the crawl's."""
    return field_shapes(_stored_specs(export)) | field_shapes(export.request.extract)


def typed_fields_of(export: Export) -> list[str]:
    """Those whose values may be other than text."""
    own = export.request.extract
    typed = (is_typed(_stored_specs(export)) - field_shapes(own).keys()) | is_typed(own)
    return [name for name in fields_of(export) if name in typed]


def _stored_specs(export: Export) -> Sequence[str]:
    """Under --each, the crawl's fields are its items'."""
    options = export.crawl.options
    return () if options.each else options.extract


async def records(export: Export, form: Form | None) -> AsyncIterator[Record]:
    """With a `form`, each has `content`. What cannot be read of a page is None."""
    unmatched = Unmatched(export)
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
        unmatched.note(record["fields"])
        yield record
    unmatched.warn()


async def _to_read(
    export: Export, form: Form | None
) -> AsyncIterator[tuple[tuple[Record, list[str]], list[Job[Any]]]]:
    """Each record with the names of the parts that its body is to add, and a job for each."""
    specs = export.request.extract
    is_for_html, replaced = reads_only_html(specs), field_shapes(specs)
    async for rows in export.groups():
        hashes = [source_hash(row) if form or specs else None for row in rows]
        wanted = [sha256 for sha256 in hashes if sha256]
        stored = await bodies.load(export.connection, wanted) if wanted else {}
        for row, sha256 in zip(rows, hashes, strict=True):
            record = Page.from_row(row).exported()
            if export.crawl.options.spider:
                record["post"] = posted_body(row.request)
            if form:
                record["content"] = None
            # Also on a page that the export's own selector does not read.
            record["fields"] |= dict.fromkeys(record["fields"].keys() & replaced)
            source = decode(row, stored[sha256]) if sha256 in stored else None
            jobs: dict[str, Job[Any]] = {}
            if source and specs and (source.is_html or not is_for_html):
                jobs["fields"] = fields_job(source, row.final_url or row.url, specs)
            if source and form and source.is_html:
                jobs["content"] = content_job(source, row.final_url or row.url, form)
            elif source and form == "text" and row.content_type in _PROSE_TYPES:
                jobs["content"] = content_job(source, row.url, "text")  # so that its size counts
            yield (record, list(jobs)), list(jobs.values())
