import asyncio
import time

import pytest

from crawlctl.engine.batch.backpressure import MAX_UNCOMMITTED
from crawlctl.engine.batch.counts import BatchCounts
from crawlctl.engine.batch.loop import CANCEL_GRACE, STORAGE_PATIENCE
from crawlctl.engine.batch.timing import POLL
from crawlctl.engine.visit import records
from crawlctl.rules.errors import StorageUnavailable, TransientFailure
from crawlctl.rules.states import State
from crawlctl.store.queue.workers import TIME_TO_LIVE
from tests.engine.clock import until
from tests.engine.world import Answer, numbered


def test_a_batch_visits_each_url_once_counts_failures_by_type_and_leaves_no_claim(world):
    world.web.answers |= {
        "/robots.txt": Answer(body="User-agent: *\nDisallow: /private"),
        "/": Answer(["/a", "/gone", "/flaky", "/private"]),
        "/a": Answer(["/", "/a", "/b"]),
        "/gone": Answer(status=404),
        "/flaky": Answer(status=500),
    }

    async def test():
        await world.create("/")
        return await world.run_batch()

    batch = world.run(test)
    assert sorted(world.web.paths()) == ["/", "/a", "/b", "/flaky", "/gone"]
    failures = {"PolicyDenied": 1, "PermanentFailure": 1, "TransientFailure": 1}
    assert batch.counts == BatchCounts(6, sum(filter(None, world.urls("bytes").values())), failures)
    assert batch.needs_workflow.is_set()
    assert world.urls("state") == dict.fromkeys(world.urls(), "done") | {"/flaky": "troubled"}
    assert world.sql("SELECT 1 FROM batch UNION SELECT 1 FROM lane WHERE batch_ids <> '{}'") == []


def test_a_retry_visits_its_url_alone(world):
    world.web.answers["/"] = Answer(status=500)

    async def test():
        await world.create("/")
        failed = await world.run_batch()
        assert isinstance(failed.last_committed.error, TransientFailure)
        world.web.answers["/"] = Answer(["/next"])
        await world.run_batch(retry=world.urls("id")["/"])

    world.run(test)
    assert world.web.paths() == ["/", "/"]
    assert world.urls() == {"/": "fetched", "/next": "pending"}


def test_a_chain_waits_for_no_gathering_and_a_fan_shares_its_commits(world, committing):
    chain = numbered(20)
    world.web.answers |= {path: Answer([f"/{n + 1}"]) for n, path in enumerate(chain)}
    world.web.answers["/20"] = Answer([f"/fan{path}" for path in numbered(1000)])

    async def test():
        await world.create("/0", per_origin=16, max_depth=30)
        await world.run_batch()

    world.run(test)
    assert max(world.web.gaps()[:20]) < 0.02
    fan = [size for size in committing.sizes if size][21:]
    assert sum(fan) == 1000 and len(fan) < 30


def test_a_batch_leaves_another_its_part_of_the_last_urls(world):
    async def test():
        await world.create(*numbered(500), per_origin=16)
        workers = [await world.worker(), await world.worker()]
        batches, tasks = zip(*[await world.start_batch(worker) for worker in workers], strict=True)
        held = []
        while not all(task.done() for task in tasks):
            held += [len(queue._prefetched) for batch in batches for queue in batch._queues.open]
            await asyncio.sleep(Answer.seconds)
        await asyncio.gather(*tasks)
        return max(held)

    assert 50 < world.run(test) < 500 / 3 + 16
    assert sorted(world.web.paths()) == sorted(numbered(500))


def test_requests_stop_while_the_buffer_is_full(world, committing):
    async def test():
        await world.create(*numbered(1500), per_origin=100)
        _, running = await world.start_batch()
        await until(lambda: sum(committing.sizes) > 500)
        committing.flowing.clear()
        await asyncio.sleep(5)
        states = list(world.urls("state").values())
        uncommitted = len(world.web.paths()) - states.count("done")
        assert MAX_UNCOMMITTED <= uncommitted < MAX_UNCOMMITTED + 100
        assert states.count("active") > uncommitted  # so it was not for want of URLs
        committing.flowing.set()
        await running

    world.run(test)
    assert sorted(world.web.paths()) == sorted(numbered(1500))


