"""A temporary SQLite file, for what must be looked up and may not fit in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from crawlctl.rules.errors import CrawlctlError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as database:  # with no name, it goes when it is closed
            yield database
    except sqlite3.OperationalError as error:
        raise CrawlctlError(
            f"A temporary file cannot be written ({error}); set TMPDIR to a folder with more room."
        ) from None
