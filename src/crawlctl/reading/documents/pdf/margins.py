"""Running headers, footers and page numbers, which are no part of the text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from crawlctl.reading.documents.pdf.lines import Line
from crawlctl.reading.documents.pdf.pages import Page

# Shares of the page's height, from its edge.
MARGIN = 0.2  # where lines that repeat are looked for
EDGE = 0.07  # where a page's own text hardly ever is
MAX_ROWS = 3
MAX_PLACE = 1000

_NUMBER = re.compile(r"\d+|\b[ivxlc]+\b")
_PAGE_NUMBER = re.compile(r"\W*(?:(?:page|seite|p\.) ?)?#(?: ?(?:/|of|von|de|sur) ?#)?\W*")
_END_NUMBER = re.compile(r"^\d{1,5}\b|\b\d{1,5}$")


class _Row(NamedTuple):
    """The lines on one baseline near a page's edge."""

    page: int
    lines: list[Line]
    place: int  # its distance from the top, or negative from the bottom
    is_at_edge: bool

    @property
    def patterns(self) -> set[str]:
        return {_NUMBER.sub("#", line.text.lower()) for line in self.lines}

    @property
    def offsets(self) -> set[int]:
        """By how much a page number in it would differ from the page's place in the file."""
        numbers = (number for line in self.lines for number in _END_NUMBER.findall(line.text))
        return {int(number) - self.page for number in numbers}


def drop_running_lines(pages: Sequence[Page], body_size: float) -> None:
    rows = [row for index, page in enumerate(pages) for row in _outer_rows(index, page, body_size)]
    places: defaultdict[int, list[_Row]] = defaultdict(list)
    for row in rows:
        places[row.place].append(row)
    outer = {id(line) for row in rows for line in row.lines}
    reaches = Counter(place for page in pages for place in _reach(page, outer))
    dropped: set[int] = set()
    for place, here in places.items():
        near = [row for step in (-2, -1, 0, 1, 2) for row in places.get(place + step, ())]
        # Where other pages have their text, what repeats is a table's header or a chapter's label.
        beyond = range(place + 3) if place >= 0 else range(place - 2, 0)
        is_outside = sum(reaches[each] for each in beyond) <= len(near) / 2
        is_margin = is_outside and _runs_on(near, len(pages))
        for row in here:
            if is_margin or _speaks_for_itself(row, body_size):
                dropped.update(map(id, row.lines))
    for page in pages:
        page.lines = [line for line in page.lines if id(line) not in dropped]


def _outer_rows(index: int, page: Page, body_size: float) -> Iterator[_Row]:
    """The first and last rows of a page, where white space parts them from the rest."""
    rows: list[list[Line]] = []
    for line in sorted(page.lines, key=lambda line: line.y):
        if rows and line.is_level_with(rows[-1][0]):
            rows[-1].append(line)
        else:
            rows.append([line])
    height = page.bottom - page.top
    for side in (rows, rows[::-1]):
        count = 0
        for number, (row, inner) in enumerate(pairwise(side[: MAX_ROWS + 1]), 1):
            place, size = _place(page, row[0]), max(line.size for line in row)
            is_outside = (place >= 0) == (side is rows) and abs(place) < height * MARGIN
            is_at_edge = abs(place) < height * EDGE
            if not is_outside or (size > body_size * 1.1 and not is_at_edge):
                break
            is_like_text = size >= body_size and not is_at_edge and side is rows
            if abs(inner[0].y - row[0].y) > size * (2.3 if is_like_text else 1.7):
                for each in side[count:number]:
                    place = _place(page, each[0])
                    yield _Row(index, each, place, abs(place) < height * EDGE)
                count = number
    if len(rows) == 1 and abs(place := _place(page, rows[0][0])) < height * EDGE:
        yield _Row(index, rows[0], place, False)


def _reach(page: Page, outer: set[int]) -> set[int]:
    """The places of the first and last lines that are surely text."""
    lines = sorted((line for line in page.lines if id(line) not in outer), key=lambda line: line.y)
    return {_place(page, line) for line in lines[:1] + lines[-1:]}


def _place(page: Page, line: Line) -> int:
    distance = min(line.y - page.top, line.y - page.bottom, key=abs)
    return round(max(-MAX_PLACE, min(distance, MAX_PLACE)))


def _runs_on(rows: list[_Row], pages: int) -> bool:
    """Whether most of the rows at one place repeat a text, or count the pages."""
    if len({row.page for row in rows}) < max(2, min(pages / 4, 8)):
        return False
    patterns = Counter(pattern for row in rows for pattern in row.patterns)
    offsets = Counter(offset for row in rows for offset in row.offsets)
    repeating = sum(
        any(patterns[pattern] > 1 for pattern in row.patterns)
        or any(offsets[offset] > 2 for offset in row.offsets)
        for row in rows
    )
    return repeating > len(rows) * 0.6


def _speaks_for_itself(row: _Row, body_size: float) -> bool:
    """Even on one page: a page number, or small print with a number at the very edge."""
    if any(_PAGE_NUMBER.fullmatch(pattern) for pattern in row.patterns):
        return row.is_at_edge or (row.place < 0 and len(row.lines) == 1)
    is_small = all(line.size < body_size for line in row.lines)
    is_note = row.lines[0].spans[0].tag == "sup"
    has_digit = any(char.isdigit() for line in row.lines for char in line.text)
    return row.is_at_edge and is_small and has_digit and not is_note
