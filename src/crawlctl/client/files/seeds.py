"""Seed files as people save them: a list of URLs, or a table with a column of them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from crawlctl.client.files.seed_layout import (
    Layout,
    find_layout,
    is_filler,
    looks_like_url,
    split,
    unwrap,
)
from crawlctl.client.files.text import describe, read_lines
from crawlctl.rules.arguments import check_url
from crawlctl.rules.errors import UsageError

MAX_BAD_LINES_SHOWN = 5

_KIND = "seed file"
_SAMPLE_LINES = 200
_TRAILING_COMMENT = re.compile(r"\s#")
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)|\A[^?]*[,;|]https?://", re.IGNORECASE)

# A line's number, and the text of its URL or what is wrong with the line.
_Entries = Iterator[tuple[int, str | UsageError]]


def read_seeds(path: str | Path) -> Iterator[str]:
    """Streams a file's URLs, resolved and checked. "-" is standard input.

    Bad lines raise one UsageError after the last good URL, so act on none before the end.
    """
    name = describe(path, _KIND)
    found = bad = 0
    problems = []
    for number, entry in _entries(path, name):
        try:
            url = _parse(entry)
        except UsageError as error:
            bad += 1
            if bad <= MAX_BAD_LINES_SHOWN:
                problems.append(f"  line {number}: {error}")
        else:
            found += 1
            yield url
    if bad:
        if bad > len(problems):
            problems.append(f"  and {bad - len(problems):,} more")
        count = "a bad line" if bad == 1 else f"{bad:,} bad lines"
        advice = f"{name} has {count}. Correct each, or put # before it to leave it out."
        raise UsageError("\n".join([advice, *problems]))
    if not found:
        raise UsageError(f"{name} holds no URLs; put one on each line, like https://example.com/.")


def _parse(entry: str | UsageError) -> str:
    if isinstance(entry, UsageError):
        raise entry
    url = check_url(entry)
    if not looks_like_url(entry):
        raise UsageError("it does not look like a URL. If it is one, begin it with https://.")
    if (" " in entry or entry.count("://") > 1) and _SECOND_URL.search(entry):
        raise UsageError("it holds more than one URL. Put each on a line of its own.")
    if "\ufffd" in entry:
        raise UsageError("it has a character that cannot be read. Save the file as UTF-8.")
    return url


def _entries(path: str | Path, name: str) -> _Entries:
    lines = enumerate(read_lines(path, _KIND), start=1)
    content = (numbered for numbered in lines if not is_filler(numbered[1]))
    first = next(content, None)
    if first is None:
        return iter(())
    sample = [first, *islice(lines, _SAMPLE_LINES)]
    named_as_table = Path(path).suffix.lower() in (".csv", ".tsv")
    layout = find_layout([line for _, line in sample], name, named_as_table)
    body = chain(sample[layout.start :], lines)
    if layout.delimiter is None:
        return _list_entries(body)
    return _table_entries(body, layout, layout.delimiter)


def _list_entries(lines: Iterator[tuple[int, str]]) -> _Entries:
    for number, line in lines:
        if not is_filler(line):
            if "#" in line:
                line = _TRAILING_COMMENT.split(line, maxsplit=1)[0]
            yield number, unwrap(line)


def _table_entries(lines: Iterator[tuple[int, str]], layout: Layout, delimiter: str) -> _Entries:
    header = list(layout.header)
    for number, line in lines:
        if is_filler(line):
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
            yield number, cell
        elif layout.column >= len(row) and any(map(looks_like_url, row)):
            yield (
                number,
                UsageError(f"its URL is not in column {layout.column + 1}. Move it there."),
            )


def _row(line: str, later: Iterator[tuple[int, str]], delimiter: str) -> list[str]:
    """The cells of the row that starts at `line`. A quoted cell may run on over later lines."""
    if '"' not in line:
        return [unwrap(cell) for cell in line.split(delimiter)]
    if line.count('"') % 2 == 0:
        return split(line, delimiter)
    lines = (f"{text}\n" for text in chain([line], (text for _, text in later)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    return [unwrap(cell) for cell in next(reader)]
