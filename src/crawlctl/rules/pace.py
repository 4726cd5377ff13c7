"""How an origin's pace is shared between workers, and how long trouble holds it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_BACKOFF = 60.0


class Pace(NamedTuple):
    delay: float
    per_origin: int

    @property
    def seats(self) -> int:
        """Workers that may send at once. A delay needs one clock, so it takes one worker."""
        return 1 if self.delay else self.per_origin

    def is_stricter_than(self, other: "Pace") -> bool:
        return self.delay > other.delay or self.per_origin < other.per_origin


def strictest(paces: Iterable[Pace]) -> Pace | None:
    listed = list(paces)
    if not listed:
        return None
    return Pace(max(p.delay for p in listed), min(p.per_origin for p in listed))


class Lease(NamedTuple):
    """One worker's stake in one origin."""

    wants: bool  # it has requests to make
    connections: int  # it has, or may open, this many
    sending: bool  # it may start a request


NO_LEASE = Lease(wants=False, connections=0, sending=False)


def connections_for(worker: int, queue: Sequence[tuple[int, Lease]], pace: Pace) -> int:
    """What a worker may use now, given all leases on the origin in order of arrival.

    It never gets what another still has: that one is told, gives it back, and then it is free.
    """
    seated = [owner for owner, lease in queue if lease.wants][: pace.seats]
    others = [lease for owner, lease in queue if owner != worker]
    if worker not in seated or (pace.delay and any(lease.sending for lease in others)):
        return 0
    fair, left_over = divmod(pace.per_origin, len(seated))
    fair += seated.index(worker) < left_over
    return max(0, min(fair, pace.per_origin - sum(lease.connections for lease in others)))


def backoff(failures: int, patience: float) -> float:
    """The hold after so many earlier failures. Short enough for several tries within patience."""
    return min(2.0 ** min(failures, 16), MAX_BACKOFF, max(1.0, patience / 4))
