"""Running headers, footers and page numbers, which are no part of the text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from crawlctl.reading.documents.pdf.lines import Line
from crawlctl.reading.documents.pdf.pages import EDGE, PageLayout

MARGIN = 0.2  # of the page's height, where lines that repeat are looked for
MAX_ROWS = 3
MAX_PLACE = 1000

_NUMBER = re.compile(r"\d+|\b(?=[ivx])x{0,3}(?:i[vx]|v?i{0,3})\b")
_PAGE_NUMBER = re.compile(r"\W*(?:(?:page|seite|p\.) ?)?#(?: ?(?:/|of|von|de|sur) ?#)?\W*")
_END_NUMBER = re.compile(r"^\d{1,5}\b|\b\d{1,5}$")


class _Row(NamedTuple):
    """The lines on one baseline."""

    page: int
    lines: list[Line]
    place: int  # its distance from the top, or negative from the bottom
    size: float
    is_large: bool
    is_in_margin: bool
    is_at_edge: bool
    is_like_text: bool  # it is set as a page's first line might be

    @property
    def patterns(self) -> set[str]:
        return set(map(_pattern, self.lines))

    @property
    def offsets(self) -> set[int]:
        """By how much a page number in it would differ from the page's place in the file."""
        numbers = (number for line in self.lines for number in _END_NUMBER.findall(line.text))
        return {int(number) - self.page for number in numbers}


def drop_running_lines(pages: Sequence[PageLayout], body_size: float) -> None:
    rows = [row for index, page in enumerate(pages) for row in _outer_rows(index, page, body_size)]
    places: defaultdict[int, list[_Row]] = defaultdict(list)
    for row in rows:
        places[row.place].append(row)
    outer = {id(line) for row in rows for line in row.lines}
    reaches = Counter(place for page in pages for place in _reach(page, outer))
    dropped: set[int] = set()
    running: defaultdict[int, set[str]] = defaultdict(set)
    for place, here in places.items():
        near = [row for step in (-2, -1, 0, 1, 2) for row in places.get(place + step, ())]
        # Where other pages have their text, what repeats is a table's header or a chapter's label.
        beyond = range(place + 3) if place >= 0 else range(place - 2, 0)
        is_outside = sum(reaches[each] for each in beyond) <= len(near) / 2
        is_margin = is_outside and _runs_on(near, len(pages))
        if is_margin:
            running[place].update(pattern for row in near for pattern in row.patterns)
        for row in here:
            if is_margin or _speaks_for_itself(row, body_size):
                dropped.update(map(id, row.lines))
    is_all = len(dropped) == sum(len(page.lines) for page in pages)
    if is_all and not any(page.is_drawn_on for page in pages):  # unlike the stamps on a scan
        return
    for page in pages:
        page.lines = [
            line
            for line in page.lines
            # On a crowded page no white space sets it apart, but the other pages have shown it.
            if id(line) not in dropped and not _is_among(line, running.get(_place(page, line)))
        ]


def _pattern(line: Line) -> str:
    return _NUMBER.sub("#", line.text.lower())


def _is_among(line: Line, patterns: set[str] | None) -> bool:
    return patterns is not None and _pattern(line) in patterns


def _outer_rows(index: int, page: PageLayout, body_size: float) -> Iterator[_Row]:
    """The first and last rows of a page, where white space parts them from the rest."""
    rows: list[list[Line]] = []
    for line in sorted(page.lines, key=lambda line: line.y):
        if rows and line.is_level_with(rows[-1][0]):
            rows[-1].append(line)
        else:
            rows.append([line])
    outer = [_row(index, page, lines, body_size) for lines in rows]
    if len(outer) == 1 and outer[0].is_at_edge:
        yield outer[0]._replace(is_at_edge=False)  # it may be all that the page says
    gaps = [below[0].y - above[0].y for above, below in pairwise(rows)]
    # The rows of a table may be far apart too, but evenly so.
    usual = median(gaps) if len(gaps) > 2 * MAX_ROWS else 0
    for is_top, side, spaces in ((True, outer, gaps), (False, outer[::-1], gaps[::-1])):
        count = 0
        for number, (row, gap) in enumerate(zip(side[:MAX_ROWS], spaces, strict=False), 1):
            may_run = row.is_at_edge or (row.is_in_margin and not row.is_large)
            if not may_run or (row.place >= 0) != is_top:
                break
            ems = 1.5 if row.is_at_edge else 2.3 if row.is_like_text else 1.7
            if gap > max(row.size * ems, usual * 1.2):
                yield from side[count:number]
                count = number


def _row(index: int, page: PageLayout, lines: list[Line], body_size: float) -> _Row:
    place, size = _place(page, lines[0]), max(line.size for line in lines)
    is_in_margin, is_at_edge = (abs(place) < (page.bottom - page.top) * x for x in (MARGIN, EDGE))
    is_like_text = place >= 0 and size >= body_size and not is_at_edge
    return _Row(
        index, lines, place, size, size > body_size * 1.1, is_in_margin, is_at_edge, is_like_text
    )


def _reach(page: PageLayout, outer: set[int]) -> set[int]:
    """The places of the first and last lines that are surely text."""
    lines = sorted((line for line in page.lines if id(line) not in outer), key=lambda line: line.y)
    return {_place(page, line) for line in lines[:1] + lines[-1:]}


def _place(page: PageLayout, line: Line) -> int:
    distance = min(line.y - page.top, line.y - page.bottom, key=abs)
    return round(max(-MAX_PLACE, min(distance, MAX_PLACE)))


def _runs_on(rows: list[_Row], pages: int) -> bool:
    """Whether most of the rows at one place repeat a text, or count the pages."""
    if len({row.page for row in rows}) < max(2, min(pages / 4, 8)):
        return False
    are_titles = all(row.is_large and row.place >= 0 for row in rows)
    if are_titles or (len(rows) < 5 and all(row.is_like_text for row in rows)):
        # "Step 1" and "Step 2" are no proof.
        return len({row.lines[0].text for row in rows}) == 1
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
    if row.is_large and row.place >= 0:
        return False
    if any(_PAGE_NUMBER.fullmatch(pattern) for pattern in row.patterns):
        is_year = len(row.lines[0].text) == 4 and row.lines[0].text.isdigit()
        return row.is_at_edge or (row.place < 0 and len(row.lines) == 1 and not is_year)
    is_note = row.lines[0].spans[0].tag == "sup"
    has_digit = any(char.isdigit() for line in row.lines for char in line.text)
    return row.is_at_edge and row.size < body_size and has_digit and not is_note
