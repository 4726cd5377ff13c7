"""One crawl's commits side by side: none waits for another origin's, and no promise is traded."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from crawlctl.rules.states import State
from crawlctl.store.database import pipelined
from crawlctl.store.queries import crawls
from crawlctl.store.queue import batches, budgets, locks
from tests.engine.claimant import Claimant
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


def tangle(world, seed, origins=6, pages=15):
    """Pages that link at random over all origins, and answer at very different speeds."""
    chance = random.Random(seed)
    urls = [url for n in range(origins) for url in numbered(pages, f"http://s{n}.test/")]
    for url in urls:
        world.web.answers[url] = Answer(chance.sample(urls, 2), seconds=chance.choice([0.01, 0.7]))
    return urls[::pages]


async def crawl_with_three_workers(world):
    workers, running = [await world.worker() for _ in range(3)], {}
    async with asyncio.TaskGroup() as tasks:
        while not (await world.survey()).budget.stop_reason():
            for number, worker in enumerate(workers):
                if number not in running or running[number].done():
                    running[number] = tasks.create_task(world.run_batch(worker=worker))
            await asyncio.sleep(0.5)


def page_requests(world):
    return Counter(url for url in world.web.paths() if not url.endswith("/robots.txt"))


@pytest.mark.parametrize("seed", range(2))
def test_several_workers_find_every_shortest_depth(world, seed):
    seeds, max_depth = tangle(world, seed), 4
    depths = dict.fromkeys(seeds, 0)
    for depth in range(max_depth + 1):
        for url in [url for url in depths if depths[url] == depth]:
            depths = dict.fromkeys(world.web.answers[url].links, depth + 1) | depths

    async def test():
        await world.create(*seeds, max_depth=max_depth)
        await crawl_with_three_workers(world)

    world.run(test)
    assert world.urls("depth") == depths
    assert page_requests(world) == {url: 1 for url in depths if depths[url] <= max_depth}


def test_several_workers_spend_exactly_the_budget(world):
    async def test():
        await world.create(*tangle(world, seed=0), max_depth=100, max_pages=41)
        await crawl_with_three_workers(world)

    world.run(test)
    assert list(page_requests(world).values()) == [1] * 41


def test_a_redirect_loop_over_three_workers_origins_is_found(world):
    for origin, target in (A, B), (B, C), (C, A):
        world.web.answers[f"{origin}/"] = Answer(status=302, headers={"location": f"{target}/"})

    async def test():
        await world.create(f"{A}/", f"{B}/", f"{C}/")
        await crawl_with_three_workers(world)

    world.run(test)
    assert list(world.urls("reason").values()) == ["redirect_loop"] * 3
