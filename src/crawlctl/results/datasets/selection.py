"""The pages of one crawl that --usable-for and --dedupe leave out."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import fingerprint_job
from crawlctl.results.ai_use import SignalLoader
from crawlctl.results.datasets.duplicates import Duplicates
from crawlctl.results.datasets.left_out import Omission, unreadable
from crawlctl.results.datasets.loading import (
    Answer,
    Jobs,
    by_size,
    has_text,
    load_answers,
    load_sources,
    read_parts,
)
from crawlctl.results.export_request import ExportRequest
from crawlctl.results.tabular.scratch import scratch_database
from crawlctl.rules.admission import identity_of
from crawlctl.rules.ai_use import Signal, Use, refusing_signals
from crawlctl.store.database import Connection
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow


class Selection:
    """Get one from `selection_of`."""

    def __init__(
        self, connection: Connection, crawl: CrawlRow, request: ExportRequest, pool: Pool
    ) -> None:
        self.crawl = crawl
        self.signals = SignalLoader(connection, crawl)
        self._connection = connection
        self._request = request
        self._pool = pool
        self._duplicates: Duplicates | None = None

    async def omissions(self, rows: Sequence[PageRow]) -> dict[int, Omission]:
        """By the id of each row that is left out."""
        found = await self._refusals(rows)
        for row in rows:
            if self._duplicates and (original := self._duplicates.original_of(row.key)):
                found[row.id] = Omission("duplicate", f"of {original}")
        return found

    async def find_duplicates(self, duplicates: Duplicates) -> None:
        identity = identity_of(self.crawl.options)
        async for row, parts in read_parts(self._pool, self._to_fingerprint()):
            if (found := parts["fingerprint"]) and not isinstance(found, PageUnreadable):
                named = identity.key(identity.normalize(row.canonical)) if row.canonical else None
                duplicates.add(row.key, row.url, named, found)
        duplicates.finish()
        self._duplicates = duplicates

    async def _to_fingerprint(self) -> AsyncIterator[tuple[PageRow, Jobs]]:
        """Not a page that refuses the use, which could stand for no other."""
        options = self._request.content_options
        async for rows in pages.every(self._connection, self.crawl.id, self._request.outcomes):
            for group in by_size([row for row in rows if row.is_page]):
                refused = await self._refusals(group)
                kept = [row for row in group if row.id not in refused]
                sources = await load_sources(self._connection, self.crawl.id, kept)
                for row in kept:
                    if (source := sources.get(row.id)) and has_text(row, source):
                        job = fingerprint_job(source, row.answered_url, row.title or "", options)
                        yield row, {"fingerprint": job}

    async def _refusals(self, rows: Sequence[PageRow]) -> dict[int, Omission]:
        if not self._request.usable_for:
            return {}
        found = {}
        async for (row, answer), parts in read_parts(self._pool, self._to_ask(rows)):
            if isinstance(declared := parts.get("ai_use"), PageUnreadable):
                found[row.id] = unreadable(declared)
                continue
            ai_use = answer.ai_use(declared)
            for use in self._request.usable_for:
                signals = refusing_signals(ai_use, use)
                if not signals and use == Use.SEARCH and row.noindex:  # known also with no body
                    signals = [Signal.NOINDEX]
                if signals:
                    found.setdefault(
                        row.id, Omission(f"refusing {use}", f"by {', '.join(signals)}")
                    )
        return found

    async def _to_ask(
        self, rows: Sequence[PageRow]
    ) -> AsyncIterator[tuple[tuple[PageRow, Answer], Jobs]]:
        for group in by_size(rows):
            answers = await load_answers(self._connection, self.signals, group)
            sources = await load_sources(self._connection, self.crawl.id, group)
            for row in group:
                answer, source = answers[row.id], sources.get(row.id)
                jobs = {"ai_use": answer.ai_use_job(source)} if source and source.is_html else {}
                yield (row, answer), jobs


@asynccontextmanager
async def selection_of(
    connection: Connection, crawl: CrawlRow, request: ExportRequest, pool: Pool
) -> AsyncIterator[Selection]:
    """With --dedupe, this reads every page first."""
    selection = Selection(connection, crawl, request, pool)
    with scratch_database() as database:
        if request.dedupe:
            await selection.find_duplicates(Duplicates(database))
        yield selection
