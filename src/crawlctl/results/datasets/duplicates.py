"""Which pages repeat another. They wait in a temporary SQLite file, as they may not fit in memory.

Of equal pages, the one that is kept depends only on their URLs and on what they declare, and not
on the order in which they were fetched.
"""

import sqlite3

from crawlctl.reading.audit.sketch import are_alike
from crawlctl.reading.content.fingerprint import Fingerprint

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE page (key BLOB PRIMARY KEY, url TEXT, canonical BLOB, sketch BLOB);
CREATE INDEX by_canonical ON page (canonical);
CREATE TABLE digest (digest BLOB, key BLOB);
CREATE TABLE copy (key BLOB PRIMARY KEY, original TEXT) WITHOUT ROWID;
"""
# The best of equal pages is named as canonical, or at least names no other; then the shortest URL.
_FIND_EQUAL = """
INSERT OR IGNORE INTO copy
SELECT key, best_url FROM (
    SELECT key, first_value(key) OVER equal AS best, first_value(url) OVER equal AS best_url
    FROM digest JOIN page USING (key)
    WINDOW equal AS (
        PARTITION BY digest
        ORDER BY coalesce(canonical <> key, false),
            NOT EXISTS (SELECT 1 FROM page AS other WHERE other.canonical = page.key),
            length(url), url, key
    )
) WHERE key <> best
"""
# Sites name their home page, or a list's first page, as the canonical URL of pages unlike it.
_FIND_ALIKE = """
INSERT OR IGNORE INTO copy
SELECT page.key, named.url FROM page JOIN page AS named ON named.key = page.canonical
WHERE named.key <> page.key AND coalesce(named.canonical, named.key) = named.key
    AND named.key NOT IN (SELECT key FROM copy) AND are_alike(page.sketch, named.sketch)
"""


class Duplicates:
    """`add` all pages, `finish`, and then ask."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.create_function("are_alike", 2, _are_alike)
        database.executescript(_TABLES)

    def add(self, key: bytes, url: str, canonical: bytes | None, found: Fingerprint) -> None:
        """`canonical` is the key of the URL that it names so."""
        page = key, url, canonical, found.sketch
        self._database.execute("INSERT INTO page VALUES (?, ?, ?, ?)", page)
        digests = [(digest, key) for digest in found.digests]
        self._database.executemany("INSERT INTO digest VALUES (?, ?)", digests)

    def finish(self) -> None:
        self._database.execute(_FIND_EQUAL)
        self._database.execute(_FIND_ALIKE)

    def original_of(self, key: bytes) -> str | None:
        """The URL of the page that it repeats."""
        found = self._database.execute("SELECT original FROM copy WHERE key = ?", [key]).fetchone()
        return str(found[0]) if found else None


def _are_alike(one: bytes | None, other: bytes | None) -> bool:
    return bool(one and other and are_alike(one, other))
