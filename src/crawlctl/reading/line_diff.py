"""A unified diff in about linear time. difflib's own matching is quadratic, or worse.

Lines that occur once on each side are matched first, as in patience diff. Between them runs
Myers's algorithm, with a bound on how far it looks ahead. Past the bound, the diff is still right
but may not be the shortest.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise

MAX_EDITS_AHEAD = 64

Lines = Sequence[str]
# Runs of equal lines, as the last one and the trail before it.
_Trail = tuple[Match, "_Trail"] | None


def unified_diff(old: Lines, new: Lines, old_name: str, new_name: str) -> Iterator[str]:
    for number, hunk in enumerate(_Matched(old, new).get_grouped_opcodes()):
        if not number:
            yield from (f"--- {old_name}", f"+++ {new_name}")
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@"
        for kind, old_from, old_to, new_from, new_to in hunk:
            if kind == "equal":
                yield from (f" {line}" for line in old[old_from:old_to])
            else:
                yield from (f"-{line}" for line in old[old_from:old_to])
                yield from (f"+{line}" for line in new[new_from:new_to])


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


class _Matched(SequenceMatcher[str]):
    """difflib groups the hunks, from our matches."""

    def __init__(self, old: Lines, new: Lines) -> None:
        super().__init__()
        self._runs: list[Match] = []
        for run in _matches(old, new):
            last = self._runs[-1] if self._runs else None
            if last and (last.a + last.size, last.b + last.size) == (run.a, run.b):
                self._runs[-1] = Match(last.a, last.b, last.size + run.size)
            elif run.size:
                self._runs.append(run)
        self._runs.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._runs


def _matches(old: Lines, new: Lines) -> Iterator[Match]:
    anchors = [(-1, -1), *_anchors(old, new), (len(old), len(new))]
    for (a, b), (next_a, next_b) in pairwise(anchors):
        if a >= 0:
            yield Match(a, b, 1)
        for run in _between_anchors(old[a + 1 : next_a], new[b + 1 : next_b]):
            yield Match(a + 1 + run.a, b + 1 + run.b, run.size)


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The longest series of lines that occur once on each side, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: b for b, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []  # for each length, the lowest place in `new` at which a series ends
    trails: list[_Trail] = [None]
    for a, line in enumerate(old):
        if (b := places.get(line)) is not None:
            length = bisect_left(ends, b)
            ends[length : length + 1] = [b]
            trails[length + 1 : length + 2] = [(Match(a, b, 1), trails[length])]
    return [(run.a, run.b) for run in _unwound(trails[-1])]


def _between_anchors(old: Lines, new: Lines) -> Iterator[Match]:
    if set(old).isdisjoint(new):
        return
    tail = _run_length(old[::-1], new[::-1], 0, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    a = b = 0
    while a < len(old) and b < len(new):
        a, b, trail = _advance(old, new, a, b)
        yield from _unwound(trail)
    yield Match(len(old), len(new), tail)


def _advance(old: Lines, new: Lines, a: int, b: int) -> tuple[int, int, _Trail]:
    """The furthest that a bounded number of edits leads from these two places."""
    # By diagonal, which is `a - b`: the furthest `a` on it, and the way there.
    front: dict[int, tuple[int, _Trail]] = {a - b: (a, None)}
    furthest: tuple[int, int, _Trail] = (a, b, None)
    for _ in range(MAX_EDITS_AHEAD):
        further: dict[int, tuple[int, _Trail]] = {}
        for diagonal, (a, trail) in front.items():
            b = a - diagonal
            if size := _run_length(old, new, a, b):
                a, b, trail = a + size, b + size, (Match(a, b, size), trail)
            if a == len(old) and b == len(new):
                return a, b, trail
            if a + b > furthest[0] + furthest[1]:
                furthest = a, b, trail
            if b < len(new) and a > further.get(diagonal - 1, (-1,))[0]:
                further[diagonal - 1] = a, trail  # a line is added
            if a < len(old) and a >= further.get(diagonal + 1, (-1,))[0]:
                further[diagonal + 1] = a + 1, trail  # a line is removed
        front = further
    return furthest


def _run_length(old: Lines, new: Lines, a: int, b: int) -> int:
    size = 0
    while a + size < len(old) and b + size < len(new) and old[a + size] == new[b + size]:
        size += 1
    return size


def _unwound(trail: _Trail) -> list[Match]:
    runs = []
    while trail:
        run, trail = trail
        runs.append(run)
    return runs[::-1]
