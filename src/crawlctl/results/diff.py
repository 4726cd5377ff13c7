"""What changed between two crawls. People delete on `removed`, so any doubt is `unknown`."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import Self, TypeGuard

from crawlctl.reading.content.options import DEFAULT
from crawlctl.reading.content.source import Source, may_be_document, source_of
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import Version, diff_job, same_text_job
from crawlctl.results.datasets.loading import Jobs, read_parts
from crawlctl.results.datasets.selectors import ContentSelectors
from crawlctl.results.export_request import Compare
from crawlctl.results.gaps import link_gap
from crawlctl.results.pages import posted_body
from crawlctl.results.unread import UnreadPages
from crawlctl.rules.admission import identity_of
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.requests import request_key
from crawlctl.rules.statuses import PERMANENT_REDIRECTS
from crawlctl.store.database import Connection
from crawlctl.store.queries import bodies, comparing
from crawlctl.store.queries.comparing import Copy
from crawlctl.store.queries.pages import PageRow, every
from crawlctl.store.records import CrawlRow

PAIRS_AT_ONCE = 32  # their blocks fit in those that store.packs keeps

_TEXT_TYPES = ("text/", "json", "xml", "javascript")
_NO_PAGE = Version(Source(b"", "utf-8", is_html=False), {})

Pair = tuple[Copy | None, Copy | None]  # the old crawl's copy of a URL, and the new one's
Requested = Copy | PageRow  # a row of either crawl, which stands for its URL and any POST's body


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Difference:
    url: str
    change: Change
    detail: str | None = None
    post: str | None = None  # the body, if it is a POST

    @classmethod
    def of(cls, page: Requested, change: Change, detail: str | None = None) -> Self:
        return cls(page.url, change, detail, posted_body(page.request))


class Comparison:
    """Give it a snapshot, so that a running crawl stands still."""

    def __init__(
        self,
        connection: Connection,
        old: CrawlRow,
        new: CrawlRow,
        pool: Pool,
        unread: UnreadPages,
        compare: Compare = "text",
        selectors: ContentSelectors | None = None,
    ) -> None:
        self._connection = connection
        self._old = old
        self._new = new
        self._pool = pool
        self._unread = unread
        self._how = compare
        self._selectors = selectors or ContentSelectors(DEFAULT)
        self._absence: tuple[Change, str] | None = None

    async def differences(self) -> AsyncIterator[Difference]:
        """The added and changed pages, then those that the new crawl lacks."""
        async for pages in comparing.fetched(self._connection, self._new.id):
            earlier = await self._copies(self._old, pages)
            async for found in self._compare(zip(earlier, pages, strict=True)):
                if found:
                    yield found
        async for loss in self.losses():
            yield loss

    async def losses(self) -> AsyncIterator[Difference]:
        """The pages that the new crawl lacks: removed or unknown."""
        async for pages in comparing.fetched(self._connection, self._old.id):
            for loss in filter(None, await self.losses_among(pages)):
                yield loss

    async def losses_among(self, pages: Sequence[Requested]) -> list[Difference | None]:
        """For each of these pages of the old crawl. None if the new one has it."""
        pairs = zip(pages, await self._copies(self._new, pages), strict=True)
        return [None if _is_page(copy) else await self._loss(page, copy) for page, copy in pairs]

    async def only_changed(self, rows: list[PageRow]) -> list[PageRow]:
        """Of some of the new crawl's rows, those that are added or changed."""
        pairs = await self._pairs(rows)
        pages = [(row, pair) for row, pair in zip(rows, pairs, strict=True) if _is_page(pair[1])]
        found = [each async for each in self._compare(pair for _, pair in pages)]
        return [row for (row, _), difference in zip(pages, found, strict=True) if difference]

    async def difference(self, row: PageRow) -> Difference | None:
        (found,) = [each async for each in self._compare(await self._pairs([row]))]
        return found

    async def text_diff(self, row: PageRow) -> str | None:
        """A unified diff. None if a copy is not text, was not kept or cannot be read."""
        ((before, after),) = await self._pairs([row])
        was, now = await self._version(self._old, before), await self._version(self._new, after)
        if was is None or now is None:
            return None
        try:
            return await self._pool.run(diff_job(was, now, (self._old.name, self._new.name)))
        except PageUnreadable as error:
            self._unread.add(row.url, "its diff is left out", error)
            return None

    async def _compare(self, pairs: Iterable[Pair]) -> AsyncIterator[Difference | None]:
        async for found, parts in read_parts(self._pool, self._by_bytes(pairs)):
            self._selectors.note(parts)
            match parts.get("is_same"):
                case True:
                    yield None
                case UnreadableDocument() as error if found:
                    yield replace(found, detail=f"Its bytes differ; {error}.")
                case PageUnreadable() as error if found:
                    self._unread.add(found.url, "it counts as changed", error)
                    yield replace(found, detail=f"Its bytes differ; {error}.")
                case _:
                    yield found

    async def _by_bytes(
        self, pairs: Iterable[Pair]
    ) -> AsyncIterable[tuple[Difference | None, Jobs]]:
        """Each pair's difference, with a job if that may be in the markup alone."""
        async for before, after in self._prefetching(pairs):
            if not _is_page(after):
                yield await self._loss(before, after) if _is_page(before) else None, {}
            elif not _is_page(before):
                yield Difference.of(after, Change.ADDED), {}
            elif before.sha256 == after.sha256:
                yield None, {}
            elif self._how == "markup":
                yield Difference.of(after, Change.CHANGED), {}
            elif before.has_body and after.has_body:
                yield Difference.of(after, Change.CHANGED), await self._reading(before, after)
            else:
                is_markup = _is_markup(before) and _is_markup(after)
                detail = "Its bytes differ; no body was kept." if is_markup else None
                yield Difference.of(after, Change.CHANGED, detail), {}

    async def _prefetching(self, pairs: Iterable[Pair]) -> AsyncIterator[Pair]:
        """So that a body store is not asked for one page after another."""
        rest = iter(pairs)
        while some := list(islice(rest, PAIRS_AT_ONCE)):
            differing = [(a, b) for a, b in some if a and b and a.sha256 != b.sha256]
            for side, crawl in enumerate((self._old, self._new)):
                if differing and crawl.body_folder and self._how != "markup":
                    hashes = [sha256 for pair in differing if (sha256 := pair[side].sha256)]
                    await bodies.prefetch(self._connection, crawl.id, hashes)
            for pair in some:
                yield pair

    async def _reading(self, before: Copy, after: Copy) -> Jobs:
        """No jobs unless both copies are markup or documents, since else the bytes decide."""
        versions = []
        for crawl, copy in (self._old, before), (self._new, after):
            is_readable = may_be_document(copy.content_type)
            version = await self._version(crawl, copy) if is_readable else None
            if not (version and (version.source.has_content or _is_markup(copy))):
                return {}
            versions.append(version)
        was, now = versions
        selecting = self._selectors.jobs(now.source) if self._how == "content" else {}
        return {"is_same": same_text_job(was, now), **selecting}

    async def _version(self, crawl: CrawlRow, copy: Copy | None) -> Version | None:
        """None if its body was not kept, or is neither text nor a document."""
        if not _is_page(copy):
            return _NO_PAGE
        is_text = any(kind in (copy.content_type or "") for kind in _TEXT_TYPES)
        if not ((is_text or may_be_document(copy.content_type)) and copy.has_body and copy.sha256):
            return None
        if (body := await bodies.load_one(self._connection, crawl.id, copy.sha256)) is None:
            return None
        plain = Source(body, copy.encoding or "utf-8", is_html=False)
        source = source_of(body, copy.content_type, copy.encoding) or (plain if is_text else None)
        if source is None:
            return None
        if self._how == "markup":
            source = source._replace(is_html=False)
        same_fields = self._old.options.extract == self._new.options.extract
        fields = (copy.fields or {}) if same_fields else {}
        options = self._selectors.options if self._how == "content" else None
        return Version(source, fields, copy.answered_url, options, copy.title)

    async def _pairs(self, rows: Sequence[Requested]) -> list[Pair]:
        old, new = await self._copies(self._old, rows), await self._copies(self._new, rows)
        return list(zip(old, new, strict=True))

    async def _copies(self, crawl: CrawlRow, rows: Sequence[Requested]) -> list[Copy | None]:
        identity = identity_of(crawl.options)
        keys = [request_key(identity.key(row.url), row.request) for row in rows]
        return await comparing.copies(self._connection, crawl.id, keys)

    async def _loss(self, before: Requested, after: Copy | None) -> Difference:
        if after is not None:
            return Difference.of(before, *_verdict(after))
        if self._absence is None:
            doubt = await link_gap(self._connection, self._new, self._old)
            self._absence = (
                (Change.UNKNOWN, f"It was not reached, and {doubt}.")
                if doubt
                else (Change.REMOVED, "No page links to it any more.")
            )
        return Difference.of(before, *self._absence)


