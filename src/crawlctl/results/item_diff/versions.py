"""Two crawls' items side by side, in a temporary SQLite file, since they may not fit in memory.

A version is what an item holds, less its URL. Equal items are one version, whatever their pages.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntFlag
from hashlib import blake2b
from typing import Any, NamedTuple

import orjson

from crawlctl.reading.items import URL_FIELD
from crawlctl.results.items import Item
from crawlctl.results.tabular.scratch import scratch_database

NO_KEY = b""


class Side(IntFlag):
    OLD = 1
    NEW = 2


class Unmatched(NamedTuple):
    """A version that only one crawl has."""

    side: Side
    key: bytes  # a hash
    item: dict[str, Any]
    cursor: int
    here: int  # versions with that key in its own crawl, with itself
    there: int  # and in the other


_TABLES = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE version (key BLOB, digest BLOB, sides INTEGER, url TEXT, item BLOB, cursor INTEGER);
CREATE UNIQUE INDEX version_is_known_once ON version (key, digest);
CREATE INDEX without_key ON version (url, sides) WHERE key = x'{NO_KEY.hex()}';
"""
_ADD = """
INSERT INTO version VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT (key, digest) DO UPDATE SET sides = sides | excluded.sides
"""
_COUNT_KEYS = f"""
CREATE TABLE key_count (key BLOB PRIMARY KEY, old INTEGER, new INTEGER) WITHOUT ROWID;
INSERT INTO key_count
SELECT key, sum(sides & {Side.OLD:d} > 0), sum(sides & {Side.NEW:d} > 0) FROM version GROUP BY key;
"""
# SQLite keeps the order of a CROSS JOIN, so the items are read as they were added, with no sort.
_UNMATCHED = f"""
SELECT sides, key, item, cursor, old, new FROM version CROSS JOIN key_count USING (key)
WHERE sides <> {Side.OLD | Side.NEW:d} ORDER BY version.rowid
"""


def canonical(value: object) -> bytes:
    """Equal for equal JSON. Unlike Python's `==`, it tells true from 1."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


class Versions:
    """`add` all items, `finish`, and then ask."""

    def __init__(self, database: sqlite3.Connection, key_fields: Sequence[str]) -> None:
        self._database = database
        self._key_fields = key_fields
        database.executescript(_TABLES)

    def has_key(self, item: Item) -> bool:
        """A part of a key may be absent, as for a product with no variant, but not the whole."""
        return any(item.get(name) is not None for name in self._key_fields)

    def add(self, side: Side, items: Iterable[Item]) -> None:
        self._database.executemany(_ADD, (self._row(side, item) for item in items))

    def finish(self) -> None:
        self._database.executescript(_COUNT_KEYS)

    def shared_keys(self, side: Side) -> int:
        """How many keys have several versions in that crawl."""
        column = "old" if side is Side.OLD else "new"
        query = f"SELECT count(*) FROM key_count WHERE {column} > 1 AND key <> ?"
        return int(self._database.execute(query, [NO_KEY]).fetchone()[0])

    def unmatched(self) -> Iterator[Unmatched]:
        for sides, key, item, cursor, old, new in self._database.execute(_UNMATCHED):
            here, there = (old, new) if sides == Side.OLD else (new, old)
            yield Unmatched(Side(sides), key, orjson.loads(item), cursor, here, there)

    def only_item(self, side: Side, key: bytes) -> dict[str, Any]:
        query = "SELECT item FROM version WHERE key = ? AND sides = ?"
        (item,) = self._database.execute(query, [key, side]).fetchone()
        return dict(orjson.loads(item))

    def has_unmatched_without_key(self, side: Side, url: str) -> bool:
        query = f"SELECT 1 FROM version WHERE key = x'{NO_KEY.hex()}' AND url = ? AND sides = ?"
        return self._database.execute(query, [url, side]).fetchone() is not None

    def _row(self, side: Side, item: Item) -> tuple[bytes, bytes, int, str, bytes, int]:
        key = _hash(list(map(item.get, self._key_fields))) if self.has_key(item) else NO_KEY
        digest = _hash(item | {URL_FIELD: None})
        return key, digest, side, item[URL_FIELD], orjson.dumps(item), item.cursor


@contextmanager
def new_versions(key_fields: Sequence[str]) -> Iterator[Versions]:
    with scratch_database() as database:
        yield Versions(database, key_fields)


def _hash(value: object) -> bytes:
    return blake2b(canonical(value), digest_size=16).digest()
