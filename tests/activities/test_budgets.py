import random
import threading
import time
from collections import deque

import pytest

from tests.support.crawling import Run, until
from tests.support.histories import histories
from tests.support.site import Reply, html, redirect


def endless(site, **reply_options):
    """Each page links to five new ones."""

    def page(hit):
        number = int(hit.path[1:] or 0)
        return Reply(body=html(f"/{5 * number + n}" for n in range(1, 6)), **reply_options)

    site.robots("")
    site.fallback(page)
    return site.url("/")


def test_max_pages_is_exact_and_resume_raises_it(stack, site):
    run = stack.crawl(endless(site), max_pages=100, per_origin=16)
    assert (len(site.targets()), run.status.stop_reason) == (100, "max_pages")
    run.crawl.resume(max_pages=250)
    assert Run(run.crawl).status.pages == 250
    assert len(set(site.targets())) == len(site.targets()) == 250


def test_redirects_retries_and_denials_cost_no_page(stack, site):
    seed = endless(site)
    site.robots("User-agent: *\nDisallow: /3$")
    site.route("/1", redirect("/1000"))
    site.route("/2", Reply(500), Reply())
    site.route("/4", Reply(404))
    run = stack.crawl(seed, max_pages=20, per_origin=16)
    assert len(set(site.targets()) - {"/1"}) == run.status.pages == 20
    assert (run["/2"].outcome, run["/3"].outcome) == ("fetched", "disallowed")


def test_a_budget_that_is_just_enough_ends_as_exhausted(stack, site):
    site.page("/a")
    assert stack.crawl(site.page("/", ["/a"]), max_pages=2).status.stop_reason == "exhausted"


def test_max_bytes_overshoots_only_by_what_is_in_flight(stack, site):
    paths = [f"/{number}" for number in range(300)]
    for path in paths:
        site.route(path, Reply(body=path.ljust(10_000)))
    run = stack.crawl(*map(site.url, paths), max_bytes="200KB", per_origin=2)
    assert run.status.stop_reason == "max_bytes"
    assert 20 <= len(site.targets()) <= 20 + 2
    assert run.status.bytes == 10_000 * len(site.targets())


def test_max_bytes_also_stops_requests_that_were_queued_for_a_connection(stack, site):
    site.robots("")
    site.fallback(Reply(body="x" * 100_000))
    seeds = [site.url(f"/{number}") for number in range(60)]
    stack.crawl(*seeds, max_bytes=50_000, concurrency=1, per_origin=16)
    assert len(site.targets()) <= 2  # one for each worker


def test_a_spent_budget_waits_quietly_for_the_last_request(stack, site):
    release = threading.Event()
    crawl = stack.start(site.page("/", ["/never"], wait=release), max_time=6)
    until(lambda: site.targets() and crawl.status().running_seconds > 8)
    release.set()
    assert Run(crawl).status.stop_reason == "max_time"
    assert len(histories(stack, crawl)[-1].events) < 150


@pytest.mark.parametrize("change", [{"max_pages": 3}, {"exclude": ["/*"]}])
def test_a_tighter_option_binds_urls_that_were_claimed_already(stack, site, change):
    site.robots("")
    site.fallback(Reply())
    crawl = stack.start(site.page("/", [f"/{n}" for n in range(30)]), delay=1.5, per_origin=8)
    until(lambda: crawl.status().active > 3)
    crawl.resume(**change)
    Run(crawl)
    assert len(site.targets()) <= 3


def test_max_time_stops_requests_and_paused_time_does_not_count(stack, site):
    crawl = stack.start(endless(site), max_time=6, delay=0.05)
    until(site.targets)
    crawl.pause()
    spent = crawl.status().running_seconds
    time.sleep(1)  # the time that must not count
    assert crawl.status().running_seconds == spent
    crawl.resume()
    resumed = time.time()
    assert Run(crawl).status.stop_reason == "max_time"
    assert site.log[-1].arrival - resumed < 6 - spent + 0.25


