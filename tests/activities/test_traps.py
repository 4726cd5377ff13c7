import itertools
import os
from datetime import UTC, datetime

from tests.support.site import Reply, html

SHOP_PAGES = int(os.environ.get("CRAWLCTL_TEST_SHOP_PAGES", 300))


def everywhere(site, links_of):
    site.robots("")
    site.fallback(lambda hit: Reply(body=html(links_of(hit))))


def test_a_path_that_repeats_ends_and_is_reported_as_a_trap(stack, site):
    everywhere(site, lambda hit: ["x/"])
    run = stack.crawl(site.url("/"))
    assert site.targets() == ["/", "/x/", "/x/x/", "/x/x/x/"]
    assert "--max-repeats" in stack.run("status", run.name).stdout
    assert stack.json("why", run.name, site.url("/x/x/x/x/"))["reason"] == "trap_repeats"


def test_the_rule_can_be_lifted(stack, site):
    everywhere(site, lambda hit: ["x/"])
    stack.crawl(site.url("/"), max_repeats=0, max_depth=5)
    assert site.targets()[-1] == "/x/x/x/x/x/"


def test_a_new_session_id_on_every_page_makes_no_new_url(stack, site):
    ids = (f"{number:032x}" for number in itertools.count(2**120))
    everywhere(site, lambda hit: [f"/a?PHPSESSID={next(ids)}", f"/b;jsessionid={next(ids)}"])
    stack.crawl(site.url("/"))
    assert sorted(site.targets()) == ["/", "/a", "/b"]


def test_a_calendar_is_followed_only_near_today(stack, site):
    everywhere(site, lambda hit: [f"?year={int(hit.target[-4:]) + step}" for step in (-1, 1)])
    year = datetime.now(UTC).year
    run = stack.crawl(site.url(f"/calendar?year={year}"), calendar_years=1)
    assert sorted(int(t[-4:]) for t in site.targets()) == list(range(year - 5, year + 2))
    assert run.status.reasons == {"trap_calendar": 2}


def test_an_endless_query_space_is_cut_off_and_other_paths_go_on(stack, site):
    numbers = itertools.count()
    everywhere(site, lambda hit: ["/item?id=1", *(f"/list?f={next(numbers)}" for _ in range(5))])
    run = stack.crawl(site.url("/"), max_query_variants=30)
    assert sum(target.startswith("/list?") for target in site.targets()) == 30
    assert site.count("/item?id=1") == 1
    assert list(run.status.reasons) == ["trap_query_space"]


def test_a_shop_with_many_id_pages_is_no_trap(stack, site):
    products = [f"/product?id={number}" for number in range(1900, 1900 + SHOP_PAGES)]
    everywhere(site, lambda hit: products if hit.target == "/" else ["/"])
    run = stack.crawl(site.url("/"), per_origin=8)
    assert sorted(site.targets()) == sorted(["/", *products])
    assert not run.status.reasons
