"""The rows of an export of chunks: all of them, or what has changed since an earlier crawl.

Changes are found by making the chunks of both crawls, so they lead exactly from one full export to
the other. Only a page in doubt, being `unknown` or unreadable now, keeps its old chunks. So an
index may hold chunks that the earlier crawl does not know, and a row for their page clears them.
"""

import hashlib
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from crawlctl.reading.content.chunks.sections import Chunk
from crawlctl.reading.content.source import source_hash
from crawlctl.reading.docsify import docsify_of
from crawlctl.reading.markdown import is_markdown
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.stored import chunks_job
from crawlctl.results.datasets.left_out import Omission, no_content, not_a_page, unreadable
from crawlctl.results.datasets.loading import (
    Answer,
    Jobs,
    Parts,
    by_size,
    has_text,
    load_answers,
    load_sources,
    prefetch,
    read_parts,
)
from crawlctl.results.datasets.selection import Selection
from crawlctl.results.diff import Change, is_in_doubt
from crawlctl.results.export import Export
from crawlctl.results.formats import CHUNK_SIZE
from crawlctl.results.pages import posted_body
from crawlctl.rules.fragments import split_id
from crawlctl.rules.urls import route_of, without_fragment
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow

Row = dict[str, Any]

_COLUMNS = ("id", "url", "title", "headings", "page", "text", "sha256")
_IN_FRAGMENT = "/?:@!$&'()*+,;="


class _Copy(NamedTuple):
    """One crawl's copy of a page."""

    row: PageRow
    answer: Answer | None = None  # with --metadata
    omission: Omission | None = None  # if it is known to have no chunks before it is read
    is_docsify: bool = False  # which names a heading by `?id=`


class _Pair(NamedTuple):
    old: _Copy | None
    new: _Copy | None  # None if the page is removed


def chunk_columns(export: Export) -> list[str]:
    return [
        *(["change", "kind"] if export.earlier else []),
        *_COLUMNS,
        *(["post"] if export.crawl.options.spider else []),
        *(["metadata"] if export.request.metadata else []),
    ]


async def chunk_rows(export: Export) -> AsyncIterator[list[Row]]:
    """A page's at a time."""
    columns = chunk_columns(export)
    async for pair, parts in read_parts(export.pool, _to_read(export)):
        export.selectors.note(parts)
        rows = _rows_of_pair(export, pair, parts)
        yield [{name: row.get(name) for name in columns} for row in rows]


def _rows_of_pair(export: Export, pair: _Pair, parts: Parts) -> Iterator[Row]:
    old = _rows(pair.old, parts, "old") if pair.old else []
    new = _rows(pair.new, parts, "new") if pair.new else []
    if pair.new and isinstance(new, Omission):
        export.left_out.add(pair.new.row.url, new)
        if isinstance(error := parts.get("new chunks"), PageUnreadable):
            export.name_unread(pair.new.row.url, "its chunks are left out", error)
        if new.is_doubt:
            return
        new = []
    assert not isinstance(new, Omission)
    if pair.new and new:
        export.note_unread_pages(pair.new.row.url, parts["new chunks"].unread_pages)
    if pair.new and new and _may_have_left_chunks(export, old):
        yield _page_fields(pair.new.row) | {"change": Change.ADDED, "kind": "page"}
    before = {} if isinstance(old, Omission) else {row["id"]: row for row in old}
    for row in new:
        if (was := before.pop(row["id"], None)) is None:
            yield row | {"change": Change.ADDED, "kind": "chunk"}
        elif _lasting(was) != _lasting(row):
            yield row | {"change": Change.CHANGED, "kind": "chunk"}
    for row in before.values():
        yield row | {"change": Change.REMOVED, "kind": "chunk", "text": None, "metadata": None}
    # Also if its old chunks cannot be made again, since an earlier export may have made them.
    had_chunks = old.is_doubt if isinstance(old, Omission) else bool(old)
    if pair.old and had_chunks and not new:
        yield _page_fields(pair.old.row) | {"change": Change.REMOVED, "kind": "page"}


def _may_have_left_chunks(export: Export, old: list[Row] | Omission) -> bool:
    """Whether the earlier crawl gives none for a page, and one before it may have."""
    return _follows_a_recrawl(export) and (isinstance(old, Omission) or not old)


def _follows_a_recrawl(export: Export) -> bool:
    return export.earlier is not None and export.earlier.crawl.previous_id is not None


def _lasting(row: Row) -> Row:
    """Headers, such as Date, differ with every answer."""
    return row | {"metadata": row["metadata"] and row["metadata"] | {"headers": None}}


def _rows(copy: _Copy, parts: Parts, side: str) -> list[Row] | Omission:
    if copy.omission:
        return copy.omission
    if isinstance(found := parts[f"{side} chunks"], PageUnreadable):
        return unreadable(found)
    if isinstance(declared := parts.get(f"{side} metadata"), PageUnreadable):
        return unreadable(declared)
    if not found.content:
        return Omission("empty", "it has no main content")
    shared = _page_fields(copy.row) | {
        "title": copy.row.title or found.title,
        "metadata": copy.answer and copy.answer.metadata(declared),
    }
    return [shared | _chunk_fields(shared, chunk, copy.is_docsify) for chunk in found.content]