def test_cancel_breaks_off_a_request_and_keeps_what_was_fetched(stack, site):
    seed = endless(site, delay=0.02)
    site.route("/3", Reply(body=iter(lambda: b"x", None), drip=0.05))
    crawl = stack.start(seed)
    until(lambda: len(site.targets()) > 20)
    assert crawl.cancel()
    cancelled = time.time()
    until(lambda: not crawl.status().active and site.hits("/3")[0].end)
    assert max(hit.end for hit in site.log) < cancelled + 10  # well before --timeout would end it
    status = crawl.status()
    assert (status.state, status.stop_reason) == ("cancelled", "cancelled")
    assert status.counts["fetched"] == len(site.targets()) - 1


def test_pause_and_resume_repeat_no_request(stack, site):
    crawl = stack.start(endless(site, delay=0.05), max_pages=150, per_origin=8)
    until(lambda: len(site.targets()) > 20)
    assert crawl.pause() and not crawl.pause()
    until(lambda: not crawl.status().active)
    assert crawl.wait().counts["fetched"] == len(site.targets())
    crawl.resume()
    assert Run(crawl).status.pages == len(set(site.targets())) == len(site.targets()) == 150


def test_resume_changes_the_pace_of_a_running_crawl(stack, site):
    crawl = stack.start(endless(site), delay=3600, max_pages=30)
    until(lambda: site.count("/robots.txt"))
    crawl.resume(delay=0)
    assert Run(crawl).status.pages == 30
    assert "pipeline aborted" not in stack.worker_logs()


def test_a_shorter_path_found_late_revives_what_was_too_deep_with_no_new_request(stack, site):
    release = threading.Event()
    site.page("/", ["/slow", "/a"])
    site.page("/slow", ["/c"], wait=release)
    for here, there in ("ab", "bc", "cd", "de", "ef"):
        site.page(f"/{here}", [f"/{there}"])
    crawl = stack.start(site.url("/"), max_depth=4)
    until(lambda: crawl.status().counts["skipped"])
    release.set()
    run = Run(crawl)
    assert [run[f"/{name}"].depth for name in "abcdef"] == [1, 2, 2, 3, 4, 5]
    assert (run["/e"].outcome, run["/f"].reason) == ("fetched", "max_depth")
    assert run["/c"].found_on == site.url("/slow")
    assert len(site.targets()) == len(set(site.targets()))


def test_resume_with_a_greater_depth_goes_on_from_what_was_skipped(stack, site):
    run = stack.crawl(endless(site), max_depth=1)
    run.crawl.resume(max_depth=2)
    assert Run(run.crawl).status.counts["fetched"] == len(site.targets()) == 31


@pytest.mark.parametrize("seed", range(6))
def test_the_urls_within_max_depth_are_the_same_whatever_the_timing(stack, site, seed):
    chance = random.Random(seed)
    graph = {n: chance.sample(range(150), chance.randint(2, 4)) for n in range(150)}
    redirects = {n: graph[n][0] for n in range(10, 150, 10) if graph[n][0] % 10}
    for n, links in graph.items():
        delay = chance.choice([0, 0, 0, 0.02, 0.3])
        site.page(f"/{n}", [f"/{link}" for link in links], delay=delay)
        if n in redirects:
            site.route(f"/{n}", Reply(302, headers={"Location": f"/{links[0]}"}, delay=delay))

    depths, queue = {}, deque([(0, 0)])
    while queue:
        n, depth = queue.popleft()
        if depths.setdefault(f"/{n}", depth) == depth and depth <= 4:
            if n in redirects:
                queue.appendleft((redirects[n], depth))
            else:
                queue.extend((link, depth + 1) for link in graph[n])

    run = stack.crawl(site.url("/0"), max_depth=4, per_origin=16)
    assert {path: run[path].depth for path in run.outcomes()} == depths
    assert sorted(site.targets()) == sorted(path for path, depth in depths.items() if depth <= 4)
