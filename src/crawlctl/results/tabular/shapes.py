"""The one type that holds all of a column's values without loss. Failing that, it is JSON text."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import orjson

from crawlctl.results.tabular.columns import is_plain_name

MAX_DEPTH = 10  # of lists and structs within each other
MAX_MEMBERS = 1000  # of all of a file's structs, since Parquet stores each as a column
MAX_EXACT_IN_FLOAT = 2**53
MAX_SIGNED = 2**63 - 1


class Kind(Enum):
    NULL = auto()  # nothing else so far
    BOOLEAN = auto()
    INTEGER = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    TEXT = auto()
    LIST = auto()
    STRUCT = auto()
    JSON = auto()


@dataclass
class Room:
    """What the shapes of one file share."""

    members: int = MAX_MEMBERS


class Shape:
    """`add` every value, and only then use `kind` and `fitted`."""

    def __init__(self, room: Room, depth: int = 0) -> None:
        self.kind = Kind.NULL
        self.members: dict[str, Shape] = {}  # a list has one, under ""
        self._room = room
        self._depth = depth
        self._lowest = self._highest = 0  # of its integers

    @property
    def element(self) -> "Shape":
        return self.members[""]

    def add(self, value: Any) -> None:
        if value is None or self.kind is Kind.JSON:
            return
        if isinstance(value, str):
            self._agree(Kind.TEXT)
        elif isinstance(value, bool):
            self._agree(Kind.BOOLEAN)
        elif isinstance(value, list):
            self._add_list(value)
        elif isinstance(value, dict):
            self._add_object(value)
        else:
            self._add_number(value)

    def json_paths(self, path: str) -> Iterator[str]:
        """The places in it that hold JSON text, like `offers[].price`."""
        if self.kind is Kind.JSON:
            yield path
        for name, member in self.members.items():
            yield from member.json_paths(f"{path}.{name}" if name else f"{path}[]")

    def fitted(self, value: Any) -> Any:
        """The value as its column holds it."""
        if value is None:
            return None
        match self.kind:
            case Kind.JSON:
                return orjson.dumps(value).decode()
            case Kind.LIST:
                return list(map(self.element.fitted, value))
            case Kind.STRUCT:
                return {name: member.fitted(value[name]) for name, member in self.members.items()}
        return value

    def _agree(self, kind: Kind) -> None:
        if self.kind is Kind.NULL:
            self.kind = kind
        elif self.kind is not kind:
            self._become_json()

    def _become_json(self) -> None:
        self.kind, self.members = Kind.JSON, {}

    def _add_number(self, number: float) -> None:
        if self.kind not in (Kind.NULL, Kind.INTEGER, Kind.UNSIGNED, Kind.FLOAT):
            self._become_json()
            return
        if isinstance(number, int):
            self._lowest, self._highest = min(self._lowest, number), max(self._highest, number)
        if isinstance(number, float) or self.kind is Kind.FLOAT:
            is_exact = max(-self._lowest, self._highest) <= MAX_EXACT_IN_FLOAT
            self.kind = Kind.FLOAT if is_exact else Kind.JSON
        elif self._highest <= MAX_SIGNED:
            self.kind = Kind.INTEGER
        else:
            self.kind = Kind.JSON if self._lowest < 0 else Kind.UNSIGNED

    def _add_list(self, values: list[Any]) -> None:
        if self.kind is Kind.NULL and self._depth < MAX_DEPTH:
            self.kind, self.members = Kind.LIST, {"": Shape(self._room, self._depth + 1)}
        if self.kind is not Kind.LIST:
            self._become_json()
            return
        for value in values:
            self.element.add(value)

    def _add_object(self, values: dict[str, Any]) -> None:
        if self.kind is Kind.NULL and self._may_be_struct(values):
            self._room.members -= len(values)
            self.kind = Kind.STRUCT
            self.members = {name: Shape(self._room, self._depth + 1) for name in values}
        # A struct could not tell a member that is missing from one that is null.
        if self.kind is not Kind.STRUCT or values.keys() != self.members.keys():
            self._become_json()
            return
        for name, value in values.items():
            self.members[name].add(value)

    def _may_be_struct(self, values: dict[str, Any]) -> bool:
        """Parquet has no empty struct."""
        has_room = self._depth < MAX_DEPTH and 0 < len(values) <= self._room.members
        return has_room and all(map(is_plain_name, values))
