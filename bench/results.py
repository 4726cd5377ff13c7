"""What a scenario yields: measurements, and figures to hold against their targets."""

import statistics
from dataclasses import dataclass, field, replace

from bench.measuring import Usage
from bench.storage import Size


@dataclass(frozen=True)
class Measurement:
    """One crawl, or one window of it."""

    label: str
    pages: int
    seconds: float
    usage: Usage
    faults: list[str]
    stored: dict[str, Size] = field(default_factory=dict)

    @property
    def pace(self) -> float:
        return self.pages / self.seconds


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    every_run: bool = False  # the worst run counts, not the median

    @property
    def met(self) -> bool | None:
        """None where there is no target."""
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


@dataclass(frozen=True)
class Run:
    measurements: list[Measurement]
    figures: list[Figure]


@dataclass
class Result:
    """All runs of one scenario."""

    scenario: str
    work: str
    runs: list[Run] = field(default_factory=list)
    skipped: str | None = None
    error: str | None = None

    @property
    def measurements(self) -> list[Measurement]:
        return [measurement for run in self.runs for measurement in run.measurements]

    @property
    def faults(self) -> list[str]:
        """Why the figures cannot be trusted. A missed target is no fault."""
        found = [f"{row.label}: {fault}" for row in self.measurements for fault in row.faults]
        return [*found, self.error] if self.error else found

    @property
    def figures(self) -> list[tuple[Figure, list[float]]]:
        """Each figure over all runs, and its value in each."""
        combined = []
        for same in zip(*(run.figures for run in self.runs), strict=True):
            figure, values = same[0], [figure.value for figure in same]
            worst = max(values) if figure.at_least is None else min(values)
            value = worst if figure.every_run else statistics.median(values)
            combined.append((replace(figure, value=value), values))
        return combined
