"""A fault of ours is raised as ours, and a URL that kills workers ends."""

import asyncio

import psycopg
import pytest

from crawlctl.engine.batch.loop import Batch
from crawlctl.engine.visit import records
from crawlctl.engine.waiting import in_background
from crawlctl.reading.body import read
from crawlctl.reading.reader import Reader
from crawlctl.rules.crashes import DEAD_AFTER, SUSPECT_AFTER
from crawlctl.rules.link_cache import PageResolver
from crawlctl.store.politeness import robots
from crawlctl.store.queue import commits, results
from crawlctl.store.queue.workers import TIME_TO_LIVE
from tests.engine.clock import until
from tests.engine.world import Answer, numbered


def test_a_misspelt_column_ends_no_url_and_the_crawl_goes_on_once_it_is_mended(world, monkeypatch):
    async def test():
        await world.create(*numbered(10))
        with monkeypatch.context() as patch:
            patch.setattr(robots, "_LOOK_UP", robots._LOOK_UP.replace("fetcher", "fetchre"))
            with pytest.raises(psycopg.errors.UndefinedColumn):
                await world.run_batch()
        assert set(world.sql("SELECT state, attempts, charged FROM url")) == {("queued", 0, False)}
        await world.run_batch()

    world.run(test)
    assert set(world.urls().values()) == {"fetched"}


def test_a_bug_in_recording_a_failure_is_raised_after_the_other_results_are_stored(
    world, monkeypatch
):
    monkeypatch.setattr(records, "failed", None)
    world.web.answers |= {"/gone": Answer(status=404), "/slow": Answer(seconds=2)}

    async def test():
        await world.create("/slow", "/gone")
        with pytest.raises(TypeError):
            await world.run_batch()

    world.run(test)
    assert world.urls() == {"/slow": "fetched", "/gone": "pending"}


def test_a_bug_in_the_commit_counts_no_crash_against_its_urls(world, monkeypatch):
    async def test():
        await world.create("/")
        with monkeypatch.context() as patch:
            patch.setattr(results, "_VISITS", results._VISITS.replace("due_at", "due_ta"))
            for _ in range(DEAD_AFTER + 1):
                with pytest.raises(psycopg.errors.UndefinedColumn):
                    await world.run_batch()
                await asyncio.sleep(TIME_TO_LIVE + 1)
        await world.run_batch()

    world.run(test)
    assert world.urls() == {"/": "fetched"} and world.urls("crashes") == {"/": 0}


def test_a_pause_counts_no_crash_against_a_suspect_that_waits_for_its_slot(world):
    async def test():
        await world.create("/", delay=60)
        world.sql("UPDATE url SET crashes = %s", [SUSPECT_AFTER])
        _, running = await world.start_batch()
        await until(lambda: world.web.log)
        assert world.urls("crashes") == {"/": SUSPECT_AFTER + 1}
        await world.command("paused")
        await running

    world.run(test)
    assert world.urls("crashes") == {"/": SUSPECT_AFTER}


@pytest.mark.parametrize("fails_on", ["/odd", "/"], ids=["one link", "every link"])
def test_links_that_cannot_be_admitted_are_the_pages_only_if_others_can(
    world, monkeypatch, fails_on
):
    resolve = PageResolver.resolve

    def failing(self, href, bare):
        assert fails_on not in href
        return resolve(self, href, bare)

    monkeypatch.setattr(PageResolver, "resolve", failing)
    world.web.answers["/page"] = Answer(["/odd"])

    async def test():
        await world.create("/page")
        (ending,) = await asyncio.gather(world.run_batch(), return_exceptions=True)
        return type(ending)

    expected = (Batch, "unreadable") if fails_on == "/odd" else (AssertionError, None)
    assert (world.run(test), world.urls("reason")["/page"]) == expected


async def test_a_background_tasks_exception_is_raised_at_the_end_of_its_block():
    async def fail():
        raise KeyError

    with pytest.raises(KeyError), in_background(fail()):
        await asyncio.sleep(0)


@pytest.mark.parametrize("place", ["request", "commit"])
def test_a_url_that_keeps_killing_workers_ends_and_its_neighbours_do_not(world, monkeypatch, place):
    """A worker is as good as dead once none of its commits gets through."""
    get, commit, dead = world.web.fetch, commits.commit, asyncio.Event()

    async def killing_fetch(request, slot):
        if place == "request" and request.url.endswith("/2"):
            dead.set()
        return await get(request, slot)

    async def killing_commit(database, token, options, group, *rest, **more):
        if any(r.claim.url.endswith("/2") and r.attempt for r, _ in group.visits):
            dead.set()
        if dead.is_set():
            await asyncio.Future()
        return await commit(database, token, options, group, *rest, **more)

    async def read_here(self, body, **_):  # a child process does not keep the test's clock
        return read(body)

    monkeypatch.setattr(Reader, "read", read_here)
    monkeypatch.setattr(world.web, "fetch", killing_fetch)
    monkeypatch.setattr(commits, "commit", killing_commit)

    async def test():
        await world.create(*numbered(6), per_origin=6)
        for deaths in range(DEAD_AFTER + 1):
            worker = await world.worker()
            _, running = await world.start_batch(worker)
            dying = asyncio.create_task(dead.wait())
            await asyncio.wait([running, dying], return_when=asyncio.FIRST_COMPLETED)
            dying.cancel()
            if running.done():
                return deaths
            running.cancel()
            worker.beating.cancel()
            await asyncio.sleep(TIME_TO_LIVE + 1)
            dead.clear()
        return None

    assert world.run(test) == DEAD_AFTER
    assert world.urls() == dict.fromkeys(numbered(6), "fetched") | {"/2": "parse_error"}
