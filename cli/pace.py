"""How fast a crawl goes, and how long it has left."""

from collections import deque

from crawlctl.rules.states import Budget
from crawlctl.rules.units import format_duration

RATE_WINDOW = 10.0
# With a long delay, most windows would hold no URL. So one is stretched until it holds a few.
FEW_URLS = 3
LONGEST_WINDOW = 300.0


class RateMeter:
    """URLs that end each second, lately."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()

    def add(self, moment: float, done: int) -> None:
        samples = self._samples
        samples.append((moment, done))
        while (age := moment - samples[0][0]) > RATE_WINDOW:
            if age <= LONGEST_WINDOW and done - samples[1][1] < FEW_URLS:
                break
            samples.popleft()

    def rate(self) -> float:
        (began, first), (ended, last) = self._samples[0], self._samples[-1]
        return max(0, last - first) / (ended - began) if ended > began else 0.0


def format_rate(rate: float) -> str:
    if 0 < rate < 0.1:
        return f"{rate * 60:.1f} pages/min"
    return f"{rate:,.{0 if rate >= 100 else 1}f} pages/s"


def time_left(budget: Budget, rate: float) -> str | None:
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