def _is_page(copy: Copy | None) -> TypeGuard[Copy]:
    return copy is not None and copy.is_page


def _is_markup(copy: Copy) -> bool:
    return any(kind in (copy.content_type or "") for kind in ("html", "xml"))


async def gone_from(connection: Connection, crawl: CrawlRow) -> AsyncIterator[Difference]:
    """The URLs that this crawl's own answers show to be removed, whichever crawl had them."""
    async for rows in every(connection, crawl.id, (Outcome.NOT_FOUND, Outcome.REDIRECTED)):
        for row in rows:
            if (found := Difference.of(row, *_verdict(row))).change is Change.REMOVED:
                yield found


def is_in_doubt(row: PageRow) -> bool:
    """Whether it gave no page, and yet may be one."""
    return row.outcome != Outcome.FETCHED and not row.is_page and _verdict(row)[0] is Change.UNKNOWN


def _verdict(copy: Requested) -> tuple[Change, str | None]:
    """On a page that the new crawl came across, but did not read."""
    match copy.outcome:
        case Outcome.NOT_FOUND:
            return Change.REMOVED, copy.detail
        case Outcome.REDIRECTED if copy.status in PERMANENT_REDIRECTS:
            return Change.REMOVED, f"It has moved for good, with status {copy.status}."
        case Outcome.REDIRECTED:
            return Change.UNKNOWN, f"It redirects for now, with status {copy.status}."
        case Outcome.PENDING:
            return Change.UNKNOWN, "It is still pending."
    return Change.UNKNOWN, copy.detail or "It was not read as a page."
