"""The charts' geometry. Lengths are percentages, so the page can draw them at any width."""

import bisect
import itertools
from collections.abc import Mapping
from typing import NamedTuple

from crawlctl.rules.outcomes import Outcome

MAX_DEPTH_BARS = 9

_RESPONSE_BANDS = {
    10: "< 10 ms",
    50: "10 to 50 ms",
    100: "50 to 100 ms",
    250: "100 to 250 ms",
    500: "250 to 500 ms",
    1000: "0.5 to 1 s",
    3000: "1 to 3 s",
}
_SLOWEST_BAND = "≥ 3 s"


class Bar(NamedTuple):
    label: str
    value: int
    length: float


class Curve(NamedTuple):
    points: str  # in a square of 100, with y downwards
    seconds: float
    pages: int


def _bars(values: Mapping[str, int]) -> list[Bar]:
    most = max(values.values(), default=0)
    # The smallest value is still to be seen.
    return [
        Bar(label, value, round(max(100 * value / most, 1), 1) if value else 0)
        for label, value in values.items()
    ]


def outcome_bars(urls: Mapping[str, int]) -> list[Bar]:
    """Without what was skipped, which would dwarf the rest and has a section of its own."""
    return _bars({outcome: n for outcome, n in urls.items() if n and outcome != Outcome.SKIPPED})


def depth_bars(pages: Mapping[int, int]) -> list[Bar]:
    deepest = max(pages, default=0)
    shown = min(deepest, MAX_DEPTH_BARS - 1)
    values = {str(depth): pages.get(depth, 0) for depth in range(shown)}
    last = str(shown) if shown == deepest else f"{shown} to {deepest:,}"
    return _bars(values | {last: sum(count for depth, count in pages.items() if depth >= shown)})


def response_bars(pages: Mapping[int, int]) -> list[Bar]:
    limits, labels = list(_RESPONSE_BANDS), [*_RESPONSE_BANDS.values(), _SLOWEST_BAND]
    values = dict.fromkeys(labels, 0)
    for ms, count in pages.items():
        values[labels[bisect.bisect_right(limits, ms)]] += count
    return _bars(values)


def progress_curve(pages: Mapping[float, int]) -> Curve:
    """`pages` is not empty, and in order of time."""
    seconds, total = max(*pages, 0.001), sum(pages.values())
    points = ["0,100"]
    for second, done in zip(pages, itertools.accumulate(pages.values()), strict=True):
        x = f"{100 * second / seconds:.1f}"
        # Level until the pages arrive, so that a pause shows as one.
        points += [f"{x},{points[-1].partition(',')[2]}", f"{x},{100 - 100 * done / total:.1f}"]
    return Curve(" ".join(points), seconds, total)
