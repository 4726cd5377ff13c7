import asyncio
import gc
import tracemalloc
from contextlib import suppress

import pytest
from protego import Protego

from crawlctl.engine.politeness.robots import RobotsFile
from crawlctl.rules import robots_rules
from crawlctl.rules.errors import PolicyDenied
from tests.engine.clock import Clock, longest_stall


def crafted(rules):
    return "User-agent: *\n" + "".join(f"Disallow: /*shared*{n}$\n" for n in range(rules))


def test_other_tasks_run_while_a_large_file_is_parsed_and_asked(monkeypatch):
    clock = Clock()
    clock.charge(monkeypatch, robots_rules, "canonical_pattern", 0.001)
    clock.charge(monkeypatch, Protego, "can_fetch", 0.001)

    async def use():
        robots = await RobotsFile.parse(crafted(5000), "crawlctl", 1)
        await robots.enforce("http://h/shared/x")
        with pytest.raises(PolicyDenied, match=r"line 5001: Disallow: /\*shared\*4999"):
            await robots.enforce("http://h/shared/4999")

    assert clock.run(longest_stall(use())) < 0.005


@pytest.mark.parametrize("path", ["/shared/x", "/shared/x7"], ids=["allowed", "denied"])
def test_several_crafted_files_together_take_a_quarter_of_the_time(monkeypatch, path):
    clock = Clock()
    calls = clock.charge(monkeypatch, Protego, "can_fetch", 0.001)

    async def origin():
        robots = await RobotsFile.parse(crafted(1000), "crawlctl", 1)
        for _ in range(3):
            with suppress(PolicyDenied):
                await robots.enforce(f"http://h{path}")

    async def test():
        began_at = clock.now
        await asyncio.gather(*(origin() for _ in range(8)))
        return len(calls) * 0.001 / (clock.now - began_at)

    assert clock.run(test()) == pytest.approx(1 / 4, rel=0.05)


def test_a_crafted_file_takes_a_few_times_its_size_in_memory(monkeypatch):
    monkeypatch.setattr(robots_rules, "PARSED_BLOCKS_KEPT", 0)  # that cache is shared by all files
    text = crafted(3000)

    async def use():
        robots = await RobotsFile.parse(text, "crawlctl", 1)
        await robots.enforce("http://h/shared/x")
        return robots

    tracemalloc.start()
    try:
        robots = Clock().run(use())
        gc.collect()
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert robots
    assert taken < 6 * len(text)
