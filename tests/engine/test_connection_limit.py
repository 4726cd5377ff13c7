import asyncio

from crawlctl.engine.politeness.connections import ConnectionLimit


async def test_a_free_connection_goes_to_the_crawl_with_the_fewest_however_many_others_wait():
    limit, big, small = ConnectionLimit(4), 1, 2
    waiting = [asyncio.create_task(limit.acquire(big)) for _ in range(100)]
    late = [asyncio.create_task(limit.acquire(small)) for _ in range(3)]
    await asyncio.sleep(0)
    for _ in range(2):
        limit.release(big)
    await asyncio.sleep(0)
    assert sum(task.done() for task in late) >= 1
    limit.release(big)
    await asyncio.sleep(0)
    assert (sum(task.done() for task in late), limit.in_use) == (2, 4)
    for task in waiting + late:
        task.cancel()


async def test_a_cancelled_wait_loses_no_connection():
    limit = ConnectionLimit(1)
    await limit.acquire(1)
    first, second = (asyncio.create_task(limit.acquire(1)) for _ in range(2))
    await asyncio.sleep(0)
    limit.release(1)
    first.cancel()
    await second
    assert limit.in_use == 1