def _page_fields(row: PageRow) -> Row:
    """The id is of the key, which all spellings of the URL share."""
    id_ = hashlib.sha256(row.key).hexdigest()[:16]
    return {
        "id": id_,
        "url": row.answered_url,
        "title": row.title,
        "post": posted_body(row.request),
    }


def _chunk_url(url: str, chunk: Chunk, as_id: bool) -> str:
    if chunk.page:
        return f"{without_fragment(url)}#page={chunk.page}"
    if not chunk.anchor:
        return url
    if not as_id:
        return f"{url}#{quote(chunk.anchor, _IN_FRAGMENT)}"
    route = split_id(route_of(url))[0] or "#/"
    return f"{without_fragment(url)}{route}{'&' if '?' in route else '?'}id={quote(chunk.anchor)}"


def _chunk_fields(page: Row, chunk: Chunk, as_id: bool) -> Row:
    return {
        "id": page["id"] + chunk.key,
        "url": _chunk_url(page["url"], chunk, as_id),
        "headings": list(chunk.headings),
        "page": chunk.page,
        "text": chunk.text,
        "sha256": hashlib.sha256(chunk.text.encode()).hexdigest(),
    }


async def _to_read(export: Export) -> AsyncIterator[tuple[_Pair, Jobs]]:
    async for group in export.all_groups():
        for row in group:
            if not (row.is_page or export.earlier):  # of changes, only lost pages are of note
                export.left_out.add(row.url, not_a_page(row))
        async for work in _current(export, [row for row in group if row.is_page]):
            yield work
    if export.earlier:
        async for rows in pages.every(
            export.connection, export.earlier.crawl.id, export.request.outcomes
        ):
            gone = await _gone(export, [row for row in rows if row.is_page])
            omissions = await export.earlier.omissions(gone)
            for group in by_size([row for row in gone if row.id not in omissions]):
                for copy, jobs in await _copies(export, export.earlier, group, "old"):
                    yield _Pair(copy, None), jobs
            in_doubt = list(filter(is_in_doubt, rows)) if _follows_a_recrawl(export) else []
            for row in await _gone(export, in_doubt):
                yield _Pair(_Copy(row, omission=Omission("unknown", is_doubt=True)), None), {}


async def _current(export: Export, rows: list[PageRow]) -> AsyncIterator[tuple[_Pair, Jobs]]:
    """The pages that the crawl has, less those that cannot have changed."""
    omissions = await export.selection.omissions(rows)
    earlier = await export.exported_earlier(rows)
    if not export.request.metadata:
        same = {row.id for row in rows if _is_same(earlier.get(row.key), row)}
        rows = [row for row in rows if row.id in omissions or row.id not in same]
    kept = [row for row in rows if row.id not in omissions]
    copies = await _copies(export, export.selection, kept, "new")
    copies += [(_Copy(row, omission=omissions[row.id]), {}) for row in rows if row.id in omissions]
    if export.earlier:
        before = [row for new in rows if (row := earlier.get(new.key))]
        await prefetch(export.connection, export.earlier.crawl, before)
    for new, jobs in copies:
        old, old_jobs = None, Jobs()
        if export.earlier and (row := earlier.get(new.row.key)):
            ((old, old_jobs),) = await _copies(export, export.earlier, [row], "old")
        yield _Pair(old, new), jobs | old_jobs


def _is_same(old: PageRow | None, new: PageRow) -> bool:
    def inputs(row: PageRow) -> object:
        return source_hash(row), row.content_type, row.encoding, row.answered_url, row.title

    return old is not None and inputs(old) == inputs(new)


async def _gone(export: Export, rows: list[PageRow]) -> list[PageRow]:
    """Of the earlier crawl's pages, those that the export lacks, and not just by chance."""
    assert export.comparison
    later = await pages.by_keys(export.connection, export.crawl.id, [row.key for row in rows])
    present = {key for key, row in later.items() if export.is_chosen_page(row)}
    lacking = [row for row in rows if row.key not in present]
    losses = await export.comparison.losses_among(lacking)
    unknown = [loss and loss.change is Change.UNKNOWN for loss in losses]
    return [row for row, is_unknown in zip(lacking, unknown, strict=True) if not is_unknown]


async def _copies(
    export: Export, selection: Selection, rows: Sequence[PageRow], side: str
) -> list[tuple[_Copy, Jobs]]:
    connection, request = export.connection, export.request
    sources = await load_sources(connection, selection.crawl.id, rows)
    answers = await load_answers(connection, selection.signals, rows) if request.metadata else {}
    copies: list[tuple[_Copy, Jobs]] = []
    for row in rows:
        if (source := sources.get(row.id)) is None or not has_text(row, source):
            copies.append((_Copy(row, omission=no_content(row)), {}))
            continue
        job = chunks_job(
            source,
            row.answered_url,
            request.content_options,
            request.chunk_size or CHUNK_SIZE,
            is_markdown=is_markdown(row.content_type, row.url),
        )
        jobs: Jobs = {f"{side} chunks": job}
        if answer := answers.get(row.id):
            jobs[f"{side} metadata"] = answer.metadata_job(source)
        if side == "new":
            jobs |= export.selectors.jobs(source)
        may_be_app = selection.crawl.options.hash_routes and source.is_html
        app = may_be_app and docsify_of(source.text, row.answered_url, row.answered_url)
        copies.append((_Copy(row, answer, is_docsify=bool(app)), jobs))
    return copies