def test_a_response_counts_against_the_byte_budget_before_the_next_request_starts(world):
    async def test():
        await world.create(*numbered(10), max_bytes=10, concurrency=1, per_origin=8)
        await world.run_batch()

    world.run(test)
    assert len(world.web.paths()) == 1


def test_a_claim_that_was_under_way_makes_way_for_preferred_links(world, committing):
    committing.answer_seconds = 0.2
    world.web.fallback = Answer(seconds=2)
    for n, path in enumerate(lists := numbered(20, "/list/")):  # each answers during a poll
        world.web.answers[path] = Answer([f"/p/{n}"], seconds=POLL + 0.1)

    async def test():
        await world.create(*lists, prefer="/p/*", max_pages=10, per_origin=1)
        await world.crawl()

    world.run(test)
    assert [path.split("/")[1] for path in world.web.paths()] == ["list", "p"] * 5


def test_a_pause_stores_what_is_in_flight_and_refunds_the_rest(world):
    world.web.answers["/0"] = Answer(seconds=5)

    async def test():
        await world.create(*numbered(5), per_origin=1)
        _, running = await world.start_batch()
        await until(world.web.paths)
        await world.command(State.PAUSED)
        await running

    world.run(test)
    assert world.web.paths() == ["/0"]
    assert world.urls("state") == dict.fromkeys(numbered(5), "queued") | {"/0": "done"}
    assert [path for path, charged in world.urls("charged").items() if charged] == ["/0"]


def test_a_spent_budget_waits_for_the_last_request_without_spinning(world, committing):
    world.web.answers["/"] = Answer(["/never"], seconds=6)

    async def test():
        await world.create("/", max_time=1)
        await world.run_batch()

    world.run(test)
    assert world.urls() == {"/": "fetched", "/never": "pending"}
    assert len(committing.sizes) < 6 / POLL + 8


def test_slow_commits_do_not_stretch_max_time(world, committing):
    committing.answer_seconds = 0.7

    async def test():
        await world.create(*numbered(200), max_time=5, delay=0.05)
        began_at = time.monotonic()
        await world.run_batch()
        assert 4.5 < world.web.log[-1][0] - began_at <= 5

    world.run(test)


def test_a_cancellation_breaks_off_a_request_after_its_grace_and_keeps_its_charge(world):
    world.web.answers["/"] = Answer(seconds=5)

    async def test():
        await world.create("/")
        _, running = await world.start_batch()
        await until(world.web.paths)
        await world.command(State.CANCELLED)
        cancelled_at = time.monotonic()
        await running
        assert CANCEL_GRACE <= time.monotonic() - cancelled_at <= CANCEL_GRACE + POLL + 0.01

    world.run(test)
    assert (world.urls("state"), world.urls("charged")) == ({"/": "queued"}, {"/": True})


@pytest.mark.parametrize("seconds", [0.1, 5], ids=["in the buffer", "in flight"])
def test_links_are_admitted_by_the_options_in_force_at_their_commit(world, seconds):
    world.web.answers["/"] = Answer(["/wanted", "/unwanted"], seconds=seconds)

    async def test():
        await world.create("/", exclude=["/wanted"])
        _, running = await world.start_batch()
        await until(world.web.paths)
        await world.command(State.RUNNING, exclude=["/unwanted"])
        await running

    world.run(test)
    assert world.urls() == {"/": "fetched", "/wanted": "fetched", "/unwanted": "skipped"}


