"""One crawl's commits side by side: none waits for another origin's, and no promise is traded."""

import asyncio
from contextlib import asynccontextmanager

import psycopg
import pytest

from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State
from crawlctl.store.database import StoredAlready, UnstorableData, pipelined
from crawlctl.store.queries import crawls
from crawlctl.store.queue import batches, budgets, locks, relinks
from crawlctl.web.http.cookies import Cookie
from tests.engine.claimant import Claimant
from tests.engine.clock import until
from tests.engine.world import Answer, numbered

A, B, C = "http://a.test", "http://b.test", "http://c.test"


async def one_on_each(world, *origins, pages=1, **options):
    """A batch for each origin, with a claim on its /0. One that must wait for a lock fails."""
    await world.create(*(url for o in origins for url in numbered(pages, f"{o}/")), **options)
    by_origin = {}
    for _ in origins:
        batch = await Claimant.open(world)
        batch.database = Committing(world)
        (queue,) = (await batch.commit(take=1)).queues
        by_origin[queue.origin] = batch
    return [by_origin[origin] for origin in origins]


class Committing:
    """Stands in for a batch's database, to stop its next commit just before the end."""

    def __init__(self, world):
        self._database, self._last = world.connect(), budgets.reading(world.crawl_id)
        self.is_held, self.may_end = asyncio.Event(), asyncio.Event()
        self.may_end.set()

    async def atomically(self, *statements):
        async with self._database.transaction() as connection:
            await connection.execute("SET LOCAL lock_timeout = '1ms'")
            rows = await pipelined(connection, *statements)
            if self._last in statements and not self.may_end.is_set():
                self.is_held.set()
                await self.may_end.wait()
        return rows


@asynccontextmanager
async def held_open(batch, **group):
    batch.database.may_end.clear()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(batch.commit(**group))
        await batch.database.is_held.wait()
        yield
        batch.database.may_end.set()


def test_a_commit_that_is_held_open_stops_no_commit_on_another_origin(world):
    links = [f"{A}/new", f"{B}/new", f"{C}/new"]

    async def test():
        a, b = await one_on_each(world, A, B, max_pages=100)
        async with held_open(a, take=5, **a.page(f"{A}/0", links)):
            await b.commit(take=5, **b.page(f"{B}/0", links))
            await b.commit(**b.page(f"{B}/new"))
            await batches.close_batch(b.database, b.token, refunds=[])
            assert world.urls() == {f"{A}/0": "pending", f"{B}/0": "fetched", f"{B}/new": "fetched"}
        await crawls.empty_inbox(world.database, world.crawl_id)

    world.run(test)
    assert sorted(world.urls()) == sorted([f"{A}/0", f"{B}/0", *links])
    assert world.sql("SELECT sum(urls) FROM tally") == [(5,)]


def test_a_command_waits_for_an_open_commit(world):
    async def test():
        (a,) = await one_on_each(world, A)
        async with held_open(a, **a.page(f"{A}/0")):
            with pytest.raises(Exception, match="lock timeout"):
                await Committing(world).atomically(locks.locking(world.crawl_id))

    world.run(test)


def test_a_link_to_another_batchs_origin_reaches_that_batch(world):
    async def test():
        a, b = await one_on_each(world, A, B)
        await b.commit(**b.page(f"{B}/0"))
        result = await a.commit(take=5, **a.page(f"{A}/0", [f"{B}/new"]))
        assert not result.budget.pending and not result.budget.stop_reason()
        assert not a.received.urls
        await b.commit(take=5)
        result = await b.store_received(take=5)
        assert [(claim.url, claim.depth) for claim in result.claims] == [(f"{B}/new", 1)]
        assert not result.budget.has_inbox

    world.run(test)


def test_links_that_a_dead_batch_had_received_go_to_another(world):
    async def test():
        a, b = await one_on_each(world, A, B)
        await a.commit(**a.page(f"{A}/0", [f"{B}/new"]))
        await b.commit(take=5)
        world.sql("UPDATE batch SET expires_at = '-infinity' WHERE id = %s", [b.token.batch_id])
        await batches.take_over_expired(world.database, world.crawl_id)
        await a.commit(take=5)
        await a.store_received(take=5)

    world.run(test)
    assert world.urls()[f"{B}/new"] == "pending"


