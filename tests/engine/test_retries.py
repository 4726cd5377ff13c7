import itertools
import time

import pytest

from crawlctl.engine.batch.plans import RETRY_PAGES
from tests.engine.world import HANG, RESET, Answer, numbered

PAGES = numbered(400)


@pytest.mark.parametrize("failure", [Answer(status=500), Answer(status=503), RESET])
def test_a_flaky_quarter_costs_its_requests_one_backoff_and_few_retry_pages(world, failure):
    world.web.answers |= {path: [failure, Answer()] for path in PAGES[::4]}

    async def test():
        await world.create(*PAGES, per_origin=8)
        assert await world.crawl() == RETRY_PAGES

    world.run(test)
    assert sorted(world.web.paths()) == sorted(PAGES + PAGES[::4])
    assert set(world.urls().values()) == {"fetched"}
    assert world.web.log[-1][0] - world.web.log[0][0] < 3


def test_a_retry_in_a_batch_has_the_same_backoff_and_the_same_end(world):
    broken = PAGES[:100:4]
    world.web.answers |= dict.fromkeys(broken, Answer(status=500))

    async def test():
        await world.create(*PAGES[:100], max_attempts=5)
        await world.crawl()
        assert (await world.survey()).failures["AttemptsExhausted"] == len(broken)

    world.run(test)
    assert sum(world.urls("retry_in_batch").values()) == 0
    for path in broken:
        waits = [later - earlier for earlier, later in itertools.pairwise(world.web.times(path))]
        assert all(0 < wait - due < 1.2 for wait, due in zip(waits, [1, 2, 4, 8], strict=True))


@pytest.mark.parametrize("max_pages", [None, 60])
def test_a_page_that_timed_out_is_retried_after_the_first_attempts(world, max_pages):
    world.web.answers["/0"] = [HANG, Answer()]

    async def test():
        await world.create(*PAGES[:100], timeout=1, delay=0.1, max_pages=max_pages)
        began_at = time.monotonic()
        await world.crawl()
        assert time.monotonic() - began_at < 12

    world.run(test)
    assert "/0" in world.web.paths()[-12:] and world.urls()["/0"] == "fetched"


def test_a_lost_answer_counts_no_failure_twice(world, committing):
    world.web.answers["/0"] = Answer(status=429)
    committing.answers_to_lose = 2

    async def test():
        await world.create("/0", "/1", per_origin=1)
        batch, running = await world.start_batch()
        with pytest.raises(Exception, match="answer was lost"):
            await running
        assert batch.counts.visits == 1

    world.run(test)
    assert world.sql("SELECT failures, requests FROM lane") == [(1, 2)]
    assert world.urls("attempts") == {"/0": 1, "/1": 0}
