"""Real single-page apps, crawled to the end."""

from tests.apps.building import needs_npm
from tests.apps.sites import Manual, Shop
from tests.support.browsing import needs_browser

pytestmark = [needs_browser, needs_npm]

ROUTES = {"render": "auto", "hash_routes": True, "per_origin": 4}
LISTS = ["/#/scroll", "/#/more", "/#/virtual"]


def test_a_docsify_site_gives_exactly_its_pages(stack):
    with Manual() as manual:
        run = stack.crawl(manual.url(), **ROUTES, extract="heading=article h1")
    headings = {url: (page.outcome, page.fields["heading"]) for url, page in run.pages.items()}
    assert headings == {
        manual.url(f"/{route}".removesuffix("#/")): ("fetched", title)
        for route, title in Manual.TITLES
    }
    assert not run.status.warnings
    assert manual.count("/") == 2  # as the seed, and for all routes


def test_each_kind_of_endless_list_gives_every_record(stack):
    actions = {"allow_post": "/graphql", "scroll": True, "click": "button.more"}
    with Shop() as shop:
        seeds = [shop.url(route) for route in LISTS]
        fields = {"each": ".record", "extract": "name=a", "max_depth": 0}
        run = stack.crawl(*seeds, **ROUTES, **actions, **fields)
    items = list(run.crawl.items())
    details = {shop.url(f"/#/records/{record['id']}") for record in shop.records}
    for seed in seeds:
        assert (run[seed].outcome, run[seed].detail) == ("fetched", None)
        assert [item["name"] for item in items if item["_url"] == seed] == shop.names
    assert details <= run.pages.keys()
    assert set(shop.operations) == {"Records"}


def test_detail_pages_are_read_and_their_mutation_is_never_sent(stack):
    with Shop(records=3, modules=True) as shop:
        run = stack.crawl(shop.url(), **ROUTES, allow_post="/graphql", extract="notes=.notes")
    for record in shop.records:
        page = run[f"/#/records/{record['id']}"]
        assert (page.title, page.fields) == (record["name"], {"notes": record["notes"]})
    assert not run.status.warnings
    assert len(run.pages) == 1 + len(LISTS) + len(shop.records)
    assert set(shop.operations) == {"Records", "Record"}


def test_a_mutation_is_not_sent_as_a_persisted_query_either(stack):
    with Shop(records=1, persisted=True) as shop:
        run = stack.crawl(shop.url("/#/records/1"), **ROUTES, allow_post="/graphql", max_depth=0)
    assert run["/#/records/1"].title == shop.names[0]
    assert set(shop.operations) == {"Record"}


def test_nothing_is_posted_unless_it_is_allowed_and_the_warning_gives_the_flag(stack):
    with Shop() as shop:
        run = stack.crawl(shop.url("/#/more"), **ROUTES, max_depth=0)
    assert shop.posts() == []
    assert run["/#/more"].reason == "partly_rendered"
    fixes = {warning.code: warning.fix for warning in run.status.warnings}
    assert "--allow-post /graphql" in fixes["post_refused"]
