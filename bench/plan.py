"""What one invocation of the benchmark was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Plan:
    folder: Path  # for sites, seed files and homes
    scale: float
    contenders: Sequence[str]

    def scaled(self, full: int, least: int) -> int:
        return max(least, round(full * self.scale))
