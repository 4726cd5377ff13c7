"""A table for spreadsheets, in which no cell is a formula."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from crawlctl.results.destinations import is_on_disk, text_file
from crawlctl.results.export import Export
from crawlctl.results.export_items import item_columns, item_pieces
from crawlctl.results.export_records import columns_of, fields_of, records
from crawlctl.results.formats.jsonl import json_line
from crawlctl.results.tabular.columns import CONTROL
from crawlctl.results.tabular.spool import new_spool
from crawlctl.rules.units import plural

MAX_CELL = 32_767  # Excel spills a longer cell into the next row; it counts UTF-16 units

_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_FORMULA = re.compile(rf"[\t\n]|\s*[{_SIGNS}]")
_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?")
_CONTROL = re.compile(f"[{CONTROL}]")

_CUT = f"cut to {MAX_CELL:,} characters, the most that a spreadsheet takes"
_CLEANED = "written without control characters"

AddRow = Callable[[Iterable[object]], None]


async def write(export: Export) -> str:
    columns, fields = [name for name in columns_of(export) if name != "fields"], fields_of(export)
    count = 0
    with table(export, columns + [f"fields.{name}" for name in fields]) as add_row:
        async for record in records(export, None):
            add_row([*map(record.get, columns), *map(record["fields"].get, fields)])
            count += 1
    return plural(count, "row")


async def write_items(export: Export) -> str:
    columns, count = item_columns(export), 0
    with _file(export) as write_row, new_spool() as spool:
        async for items in item_pieces(export):
            spool.add(items)
            count += len(items)
            for item in items:
                columns.add(item)
        names = columns.names
        rows = _Rows(write_row, names)
        async for items in spool.pieces():
            for item in items:
                rows.add(map(columns.row(item).get, names))
    for warning in filter(None, [columns.warning(), *rows.warnings()]):
        export.on_message(warning)
    return plural(count, "item")


@contextmanager
def table(export: Export, header: Sequence[str]) -> Iterator[AddRow]:
    """Gives a function that adds a row."""
    with _file(export) as write_row:
        rows = _Rows(write_row, header)
        yield rows.add
    for warning in rows.warnings():
        export.on_message(warning)


@contextmanager
def _file(export: Export) -> Iterator[AddRow]:
    with text_file(export.request.output) as file:
        if is_on_disk(file):
            file.write(codecs.BOM_UTF8)  # Excel needs it; the next program in a pipe does not
        yield csv.writer(codecs.getwriter("utf-8")(file)).writerow


class _Rows:
    """Writes the header and then rows, and counts the cells that lose something."""

    def __init__(self, write_row: AddRow, header: Sequence[str]) -> None:
        self._write_row = write_row
        self._header = header
        self._losses: dict[str, Counter[str]] = {_CUT: Counter(), _CLEANED: Counter()}
        self.add(header)

    def add(self, values: Iterable[object]) -> None:
        cells = zip(self._header, values, strict=True)
        # Most cells of a wide table are empty, and a call for each would take most of the time.
        self._write_row(["" if value is None else self._cell(name, value) for name, value in cells])

    def warnings(self) -> Iterator[str]:
        for loss, by_column in self._losses.items():
            if by_column:
                names = ", ".join(repr(name) for name, _ in by_column.most_common(3))
                yield (
                    f"{plural(by_column.total(), 'cell')} in {names}"
                    f"{' and others' if len(by_column) > 3 else ''} had to be {loss}; "
                    "jsonl keeps all."
                )

    def _cell(self, column: str, value: object) -> str:
        text, losses = _cell_and_losses(value)
        for loss in losses:
            self._losses[loss][column] += 1
        return text


def cell(value: object) -> str:
    return _cell_and_losses(value)[0]


def _cell_and_losses(value: object) -> tuple[str, list[str]]:
    match value:
        case None:
            return "", []
        case datetime():
            return f"{value:%Y-%m-%dT%H:%M:%S.%fZ}", []
        case str():
            text = value.replace("\r\n", "\n")
        case _:
            text = json_line(value).removesuffix("\n")  # which escapes control characters
    text, dropped = _CONTROL.subn("", text)
    losses = [_CLEANED] if dropped else []
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    if len(text) > MAX_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * MAX_CELL:
        text = units[: 2 * MAX_CELL].decode("utf-16-le", "ignore")
        losses.append(_CUT)
    return text, losses
