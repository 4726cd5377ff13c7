"""Storing seeds, which come in pieces."""

import pytest

from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions
from crawlctl.store.queries import crawls, creation, seeds

OPTIONS = CrawlOptions(max_url_length=100)
TOO_LONG = "x" * 100


@pytest.fixture(autouse=True)
def pieces_of_three(monkeypatch):
    monkeypatch.setattr(seeds, "SEEDS_AT_ONCE", 3)
    monkeypatch.setattr(seeds, "SEEDS_A_TURN", 1)


def urls(*paths):
    return [f"http://site.test/{path}" for path in paths]


async def stored(database, crawl_id):
    query = "SELECT url, original_url, outcome FROM url WHERE crawl_id = %(id)s ORDER BY id"
    return [tuple(row) for row in await database.rows(query, {"id": crawl_id})]


async def test_repeats_within_and_across_pieces_are_one_url_and_order_is_kept(database):
    given, counts = urls("b#1", "a", "b#2", "a", TOO_LONG, "c", "b"), []
    crawl_id = await creation.create(database, None, OPTIONS, [], given, on_stored=counts.append)
    assert await stored(database, crawl_id) == [
        (*urls("b", "b#1"), "pending"),
        (*urls("a"), None, "pending"),
        (*urls("c"), None, "pending"),
        (*urls(TOO_LONG), None, "skipped"),
    ]
    crawl = await crawls.by_id(database, crawl_id)
    assert await creation.add_seeds(database, crawl, [], urls(*"adce", "d"), counts.append) == 2
    assert [seed.url async for seed in seeds.given(database, crawl_id)] == given + urls("d", "e")
    assert counts == [3, 6, 7, 3, 5]


async def test_a_bad_line_while_a_piece_is_being_stored_leaves_nothing(database):
    def given():
        yield from urls(*"abcd")
        raise UsageError("A bad line.")

    before = await database.value("SELECT count(*) FROM url")
    with pytest.raises(UsageError):
        await creation.create(database, "bad", OPTIONS, [], given())
    assert await database.value("SELECT count(*) FROM url") == before
    assert not await crawls.names_starting(database, "bad")


async def test_seeds_go_with_their_crawl_and_no_others_do(database):
    ids = [await creation.create(database, None, OPTIONS, urls("a")) for _ in range(2)]
    await database.rows("DELETE FROM crawl WHERE id = %(id)s", {"id": ids[0]})
    assert [await seeds.count(database, crawl_id) for crawl_id in ids] == [0, 1]
