"""One worker's side of one origin: who may connect, and the moment at which each may write."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable

from crawlctl.rules.pace import NO_LEASE, Lease, Pace, strictest
from crawlctl.store.politeness.leases import Ask, Grant

CONNECT_LEAD = 0.1  # a request is let in this long before its slot, to open its connection
LINGER = 0.25  # an idle lease is kept this long, since the next request is seldom far
TURN = 1.0  # while other workers wait
SHORT_HOLD = 0.75  # waited out at the gate; behind a longer one, URLs go back to the frontier
UNSETTLED_FOR = 1.0  # a dead worker or an emptied lane pokes nobody, so ask again

PaceOf = Callable[[], Pace]  # options change while a request waits


class Postponed(Exception):
    """Not now. The URL goes back to the frontier at no cost."""

    def __init__(self, wait: float = 0.0, hold_reason: str | None = None) -> None:
        self.wait = wait
        self.hold_reason = hold_reason


class SlotLost(Exception):
    """The lease or the slot went while the connection was opened. Queue again."""


class Gate:
    """Only the holder of an origin's lease sends, so one monotonic clock spaces its requests."""

    def __init__(self, origin: str, report: Callable[["Gate"], None]) -> None:
        """`report` is called when the gate has something to ask of PostgreSQL."""
        self.origin = origin
        self._report = report
        self._users: list[PaceOf] = []
        self._waiting: deque[tuple[asyncio.Future[None], PaceOf]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._open = 0
        self._allowed = 0
        self._pace = Pace(0, 1)
        self._recorded = NO_LEASE
        self._others_wait = False
        self._ask_again_at = math.inf
        self._last_sent = self._last_planned = self._idle_since = self._turn_began = -math.inf
        self._held_until = -math.inf
        self._hold_reason = ""
        self._hold_reported_until = -math.inf

    @property
    def held_for(self) -> float:
        return max(0.0, self._held_until - time.monotonic())

    @property
    def next_slot_in(self) -> float:
        return max(0.0, self._last_sent + self._pace.delay - time.monotonic())

    async def enter(self, pace: PaceOf) -> None:
        """Wait for one of the origin's connections. Raises Postponed behind a hold."""
        admitted = asyncio.get_running_loop().create_future()
        self._users.append(pace)
        self._waiting.append((admitted, pace))
        self._admit()
        try:
            await admitted
        except BaseException:
            if admitted.cancelled() or admitted.exception():
                self._forget(pace)
            else:
                self.leave(pace)
            raise

    def leave(self, pace: PaceOf) -> None:
        self._open -= 1
        self._forget(pace)
        self._admit()
        if self._recorded.connections > self._allowed:
            self._report(self)

    async def slot(self) -> None:
        """Return at the moment when a request may be written."""
        while self._allowed and (wait := self.next_slot_in):
            await asyncio.sleep(min(wait, 2 * CONNECT_LEAD))
        if not self._allowed or self.held_for:
            raise SlotLost
        self._mark_sent()
        if self._pace.delay:
            # Count from after the write, however long the process takes to get there.
            asyncio.get_running_loop().call_soon(self._mark_sent)

    def hold(self, seconds: float, reason: str) -> None:
        if (until := time.monotonic() + seconds) > self._held_until:
            self._held_until, self._hold_reason = until, reason
            self._report(self)
            self._admit()

    def has_news(self, now: float) -> bool:
        return (
            self._lease(now) != self._recorded
            or now >= self._ask_again_at
            or self._turn_is_over(now)
            or self._held_until > self._hold_reported_until
        )

    def is_unused(self, now: float) -> bool:
        return self._recorded == NO_LEASE and not self.has_news(now)

    def ask(self) -> Ask:
        """Whatever is given up is given up here, before PostgreSQL hears of it."""
        now = time.monotonic()
        to_back = self._turn_is_over(now)
        if to_back or not self._lease(now).wants:
            self._allowed = 0
        unreported = self._held_until > self._hold_reported_until
        self._ask_again_at = now  # until an answer comes
        return Ask(
            lease=self._lease(now),
            pace=strictest(pace() for pace in set(self._users)),
            to_back=to_back,
            quiet_for=now - self._last_sent if self._last_sent > -math.inf else None,
            hold=(self._held_until - now, self._hold_reason) if unreported else None,
            asked_at=now,
        )

    def receive(self, ask: Ask, grant: Grant) -> None:
        now = time.monotonic()
        if grant.connections and not self._allowed:
            if grant.quiet_for is not None:
                self._last_sent = max(self._last_sent, now - grant.quiet_for)
            self._turn_began = now
        if ask.hold:
            self._hold_reported_until = ask.asked_at + ask.hold[0] + 1e-6
        if grant.held_for > 0 and now + grant.held_for > self._held_until:
            self._held_until = self._hold_reported_until = now + grant.held_for
            self._hold_reason = grant.hold_reason
        self._allowed, self._recorded, self._pace = grant.connections, grant.recorded, grant.pace
        self._others_wait = grant.others_wait
        settled = grant.settled or grant.recorded == NO_LEASE
        self._ask_again_at = math.inf if settled else now + UNSETTLED_FOR
        self._admit()
        if self.has_news(now):
            self._report(self)

    def _admit(self) -> None:
        while self._waiting:
            admitted, pace = self._waiting[0]
            if admitted.done():
                pass
            elif (held_for := self.held_for) > SHORT_HOLD:
                admitted.set_exception(Postponed(held_for, self._hold_reason))
            elif self._take_connection(pace()):
                admitted.set_result(None)
            else:
                return
            self._waiting.popleft()

    def _take_connection(self, pace: Pace) -> bool:
        if not self._recorded.wants or pace.is_stricter_than(self._pace):
            self._report(self)
            return False
        if self._open >= self._allowed:
            return False
        now = time.monotonic()
        slot = max(self._last_planned, self._last_sent) + self._pace.delay
        if (wait := max(slot - CONNECT_LEAD, self._held_until) - now) > 0:
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(wait + 0.001, self._admit)
            return False
        self._last_planned = max(slot, now)
        self._open += 1
        return True

    def _forget(self, pace: PaceOf) -> None:
        self._users.remove(pace)
        if not self._users:
            self._idle_since = time.monotonic()

    def _mark_sent(self) -> None:
        self._last_sent = time.monotonic()

    def _lease(self, now: float) -> Lease:
        lingers = now - self._idle_since < LINGER and not self._others_wait
        return Lease(
            bool(self._users) or lingers, max(self._open, self._allowed), self._allowed > 0
        )

    def _turn_is_over(self, now: float) -> bool:
        return (
            self._others_wait
            and self._allowed > 0
            and self._last_sent > self._turn_began
            and now - self._turn_began >= TURN
        )