def test_a_worker_that_knows_no_inbox_cannot_finish_a_crawl_that_has_urls_there(world):
    async def test():
        a, _ = await one_on_each(world, A, B)
        await a.commit(**a.page(f"{A}/0", [f"{B}/new"]))
        await world.command(State.FINISHED)

    world.run(test)
    assert world.sql("SELECT state FROM crawl") == [("running",)]


def test_the_budget_counts_what_an_open_commit_has_claimed(world):
    async def test():
        a, b = await one_on_each(world, A, B, pages=20, max_pages=12)
        async with held_open(a, take=20):
            for _ in range(5):
                await b.commit(take=20)
            assert len(b.claims) > 1
        return len(a.claims), len(b.claims)

    assert sum(world.run(test)) == 12


def test_a_cursor_stops_below_an_open_commit(world):
    def settled():
        query = "SELECT url FROM url WHERE seq <= settled_seq(%s) ORDER BY seq"
        return [url for (url,) in world.sql(query, [world.crawl_id])]

    async def test():
        a, b, c = await one_on_each(world, A, B, C)
        await c.commit(**c.page(f"{C}/0"))
        async with held_open(a, **a.page(f"{A}/0")):
            await b.commit(**b.page(f"{B}/0"))
            assert settled() == [f"{C}/0"]
        assert settled() == [f"{C}/0", f"{A}/0", f"{B}/0"]

    world.run(test)


def test_a_worker_of_0_7_0_can_count_callbacks(world):
    async def test():
        await world.create(f"{A}/")

    world.run(test)
    assert world.sql(
        "INSERT INTO callback AS c (crawl_id, name, succeeded, failed) VALUES (%s, 'parse', 1, 0)"
        " ON CONFLICT (crawl_id, name) DO UPDATE SET succeeded = c.succeeded + 1 RETURNING 1",
        [world.crawl_id],
    )


def test_a_shorter_path_reaches_a_url_that_was_skipped_before_the_upgrade(world):
    async def test():
        await world.create(f"{A}/0", f"{A}/1", max_depth=2)
        a = await Claimant.open(world)
        await a.commit(take=5)
        await a.commit(take=5, **a.page(f"{A}/0", [f"{A}/x"]))
        await a.commit(take=5, **a.page(f"{A}/x", [f"{A}/p"]))
        await a.commit(take=5, **a.page(f"{A}/p", [f"{B}/t"]))
        # As r0012, or a worker of 0.7.0, leaves it.
        world.sql("DELETE FROM site WHERE id NOT IN (SELECT site_id(origin, crawl_id) FROM lane)")
        await a.commit(**a.page(f"{A}/1", [f"{A}/p"]))
        for _ in range(5):
            await relinks.advance(world.database, a.token, 2)
        return await budgets.read(world.database, world.crawl_id)

    assert not world.run(test).relinking
    assert world.urls()[f"{B}/t"] == "pending"


def test_a_shorter_path_is_not_undone_by_a_link_in_the_inbox(world):
    async def test():
        await world.create(f"{A}/0", f"{A}/1", f"{B}/0", max_depth=2)
        one, two = await Claimant.open(world), await Claimant.open(world)
        await one.commit(take=5)
        await two.commit(take=5)
        a, b = (one, two) if f"{A}/0" in one.claims else (two, one)
        group = b.page(f"{B}/0", [f"{B}/t"])
        group["discovered"][0].reason = Reason.NOFOLLOW
        await b.commit(**group)
        await a.commit(take=5, **a.page(f"{A}/0", [f"{A}/x"]))
        await a.commit(take=5, **a.page(f"{A}/x", [f"{A}/p"]))
        await a.commit(take=5, **a.page(f"{A}/p", [f"{B}/t"]))
        await a.commit(**a.page(f"{A}/1", [f"{A}/p"]))
        await relinks.advance(world.database, a.token, 2)
        await b.commit(take=5)
        await b.store_received(take=5)
        await relinks.advance(world.database, a.token, 2)

    world.run(test)
    assert (world.urls("depth")[f"{B}/t"], world.urls()[f"{B}/t"]) == (2, "pending")


