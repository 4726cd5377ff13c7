import asyncio
import itertools

import pytest

from crawlctl.engine.time_share import LONG_JOB, TimeShare
from tests.engine.clock import Clock

STEP = 0.001


class Jobs:
    def __init__(self):
        self.clock = Clock()
        self.share = TimeShare(slice_seconds=4.5 * STEP, share=1 / 4)
        self.log = []  # the name of each step's job

    def start(self, name, steps, crawl_id=1):
        """The task's result is how long the job took."""
        began_at = self.clock.now

        def working():
            for _ in range(steps):
                self.clock.jump(STEP)
                self.log.append(name)
                yield
            return self.clock.now - began_at

        return asyncio.create_task(self.share.run(crawl_id, working()))


@pytest.fixture
def jobs():
    return Jobs()


def test_a_crawls_long_jobs_get_their_share_together_a_slice_at_a_time(jobs):
    async def test():
        return await asyncio.gather(*(jobs.start(name, 500) for name in "abcd"))

    assert max(jobs.clock.run(test())) == pytest.approx(4 * 2000 * STEP, rel=0.02)
    runs = [(name, len(list(run))) for name, run in itertools.groupby(jobs.log)]
    assert [name for name, steps in runs if steps > 2 * LONG_JOB / STEP] == list("abcd")


@pytest.mark.parametrize(
    ("steps", "crawl_id", "most_seconds"),
    [(4, 1, 5 * STEP), (15, 1, 120 * STEP), (200, 2, 900 * STEP)],
    ids=["a short job", "a middling job", "another crawl's long job"],
)
def test_what_does_not_wait_for_a_crawls_long_jobs(jobs, steps, crawl_id, most_seconds):
    async def test():
        long_jobs = [jobs.start("long", 10**6) for _ in range(20)]
        await asyncio.sleep(10)
        seconds = await jobs.start("other", steps, crawl_id)
        assert not any(job.done() for job in long_jobs)
        return seconds

    assert jobs.clock.run(test()) < most_seconds


def test_a_cancelled_job_leaves_its_turn_to_the_next(jobs):
    async def test():
        first, second = jobs.start("first", 10**6), jobs.start("second", 100)
        await asyncio.sleep(1)
        assert not second.done()
        first.cancel()
        await second

    jobs.clock.run(test())
    assert jobs.log.count("second") == 100