def test_a_page_that_postgresql_refuses_takes_no_other_pages_links_with_it(world, monkeypatch):
    fetched = records.fetched

    def with_a_nul_in_one_title(claim, *rest):
        record = fetched(claim, *rest)
        record.page.title = "\0" if claim.url.endswith("/bad") else "fine"
        return record

    monkeypatch.setattr(records, "fetched", with_a_nul_in_one_title)
    world.web.answers |= {
        "/first": Answer(seconds=0.01),
        "/bad": Answer(["/shared", "/only-bad"], seconds=0.01),
        "/good": Answer(["/shared"], seconds=0.01),
    }

    async def test():
        await world.create("/first", "/bad", "/good", per_origin=3)
        await world.run_batch()

    world.run(test)
    good = dict.fromkeys(["/first", "/good", "/shared"], "fetched")
    assert world.urls() == good | {"/bad": "parse_error"}


def test_overlapping_visits_store_a_changing_cookie_soon_and_in_order(world, monkeypatch):
    seconds_to_read = {"/0": 5, "/1": 1, "/2": 3}
    for number, path in enumerate(seconds_to_read):
        cookie = {"set-cookie": f"id={number}"}
        world.web.answers[path] = Answer(seconds=0.1 + number / 10, headers=cookie)

    async def test():
        await world.create(*seconds_to_read, per_origin=3)
        worker = await world.worker()
        read = worker.reader.read

        async def read_slowly(body, **options):
            await asyncio.sleep(seconds_to_read[body.url[-2:]])
            return await read(body, **options)

        monkeypatch.setattr(worker.reader, "read", read_slowly)
        _, running = await world.start_batch(worker)
        await until(lambda: world.urls()["/1"] == "fetched")
        assert world.sql("SELECT value FROM cookie") == [("2",)]
        await running
        assert world.sql("SELECT value FROM cookie") == [("2",)]

    world.run(test)


def test_a_crawl_delay_is_stored_before_it_is_waited_for(world):
    world.web.answers["/robots.txt"] = Answer(body="User-agent: *\nCrawl-delay: 5")

    async def test():
        await world.create("/a", "/b")
        _, running = await world.start_batch()
        await asyncio.sleep(1)
        assert world.sql("SELECT crawl_delay FROM lane") == [(5,)]
        await running

    world.run(test)
    assert world.web.gaps() == pytest.approx([5, 5], abs=0.01)


def test_a_hold_gives_the_queue_back_until_it_is_over(world):
    world.web.answers["/0"] = Answer(status=429, headers={"retry-after": "100"})

    async def test():
        await world.create(*numbered(3), per_origin=1)
        await world.run_batch()

    world.run(test)
    assert world.urls("tries") == {"/0": 1, "/1": 0, "/2": 0}
    assert world.sql("SELECT round(extract(epoch FROM due_at - now())) FROM lane") == [(100,)]


@pytest.mark.parametrize(("outage", "state"), [(2, "done"), (STORAGE_PATIENCE + 5, "queued")])
def test_results_outlast_a_short_outage_and_the_batch_reports_any(world, committing, outage, state):
    async def test():
        await world.create("/")
        _, running = await world.start_batch()
        await until(world.web.paths)
        committing.is_away = True
        await asyncio.sleep(outage)
        committing.is_away = False
        with pytest.raises(StorageUnavailable):
            await running

    world.run(test)
    assert world.urls("state") == {"/": state}


def test_a_worker_that_cannot_renew_stops_sending_before_others_take_over(world):
    async def test():
        await world.create(*numbered(90), delay=0.1)
        worker = await world.worker()
        worker.beating.cancel()
        expires_at = time.monotonic() + TIME_TO_LIVE
        with pytest.raises(StorageUnavailable):
            await world.run_batch(worker=worker)
        assert len(world.web.log) > 50 and world.web.log[-1][0] < expires_at - 0.9
        await world.run_batch()

    world.run(test)
    assert set(world.urls().values()) == {"fetched"}
    assert min(world.web.gaps()) >= 0.1
