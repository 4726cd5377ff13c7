"""One worker's limiter for one origin: how many requests may be open, and when each is written.

A request acquires a connection, opens it, waits for its slot, and releases the connection when it
has its answer. The limiter gives out only what the worker's lease allows. It does no I/O itself:
the lease sync takes its requests to PostgreSQL and brings back the grants.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

from crawlctl.rules.pace import NO_LEASE, Lease, LeaseGrant, LeaseRequest, Pace, strictest

# All in seconds.
CONNECT_LEAD = 0.1  # a request gets its connection this long before its slot, to open it
LINGER = 0.25  # an idle lease is kept this long, since the next request is seldom far off
TURN = 1.0  # a lease is kept this long while other workers wait for it
SHORT_HOLD = 0.75  # a hold up to this long is waited out; a longer one postpones the request
RECHECK_AFTER = 1.0  # until a shared lease is read again: a worker that died cannot tell us

# A function, because `resume` can change the options while a request waits.
PaceOf = Callable[[], Pace]


class Postponed(Exception):
    """Not now. The URL goes back to the frontier, and loses no attempt."""

    def __init__(self, wait: float = 0.0, hold_reason: str | None = None) -> None:
        self.wait = wait
        self.hold_reason = hold_reason


class SlotLost(Exception):
    """The lease or the room went, or a hold came, since the request began. Acquire again."""


class OriginLimiter:
    """With a delay only one worker has the lease, so one monotonic clock spaces all requests."""

    def __init__(self, origin: str, request_sync: Callable[["OriginLimiter"], None]) -> None:
        """`request_sync` is called when the limiter has something to tell or ask PostgreSQL."""
        self.origin = origin
        self._request_sync = request_sync

        self._requests: list[PaceOf] = []  # one for each request, waiting or open
        self._waiting: deque[tuple[asyncio.Future[None], PaceOf]] = deque()
        self._open = 0
        self._timer: asyncio.TimerHandle | None = None
        self._last_sent_at = -math.inf
        self._last_planned_at = -math.inf  # the slot of the last request that got a connection
        self._idle_since = -math.inf

        self._allowed = 0  # connections that the lease lets us use now
        self._pace = Pace(0, 1)
        self._stored_lease = NO_LEASE  # what the other workers believe that we have
        self._others_wait = False
        self._turn_began_at = -math.inf
        self._recheck_at = math.inf

        self._held_until = -math.inf
        self._hold_reason = ""
        self._hold_stored_until = -math.inf

    @property
    def held_for(self) -> float:
        return max(0.0, self._held_until - time.monotonic())

    @property
    def next_slot_in(self) -> float:
        return max(0.0, self._last_sent_at + self._pace.delay - time.monotonic())

    async def acquire(self, pace: PaceOf) -> None:
        """Wait for one of the origin's connections. Raises Postponed behind a long hold."""
        admitted = asyncio.get_running_loop().create_future()
        self._requests.append(pace)
        self._waiting.append((admitted, pace))
        self._admit()
        try:
            await admitted
        except BaseException:
            if admitted.cancelled() or admitted.exception():
                self._forget(pace)
            else:  # it got a connection just before it was cancelled
                self.release(pace)
            raise

    async def take_slot(self) -> None:
        """Return at the moment when the request may be written. Raises SlotLost."""
        while self._allowed and (wait := self.next_slot_in):
            await asyncio.sleep(min(wait, 2 * CONNECT_LEAD))  # the pace may change meanwhile
        if not self._allowed or self.held_for:
            raise SlotLost
        self._mark_sent()
        if self._pace.delay:
            # Count from after the write, however long the process takes to get there.
            asyncio.get_running_loop().call_soon(self._mark_sent)

    def release(self, pace: PaceOf) -> None:
        self._open -= 1
        self._forget(pace)
        self._admit()
        if self._stored_lease.connections > self._allowed:  # another worker waits for this one
            self._request_sync(self)

    def hold(self, seconds: float, reason: str) -> None:
        """Let no worker send to the origin for this long."""
        if (until := time.monotonic() + seconds) > self._held_until:
            self._held_until, self._hold_reason = until, reason
            self._request_sync(self)
            self._admit()

    def needs_sync(self, now: float) -> bool:
        return (
            self._lease(now) != self._stored_lease
            or now >= self._recheck_at
            or self._is_turn_over(now)
            or self._held_until > self._hold_stored_until
        )

    def is_unused(self, now: float) -> bool:
        return self._stored_lease == NO_LEASE and not self.needs_sync(now)

    def begin_sync(self) -> LeaseRequest:
        """A lease that is given up stops being used here, before any other worker can get it."""
        now = time.monotonic()
        is_turn_over = self._is_turn_over(now)
        if is_turn_over or not self._lease(now).wants:
            self._allowed = 0
        is_hold_new = self._held_until > self._hold_stored_until
        self._recheck_at = now  # so that it asks again if no answer comes
        return LeaseRequest(
            lease=self._lease(now),
            pace=strictest(pace() for pace in set(self._requests)),
            is_turn_over=is_turn_over,
            quiet_for=now - self._last_sent_at if self._last_sent_at > -math.inf else None,
            hold=(self._held_until - now, self._hold_reason) if is_hold_new else None,
            asked_at=now,
        )

    def end_sync(self, request: LeaseRequest, grant: LeaseGrant) -> None:
        now = time.monotonic()
        if grant.connections and not self._allowed:
            self._turn_began_at = now
            if grant.quiet_for is not None:  # keep the delay after the last holder's request
                self._last_sent_at = max(self._last_sent_at, now - grant.quiet_for)
        if request.hold:
            self._hold_stored_until = request.asked_at + request.hold[0] + 1e-6  # for rounding
        if grant.held_for > 0 and now + grant.held_for > self._held_until:
            self._held_until = self._hold_stored_until = now + grant.held_for
            self._hold_reason = grant.hold_reason
        self._allowed, self._stored_lease, self._pace = grant.connections, grant.stored, grant.pace
        self._others_wait = grant.others_wait
        is_settled = grant.is_settled or grant.stored == NO_LEASE
        self._recheck_at = math.inf if is_settled else now + RECHECK_AFTER
        self._admit()
        if self.needs_sync(now):
            self._request_sync(self)

    def _admit(self) -> None:
        """Give connections to the waiting requests, in order of arrival."""
        while self._waiting:
            admitted, pace = self._waiting[0]
            if admitted.done():  # cancelled
                pass
            elif (held_for := self.held_for) > SHORT_HOLD:
                admitted.set_exception(Postponed(held_for, self._hold_reason))
            elif self._take_connection(pace()):
                admitted.set_result(None)
            else:
                return
            self._waiting.popleft()

    def _take_connection(self, pace: Pace) -> bool:
        """If it cannot, a grant, a release or the timer will call `_admit` again."""
        if not self._stored_lease.wants or pace.is_stricter_than(self._pace):
            self._request_sync(self)
            return False
        if self._open >= self._allowed:
            return False
        now = time.monotonic()
        slot = max(self._last_planned_at, self._last_sent_at) + self._pace.delay
        if (wait := max(slot - CONNECT_LEAD, self._held_until) - now) > 0:
            if self._timer:
                self._timer.cancel()
            # uvloop's timers count whole milliseconds, and may fire one early.
            self._timer = asyncio.get_running_loop().call_later(wait + 0.001, self._admit)
            return False
        self._last_planned_at = max(slot, now)
        self._open += 1
        return True

    def _forget(self, pace: PaceOf) -> None:
        self._requests.remove(pace)
        if not self._requests:
            self._idle_since = time.monotonic()

    def _mark_sent(self) -> None:
        self._last_sent_at = time.monotonic()

    def _lease(self, now: float) -> Lease:
        """What we have, or want, at this moment."""
        # Only a holder lingers. One that has just made way would otherwise ask for it back.
        lingers = self._allowed > 0 and now - self._idle_since < LINGER and not self._others_wait
        return Lease(
            wants=bool(self._requests) or lingers,
            connections=max(self._open, self._allowed),
            sending=self._allowed > 0,
        )

    def _is_turn_over(self, now: float) -> bool:
        """A turn includes at least one request, however long the delay."""
        return (
            self._others_wait
            and self._allowed > 0
            and self._last_sent_at > self._turn_began_at
            and now - self._turn_began_at >= TURN
        )
