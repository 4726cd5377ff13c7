import asyncio
from collections import Counter

import pytest

from crawlctl.engine import memory
from crawlctl.engine.batch.backpressure import MAX_UNCOMMITTED
from crawlctl.engine.memory import SMALL, ByteBudget, Reservation
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Reason
from crawlctl.store.queries import creation
from tests.engine.clock import Clock
from tests.engine.world import Answer, numbered

LARGE = 2 * SMALL


async def is_granted(budget, crawl_id, size):
    growing = asyncio.create_task(Reservation(budget, crawl_id).grow(size))
    await asyncio.sleep(1)
    return not growing.cancel()


def test_a_spent_budget_stops_large_pages_then_small_ones_and_never_another_crawl():
    async def test():
        budget = ByteBudget(4 * SMALL)
        assert [await is_granted(budget, 1, LARGE) for _ in range(3)] == [True, True, False]
        assert [await is_granted(budget, 1, SMALL) for _ in range(5)] == [True] * 4 + [False]
        assert [await is_granted(budget, 2, LARGE) for _ in range(2)] == [True, False]

    Clock().run(test())


def test_pages_that_all_need_more_get_it_in_turn():
    budget, peaks = ByteBudget(4 * SMALL), []

    async def page():
        reservation = Reservation(budget, 1)
        for size in (SMALL, LARGE, 10 * SMALL):
            await reservation.grow(size)
            peaks.append(budget.used)
            await asyncio.sleep(1)
        reservation.resize(0)

    async def test():
        await asyncio.gather(*(page() for _ in range(50)))

    Clock().run(test())
    assert max(peaks) <= 2 * 4 * SMALL + 2 * 10 * SMALL and budget.used == 0


def crawl_with_slow_reading(world, pages):
    """Returns the most responses, and the most bytes of them, that were waiting at one time."""
    most = [0, 0]
    seeds = [f"http://{number % 60}.test/{number}" for number in range(pages)]

    async def test():
        options = CrawlOptions(delay=0, per_origin=8, ignore_robots=True)
        world.crawl_id = await creation.create(world.database, None, options, seeds)
        worker = await world.worker()
        worker.connections.limit = 50
        read, one_core, done = worker.reader.read, asyncio.Lock(), []

        async def read_slowly(body, **options):
            async with one_core:
                await asyncio.sleep(0.01)
            most[0] = max(most[0], len(world.web.paths()) - len(done))
            most[1] = max(most[1], worker.memory.bodies.used)
            done.append(None)
            return await read(body._replace(content=b""), **options)

        worker.reader.read = read_slowly
        await world.run_batch(worker=worker)
        assert [budget.used for budget in vars(worker.memory).values()] == [0, 0, 0]

    world.run(test)
    assert sorted(world.web.paths()) == sorted(seeds)
    return most


def test_responses_that_wait_to_be_read_count_towards_what_a_crash_repeats(world):
    responses, _ = crawl_with_slow_reading(world, 480)
    assert MAX_UNCOMMITTED <= responses <= MAX_UNCOMMITTED + 50


def test_bodies_that_wait_to_be_read_keep_to_their_budget(world):
    world.web.fallback = Answer(body="x" * 470_000)
    _, size = crawl_with_slow_reading(world, 300)
    assert memory.BODIES < size <= 2 * memory.BODIES + 470_000


@pytest.mark.parametrize(("reason", "most"), [(Reason.TIMEOUT, 1), (Reason.INCOMPLETE_BODY, 2)])
def test_large_files_that_wait_for_memory_and_then_fail_still_end(world, reason, most):
    paths = numbered(12)

    async def failing(request, slot):
        await slot()
        world.web.log.append((0, request.url))
        await request.reserve(9_000_000)
        await asyncio.sleep(6)
        raise TransientFailure(reason, "It broke off.")

    async def test():
        await world.create(*paths, per_origin=12, max_attempts=1, ignore_robots=True)
        await world.crawl()

    world.web.fetch = failing
    world.run(test)
    assert set(world.urls("dead_letter").values()) == {True}
    assert max(Counter(world.web.paths()).values()) == most
