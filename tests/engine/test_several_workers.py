"""Whole crawls by three workers, on origins that link to each other."""

import asyncio
import random
from collections import Counter

import pytest

from tests.engine.world import Answer, numbered

A, B, C = "http://a.test", "http://b.test", "http://c.test"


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
