"""An item is removed only on evidence."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from crawlctl.results.item_diff.comparison import ItemComparison
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, pages
from tests.support.site import Reply, Site, redirect
from tests.support.spiders import json_reply

SPIDER = """
from crawlctl import Follow

def parse(page):
    yield from page.json()["items"]
    yield from map(Follow, page.json()["links"])
"""
SAME, GONE, ALONE = {"id": "same"}, {"id": "gone"}, {"id": "alone"}
LISTED = [{"id": f"listed-{number}"} for number in range(10)]
BEFORE = [
    {"id": "edited", "price": 1, "sale": 1, "note": "x"},
    {"id": "reordered", "a": {"x": 1, "y": 2}},
    {"id": "twice", "size": "S"},
    {"id": "twice", "size": "M"},
    {"text": "no key, and the same"},
]
AFTER = [
    {"id": "edited", "price": 2, "sale": True},
    {"a": {"y": 2, "x": 1}, "id": "reordered"},
    {"id": "twice", "size": "S"},
    {"id": "twice", "size": "L"},
    {"text": "no key, and the same"},
    {"id": "new", "size": "S"},
]


def page(*items, links=()):
    return json_reply({"items": items, "links": links})


FIRST = {
    "/": page(SAME, GONE, links=["/list", "/one", "/edits"]),
    "/list": page(*LISTED),
    "/one": page(ALONE),
    "/edits": page(*BEFORE),
}
# In each later crawl, GONE is gone from the first page, and SAME is on it twice.
LATER = FIRST | {"/": page(SAME, SAME, links=["/list", "/one", "/edits"])}
CASES = {
    "edited": {"/edits": page(*AFTER), "/one": Reply(404)},
    "moved": {"/one": redirect("/two", 301), "/two": page(ALONE)},
    "outage": {"/one": Reply(500), "/edits": page(*BEFORE, {"id": "new"})},
    "spider_error": {"/one": Reply(body="{")},
    "redirect": {"/one": redirect("/")},
    "silent_page": {"/one": page()},
    "silent_list": {"/list": page()},
    "lost_key": {"/one": page({"id": None})},
    "budget": {},
    "other_spider": {},
}


@pytest.fixture(scope="module")
def crawled(shared_stack, tmp_path_factory):
    """The names of a first crawl, and of one for each case. A header tells the site which."""
    folder = tmp_path_factory.mktemp("spiders")
    (spider := folder / "api.py").write_text(SPIDER)
    (other := folder / "other.py").write_text(f"{SPIDER}# mended")
    sites = {"first": FIRST, "ends_empty": FIRST | {"/one": page()}}
    sites |= {case: LATER | routes for case, routes in CASES.items()}
    options = {"budget": {"max_pages": 1}, "other_spider": {"spider": other}}
    shared = {"spider": spider, "max_attempts": 1, "ignore_robots": True}
    with Site() as site:
        site.fallback(lambda hit: sites[hit.header("x-case")][hit.path])
        started = {
            case: shared_stack.start(
                site.url(), header=[f"X-Case: {case}"], **shared | options.get(case, {})
            )
            for case in sites
        }
        for crawl in started.values():
            crawl.wait()
    shared_stack.tidy()
    return SimpleNamespace(url=site.url, **{case: crawl.name for case, crawl in started.items()})


def compare(stack, old, new, key=("id",)):
    async def run():
        database = Database(stack.info.database_url)
        rows = [await crawls.by_name(database, name) for name in (old, new)]
        async with pages.snapshot(database) as connection:
            found = [d async for d in ItemComparison(connection, *rows, key, print).differences()]
        await database.close()
        return found

    return asyncio.run(run())


def changes(stack, old, new):
    return {(d.old or d.new)["id"]: d.change for d in compare(stack, old, new)}


def test_json_has_both_versions_and_the_fields_that_changed(stack, crawled):
    done = stack.run("diff", crawled.first, crawled.edited, "--items", "--key", "id", "--json")
    found, url = list(map(json.loads, done.stdout.splitlines())), crawled.url("/edits")
    assert sorted((line["key"]["id"], line["change"]) for line in found) == [
        ("alone", "removed"),
        ("edited", "changed"),
        ("gone", "removed"),
        ("new", "added"),
        ("twice", "unknown"),
        ("twice", "unknown"),
    ]
    assert found[0] == {
        "key": {"id": "edited"},
        "url": url,
        "change": "changed",
        "detail": None,
        "fields": ["price", "sale", "note"],
        "old": {"_url": url, **BEFORE[0]},
        "new": {"_url": url, **AFTER[0]},
    }
    assert "1 item with no key" in done.stderr and "1 key shared by items" in done.stderr
    assert done.stderr.endswith("1 added, 1 changed, 2 removed, 2 unknown.\n")


def test_text_shows_each_changed_field(stack, crawled):
    done = stack.run("diff", crawled.first, crawled.edited, "--items", "--key", "id")
    assert [line.strip() for line in done.stdout.splitlines()[:4]] == [
        f'changed  id="edited"  {crawled.url("/edits")}',
        "price: 1 -> 2",
        "sale: 1 -> true",
        'note: "x" -> (absent)',
    ]


def test_a_second_key_tells_items_apart(stack, crawled):
    found = compare(stack, crawled.first, crawled.edited, ["id", "size"])
    sizes = {d.key["size"]: d.change for d in found if d.key and d.key["id"] == "twice"}
    assert sizes == {"M": "removed", "L": "added"}


def test_an_item_that_moves_to_another_page_has_not_changed(stack, crawled):
    assert changes(stack, crawled.first, crawled.moved) == {"gone": "removed"}


@pytest.mark.parametrize(
    ("case", "why"),
    [
        ("outage", "/one (server_error)"),
        ("spider_error", "/one (spider_error)"),
        ("redirect", "may be on or behind"),
        ("silent_list", "/list (no items)"),
        ("budget", "has not come to the end"),
        ("other_spider", "did not run the same spider"),
    ],
)
def test_one_gap_makes_every_missing_item_unknown(stack, crawled, case, why):
    missing = [d for d in compare(stack, crawled.first, getattr(crawled, case)) if d.key and d.old]
    assert {"id": "gone"} in [d.key for d in missing]
    assert all(d.change == "unknown" and why in d.detail for d in missing), missing


def test_a_page_that_gives_no_item_or_no_key_casts_doubt_on_its_own(stack, crawled):
    expected = {"gone": "removed", "alone": "unknown"}
    assert changes(stack, crawled.first, crawled.silent_page) == expected
    assert changes(stack, crawled.first, crawled.lost_key) == expected | {None: "unknown"}


def test_a_list_that_is_read_till_it_is_empty_may_shrink(stack, crawled):
    found = changes(stack, crawled.ends_empty, crawled.silent_list)
    assert found == {item["id"]: "removed" for item in [GONE, *LISTED]} | {"alone": "added"}


def test_what_the_old_crawl_missed_is_added(stack, crawled):
    assert changes(stack, crawled.outage, crawled.moved) == {"alone": "added", "new": "removed"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--items"], "--items needs --key FIELD"),
        (["--items", "--key", "sku"], "has the field 'sku'; give --key one of '_url', 'id'"),
    ],
)
def test_a_key_that_is_missing_or_misspelt_is_refused(stack, crawled, flags, message):
    assert message in stack.run("diff", crawled.first, crawled.edited, *flags, status=2).stderr
