"""The rows of jsonl, csv, parquet and markdown: a page's fields, and what its body adds."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from crawlctl.reading.content.options import Form
from crawlctl.reading.fields import field_shapes, is_typed, reads_only_html
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.stored import content_job, fields_job
from crawlctl.results.datasets.left_out import no_content, unreadable
from crawlctl.results.datasets.loading import (
    Answer,
    Jobs,
    Parts,
    is_prose,
    load_answers,
    load_sources,
    read_parts,
)
from crawlctl.results.export import Export
from crawlctl.results.formats import FORMATS
from crawlctl.results.pages import EXPORTED, Page, posted_body
from crawlctl.results.unmatched import Unmatched
from crawlctl.store.queries.pages import PageRow

Record = dict[str, Any]

_LACKS = {
    "fields": "the fields of --extract are left empty",
    "content": "its content is left out",
    "metadata": "its metadata is left out",
}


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
    """With a `form`, each has `content`. What cannot be read of a page is None.

    A format that holds nothing else gets only those that have content.
    """
    unmatched, only_content = Unmatched(export), FORMATS[export.request.format].has_content
    async for (row, answer), parts in read_parts(export.pool, _to_read(export, form)):
        export.selectors.note(parts)
        record = _record(export, row, answer, parts, has_content=form is not None)
        unmatched.note(record["fields"])
        if form and record["content"] is None:
            error = parts.get("content")
            omission = unreadable(error) if error else no_content(row)
            if only_content:
                export.left_out.add(row.url, omission)
                continue
            # The row itself tells of an error or a redirect, and an unread page has been named.
            if row.is_page and omission.reason != "unreadable":
                export.without_content.add(row.url, omission)
        yield record
    unmatched.warn()


def _record(
    export: Export, row: PageRow, answer: Answer | None, parts: Parts, *, has_content: bool
) -> Record:
    read = {name: part for name, part in parts.items() if not isinstance(part, PageUnreadable)}
    for name in parts:
        if name not in read:
            export.name_unread(row.url, _LACKS[name], parts[name])
    record, replaced = Page.from_row(row).exported(), field_shapes(export.request.extract)
    # Also on a page that the export's own selector does not read.
    emptied = replaced if "fields" in parts else record["fields"].keys() & replaced
    record["fields"] |= dict.fromkeys(emptied) | read.get("fields", {})
    if export.crawl.options.spider:
        record["post"] = posted_body(row.request)
    content, title, unread_pages = read.get("content", (None, None, 0))
    export.note_unread_pages(row.url, unread_pages)
    if row.title is None:
        record["title"] = title or read.get("metadata", {}).get("title")
    if has_content:
        record["content"] = content
    if answer:
        is_known = row.status is not None and ("metadata" in read or "metadata" not in parts)
        record["metadata"] = answer.metadata(read.get("metadata")) if is_known else None
    return record


async def _to_read(
    export: Export, form: Form | None
) -> AsyncIterator[tuple[tuple[PageRow, Answer | None], Jobs]]:
    """Each row with a job for each part that its body is to add."""
    connection, request = export.connection, export.request
    specs, signals = request.extract, export.selection.signals
    is_for_html = reads_only_html(specs)
    async for rows in export.groups():
        to_load = rows if form or specs or request.metadata else []
        sources = await load_sources(
            connection, export.crawl.id, to_load, with_assets=not is_for_html
        )
        answers = await load_answers(connection, signals, rows) if request.metadata else {}
        for row in rows:
            source, answer, url = sources.get(row.id), answers.get(row.id), row.answered_url
            jobs: Jobs = {}
            if source and specs and (source.is_html or not (is_for_html or source.document)):
                jobs["fields"] = fields_job(source, url, specs)
            if source and form and (source.has_content or (form == "text" and is_prose(row))):
                jobs["content"] = content_job(source, url, form, request.content_options)
                jobs |= export.selectors.jobs(source)
            if source and answer:
                jobs["metadata"] = answer.metadata_job(source)
            yield (row, answer), jobs
