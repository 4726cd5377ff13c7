"""Progress on standard error: one live line on a terminal, plain lines in a pipe."""

import os
import shutil
import sys
import time
from collections import deque

from crawlctl.cli.output import inert, say
from crawlctl.client.watching import Progress
from crawlctl.rules.states import Budget
from crawlctl.rules.units import format_duration, format_size, plural

RATE_WINDOW = 10.0
REDRAW_EVERY = 0.2
PLAIN_LINE_EVERY = 5.0


class ProgressLine:
    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._samples: deque[tuple[float, int]] = deque()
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
        self._samples.append((now, progress.budget.done))
        while now - self._samples[0][0] > RATE_WINDOW:
            self._samples.popleft()
        if now >= self._next_at:
            self._next_at = now + (REDRAW_EVERY if self._is_live else PLAIN_LINE_EVERY)
            self._draw(_line(progress, self._rate()))

    def clear(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _rate(self) -> float:
        (began, first), (ended, last) = self._samples[0], self._samples[-1]
        return max(0, last - first) / (ended - began) if ended > began else 0.0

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
        f"{rate:,.{0 if rate >= 100 else 1}f} pages/s",
        plural(progress.errors, "error"),
        format_size(budget.bytes),
    ]
    return ", ".join(filter(None, [*parts, _time_left(budget, rate)]))


def _time_left(budget: Budget, rate: float) -> str | None:
    """Pending URLs may lead to more, so without a budget only the least is known."""
    limits = [] if budget.seconds_left is None else [budget.seconds_left]
    if rate and budget.pages_left is not None:
        limits.append((budget.pages_left + budget.owed) / rate)
    known_work = budget.pending / rate if rate else None
    if limits and (known_work is None or min(limits) <= known_work):
        return f"about {format_duration(round(min(limits)))} left"
    if known_work and known_work >= 2 and not budget.max_bytes:
        return f"at least {format_duration(round(known_work))} left"
    return None
