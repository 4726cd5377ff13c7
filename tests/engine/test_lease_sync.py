"""Several workers' limiters, joined by the real lease tables."""

import asyncio
import itertools
import time
from collections import Counter

import pytest

from crawlctl.engine.politeness.lease_sync import POLL
from crawlctl.engine.politeness.limiter import LINGER, TURN, Postponed, SlotLost
from crawlctl.rules.pace import Pace
from crawlctl.store.queue.workers import TIME_TO_LIVE
from tests.engine.clock import until
from tests.engine.world import SITE


class Traffic:
    def __init__(self, pace):
        self.pace = lambda: pace
        self.sent = []  # when, and by which worker
        self.open = self.most_open = 0

    async def send(self, worker, answering=0.05):
        leases = worker.heartbeat.session().leases
        while True:
            limiter = leases.open_limiter(SITE)
            await limiter.acquire(self.pace)
            try:
                await limiter.take_slot()
                self.sent.append((time.monotonic(), worker))
                self.open += 1
                self.most_open = max(self.most_open, self.open)
                await asyncio.sleep(answering)
                self.open -= 1
                return
            except SlotLost:
                pass
            finally:
                limiter.release(self.pace)

    def gaps(self):
        return [b - a for (a, _), (b, _) in itertools.pairwise(self.sent)]


@pytest.mark.parametrize("delay", [0.05, 0.4, 3])
def test_workers_take_turns_and_keep_one_delay(world, delay):
    traffic, each = Traffic(Pace(delay, 2)), max(4, int(3 * TURN / delay))

    async def test():
        workers = [await world.worker() for _ in range(3)]
        await asyncio.gather(*(traffic.send(w) for w in workers for _ in range(each)))

    world.run(test)
    assert min(traffic.gaps()) >= delay - 0.001
    turns = [worker for worker, _ in itertools.groupby(worker for _, worker in traffic.sent)]
    assert len(set(turns[:3])) == 3 and len(turns) >= 6


@pytest.mark.parametrize(("workers", "per_origin"), [(2, 6), (3, 4), (3, 1)])
def test_workers_share_the_connections_and_never_exceed_them(world, workers, per_origin):
    traffic = Traffic(Pace(0, per_origin))

    async def test():
        sending = []
        for _ in range(workers):  # each comes when those before it use every connection
            worker = await world.worker()
            sending += [
                asyncio.create_task(traffic.send(worker, 0.3)) for _ in range(15 * per_origin)
            ]
            await asyncio.sleep(0.5)
        await asyncio.gather(*sending)

    world.run(test)
    assert traffic.most_open == per_origin
    assert len(Counter(worker for _, worker in traffic.sent[: 15 * per_origin])) == workers


def test_one_workers_hold_stops_another_within_a_poll(world):
    traffic = Traffic(Pace(0, 4))

    async def test():
        sender, holder = await world.worker(), await world.worker()
        sending = asyncio.gather(
            *(traffic.send(sender) for _ in range(200)), return_exceptions=True
        )
        await until(lambda: len(traffic.sent) > 20)
        held_at = time.monotonic()
        holder.heartbeat.session().leases.open_limiter(SITE).hold(30, "It asked for a pause.")
        last = (await sending)[-1]
        assert isinstance(last, Postponed) and last.hold_reason == "It asked for a pause."
        assert traffic.sent[-1][0] - held_at <= POLL + 0.001

    world.run(test)


def test_a_dead_workers_lease_passes_on_a_delay_after_it_could_last_have_sent(world):
    traffic = Traffic(Pace(5, 2))

    async def test():
        dead, heir = await world.worker(), await world.worker()
        session = dead.heartbeat.session()
        await session.leases.open_limiter(SITE).acquire(traffic.pace)
        dead.beating.cancel()
        session.end()
        died_at = time.monotonic()
        await traffic.send(heir)
        assert traffic.sent[0][0] - died_at == pytest.approx(TIME_TO_LIVE + 5, abs=0.01)

    world.run(test)


def test_an_idle_lease_is_given_back(world):
    async def test():
        await Traffic(Pace(1, 2)).send(await world.worker())
        assert len(world.sql("SELECT 1 FROM lease")) == 1
        await asyncio.sleep(LINGER + 2 * POLL)
        assert world.sql("SELECT 1 FROM lease") == []

    world.run(test)
