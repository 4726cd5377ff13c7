import asyncio

from crawlctl.engine.browser.cache import ENTRY_BYTES, Entry, SharedCache


def loader(loads, key, size=0, seconds=60):
    async def load():
        loads.append(key)
        await asyncio.sleep(0)
        return Entry(key.upper(), size, seconds)

    return load


async def test_those_who_ask_at_once_share_one_load():
    cache, loads = SharedCache(10**6), []
    values = await asyncio.gather(*(cache.get_or_load("a", loader(loads, "a")) for _ in range(3)))
    assert (values, loads) == (["A"] * 3, ["a"])


async def test_the_least_recently_used_makes_room():
    cache, loads = SharedCache(2 * (ENTRY_BYTES + 100)), []
    for key in "abacab":
        await cache.get_or_load(key, loader(loads, key, size=100))
    assert loads == list("abcb")


async def test_what_is_too_large_or_may_not_be_kept_is_loaded_again():
    cache, loads = SharedCache(10**6), []
    for _ in range(2):
        assert await cache.get_or_load("a", loader(loads, "a", size=10**7)) == "A"
        assert await cache.get_or_load("b", loader(loads, "b", seconds=0)) == "B"
    assert loads == list("abab")
