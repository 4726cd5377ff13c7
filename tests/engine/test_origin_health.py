"""An origin is held or given up only on evidence about the origin."""

import asyncio
import time
from collections import Counter

import pytest

from crawlctl.engine.batch.loop import Batch
from crawlctl.engine.politeness.health import RUN
from crawlctl.store.queue import locks, revivals
from tests.engine.clock import until
from tests.engine.world import HANG, RESET, Answer, numbered

BAD, GOOD = numbered(20, "/bad"), numbered(200, "/good")
FAILURES = {"reset": RESET, "503": Answer(status=503), "hang": HANG, "502": Answer(status=502)}
each_failure = pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)


def dead_letters(world):
    return {path for path, is_dead in world.urls("dead_letter").items() if is_dead}


def was_held(world):
    return world.sql("SELECT 1 FROM origin WHERE held_until IS NOT NULL") != []


@each_failure
@pytest.mark.parametrize("links", [BAD + GOOD, GOOD + BAD, BAD], ids=["first", "last", "only"])
def test_a_run_of_broken_pages_costs_only_those(world, failure, links):
    world.web.answers |= {"/": Answer(links)} | dict.fromkeys(BAD, failure)

    async def test():
        await world.create("/", timeout=1)
        await world.crawl()

    world.run(test)
    assert dead_letters(world) == set(BAD) and not was_held(world)
    requests = Counter(world.web.paths())
    assert {requests.pop(path) for path in BAD} == {3}
    assert requests.total() - len(requests) <= 3  # probes


@pytest.mark.parametrize("linked", [True, False], ids=["links", "seeds"])
def test_good_pages_do_not_wait_for_those_that_hang(world, linked):
    world.web.answers |= {"/": Answer(BAD + GOOD)} | dict.fromkeys(BAD, HANG)

    async def test():
        await world.create(*(["/"] if linked else BAD + GOOD), timeout=1)
        await world.crawl()

    world.run(test)
    began_at = world.web.log[0][0]
    assert max(world.web.times(path)[0] for path in GOOD) - began_at < 5
    assert dead_letters(world) == set(BAD)


def test_a_long_run_of_broken_seeds_is_told_from_an_outage_by_the_end_of_the_queue(world):
    bad = numbered(300, "/bad")
    world.web.answers |= dict.fromkeys(bad, RESET)

    async def test():
        await world.create(*bad, *GOOD[:20], ignore_robots=True, max_attempts=1)
        await world.crawl()

    world.run(test)
    assert dead_letters(world) == set(bad) and not was_held(world)


def test_pages_that_always_answer_429_hold_the_origin_but_do_not_get_it_given_up(world):
    world.web.answers |= {"/": Answer(BAD + GOOD)} | dict.fromkeys(BAD, Answer(status=429))

    async def test():
        await world.create("/", per_origin=1, origin_patience=10, max_attempts=1)
        await world.crawl()

    world.run(test)
    assert dead_letters(world) == set(BAD) and was_held(world)


@each_failure
def test_an_outage_is_waited_out_and_costs_no_url_all_its_attempts(world, failure):
    world.web.answers["/"] = Answer(GOOD)

    async def test():
        await world.create("/", timeout=1)
        crawling = asyncio.create_task(world.crawl())
        await until(lambda: len(world.web.log) > 50)
        world.web.outage, before = failure, len(world.web.log)
        await asyncio.sleep(40)
        world.web.outage = None
        assert len(world.web.log) - before < (80 if failure.status == 502 else 30)
        await crawling

    world.run(test)
    assert set(world.urls().values()) == {"fetched"}


@pytest.mark.parametrize("failure", [RESET, Answer(status=503)], ids=["reset", "503"])
@pytest.mark.parametrize("has_answered", [True, False])
def test_an_origin_that_is_down_is_given_up_and_retry_revives_it(world, failure, has_answered):
    world.web.answers["/"] = [Answer(GOOD), failure]
    world.web.fallback = failure

    async def test():
        await world.create(*(["/"] if has_answered else GOOD), origin_patience=8)
        began_at = time.monotonic()
        await world.crawl()
        assert 8 < time.monotonic() - began_at < 15
        assert dead_letters(world) == set(GOOD) and len(world.web.log) < 40

        world.web.fallback = Answer()  # the page that once answered stays broken
        steps = revivals.retrying(world.crawl_id, None)
        await world.database.atomically(locks.locking(world.crawl_id), *steps)
        await world.crawl()

    world.run(test)
    assert dead_letters(world) == set()


def test_a_few_failures_in_a_row_repeat_no_good_page_and_keep_the_order(world):
    few = BAD[: RUN - 1]
    world.web.answers |= {"/": Answer(few + GOOD)} | dict.fromkeys(few, RESET)

    async def test():
        await world.create("/", per_origin=1, max_pages=20, max_attempts=1)
        await world.crawl()

    world.run(test)
    assert world.web.paths() == ["/", *few, *GOOD][:20]


def test_a_probe_obeys_an_exclude_that_came_after_its_page(world):
    world.web.answers["/home"] = Answer(BAD)
    world.web.fallback = RESET

    async def test():
        await world.create("/home", delay=1, origin_patience=5)
        crawling = asyncio.create_task(world.crawl())
        await until(lambda: len(world.web.paths()) > 1)
        await world.command("running", exclude=["/home"])
        await crawling

    world.run(test)
    assert world.web.paths().count("/home") == 1


@pytest.mark.parametrize("has_answered", [True, False])
def test_doubt_outlasts_a_queues_short_turns(world, monkeypatch, has_answered):
    """In a broad crawl, a turn may end before a run of timeouts does."""
    on_result = Batch.on_result

    def end_turn(batch, queue, result):
        on_result(batch, queue, result._replace(pause=result.pause or 0.0))

    monkeypatch.setattr(Batch, "on_result", end_turn)
    world.web.answers["/"] = [Answer(GOOD), HANG]
    world.web.fallback = HANG

    async def test():
        await world.create(*(["/"] if has_answered else GOOD), timeout=0.2, origin_patience=3)
        await world.crawl()

    world.run(test)
    assert dead_letters(world) == set(GOOD) and len(world.web.log) < 30
