"""Telling from its first lines whether a seed file is a list or a table, and where its URLs are."""

import csv
import re
from dataclasses import dataclass

from crawlctl.rules.errors import UsageError

MAX_TITLE_LINES = 10

_DELIMITERS = "\t,;|"
_WRAPPING = " \t\xa0\u200b\u200e\u200f\u202f\u3000"
_QUOTE_PAIRS = ('""', "''", "<>", "\u201c\u201d", "\u2018\u2019")
_WITH_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(
    r"(?://)?(?:(?:[\w-]+\.)+[^\W\d_][\w-]+\.?|localhost|\d+(?:\.\d+){3}|\[[0-9a-f:.]+\]"
    r"|[^\W\d][\w-]*(?=:\d))(?::\d+)?(?:[/?#]|\Z)",
    re.IGNORECASE,
)
_MEANT_AS_URL = re.compile(r"[\w+.-]*(?::\S|//)|\.*/|www\.|[\w-]+\.\S*/", re.IGNORECASE)
# From the surest name for the column down.
_COLUMN_NAMES = (
    re.compile(r"(?:(?:seed|start|page|full)[ _-]?)?ur[li]s?|seeds?"),
    re.compile(r"address|links?|loc|href|web ?sites?|homepage"),
    re.compile(r"sites?|pages?|domains?|hosts?"),
)


@dataclass(frozen=True)
class Layout:
    start: int  # the index of the first line after any title and header
    delimiter: str | None = None  # None for one URL on each line
    column: int = 0
    header: tuple[str, ...] = ()


def unwrap(cell: str) -> str:
    """Without the spaces and quotes around it."""
    cell = cell.strip(_WRAPPING)
    if len(cell) > 1 and cell[0] + cell[-1] in _QUOTE_PAIRS:
        return cell[1:-1].strip(_WRAPPING)
    return cell


def looks_like_url(text: str) -> bool:
    """Stricter than a URL parser, to which any word or number is a host."""
    return bool(_WITH_SCHEME.match(text) or _WITHOUT_SCHEME.match(text))


def is_filler(line: str) -> bool:
    """A comment, a blank line or a spreadsheet's empty row."""
    return line.lstrip(_WRAPPING + '",;|')[:1] == "" or line.lstrip(_WRAPPING + '"')[:1] == "#"


def split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]
    return [unwrap(cell) for cell in cells]


def find_layout(lines: list[str], name: str, named_as_table: bool) -> Layout:
    """`named_as_table` says that the file's name ends in .csv or the like."""
    content = [(index, line) for index, line in enumerate(lines) if not is_filler(line)]
    titles = 0
    while titles < min(len(content), MAX_TITLE_LINES) and _is_title(content[titles][1]):
        titles += 1
    above, below = content[:titles], [line for _, line in content[titles:]]
    start = above[-1][0] + 1 if above else 0

    # The delimiter is the one that frees the most URLs, then the one in the most lines.
    def merit(delimiter: str) -> tuple[bool, int, int]:
        rows = [row for line in below if len(row := split(line, delimiter)) > 1]
        headed = any(_names_a_column(split(line, delimiter)) for _, line in above)
        return headed, sum(any(map(looks_like_url, row)) for row in rows), sum(map(len, rows))

    delimiter = max(_DELIMITERS, key=merit)
    rows = [split(line, delimiter) for line in below]
    tops = [(index, split(line, delimiter)) for index, line in reversed(above)]
    for index, cells in tops:
        if _names_a_column(cells):
            return Layout(index + 1, delimiter, _url_column(rows, cells, name), tuple(cells))

    header = tops[0][1] if tops else []
    if len(header) < 2 or not any(len(row) == len(header) for row in rows):
        header = []
    # URLs hold commas and semicolons too, so a table needs a header or another sign.
    split_lines = [line for line, row in zip(below, rows, strict=True) if len(row) > 1]
    if 2 * len(split_lines) > len(below) and (
        header
        or (named_as_table and len(split_lines) == len(below))
        or any(_cannot_be_one_url(line, delimiter) for line in split_lines)
    ):
        return Layout(start, delimiter, _url_column(rows, header, name), tuple(header))
    return Layout(start)


def _is_title(line: str) -> bool:
    """Words only. A mistyped URL is no title: it must be reported."""
    cells = [unwrap(cell) for cell in re.split(f"[{_DELIMITERS}]", line)]
    return not (_MEANT_AS_URL.match(cells[0]) or any(map(looks_like_url, cells)))


def _names_a_column(cells: list[str]) -> bool:
    return len(cells) > 1 and any(_name_rank(cell) < len(_COLUMN_NAMES) for cell in cells)


def _name_rank(cell: str) -> int:
    ranks = (rank for rank, names in enumerate(_COLUMN_NAMES) if names.fullmatch(cell.lower()))
    return next(ranks, len(_COLUMN_NAMES))


def _cannot_be_one_url(line: str, delimiter: str) -> bool:
    line = line.strip(" ")
    first = line.partition(delimiter)[0]
    return (
        delimiter == "\t"
        or line.endswith(delimiter)
        or any(sign in line for sign in (" ", '"'))
        or not looks_like_url(first)
        or not re.search(r"[/?#]", first.split("://", 1)[-1])  # the delimiter is in the host
    )


def _url_column(rows: list[list[str]], header: list[str], name: str) -> int:
    """Of the columns that hold URLs, the best named, and then one whose URLs have a scheme."""
    ranks = {}
    for column in range(max(map(len, rows), default=0)):
        cells = [row[column] for row in rows if column < len(row) and row[column]]
        urls = sum(map(looks_like_url, cells))
        name_rank = _name_rank(header[column] if column < len(header) else "")
        if urls or name_rank == 0:
            has_schemes = 2 * sum(bool(_WITH_SCHEME.match(cell)) for cell in cells) > len(cells)
            ranks[column] = (name_rank, 2 * urls <= len(rows), not has_schemes)
    best = sorted(ranks, key=ranks.__getitem__)
    if len(best) > 1 and ranks[best[0]] == ranks[best[1]]:
        raise UsageError(
            f"{name} has URLs in columns {best[0] + 1} and {best[1] + 1}. Put one URL on each "
            "line, or add a header row that names only the column to crawl 'url'."
        )
    return best[0] if best else 0
