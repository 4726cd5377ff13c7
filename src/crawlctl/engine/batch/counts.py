"""What a batch has committed, for its heartbeats and for Prometheus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from crawlctl.engine import meters
from crawlctl.engine.visit.result import Visited
from crawlctl.rules.states import Wait


@dataclass
class BatchCounts:
    visits: int = 0
    bytes: int = 0
    failures: dict[str, int] = field(default_factory=dict)  # by type, such as PolicyDenied
    waits_for: Wait | None = None  # lately, most of the time

    def add(self, committed: Sequence[Visited]) -> None:
        size = sum(visited.record.size for visited in committed)
        self.visits += len(committed)
        self.bytes += size
        for kind in (type(visited.error).__name__ for visited in committed if visited.error):
            self.failures[kind] = self.failures.get(kind, 0) + 1
        meters.BYTES.inc(size)
        for outcome, count in Counter(visited.record.outcome for visited in committed).items():
            meters.VISITS.labels(outcome).inc(count)
