"""Progress on standard error: one live line on a terminal, plain lines in a pipe."""

import os
import shutil
import sys
import time

from crawlctl.cli.output import inert, say
from crawlctl.cli.pace import RateMeter, format_rate, time_left
from crawlctl.client.watching import Progress
from crawlctl.rules.units import format_size, plural

REDRAW_EVERY = 0.2
PLAIN_LINE_EVERY = 5.0


class ProgressLine:
    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._meter = RateMeter()
        self._next_at = time.monotonic() + (0 if self._is_live else 1)
        self._condition = "working"

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.condition != self._condition:
            self._condition = progress.condition
            self.clear()
            say(progress.diagnosis)
        if progress.condition == "unreachable":
            return
        self._meter.add(now, progress.budget.done)
        if now >= self._next_at:
            self._next_at = now + (REDRAW_EVERY if self._is_live else PLAIN_LINE_EVERY)
            self._draw(_line(progress, self._meter.rate()))

    def clear(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _draw(self, line: str) -> None:
        if self._is_live:
            line = inert(line)[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            say(line)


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
