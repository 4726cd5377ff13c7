"""Telling from its first lines whether a seed file is a list or a table, and where its URLs are."""

import csv
import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from crawlctl.client.files.seed_text import (
    WITH_SCHEME,
    bare,
    is_decoration,
    is_filler,
    is_item,
    is_placeholder,
    is_string,
    looks_like_url,
    mentions_url,
    opens_list,
    unwrap,
    urls_in,
)
from crawlctl.rules.errors import UsageError

MAX_TITLE_LINES = 10
SAMPLE_LINES = 200

_DELIMITERS = "\t,;|"
_TABLE_RULE = re.compile(r"\|?(?:\s*+:?-++:?\s*+\|?)++")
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
    is_sure: bool = True  # False for a table that may be a list whose notes hold commas


def is_table_rule(line: str) -> bool:
    """The `|---|---|` under the header of a Markdown table."""
    return "|" in line and _TABLE_RULE.fullmatch(line.strip()) is not None


def is_words(line: str) -> bool:
    """Whether nothing in it is meant as a URL."""
    return not mentions_url(line) and "](" not in line and _is_title(line)


def split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]
    return [unwrap(cell) for cell in cells]


def find_layout(lines: list[str], name: str, named_as_table: bool) -> Layout:
    """`named_as_table` says that the file's name ends in .csv or the like."""
    content = [
        (index, line)
        for index, line in enumerate(lines)
        if not is_filler(line) and not is_decoration(line)
    ]
    titles = _count_titles([line for _, line in content])
    above, below = content[:titles], [line for _, line in content[titles:]]
    for (index, header_line), (_, line) in pairwise(content):
        if "|" in header_line and is_table_rule(line):
            return Layout(_start([title for title in above if title[0] < index]))
        if header_line.count('"') % 2:  # what follows may be the text of one cell
            break
    if below and any(map(opens_list, lines[: content[titles][0] + 1])):
        return Layout(_start(above))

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
            return Layout(index + 1, delimiter, url_column(rows, cells, name), tuple(cells))

    if all(map(is_string, below)):
        return Layout(_start(above))

    # A first row without a URL is no header.
    while len(tops) > 1 and len(tops[0][1]) == len(tops[1][1]) > 1:
        if not any(map(is_placeholder, tops[0][1])):
            break
        del tops[0]
    header = tops[0][1] if tops else []
    if len(header) < 2 or not any(len(row) == len(header) for row in rows):
        header = []
    # URLs hold commas and semicolons too, so a table needs a header or another sign.
    split_lines = [
        line
        for line, row in zip(below, rows, strict=True)
        if len(row) > 1 and (any(map(looks_like_url, row)) or not is_item(line))
    ]
    is_sure = bool(header) or (named_as_table and len(split_lines) == len(below))
    if 2 * len(split_lines) > len(below) and (
        is_sure or any(_cannot_be_one_url(line, delimiter) for line in split_lines)
    ):
        column = url_column(rows, header, name)
        start = tops[0][0] + 1 if tops else 0
        if header[column:] and is_placeholder(header[column]):
            start, header = start - 1, []
        return Layout(start, delimiter, column, tuple(header), is_sure or delimiter != ",")
    return Layout(_start(above))


def _start(titles: list[tuple[int, str]]) -> int:
    """Where a list starts. An `n/a` at its top is an entry like any later one."""
    return max((index + 1 for index, line in titles if not is_placeholder(bare(line))), default=0)


def _count_titles(lines: list[str]) -> int:
    titles = list(takewhile(_is_title, lines[:MAX_TITLE_LINES]))
    # `Exported from https://...` is a title. Where all URLs stand so, they are the list.
    if all(map(_is_title, lines)):
        return len(list(takewhile(is_words, titles)))
    return len(titles)


def _is_title(line: str) -> bool:
    """Words only. A mistyped URL is no title: it must be reported."""
    cells = [unwrap(cell) for cell in re.split(f"[{_DELIMITERS}]", line)]
    if _MEANT_AS_URL.match(bare(cells[0])) or any(map(looks_like_url, cells)):
        return False
    for item in filter(is_item, [line, *cells]):
        try:
            if any(looks_like_url(url) or "://" in url for url in urls_in(item)):
                return False
        except UsageError:
            # A quotation or a quoted title may cite a URL. An item of a list may not.
            return line.lstrip().startswith((">", '"'))
    return True


def _holds_url(cell: str) -> bool:
    """Plainly, or in the marks of a list, a link or code."""
    try:
        return looks_like_url(cell) or any(map(looks_like_url, urls_in(cell, enclosed=True)))
    except UsageError:
        return False


def _names_a_column(cells: list[str]) -> bool:
    return len(cells) > 1 and any(_name_rank(cell) < len(_COLUMN_NAMES) for cell in cells)


def _name_rank(cell: str) -> int:
    name = cell.strip("*").lower()
    ranks = (rank for rank, names in enumerate(_COLUMN_NAMES) if names.fullmatch(name))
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


def url_column(rows: list[list[str]], header: list[str], name: str) -> int:
    """Of the columns that hold URLs, the best named, and then one whose URLs have a scheme."""
    ranks = {}
    # Beside a column of plain URLs, links are more likely part of a description.
    has_plain_urls = 2 * sum(any(map(looks_like_url, row)) for row in rows) > len(rows)
    for column in range(max(map(len, rows), default=0)):
        cells = [row[column] for row in rows if column < len(row) and row[column]]
        name_rank = _name_rank(header[column] if column < len(header) else "")
        takes_links = not has_plain_urls or name_rank < len(_COLUMN_NAMES)
        urls = sum(map(_holds_url if takes_links else looks_like_url, cells))
        if urls or name_rank == 0:
            has_schemes = 2 * sum(bool(WITH_SCHEME.match(cell)) for cell in cells) > len(cells)
            ranks[column] = (name_rank, 2 * urls <= len(rows), not has_schemes)
    best = sorted(ranks, key=ranks.__getitem__)
    if len(best) > 1 and ranks[best[0]] == ranks[best[1]]:
        raise UsageError(
            f"{name} has URLs in columns {best[0] + 1} and {best[1] + 1}. Put one URL on each "
            "line, or add a header row that names only the column to crawl 'url'."
        )
    named = [column for column, cell in enumerate(header) if _name_rank(cell) < len(_COLUMN_NAMES)]
    return [*best, *named, 0][0]
