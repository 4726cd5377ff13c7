"""A table for spreadsheets, in which no cell is a formula."""

import codecs
import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import orjson

from crawlctl.results.destinations import is_on_disk, text_file
from crawlctl.results.export import Export
from crawlctl.results.export_records import fields_of, records
from crawlctl.results.pages import EXPORTED
from crawlctl.rules.units import plural

MAX_CELL = 32_767  # Excel spills a longer cell into the next row; it counts UTF-16 units

_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"[\t\n]|\s*[{_SIGNS}]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


async def write(export: Export) -> str:
    columns, fields = [name for name in EXPORTED if name != "fields"], fields_of(export)
    count = 0
    with table(export.request.output, columns + [f"fields.{name}" for name in fields]) as add_row:
        async for record in records(export, None):
            add_row([*map(record.get, columns), *map(record["fields"].get, fields)])
            count += 1
    return plural(count, "row")


@contextmanager
def table(path: Path | None, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Gives a function that adds a row."""
    with text_file(path) as file:
        if is_on_disk(file):
            file.write(codecs.BOM_UTF8)  # Excel needs it; the next program in a pipe does not
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(header)
        yield lambda values: writer.writerow(map(cell, values))


def cell(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return _as_text(value)
        case datetime():
            return f"{value:%Y-%m-%dT%H:%M:%S.%fZ}"
    return _as_text(orjson.dumps(value).decode())


def _as_text(text: str) -> str:
    text = _CONTROL.sub("", text)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    if len(text) > MAX_CELL // 2:
        text = text.encode("utf-16-le")[: 2 * MAX_CELL].decode("utf-16-le", "ignore")
    return text
