"""Walking a seed file's lines or rows, for the text of each URL."""

import csv
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import chain, groupby, islice

from crawlctl.client.files.seed_layout import (
    SAMPLE_LINES,
    Layout,
    find_layout,
    is_table_rule,
    is_words,
    split,
    url_column,
)
from crawlctl.client.files.seed_text import (
    PLAIN,
    WITH_SCHEME,
    bare,
    is_decoration,
    is_filler,
    is_placeholder,
    looks_like_url,
    mentions_url,
    unwrap,
    urls_in,
)
from crawlctl.rules.errors import UsageError


class PassedOver(Enum):
    """What is left out, but not in silence."""

    PLACEHOLDER = "placeholder"
    TITLE_WITH_URL = "title"


_Lines = Iterator[tuple[int, str]]
# A line's number, and the text of its URL or why it has none.
_Entries = Iterator[tuple[int, str | PassedOver | UsageError]]

_HEADING = re.compile(r"[^:]*:|\*\*.*|__.*|>.*")
_BAR = re.compile(r"(?<!\\)\|")


def entries(text: Iterable[str], name: str, named_as_table: bool) -> _Entries:
    """`named_as_table` says that the file's name ends in .csv or the like."""
    lines = enumerate(text, start=1)
    first = next((numbered for numbered in lines if not is_filler(numbered[1])), None)
    if first is None:
        return iter(())
    sample = [first, *islice(lines, SAMPLE_LINES)]
    layout = find_layout([line for _, line in sample], name, named_as_table)
    titles = (
        (number, PassedOver.TITLE_WITH_URL)
        for number, line in sample[: layout.start]
        if mentions_url(line) and not is_filler(line) and not is_decoration(line)
    )
    body = chain(sample[layout.start :], lines)
    if layout.delimiter is None:
        return chain(titles, _document(body, name))
    return chain(titles, _table(body, layout, layout.delimiter))


def _document(lines: _Lines, name: str) -> _Entries:
    """Lists, and any Markdown tables between them."""
    for has_bars, block in groupby(lines, lambda numbered: "|" in numbered[1]):
        top = list(islice(block, 2))
        rest = block  # noqa: B031 - read once, in two parts
        if has_bars and len(top) == 2 and is_table_rule(top[1][1]):
            yield from _markdown_table(top[0], rest, name)
        else:
            yield from _list(chain(top, rest))


def _list(lines: _Lines) -> _Entries:
    words = None  # a line without a URL, which the next may show to be a heading
    for number, line in lines:
        if words and not _is_under(line, words[1]):
            yield from _found(*words)
        words = None
        if PLAIN.fullmatch(line):
            yield number, line
        elif is_filler(line) or is_decoration(line):
            continue
        elif not is_words(line) or is_placeholder(bare(line)):
            yield from _found(number, line)
        elif not _HEADING.fullmatch(line.strip()):
            words = number, line
    if words:
        yield from _found(*words)


def _is_under(line: str, heading: str) -> bool:
    """Whether `line` underlines `heading`, or starts a list that is nested in it."""
    if re.fullmatch(r"={2,}|-{3,}", line.strip()):
        return True
    deeper = len(line) - len(line.lstrip()) > len(heading) - len(heading.lstrip())
    return deeper and bare(line) != unwrap(line)


def _found(number: int, text: str, *, enclosed: bool = False) -> _Entries:
    try:
        for url in urls_in(text, enclosed=enclosed):
            is_empty = not url or is_placeholder(url) or (enclosed and not url.strip("?"))
            yield number, PassedOver.PLACEHOLDER if is_empty else url
    except UsageError as error:
        yield number, error


def _markdown_table(top: tuple[int, str], lines: _Lines, name: str) -> _Entries:
    header = _markdown_cells(top[1])
    rows = ((number, _markdown_cells(line)) for number, line in lines if not is_filler(line))
    sample = list(islice(rows, SAMPLE_LINES))
    if any(map(WITH_SCHEME.match, header)):  # a converter made a header of the first row
        sample, header = [(top[0], header), *sample], []
    column = url_column([row for _, row in sample], header, name)
    for number, row in chain(sample, rows):
        if header and any(row[len(header) :]):
            yield number, UsageError("it has more cells than the header. Write | in a cell as \\|.")
        elif column < len(row) and row[column]:
            yield from _found(number, row[column], enclosed=True)
        elif column >= len(row) and any(map(WITH_SCHEME.search, row)):
            yield number, _misplaced(column)


def _markdown_cells(line: str) -> list[str]:
    cells = _BAR.split(line.strip().removeprefix("|").removesuffix("|"))
    return [unwrap(cell).replace("\\|", "|") for cell in cells]


def _table(lines: _Lines, layout: Layout, delimiter: str) -> _Entries:
    header = list(layout.header)
    for number, line in lines:
        if is_filler(line) or (delimiter not in line.rstrip(",; ") and is_decoration(line)):
            continue
        try:
            row = _row(line, lines, delimiter)
        except csv.Error:
            yield number, UsageError("a quote opens here and is not closed. Close or remove it.")
            continue
        cell = row[layout.column] if layout.column < len(row) else ""
        if header and any(row[len(header) :]):
            yield number, UsageError("it has more cells than the header. Quote each of its cells.")
        elif cell and row != header:  # joined files repeat their header
            if PLAIN.fullmatch(cell):
                yield number, cell
            else:
                yield from _found(number, cell, enclosed=layout.is_sure)
        elif layout.column >= len(row) and any(map(looks_like_url, row)):
            yield number, _misplaced(layout.column)


def _misplaced(column: int) -> UsageError:
    return UsageError(f"its URL is not in column {column + 1}. Move it there.")


def _row(line: str, later: _Lines, delimiter: str) -> list[str]:
    """The cells of the row that starts at `line`. A quoted cell may run on over later lines."""
    if '"' not in line:
        return [unwrap(cell) for cell in line.split(delimiter)]
    if line.count('"') % 2 == 0:
        return split(line, delimiter)
    lines = (f"{text}\n" for text in chain([line], (text for _, text in later)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return [unwrap(cell) for cell in next(reader)]
