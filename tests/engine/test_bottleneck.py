"""What a batch says that it waits for, and how many batches a crawl keeps."""

import asyncio

import pytest

from crawlctl.engine.batch.plans import STANDBY
from crawlctl.rules.states import Wait
from crawlctl.store.queries import creation
from tests.engine.clock import until
from tests.engine.world import Answer, numbered


@pytest.mark.parametrize(
    ("delay", "seconds", "expected"),
    [
        (1, {}, Wait.POLITENESS),
        (1, {"commit": 0.5}, Wait.POLITENESS),
        (1, {"answer": 10}, Wait.SITE),
        (0.1, {"reading": 5}, Wait.READING),
        (0.1, {"commit": 6}, Wait.STORAGE),
        (0, {}, Wait.SITE),
    ],
)
def test_a_batch_names_what_sets_its_pace(world, committing, delay, seconds, expected):
    world.web.fallback = Answer(seconds=seconds.get("answer", 0.05))
    committing.answer_seconds = seconds.get("commit", 0)

    async def test():
        await world.create(*numbered(500), delay=delay)
        worker = await world.worker()
        read = worker.reader.read

        async def read_slowly(body, **options):
            await asyncio.sleep(seconds.get("reading", 0))
            return await read(body, **options)

        worker.reader.read = read_slowly
        batch, running = await world.start_batch(worker)
        for _ in range(20):
            await asyncio.sleep(0.5)
            counts = batch.sample()
        running.cancel()
        await asyncio.wait([running])
        return counts.waits_for

    assert world.run(test) is expected


def test_one_slow_origin_keeps_one_batch_among_many_workers(world):
    world.web.answers["/robots.txt"] = Answer(body="User-agent: *\nCrawl-delay: 2")

    async def test():
        await world.create(*numbered(20), per_origin=8)
        workers = [await world.worker() for _ in range(3)]
        assert (await world.survey()).workers == 3  # nothing is known of the origin yet
        running = [(await world.start_batch(worker))[1] for worker in workers]
        await asyncio.sleep(STANDBY + 8)
        assert sum(not task.done() for task in running) == 1
        assert (await world.survey()).workers <= 1
        await asyncio.gather(*running)

    world.run(test)
    assert len(world.web.paths()) == 20


def test_a_batch_asks_once_for_more_when_there_are_origins_and_workers_for_them(world):
    async def test():
        await world.create("/", delay=1)
        seeds = [f"http://{host}.test{path}" for host in "abc" for path in numbered(20)]
        world.crawl_id = await creation.create(world.database, None, world.options, seeds)
        batch, running = await world.start_batch()
        await asyncio.sleep(2)
        assert not batch.needs_workflow.is_set()
        await world.worker()
        await until(batch.needs_workflow.is_set)
        assert (await world.survey()).workers == 2
        batch.needs_workflow.clear()
        await running
        assert not batch.needs_workflow.is_set()

    world.run(test)
