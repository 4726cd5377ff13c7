"""One limiter, with the test in the place of PostgreSQL."""

import asyncio
import itertools
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlctl.engine.politeness.limiter import (
    LINGER,
    SHORT_HOLD,
    TURN,
    OriginLimiter,
    Postponed,
    SlotLost,
)
from crawlctl.rules.pace import NO_LEASE, Lease, LeaseGrant, Pace
from tests.engine.clock import Clock


class Rig:
    """A limiter that is granted all it asks for, a moment after it asks."""

    def __init__(self, pace):
        self.pace = pace
        self.limiter = OriginLimiter("http://site.test", self._sync_soon)
        self.sent = []
        self.open = self.most_open = 0

    def _sync_soon(self, _):
        asyncio.get_running_loop().call_later(0.002, self.sync)

    def sync(self, **changes):
        request = self.limiter.begin_sync()
        connections = changes.pop("connections", self.pace.per_origin if request.lease.wants else 0)
        stored = Lease(
            request.lease.wants, max(connections, request.lease.connections), connections > 0
        )
        grant = LeaseGrant(connections, stored, self.pace, None, 0.0, "", False, True)
        self.limiter.end_sync(request, grant._replace(**changes))
        return request

    def pace_of(self):
        return self.pace

    async def send(self, after=0.0, connecting=0.0, answering=0.0):
        await asyncio.sleep(after)
        await self.limiter.acquire(self.pace_of)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            await asyncio.sleep(connecting)
            await self.limiter.take_slot()
            self.sent.append(time.monotonic())
            await asyncio.sleep(answering)
        finally:
            self.open -= 1
            self.limiter.release(self.pace_of)

    def gaps(self):
        return [later - earlier for earlier, later in itertools.pairwise(self.sent)]


def on_the_clock(test):
    return lambda: Clock().run(test())


seconds = st.integers(0, 3000).map(lambda ms: ms / 1000)
paces = st.builds(Pace, st.sampled_from([0, 0.01, 0.1, 1, 5]), st.integers(1, 4))
requests = st.lists(st.tuples(seconds, seconds, seconds), min_size=1, max_size=12)


@given(paces, requests)
def test_every_request_is_sent_and_the_pace_is_kept(pace, timings):
    rig = Rig(pace)

    async def main():
        await asyncio.gather(*(rig.send(*timing) for timing in timings))

    Clock().run(main())
    assert len(rig.sent) == len(timings)
    assert min(rig.gaps(), default=pace.delay) >= pace.delay
    assert rig.most_open <= pace.per_origin


@given(paces, requests, st.data())
def test_a_request_cancelled_at_any_moment_leaves_nothing_behind(pace, timings, data):
    rig = Rig(pace)
    cancel_after = [data.draw(st.none() | seconds) for _ in timings]

    async def main():
        tasks = [asyncio.create_task(rig.send(*timing)) for timing in timings]
        for task, after in zip(tasks, cancel_after, strict=True):
            if after is not None:
                asyncio.get_running_loop().call_later(after, task.cancel)
        await asyncio.wait(tasks)
        assert all(task.cancelled() or task.exception() is None for task in tasks)
        await asyncio.sleep(LINGER + 0.01)
        assert rig.sync().lease == NO_LEASE
        assert rig.limiter.is_unused(time.monotonic())

    Clock().run(main())
    assert min(rig.gaps(), default=pace.delay) >= pace.delay


@given(paces, requests, seconds, seconds)
def test_nothing_is_sent_during_a_hold(pace, timings, after, length):
    rig = Rig(pace)

    async def main():
        sending = asyncio.gather(*(rig.send(*t) for t in timings), return_exceptions=True)
        await asyncio.sleep(after)
        began = time.monotonic()
        rig.limiter.hold(length, "429")
        endings = await sending
        assert all(end is None or isinstance(end, Postponed | SlotLost) for end in endings)
        assert not [sent for sent in rig.sent if began < sent < began + length]

    Clock().run(main())


@on_the_clock
async def test_the_time_to_connect_is_not_added_to_the_delay():
    rig = Rig(Pace(1, 2))
    await asyncio.gather(*(rig.send(connecting=0.09) for _ in range(5)))
    assert rig.gaps() == pytest.approx([1] * 4, abs=0.001)


@on_the_clock
async def test_a_short_hold_is_waited_out_and_a_long_one_postpones():
    rig, began = Rig(Pace(0, 1)), time.monotonic()
    rig.limiter.hold(SHORT_HOLD, "busy")
    await rig.send()
    assert rig.sent[0] - began == pytest.approx(SHORT_HOLD, abs=0.01)
    rig.limiter.hold(30, "quota")
    with pytest.raises(Postponed) as postponed:
        await rig.send()
    assert (round(postponed.value.wait), postponed.value.hold_reason) == (30, "quota")


@on_the_clock
async def test_a_new_holder_keeps_the_delay_after_the_last_holders_request():
    rig, began = Rig(Pace(10, 1)), time.monotonic()
    sending = asyncio.create_task(rig.send())
    await asyncio.sleep(0.001)
    rig.sync(quiet_for=4.0)
    await sending
    assert rig.sent[0] - began == pytest.approx(6, abs=0.01)


@on_the_clock
async def test_a_slot_is_lost_with_the_lease():
    rig = Rig(Pace(0, 1))
    await rig.limiter.acquire(rig.pace_of)
    rig.sync(connections=0)
    with pytest.raises(SlotLost):
        await rig.limiter.take_slot()


@on_the_clock
async def test_a_turn_ends_before_the_answer_comes_and_only_after_a_request():
    rig = Rig(Pace(1, 1))
    await rig.limiter.acquire(rig.pace_of)
    rig.sync(others_wait=True)
    await asyncio.sleep(2 * TURN)
    assert not rig.sync(others_wait=True).is_turn_over
    await rig.limiter.take_slot()
    request = rig.limiter.begin_sync()
    assert request.is_turn_over
    assert request.lease == Lease(wants=True, connections=1, sending=False)


@on_the_clock
async def test_a_stricter_pace_binds_the_requests_that_already_wait():
    rig = Rig(Pace(0, 1))
    sending = asyncio.gather(*(rig.send(answering=1) for _ in range(3)))
    await asyncio.sleep(0.5)
    rig.pace = Pace(20, 1)
    await sending
    assert rig.gaps() == pytest.approx([20, 20], abs=0.01)


@on_the_clock
async def test_an_idle_limiter_that_has_made_way_does_not_ask_again():
    rig = Rig(Pace(1, 1))
    await rig.send()
    assert rig.sync(others_wait=True).lease.wants
    assert not rig.sync(others_wait=False).lease.wants
    assert rig.limiter.is_unused(time.monotonic())
