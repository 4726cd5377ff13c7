"""The progress line of a running crawl."""

import time

from crawlctl.cli.pace import RateMeter, format_rate, time_left
from crawlctl.cli.progress_line import ProgressLine
from crawlctl.client.watching import Progress
from crawlctl.rules.units import format_size, plural


class CrawlLine(ProgressLine):
    def __init__(self) -> None:
        super().__init__()
        self._meter = RateMeter()
        self._condition = "working"

    def update(self, progress: Progress) -> None:
        if progress.condition != self._condition:
            self._condition = progress.condition
            self.say(progress.diagnosis)
        if progress.condition != "unreachable":
            self._meter.add(time.monotonic(), progress.budget.done)
            self.draw(_line(progress, self._meter.rate()))


def _line(progress: Progress, rate: float) -> str:
    budget = progress.budget
    parts = [
        f"{budget.done:,} done",
        f"{budget.pending:,} pending",
        None if progress.items is None else plural(progress.items, "item"),
        format_rate(rate),
        plural(progress.errors, "error"),
        format_size(budget.bytes),
    ]
    return ", ".join(filter(None, [*parts, time_left(budget, rate)]))
