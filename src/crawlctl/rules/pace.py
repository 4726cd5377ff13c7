"""How an origin's pace is shared between workers, and how long a failure holds it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAX_BACKOFF = 60.0


class Pace(NamedTuple):
    delay: float
    per_origin: int

    @property
    def lease_holders(self) -> int:
        """Workers that may send at once. A delay needs one clock, so it takes one worker."""
        return 1 if self.delay else self.per_origin

    @property
    def batches(self) -> int:
        """Of one crawl, that share the origin's queue. Each should get two connections."""
        return 1 if self.delay else max(1, self.per_origin // 2)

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


class LeaseRequest(NamedTuple):
    """What a worker reports of one origin."""

    lease: Lease
    pace: Pace | None  # of its waiting requests, whose crawl may have no URL on this origin
    is_turn_over: bool  # it goes to the back of the line
    quiet_for: float | None  # seconds since its last request
    hold: tuple[float, str] | None  # a new one: its seconds and reason
    asked_at: float  # on its own clock


class LeaseGrant(NamedTuple):
    """The answer to a LeaseRequest."""

    connections: int  # to use from now on
    stored: Lease  # it includes connections that are open, but beyond the grant
    pace: Pace
    quiet_for: float | None  # seconds since any worker's last request
    held_for: float
    hold_reason: str
    others_wait: bool
    is_settled: bool  # the worker will be told of any change, so it need not ask again


def connections_for(worker: int, queue: Sequence[tuple[int, Lease]], pace: Pace) -> int:
    """What a worker may use now, given all leases on the origin in order of arrival.

    It never gets what another still has: that one is told, gives it back, and then it is free.
    """
    holders = [owner for owner, lease in queue if lease.wants][: pace.lease_holders]
    others = [lease for owner, lease in queue if owner != worker]
    if worker not in holders or (pace.delay and any(lease.sending for lease in others)):
        return 0
    fair, left_over = divmod(pace.per_origin, len(holders))
    fair += holders.index(worker) < left_over
    return max(0, min(fair, pace.per_origin - sum(lease.connections for lease in others)))


def backoff(failures: int, patience: float) -> float:
    """The hold after so many earlier failures. Short enough for several tries within patience."""
    return min(2.0 ** min(failures, 16), MAX_BACKOFF, max(1.0, patience / 4))
