"""Judged by the server's log alone."""

from email.utils import formatdate

import pytest

from tests.support.crawling import Run, full_status, until
from tests.support.site import Reply, html


def fan(site, count, prefix="/", **reply_options):
    paths = [f"{prefix}{number}" for number in range(count)]
    for path in paths:
        site.page(path, **reply_options)
    return site.page(prefix, paths)


def test_two_crawls_on_two_workers_keep_one_clients_pace(stack, site):
    seeds = [fan(site, 15, prefix, delay=0.5) for prefix in ("/a/", "/b/")]
    crawls = [stack.start(seed, delay=0.2, per_origin=2) for seed in seeds]
    assert [Run(crawl).status.counts["fetched"] for crawl in crawls] == [16, 16]
    assert min(site.gaps()) >= 0.18
    assert site.most_at_once() == 2
    assert site.count("/robots.txt") == 1


@pytest.mark.parametrize("per_origin", [1, 5])
def test_workers_and_crawls_share_the_origins_connections(stack, site, per_origin):
    seeds = [fan(site, 12 * per_origin, prefix, delay=0.05) for prefix in ("/a/", "/b/", "/c/")]
    for crawl in [stack.start(seed, per_origin=per_origin) for seed in seeds]:
        assert Run(crawl).status.pending == 0
    assert site.most_at_once() == per_origin


def test_the_strictest_running_crawl_sets_the_pace_and_status_names_it(stack, site):
    strict = stack.start(fan(site, 500, "/strict/"), delay=0.1)
    until(lambda: site.count("/strict/0"))
    loose = stack.start(fan(site, 150, "/loose/"), per_origin=8)
    until(lambda: site.count("/loose/3"))
    assert f"--delay of the crawl {strict.name}" in full_status(loose).diagnosis
    assert min(site.gaps()) >= 0.09
    strict.cancel()
    assert Run(loose).status.counts["fetched"] == 151
    assert sorted(site.gaps())[50] < 0.09


def test_concurrency_caps_the_whole_crawl(stack, site):
    hosts = [f"h{number}.localhost" for number in range(6)]
    fan(site, 10, delay=0.1)
    stack.crawl(*(site.url("/", host) for host in hosts), per_origin=4, concurrency=3)
    assert (len(site.targets()), site.most_at_once()) == (66, 3)


def test_crawl_delay_raises_the_delay_from_the_first_page_on(stack, site):
    site.robots("User-agent: *\nCrawl-delay: 0.5")
    stack.crawl(fan(site, 3), per_origin=8)
    assert len(site.gaps()) == 4 and min(site.gaps()) >= 0.45


def test_a_huge_crawl_delay_is_capped_and_status_says_so(stack, site):
    site.robots("User-agent: *\nCrawl-delay: 86400")
    crawl = stack.start(fan(site, 1))
    until(lambda: "capped at 60 s" in crawl.status().diagnosis)
    assert crawl.status().busiest_origins[0].delay == 60
    assert site.targets() == []


def test_a_crawl_delay_that_is_no_number_is_passed_over(stack, site):
    site.robots("User-agent: *\nCrawl-delay: soon")
    assert stack.crawl(fan(site, 30)).status.counts["fetched"] == 31


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_the_origin_for_every_worker_while_others_go_on(
    stack, make_site, as_date
):
    site, other = make_site(), make_site()
    seeds = fan(site, 200, delay=0.05), fan(other, 300, delay=0.05)
    dates = {"Date": formatdate(1000, usegmt=True), "Retry-After": formatdate(1005, usegmt=True)}
    site.route("/30", Reply(429, headers=dates if as_date else {"Retry-After": 5}), Reply())
    crawl = stack.start(*seeds, per_origin=4)
    held = until(lambda: crawl.status().held_origins)
    assert (held[0].origin, "429" in held[0].reason) == (site.origin, True)
    assert Run(crawl).status.counts["fetched"] == 502

    refused = site.hits("/30")[0].end
    # tests/engine shows how soon a worker hears of a hold; here the machine may stall.
    assert [hit.target for hit in site.log if refused + 2 < hit.arrival < refused + 5] == []
    assert any(refused + 0.25 < hit.arrival < refused + 5 for hit in other.log)


@pytest.mark.parametrize("trouble", [Reply(503), Reply(500), Reply(429), Reply(drop=True)])
def test_nothing_is_requested_until_robots_txt_answers(stack, site, trouble):
    site.route("/robots.txt", trouble, Reply(body="User-agent: *\nDisallow: /1"))
    fan(site, 2)
    run = stack.crawl(site.url("/"), site.url("/0"), site.url("/1"), per_origin=8)
    assert [hit.target for hit in site.log[:2]] == ["/robots.txt"] * 2
    assert run.outcomes() == {"/": "fetched", "/0": "fetched", "/1": "disallowed"}


@pytest.mark.parametrize("answer", [Reply(404), Reply(403), Reply(body=html(["/x"]))])
def test_without_a_usable_robots_txt_all_is_allowed(stack, site, answer):
    site.route("/robots.txt", answer)
    assert stack.crawl(fan(site, 1)).outcomes() == {"/": "fetched", "/0": "fetched"}


@pytest.mark.parametrize(("hops", "outcome"), [(5, "disallowed"), (6, "fetched")])
def test_five_redirects_of_robots_txt_are_followed(stack, site, hops, outcome):
    for number in range(hops):
        here = f"/r{number}" if number else "/robots.txt"
        site.route(here, Reply(301, headers={"Location": f"/r{number + 1}"}))
    site.route(f"/r{hops}", Reply(body="User-agent: *\nDisallow: /"))
    assert stack.crawl(site.page("/"), delay=0.05)["/"].outcome == outcome
    assert min(site.gaps()) >= 0.045


def test_robots_txt_is_fetched_again_after_a_day(stack, site):
    crawl = stack.crawl(fan(site, 1), max_pages=1).crawl
    site.robots("User-agent: *\nDisallow: /0")
    stack.sql("UPDATE robots SET fetched_at = fetched_at - interval '24 hours'")
    stack.sql("UPDATE crawl SET created_at = now() - interval '2 d' WHERE name = %s", [crawl.name])
    crawl.resume(max_pages=None)
    assert Run(crawl)["/0"].outcome == "disallowed"


def test_ignore_robots_never_asks_for_it(stack, site):
    site.robots("User-agent: *\nDisallow: /")
    assert stack.crawl(site.page("/"), ignore_robots=True)["/"].outcome == "fetched"
    assert site.count("/robots.txt") == 0
