import asyncio

import pytest

from crawlctl.web.http.deadline import Deadline
from tests.engine.clock import Clock


def seconds_until_timeout(steps):
    """Each step is seconds with the clock running, and then seconds with it stopped."""
    clock = Clock()

    async def wait():
        began_at, deadline = clock.now, Deadline(10)
        with pytest.raises(TimeoutError):
            async with deadline:
                for running, stopped in steps:
                    await asyncio.sleep(running)
                    deadline.stop()
                    await asyncio.sleep(stopped)
                    deadline.run_on()
                await asyncio.sleep(1000)
        return clock.now - began_at

    return clock.run(wait())


@pytest.mark.parametrize(
    ("steps", "expected"),
    [([], 10), ([(1, 2)], 12), ([(1, 100)], 110), ([(3, 4), (3, 4), (3, 40)], 58), ([(11, 5)], 10)],
)
def test_only_the_time_that_it_runs_counts(steps, expected):
    assert seconds_until_timeout(steps) == pytest.approx(expected, abs=0.01)


def test_it_does_nothing_once_it_is_left():
    async def outlast():
        async with Deadline(10):
            await asyncio.sleep(1)
        return await asyncio.sleep(100, "undisturbed")

    assert Clock().run(outlast()) == "undisturbed"
