import asyncio

from crawlctl.activities.seats import Seats


async def test_a_free_seat_goes_to_the_crawl_with_the_fewest_however_long_the_others_queue():
    seats, big, small = Seats(4), 1, 2
    waiting = [asyncio.create_task(seats.take(big)) for _ in range(100)]
    late = [asyncio.create_task(seats.take(small)) for _ in range(3)]
    await asyncio.sleep(0)
    for _ in range(2):
        seats.release(big)
    await asyncio.sleep(0)
    assert sum(task.done() for task in late) >= 1
    seats.release(big)
    await asyncio.sleep(0)
    assert (sum(task.done() for task in late), seats.in_use) == (2, 4)
    for task in waiting + late:
        task.cancel()


async def test_a_cancelled_wait_loses_no_seat():
    seats = Seats(1)
    await seats.take(1)
    first, second = (asyncio.create_task(seats.take(1)) for _ in range(2))
    await asyncio.sleep(0)
    seats.release(1)
    first.cancel()
    await second
    assert seats.in_use == 1
