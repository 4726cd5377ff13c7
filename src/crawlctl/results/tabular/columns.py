"""Which of the items' fields get a column of their own."""

import re
from collections.abc import Container, Iterable

from crawlctl.results.tabular.spool import Row

MAX_COLUMNS = 1000
MAX_NAME_CHARACTERS = 255
OTHER = "_other"

# Control characters, and those that reorder text. CSV has to drop them.
CONTROL = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
# In CSV, a leading ' marks a cell that would be a formula, so it could make two names one.
_PLAIN_NAME = re.compile(f"(?!')[^{CONTROL}]{{1,{MAX_NAME_CHARACTERS}}}")


def is_plain_name(name: str) -> bool:
    return _PLAIN_NAME.fullmatch(name) is not None


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


class Columns:
    """In the order in which they were first seen. The fields that get none share a last one."""

    def __init__(self, first: Iterable[str]) -> None:
        self.own = dict.fromkeys(first)
        self._has_others = False

    def add(self, item: Row) -> None:
        if item.keys() <= self.own.keys():
            return
        for name in item:
            if name in self.own:
                continue
            if len(self.own) < MAX_COLUMNS and is_plain_name(name):
                self.own[name] = None
            else:
                self._has_others = True

    @property
    def other(self) -> str | None:
        """The name of the shared column, if it is needed."""
        return unused_name(OTHER, self.own) if self._has_others else None

    @property
    def names(self) -> list[str]:
        return [*self.own, self.other] if self.other else list(self.own)

    def row(self, item: Row) -> Row:
        """The item, with the fields that have no column gathered in an object."""
        if not self._has_others or item.keys() <= self.own.keys():
            return item
        row = {name: value for name, value in item.items() if name in self.own}
        others = {name: value for name, value in item.items() if name not in self.own}
        return row | {unused_name(OTHER, self.own): others}

    def warning(self) -> str | None:
        return self.other and (
            f"Some fields are together in the column {self.other}, as JSON: those beyond "
            f"{MAX_COLUMNS:,} columns, and those whose names cannot head one."
        )
