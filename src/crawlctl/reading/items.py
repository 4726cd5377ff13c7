"""Turning items into the JSON that is stored, or saying which field cannot be."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

import orjson

from crawlctl.rules.units import format_size

MAX_ITEM_BYTES = 1_000_000
MAX_PAGE_BYTES = 25_000_000
MAX_PAGE_ITEMS = 100_000
MAX_DEPTH = 100  # of lists and dicts within each other
URL_FIELD = "_url"

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # in PostgreSQL
_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


class Unstorable(ValueError):
    """A value that JSON cannot hold, or that is over a limit."""


class Items(NamedTuple):
    """Those of one page."""

    json: str | None = None  # an array, unless there is none
    number: int = 0


class ItemList:
    def __init__(self) -> None:
        self.size = 0
        self._encoded: list[bytes] = []

    def add(self, item: Mapping[Any, Any]) -> None:
        """It is encoded at once, since a spider may go on to change it."""
        if URL_FIELD in item:
            raise Unstorable(f"The item's field {URL_FIELD!r} is crawlctl's own; rename it.")
        encoded = to_json(item, "The item", MAX_ITEM_BYTES)
        self._encoded.append(encoded)
        self.size += len(encoded)
        if self.size > MAX_PAGE_BYTES or len(self._encoded) > MAX_PAGE_ITEMS:
            raise Unstorable(
                f"One page may give {MAX_PAGE_ITEMS:,} items, with {format_size(MAX_PAGE_BYTES)}."
            )

    def packed(self) -> Items:
        if not self._encoded:
            return Items()
        return Items(f"[{b','.join(self._encoded).decode()}]", len(self._encoded))


def pack(items: Iterable[Mapping[Any, Any]]) -> Items:
    listed = ItemList()
    for item in items:
        listed.add(item)
    return listed.packed()


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """Of a dict, a dataclass or a pydantic model. None for anything else."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_dump"):
        dumped = value.model_dump(mode="json")
        return dumped if isinstance(dumped, Mapping) else None
    return None


def to_json(value: object, subject: str, max_bytes: int) -> bytes:
    """`subject` begins the sentence that says why it cannot be stored."""
    try:
        encoded = _dumps(value)
        needs_a_look = b"\\u0000" in encoded or _may_be_too_deep(encoded)
    except TypeError:
        needs_a_look = True
    if needs_a_look:
        encoded = _dumps(_checked(value, subject, ()))
    if len(encoded) > max_bytes:
        fields = fields_of(orjson.loads(encoded)) or {}
        largest = max(fields, key=lambda name: len(_dumps(fields[name])), default=None)
        where = "" if largest is None else f"; its largest field is {largest[:100]!r}"
        raise Unstorable(f"{subject} is over {format_size(max_bytes)} as JSON{where}.")
    return encoded


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def _dumps(value: object) -> bytes:
    return orjson.dumps(value, default=_plain, option=_OPTIONS)


def _plain(value: object) -> object:
    """For the types that orjson does not know."""
    if (fields := fields_of(value)) is not None:
        return dict(fields)
    if isinstance(value, Decimal):
        return str(value)  # a float would round it
    if isinstance(value, date):  # a subclass, such as pandas' Timestamp, or its NaT
        return value.isoformat() if value == value else None
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Set):
        return _in_order(value)
    if isinstance(value, tuple):
        return list(value)
    raise TypeError


def _in_order(values: Set[Any]) -> list[Any]:
    """The same in every process, so that a diff sees no change."""
    by_text = sorted(values, key=repr)
    try:
        return sorted(by_text)
    except TypeError:
        return by_text


def _may_be_too_deep(encoded: bytes) -> bool:
    return len(encoded) > MAX_DEPTH and encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH


def _checked(value: object, subject: str, path: tuple[object, ...]) -> object:
    """The slow way, which mends text and knows where it is."""
    if len(path) > MAX_DEPTH:
        raise Unstorable(f"{_place(subject, path[:1])} is nested over {MAX_DEPTH} deep.")
    if isinstance(value, str):
        return storable(value)
    if _is_selector(value):  # a SelectorList is a list too
        raise Unstorable(f"{_place(subject, path)} is a selector; add .get() or .getall().")
    if isinstance(value, list | tuple | Set):
        elements = _in_order(value) if isinstance(value, Set) else value
        return [_checked(each, subject, (*path, index)) for index, each in enumerate(elements)]
    if (fields := fields_of(value)) is not None:
        return {
            _checked_name(name, subject, path): _checked(each, subject, (*path, str(name)))
            for name, each in fields.items()
        }
    try:
        _dumps(value)
    except TypeError:
        raise Unstorable(f"{_place(subject, path)} {_problem(value)}.") from None
    return value


def _checked_name(name: object, subject: str, path: tuple[object, ...]) -> object:
    if isinstance(name, str):
        return storable(name)
    try:
        _dumps({name: None})
    except TypeError:
        raise Unstorable(f"{_place(subject, path)} has a key that is no text: {name!r}.") from None
    return name


def _is_selector(value: object) -> bool:
    return hasattr(type(value), "getall") and hasattr(type(value), "xpath")


def _place(subject: str, path: tuple[object, ...]) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"{subject}'s field {steps.removeprefix('.')[:100]!r}" if path else subject


def _problem(value: object) -> str:
    kind = type(value).__name__
    if isinstance(value, int):
        return "is an integer of over 64 bits; make it text with str()"
    if isinstance(value, bytes | bytearray):
        return "is bytes; decode it"
    if isinstance(value, Iterator):
        return f"is a {kind}; make it a list with list()"
    return f"has the type {kind}, which JSON cannot hold; give text, a number, a list or a dict"
