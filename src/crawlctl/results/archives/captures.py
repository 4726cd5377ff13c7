"""The responses that belong in an archive, each once: the chosen URLs', and what they received."""

import hashlib
import sqlite3
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from crawlctl.results.datasets.left_out import Omission, not_a_page
from crawlctl.results.datasets.loading import in_groups
from crawlctl.results.export import Export
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.ai_use import refusing_signals
from crawlctl.rules.requests import post_of
from crawlctl.store.queries import bodies, exchanges, pages
from crawlctl.store.queries.exchanges import ExchangeRow
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import Hash, StoredHeads, exchange_key

EXCHANGES_AT_ONCE = 100

_OF_NO_BODY = hashlib.sha256().digest()


class Capture(NamedTuple):
    url: str  # with no route, which is never sent
    post: bytes | None
    fetched_at: datetime
    status: int
    head: StoredHeads
    body: bytes
    is_cut: bool


class Captures:
    """`scratch` holds the keys of those that have been given, which may be millions."""

    def __init__(self, export: Export, scratch: sqlite3.Connection) -> None:
        self._export = export
        self._scratch = scratch
        scratch.execute("CREATE TABLE captured (key BLOB PRIMARY KEY) WITHOUT ROWID")

    async def of(self, group: Sequence[PageRow]) -> AsyncIterator[Capture]:
        connection, rows = self._export.connection, list(filter(is_archived, group))
        crawl_id, ids = self._export.crawl.id, [row.id for row in rows]
        heads = await pages.heads_of(connection, ids)
        keys = await exchanges.keys_of(connection, ids)
        stored = await bodies.load(
            connection, crawl_id, [h for row in rows if (h := row.body_hash)]
        )
        for row in group:
            if (head := heads.get(row.id)) is None:
                omission = Omission("with no stored body") if row.is_page else not_a_page(row)
                self._export.left_out.add(row.url, omission)
            elif row.body_hash or row.id not in keys:  # or else its exchange stands for it
                capture = _capture(row, head, stored[row.body_hash] if row.body_hash else b"")
                if self._is_new(capture, row):
                    yield capture
        new = [key for row in rows for key in keys.get(row.id, ()) if self._add(key)]
        for start in range(0, len(new), EXCHANGES_AT_ONCE):
            piece = new[start : start + EXCHANGES_AT_ONCE]
            found = await exchanges.by_keys(connection, crawl_id, piece)
            for some in in_groups(await self._usable(found, rows), lambda each: each.bytes):
                stored = await bodies.load(connection, crawl_id, [each.sha256 for each in some])
                for url, post, status, head, sha256, _, is_cut, fetched_at in some:
                    yield Capture(url, post, fetched_at, status, head, stored[sha256], is_cut)

    def _is_new(self, capture: Capture, row: PageRow) -> bool:
        options = self._export.crawl.options
        if not options.render:
            return True
        key = partial(exchange_key, capture.url, capture.post, capture.status)
        is_new = self._add(key(row.body_hash or _OF_NO_BODY))
        if options.hash_routes and row.kind == UrlKind.PAGE:
            # Each route requests the document anew, and a nonce in it may differ each time.
            is_new &= self._add(key(b"any body"))
        return is_new

    def _add(self, key: Hash) -> bool:
        """False if it was there already."""
        added = self._scratch.execute("INSERT OR IGNORE INTO captured VALUES (?)", [key])
        return added.rowcount == 1

    async def _usable(self, found: list[ExchangeRow], rows: list[PageRow]) -> list[ExchangeRow]:
        """An app's text is in its data, which may refuse a use that its page allows."""
        if not (uses := self._export.request.usable_for):
            return found
        signals, usable = await self._export.selection.signals.load(rows), []
        for each in found:
            ai_use = signals.ai_use_by_headers(each.url, each.head["response"])
            if use := next((use for use in uses if refusing_signals(ai_use, use)), None):
                self._export.left_out.add(each.url, Omission(f"refusing {use}"))
            else:
                usable.append(each)
        return usable


def is_archived(row: PageRow) -> bool:
    """A success whose body was not read would replay as a blank page."""
    return row.outcome != "pending" and (row.has_body or (row.status or 0) >= 300)


def _capture(row: PageRow, head: StoredHeads, body: bytes) -> Capture:
    assert row.fetched_at and row.status  # it has heads, so it was answered
    post = post_of(row.request)
    url, sent = row.answered_url.partition("#")[0], post["body"].encode() if post else None
    is_cut = bool(row.bytes) and not row.has_body
    return Capture(url, sent, row.fetched_at, row.status, head, body, is_cut)
