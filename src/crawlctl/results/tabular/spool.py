"""Rows that wait in a temporary file, so that they are read from the crawl only once."""

import asyncio
import pickle
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import zstandard

from crawlctl.rules.errors import CrawlctlError

Row = dict[str, Any]


class Spool:
    """Add all pieces, then read them. The file has no name, so nobody else can write to it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pieces = 0

    def add(self, rows: list[Row]) -> None:
        with _explained():
            pickle.dump(zstandard.compress(pickle.dumps(rows), level=1), self._file)
            self._file.flush()
        self._pieces += 1

    async def pieces(self) -> AsyncIterator[list[Row]]:
        self._file.seek(0)
        for _ in range(self._pieces):
            await asyncio.sleep(0)  # Ctrl-C takes effect only where we wait
            yield pickle.loads(zstandard.decompress(pickle.load(self._file)))


@contextmanager
def new_spool() -> Iterator[Spool]:
    with _explained():
        file = TemporaryFile()  # noqa: SIM115
    try:
        yield Spool(file)
    finally:
        with _explained():
            file.close()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CrawlctlError(
            f"A temporary file in {gettempdir()} cannot be written ({error.strerror}); "
            "set TMPDIR to a folder with more room."
        ) from None
