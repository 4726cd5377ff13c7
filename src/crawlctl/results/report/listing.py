"""The rows of one table, bounded so that the page stays small whatever was crawled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from markupsafe import escape

MAX_ROWS = 1000
MAX_EXAMPLES = 20  # pages named in one row
MAX_TEXT_BYTES = 1_000_000

Row = TypeVar("Row", covariant=True)


@dataclass(frozen=True)
class Listing(Generic[Row]):
    rows: Sequence[Row]
    total: int  # with the rows that are not shown


def listing(rows: Iterable[Row], total: int) -> Listing[Row]:
    """`rows` come in order of importance, and are tuples."""
    kept: list[Row] = []
    room = MAX_TEXT_BYTES
    for row in rows:
        room -= _size(row)
        if room < 0 or len(kept) == MAX_ROWS:
            break
        kept.append(row)
    return Listing(kept, total)


def _size(value: object) -> int:
    if isinstance(value, str):
        return len(escape(value).encode())
    return sum(map(_size, value)) if isinstance(value, tuple | list) else 0
