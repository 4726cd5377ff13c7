"""Reading order. Most files draw their text in it, so only what is plainly out of order moves."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from crawlctl.reading.documents.pdf.lines import Line
from crawlctl.reading.documents.pdf.tables import Part, bounds, is_wordy
from crawlctl.reading.documents.pdf.words import Box

MAX_COLUMNS = 6
MAX_FLOWS = 100  # a page with more, such as a map, stays as it is drawn


def unwoven(lines: list[Line]) -> list[Line]:
    """One column after another, where the page draws a line of each in turn."""
    for _ in range(MAX_COLUMNS - 1):
        if (gutter := _gutter(lines)) is None:
            break
        lines = list(_parted(lines, gutter))
    return lines


def in_order(parts: Sequence[Part]) -> list[Part]:
    """Text that is drawn late goes before what lies under it, or to its right."""
    flows: list[list[Part]] = []
    for part in parts:
        if flows and _follows(bounds([part]), bounds(flows[-1][-1:])):
            flows[-1].append(part)
        else:
            flows.append([part])
    if len(flows) > MAX_FLOWS:
        return list(parts)
    placed: list[tuple[Box, list[Part]]] = []
    for flow in flows:
        box = bounds(flow)
        later = (index for index, (other, _) in enumerate(placed) if _precedes(box, other))
        placed.insert(next(later, len(placed)), (box, flow))
    return [part for _, flow in placed for part in flow]


def _follows(box: Box, before: Box) -> bool:
    """Not if it goes back up, or from a title to the right-hand column."""
    return box.bottom > before.top and box.left < (before.left + before.right) / 2


def _precedes(box: Box, other: Box) -> bool:
    if box.right <= other.left:
        shared = min(box.bottom, other.bottom) - max(box.top, other.top)
        return shared > (other.bottom - other.top) / 2
    return box.left < other.right and box.bottom <= other.top


def _gutter(lines: list[Line]) -> float | None:
    pairs = [
        (left, right)
        for left, right in pairwise(lines)
        if left.right < right.left
        and abs(left.y - right.y) < left.size
        and is_wordy(left)
        and is_wordy(right)
    ]
    for start, count in Counter(round(right.left) for _, right in pairs).most_common(MAX_COLUMNS):
        here = [pair for pair in pairs if round(pair[1].left) == start]
        if count >= 3 and _are_columns([pair[0] for pair in here], [pair[1] for pair in here]):
            return start - 1
    return None


def _are_columns(*sides: list[Line]) -> bool:
    """Unlike a table's, they are equally wide, their lines are full, and sentences run on."""
    widths = [max(line.right - line.left for line in side) for side in sides]
    lines = [(line, width) for side, width in zip(sides, widths, strict=True) for line in side]
    full = sum(line.right - line.left > width * 0.75 for line, width in lines)
    running_on = sum(not (line.text[0].isupper() or line.text[0].isdigit()) for line, _ in lines)
    is_prose = running_on > len(lines) / 3 or (full == len(lines) and full >= 16)
    return min(widths) > max(widths) * 0.7 and full > len(lines) * 0.7 and is_prose


def _parted(lines: list[Line], gutter: float) -> Iterator[Line]:
    """A line that spans the gutter, such as a title, stays between the columns above and below."""
    for _, band in groupby(lines, lambda line: line.left < gutter < line.right):
        yield from sorted(band, key=lambda line: line.left >= gutter)
