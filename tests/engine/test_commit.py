"""The commit transaction, with no batch loop around it."""

import asyncio
import time

import pytest

from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.states import State, StopReason
from crawlctl.store.database import ClaimLost, CrawlChanged, StoredAlready, UnstorableData
from crawlctl.store.queue import batches, relinks
from crawlctl.store.queue.workers import TIME_TO_LIVE
from crawlctl.store.records import (
    Hold,
    OriginReport,
)
from tests.engine.claimant import Claimant
from tests.engine.world import SITE


def answering():
    return OriginReport(answered=True)


def failing(seconds=1):
    hold = Hold("503", time.monotonic() + seconds, Outcome.HTTP_ERROR)
    return OriginReport(failures=1, hold=hold)


def recovering():
    return OriginReport(answered=True, recovered_at=time.monotonic())


async def claimant(world, *seeds, take=10, **options):
    await world.create(*seeds, **options)
    batch = await Claimant.open(world)
    await batch.commit(take)
    return batch


def everything(world):
    tables = "url", "page", "attempt", "body", "tally", "lane", "cookie"
    return [world.sql(f"SELECT * FROM {table} t ORDER BY t::text") for table in tables]


def test_a_commit_stores_a_page_and_claims_the_links_that_it_found(world):
    async def test():
        batch = await claimant(world, "/")
        result = await batch.commit(take=10, **batch.page("/", ["/a", "/b"]))
        assert [(c.url, c.depth) for c in result.claims] == [(f"{SITE}/a", 1), (f"{SITE}/b", 1)]
        budget = result.budget
        assert (budget.pages, budget.bytes, budget.done, budget.active) == (3, 10, 1, 2)

    world.run(test)


def test_sending_a_group_twice_changes_nothing(world):
    async def test():
        batch = await claimant(world, "/", "/unvisited")
        group = batch.page("/", ["/a"]) | {
            "number": 7,
            "unvisited": [batch.claims["/unvisited"]],
            "reports": {batch.queue_id: failing()},
        }
        await batch.commit(take=10, **group)
        once = everything(world)
        with pytest.raises(StoredAlready):
            await batch.commit(**group)
        assert everything(world) == once

    world.run(test)


def test_a_value_that_is_refused_stores_nothing(world):
    async def test():
        batch = await claimant(world, "/")
        before = everything(world)
        with pytest.raises(UnstorableData):
            await batch.commit(**batch.page("/", ["/a"], title="\0"))
        world.sql("DELETE FROM body WHERE ARRAY[sha256] IN (SELECT hashes FROM loose_bodies)")
        assert everything(world) == before

    world.run(test)


def test_a_command_turns_down_a_commit_made_under_the_old_options(world):
    async def test():
        batch = await claimant(world, "/")
        await world.command(State.RUNNING, max_depth=0)
        with pytest.raises(CrawlChanged):
            await batch.commit(**batch.page("/", ["/a"]))
        assert world.urls() == {"/": "pending"}

    world.run(test)


def test_a_batch_is_taken_over_only_once_it_has_expired_and_then_writes_nothing(world):
    async def test():
        batch = await claimant(world, "/")
        await asyncio.sleep(TIME_TO_LIVE - 0.1)
        assert await batches.take_over_expired(world.database, world.crawl_id) == 0
        await asyncio.sleep(0.2)
        assert await batches.take_over_expired(world.database, world.crawl_id) == 1
        with pytest.raises(ClaimLost):
            await batch.commit(**batch.page("/"))
        assert world.sql("SELECT state, crashes, charged FROM url") == [("queued", 1, True)]

    world.run(test)


def test_two_batches_claim_exactly_the_budget_and_a_refund_frees_it(world):
    async def test():
        await world.create(*(f"/{n}" for n in range(10)), max_pages=5)
        one, two = await Claimant.open(world), await Claimant.open(world)
        for _ in range(4):  # a claim gets only its share of what is left
            await asyncio.gather(one.commit(take=4), two.commit(take=4))
        assert len(one.claims) + len(two.claims) == len(one.claims | two.claims) == 5
        await one.commit(unvisited=[one.claims.popitem()[1]])
        assert len((await two.commit(take=4)).claims) == 1
        for batch in (one, two):
            for path in batch.claims:
                result = await batch.commit(**batch.page(path))
        assert result.budget.stop_reason() is StopReason.MAX_PAGES

    world.run(test)


def test_a_shorter_path_is_carried_on_through_stored_links(world):
    async def test():
        batch = await claimant(world, "/", "/late", max_depth=2)
        for path, link in ("/", "/a"), ("/a", "/b"), ("/b", "/c"):
            await batch.commit(take=10, **batch.page(path, [link]))
        assert world.urls()["/c"] == "skipped"
        assert (await batch.commit(**batch.page("/late", ["/b"]))).budget.relinking
        await relinks.advance(world.database, batch.token, max_depth=2)
        result = await batch.commit(take=10)
        assert [(claim.url, claim.depth) for claim in result.claims] == [(f"{SITE}/c", 2)]

    world.run(test)


@pytest.mark.parametrize(
    ("reports", "given_up"),
    [
        ([failing] * 2, False),
        ([failing] * 3, True),
        ([answering, *[failing] * 3], False),
        ([answering, *[failing] * 4], True),
        ([*[failing] * 2, recovering, *[failing] * 3], False),
        ([answering, lambda: failing(6)], True),
    ],
    ids=["new", "never answered", "patience", "patience spent", "recovered", "asks too much"],
)
def test_an_origin_is_given_up_by_its_reports(world, reports, given_up):
    async def test():
        batch = await claimant(world, "/", max_attempts=3, origin_patience=5)
        await world.worker()  # its renewals keep the crawl's running time
        for report in reports:
            await batch.commit(reports={batch.queue_id: report()})
            await asyncio.sleep(2)

    world.run(test)
    assert world.sql("SELECT given_up FROM lane") == [(given_up,)]


def test_a_hold_that_is_reported_late_ends_when_it_was_to_end(world):
    async def test():
        batch = await claimant(world, "/")
        report = failing(20)
        await asyncio.sleep(15)
        await batch.commit(reports={batch.queue_id: report})

    world.run(test)
    assert world.sql("SELECT round(extract(epoch FROM due_at - now())) FROM lane") == [(5,)]


@pytest.mark.parametrize(("recovered_at", "is_held"), [(9, True), (11, False)])
def test_only_a_good_answer_after_its_end_cancels_a_hold(recovered_at, is_held):
    held, well = OriginReport(hold=Hold("503", until=10)), OriginReport(recovered_at=recovered_at)
    assert bool(held.then(well).hold) == bool(well.then(held).hold) == is_held