@pytest.mark.parametrize("link", ["https://b.test/x", "http://www.b.test/x"])
def test_a_link_to_another_spelling_of_a_site_does_not_stop_its_batch(world, link):
    async def test():
        a, b = await one_on_each(world, A, B)
        async with held_open(a, **a.page(f"{A}/0", [link])):
            await b.commit(**b.page(f"{B}/0"))
            assert world.urls()[f"{B}/0"] == "fetched"

    world.run(test)


def test_a_cursor_ignores_the_commits_of_another_database(world):
    async def test():
        (a,) = await one_on_each(world, A)
        await a.commit(**a.page(f"{A}/0"))

    world.run(test)
    with psycopg.connect(world.database.url, dbname="postgres") as other:
        # The two locks that share_crawl takes there.
        other.execute("SELECT pg_advisory_xact_lock_shared(1, %s::int)", [world.crawl_id])
        other.execute("SELECT pg_advisory_xact_lock_shared(0::bigint)")
        query = "SELECT count(*) FROM url WHERE seq <= settled_seq(%s)"
        assert world.sql(query, [world.crawl_id]) == [(1,)]


def test_closing_a_loop_does_not_wait_for_another_origin(world):
    def redirect(batch, url, target):
        group = batch.page(url, [target])
        record, links = group["visits"][0]
        record.page.redirect_to = group["discovered"][0].key
        return {"visits": [(record._replace(outcome=Outcome.REDIRECTED), links)]}

    async def test():
        a, b = await one_on_each(world, A, B, pages=2)
        await a.commit(**redirect(a, f"{A}/0", f"{B}/0"))
        await b.commit(take=1, **redirect(b, f"{B}/0", f"{A}/0"))
        async with held_open(b, **b.page(f"{B}/1")):
            await relinks.advance(a.database, a.token, 5)
            assert world.urls()[f"{A}/0"] == "redirected"
        await relinks.advance(a.database, a.token, 5)

    world.run(test)
    assert world.urls("reason")[f"{A}/0"] == "redirect_loop"


def test_a_link_whose_host_is_longer_than_a_url_may_be_costs_only_itself(world):
    world.web.answers[f"{A}/"] = Answer([f"http://{'x.' * 5000}test/", f"{A}/next"])

    async def test():
        await world.create(f"{A}/")
        await world.run_batch()

    world.run(test)
    assert world.urls()[f"{A}/next"] != "pending"


def test_a_link_that_cannot_be_stored_is_refused_with_its_page_and_not_in_the_inbox(world):
    async def test():
        a, _ = await one_on_each(world, A, B)
        a.database, group = world.database, a.page(f"{A}/0", [f"{B}/new"])
        group["discovered"][0].original_url = f"{B}/new\0"
        with pytest.raises(UnstorableData):
            await a.commit(**group)

    world.run(test)


def test_a_commit_that_is_sent_again_does_not_undo_a_newer_cookie(world):
    def session(value):
        return [Cookie("a.test", "/", "id", value, True, False, None)._asdict()]

    async def test():
        a, b = await one_on_each(world, A, B)
        a.database = world.database
        await a.commit(number=7, cookies=session("old"))
        await b.commit(cookies=session("new"))
        with pytest.raises(StoredAlready):
            await a.commit(number=7, cookies=session("old"))

    world.run(test)
    assert world.sql("SELECT value FROM cookie") == [("new",)]


def test_a_cancelled_crawl_explains_the_links_that_were_on_their_way(world):
    world.web.answers[f"{A}/0"] = Answer([f"{B}/new"], seconds=1)

    async def test():
        a, _ = await one_on_each(world, A, B)
        await batches.close_batch(world.database, a.token, refunds=[])
        _, running = await world.start_batch()
        await until(lambda: f"{A}/0" in world.web.paths())
        await world.command(State.CANCELLED)
        await running

    world.run(test)
    assert world.urls()[f"{B}/new"] == "pending"
