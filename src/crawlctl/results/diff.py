"""What changed between two crawls. People delete on `removed`, so any doubt is `unknown`."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeGuard

from crawlctl.reading.encoding import decode_as
from crawlctl.reading.media import is_html
from crawlctl.reading.page_text import text_lines
from crawlctl.rules.admission import identity_of
from crawlctl.rules.options import flag_of
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Connection
from crawlctl.store.queries import bodies, comparing
from crawlctl.store.queries.comparing import Copy
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow

_TEXT_TYPES = ("text/", "json", "xml", "javascript")
# Without one of these, a crawl misses URLs and keeps no record of having missed them.
_WIDENING_OPTIONS = ("sitemaps", "assets", "header", "render")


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


async def only_changed(
    connection: Connection,
    old: CrawlRow,
    new: CrawlRow,
    rows: list[PageRow],
    *,
    markup: bool = False,
) -> list[PageRow]:
    """Of some of the new crawl's rows, those that are added or changed."""
    comparison = Comparison(connection, old, new, markup=markup)
    urls = [row.url for row in rows]
    pairs = zip(rows, await comparison.in_old(urls), await comparison.in_new(urls), strict=True)
    return [
        row
        for row, before, after in pairs
        if _is_page(after) and await comparison.difference(before, after)
    ]


class Comparison:
    """Give it a snapshot, so that a running crawl stands still."""

    def __init__(
        self, connection: Connection, old: CrawlRow, new: CrawlRow, *, markup: bool = False
    ) -> None:
        self._connection = connection
        self._old = old
        self._new = new
        self._markup = markup
        self._absence: tuple[Change, str] | None = None

    async def differences(self) -> AsyncIterator[Difference]:
        """The added and changed pages, then those that the new crawl lacks."""
        async for pages in comparing.fetched(self._connection, self._new.id):
            earlier = await self.in_old([page.url for page in pages])
            for before, after in zip(earlier, pages, strict=True):
                if found := await self.difference(before, after):
                    yield found
        async for pages in comparing.fetched(self._connection, self._old.id):
            later = await self.in_new([page.url for page in pages])
            for page, copy in zip(pages, later, strict=True):
                if not _is_page(copy):
                    yield await self._loss(page, copy)

    async def in_old(self, urls: Sequence[str]) -> list[Copy | None]:
        return await self._copies(self._old, urls)

    async def in_new(self, urls: Sequence[str]) -> list[Copy | None]:
        return await self._copies(self._new, urls)

    async def difference(self, before: Copy | None, after: Copy | None) -> Difference | None:
        """Between the two crawls' copies of one URL."""
        if not _is_page(after):
            return await self._loss(before, after) if _is_page(before) else None
        if not _is_page(before):
            return Difference(after.url, Change.ADDED)
        if before.sha256 == after.sha256:
            return None
        if not self._markup and _is_markup(before) and _is_markup(after):
            was, now = await self.lines(before), await self.lines(after)
            if was is None or now is None:
                return Difference(after.url, Change.CHANGED, "Its bytes differ; no body was kept.")
            # Where the lines break is a matter of markup.
            if " ".join(was) == " ".join(now):
                return None
        return Difference(after.url, Change.CHANGED)

    async def lines(self, copy: Copy | None) -> list[str] | None:
        """What is compared of a copy. None if its body was not kept, or is not text."""
        if not _is_page(copy):
            return []
        is_text = any(kind in (copy.content_type or "") for kind in _TEXT_TYPES)
        if not (is_text and copy.has_body and copy.sha256):
            return None
        if (body := await bodies.load_one(self._connection, copy.sha256)) is None:
            return None
        text = decode_as(body, copy.encoding or "utf-8")
        if self._markup or not is_html(copy.content_type, body):
            return text.splitlines()
        same_fields = self._old.options.extract == self._new.options.extract
        fields = (copy.fields or {}) if same_fields else {}
        return text_lines(text) + [
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items()
        ]

    async def _copies(self, crawl: CrawlRow, urls: Sequence[str]) -> list[Copy | None]:
        key = identity_of(crawl.options).key
        return await comparing.copies(self._connection, crawl.id, [key(url) for url in urls])

    async def _loss(self, before: Copy, after: Copy | None) -> Difference:
        if after is not None:
            return Difference(before.url, *_verdict(after))
        if self._absence is None:
            doubt = await self._doubt()
            self._absence = (
                (Change.UNKNOWN, f"It was not reached, and {doubt}.")
                if doubt
                else (Change.REMOVED, "No page links to it any more.")
            )
        return Difference(before.url, *self._absence)

    async def _doubt(self) -> str | None:
        """Why the new crawl may have missed a link.

        It holds for every URL that the crawl never came across, not only for those that lay
        behind the gap before: links move, as entries do from one page of a list to the next.
        """
        connection, old, new = self._connection, self._old, self._new
        if not await comparing.is_exhausted(connection, new.id):
            return f"{new.name} has not come to the end of its scope"
        if identity_of(old.options) != identity_of(new.options):
            return f"{new.name} has other rules for which URLs are one page"
        for option in _WIDENING_OPTIONS:
            if getattr(old.options, option) and not getattr(new.options, option):
                return f"{new.name} ran without {flag_of(option)}"
        if seed := await comparing.dropped_seed(connection, old.id, new.id):
            return f"{new.name} did not start from {seed}"
        if spot := await comparing.blind_spot(connection, old.id, new.id):
            why = spot.reason or ("no links" if spot.outcome == Outcome.FETCHED else spot.outcome)
            return f"may lie behind {spot.url} ({why})"
        return None


def _is_page(copy: Copy | None) -> TypeGuard[Copy]:
    return copy is not None and copy.is_page


def _is_markup(copy: Copy) -> bool:
    return any(kind in (copy.content_type or "") for kind in ("html", "xml"))


def _verdict(copy: Copy) -> tuple[Change, str | None]:
    """On a page that the new crawl came across, but did not read."""
    match copy.outcome:
        case Outcome.NOT_FOUND:
            return Change.REMOVED, copy.detail
        case Outcome.REDIRECTED if copy.status in comparing.PERMANENT_REDIRECTS:
            return Change.REMOVED, f"It has moved for good, with status {copy.status}."
        case Outcome.REDIRECTED:
            return Change.UNKNOWN, f"It redirects for now, with status {copy.status}."
        case Outcome.PENDING:
            return Change.UNKNOWN, "It is still pending."
    return Change.UNKNOWN, copy.detail or "It was not read as a page."
