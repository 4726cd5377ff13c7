"""Tables, told by lines that stand side by side in row after row."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from crawlctl.reading.documents.characters import UNSPACED
from crawlctl.reading.documents.pdf.lines import LEADER, Line, rejoined
from crawlctl.reading.documents.pdf.words import Box

MAX_COLUMNS = 40
MAX_CELL_LINES = 60
# The most, in ems.
CELL_LEADING = 1.65  # from one baseline to the next
ROW_GAP = 3

Cell = list[Line]
Row = list[Cell]


class Table(NamedTuple):
    rows: list[Row]  # all of one length


Part = Line | Table


def with_tables(lines: Sequence[Line]) -> list[Part]:
    if is_contents(lines):
        return [*rejoined(lines)]
    parts: list[Part] = []
    for is_table, groups in groupby(_groups(_rows(lines)), _is_table):
        if is_table:
            parts += (Table(_aligned(group)) for group in groups)
        else:
            parts += rejoined(line for group in groups for line in _lines_in(group))
    return parts


def is_contents(lines: Sequence[Line]) -> bool:
    """Whether they are mostly a table of contents, or an index."""
    return sum(LEADER.search(line.text) is not None for line in lines) > max(2, len(lines) / 4)


def bounds(parts: Iterable[Part]) -> Box:
    lines = [
        line
        for part in parts
        for line in ([part] if isinstance(part, Line) else _lines_in(part.rows))
    ]
    return Box(
        min(line.left for line in lines),
        min(line.y - line.size * 0.7 for line in lines),
        max(line.right for line in lines),
        max(line.y for line in lines),
    )


def is_wordy(line: Line) -> bool:
    """Whether it is long enough to be from a column of prose."""
    if UNSPACED.match(line.text):
        return len(line.text) >= 10
    return len(line.text) >= 20 and line.text.count(" ") >= 3 and not line.pitch


def _lines_in(rows: Iterable[Row]) -> Iterator[Line]:
    return (line for row in rows for cell in row for line in cell)


def _rows(lines: Sequence[Line]) -> Iterator[Row]:
    """A table is drawn cell by cell. Text outside one comes as rows of one cell."""
    row: Row = []
    for line in lines:
        if row and _is_under(row, line):
            row[-1].append(line)
        elif row and len(row) < MAX_COLUMNS and (count := _count_beside(row, line)):
            if len(row) == 1 and count < len(row[0]):
                yield [row[0][:-count]]
                row = [row[0][-count:]]
            row.append([line])
        else:
            yield from _trimmed(row)
            row = [[line]]
    yield from _trimmed(row)


def _is_under(row: Row, line: Line) -> bool:
    above = row[-1][-1]
    if not (line.overlaps(above) and 0 < line.y - above.y < line.size * CELL_LEADING):
        return False
    return len(row) == 1 or line.left > max(each.right for each in row[-2])


def _count_beside(row: Row, line: Line) -> int:
    """How many of the last cell's lines, from its end, have this line to their right."""
    count = 0
    for each in reversed(row[-1][-MAX_CELL_LINES:]):
        if each.right > line.left:
            break
        count += 1
    if not count or (len(row) > 1 and count < len(row[-1])):
        return 0
    box = bounds(row[-1][-count:] if len(row) == 1 else _lines_in([row]))
    # A cell that is centred beside a shorter one starts above it.
    reach = line.size * (1.5 if count > 3 else 6)
    return count if box.top - reach < line.y < box.bottom + line.size * 0.7 else 0


def _trimmed(row: Row) -> Iterator[Row]:
    """Without what lies above the row and was taken for the start of its first cell."""
    if len(row) > 1:
        first, rest = bounds(row[0]), bounds(_lines_in([row[1:]]))
        if first.bottom < rest.top or rest.bottom < first.top:  # the top of the next column
            yield from ([cell] for cell in row)
            return
        is_centred = abs(first.top + first.bottom - rest.top - rest.bottom) < row[0][0].size
        if not is_centred and (above := [line for line in row[0] if line.y < rest.top]):
            yield [above]
            row = [row[0][len(above) :], *row[1:]]
    if row:
        yield row


def _groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Rows of several cells that follow closely, with any short row between them."""
    group: list[Row] = []
    for row in rows:
        if group and not _extends(group, row):
            yield from _without_tail(group)
            group = []
        group.append(row)
    yield from _without_tail(group)


def _extends(group: list[Row], row: Row) -> bool:
    full = next((each for each in reversed(group[-3:]) if len(each) > 1), None)
    if full is None:
        return False
    is_under_code = all(line.pitch for line in _lines_in(group)) and not row[0][0].pitch
    if is_under_code and (row[0][0].is_bold or len(row) != len(full)):
        return False
    box, size = bounds(_lines_in([row])), row[0][0].size
    boxes = [*(bounds(_lines_in([each])) for each in group[-4:]), box]
    *gaps, gap = (below.top - above.bottom for above, below in pairwise(boxes))
    usual = max(gaps) if len(gaps) > 1 else size * ROW_GAP
    if not -size < gap < min(size * ROW_GAP, max(usual * 1.5, size * 1.4)):
        return False
    crossed = sum(box.left < cell.right and cell.left < box.right for cell in map(bounds, full))
    is_sentence = row[0][0].text[0].isupper() and row[0][-1].text[-1] in ".:"
    is_text = crossed > 1 or size > full[0][0].size * 1.05 or is_sentence
    return len(row) > 1 or not is_text


def _without_tail(group: list[Row]) -> Iterator[list[Row]]:
    end = max((index for index, row in enumerate(group, 1) if len(row) > 1), default=0)
    yield from (rows for rows in (group[:end], group[end:]) if rows)


def _is_table(rows: list[Row]) -> bool:
    full = [row for row in rows if len(row) > 1]
    if not full or all(_is_prose(cell) for row in full for cell in row):
        return False
    if all(line.pitch for line in _lines_in(full)):  # code that is aligned with spaces
        return False
    return len(full) > 1 or (len(full[0]) > 2 and any(len(cell) > 1 for cell in full[0]))


def _is_prose(cell: Cell) -> bool:
    return len(cell) > 2 and sum(map(is_wordy, cell)) > len(cell) / 2


def _aligned(rows: list[Row]) -> list[Row]:
    """Each cell under its column, as the rows with the most cells show them."""
    width = max(map(len, rows))
    fullest = [row for row in rows if len(row) == width]
    columns = [bounds(line for row in fullest for line in row[index]) for index in range(width)]
    aligned = []
    for row in rows:
        cells: Row = [[] for _ in columns]
        index = -1
        for number, cell in enumerate(row):
            box = bounds(cell)
            free = range(index + 1, width - len(row) + number + 1)
            index = max(free, key=lambda each: _overlap(columns[each], box))
            cells[index] = cell
        aligned.append(cells)
    return aligned


def _overlap(one: Box, other: Box) -> float:
    return min(one.right, other.right) - max(one.left, other.left)
