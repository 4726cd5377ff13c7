import hashlib
import threading
import time

import pytest

from tests.support.crawling import Run, until
from tests.support.site import Reply, html, redirect


def test_a_site_is_crawled_whole_and_each_page_is_requested_once(stack, site):
    paths = [f"/{number}" for number in range(200)]
    for number, path in enumerate(paths):
        site.page(path, [paths[(number * 7 + step) % 200] for step in range(1, 6)])
    run = stack.crawl(site.url("/0"), per_origin=8)
    assert sorted(site.targets()) == sorted(paths)
    assert site.count("/robots.txt") == 1
    assert run.outcomes() == dict.fromkeys(paths, "fetched")
    assert (run.status.state, run.status.stop_reason) == ("finished", "exhausted")


def test_a_page_is_stored_with_all_that_is_known_of_it(stack, site):
    site.page("/", ["/a?utm_source=x#top"])
    site.page("/a", title="The A")
    page = stack.crawl(site.url("/"))["/a"]
    body = html((), "The A").encode()
    assert page.fetched_at is not None
    assert page.exported() | {"fetched_at": None, "elapsed_ms": None} == {
        "url": site.url("/a"),
        "original_url": site.url("/a?utm_source=x#top"),
        "final_url": site.url("/a"),
        "outcome": "fetched",
        "reason": None,
        "detail": None,
        "dead_letter": False,
        "status": 200,
        "depth": 1,
        "found_on": site.url("/"),
        "content_type": "text/html",
        "title": "The A",
        "bytes": len(body),
        "sha256": hashlib.sha256(body).hexdigest(),
        "attempts": 1,
        "fetched_at": None,
        "fields": {},
        "canonical": None,
        "noindex": False,
        "elapsed_ms": None,
    }


@pytest.mark.parametrize(
    ("keep", "has_body", "has_title"),
    [("body", True, True), ("metadata", False, True), ("status", False, False)],
)
def test_keep_says_how_much_is_stored_but_links_are_always_followed(
    stack, site, keep, has_body, has_title
):
    site.page("/", ["/a"])
    site.page("/a", title=f"kept as {keep}")
    page = stack.crawl(site.url("/"), keep=keep)["/a"]
    stored = stack.sql("SELECT 1 FROM body WHERE sha256 = decode(%s, 'hex')", [page.sha256])
    assert (page.status, bool(stored), bool(page.title)) == (200, has_body, has_title)


def test_a_page_that_answers_late_still_has_its_links_crawled(stack, site):
    site.page("/", ["/late"])
    site.page("/late", ["/behind"], delay=10)
    site.page("/behind")
    assert stack.crawl(site.url("/"))["/behind"].outcome == "fetched"


def test_a_slow_page_holds_up_no_other(stack, site):
    release = threading.Event()
    site.page("/", ["/slow", "/0"])
    site.page("/slow", wait=release)
    for number in range(20):
        site.page(f"/{number}", [f"/{number + 1}"])
    crawl = stack.start(site.url("/"), max_depth=30)
    until(lambda: site.count("/20"))
    release.set()
    assert Run(crawl)["/slow"].outcome == "fetched"


def test_denials_and_permanent_failures_are_never_retried(stack, site):
    site.robots("User-agent: *\nDisallow: /secret")
    site.page("/", ["/secret", "/gone", "/forbidden"])
    site.route("/forbidden", Reply(403))
    run = stack.crawl(site.url("/"))
    assert sorted(site.targets()) == ["/", "/forbidden", "/gone"]
    assert {path: (run[path].outcome, run[path].attempts) for path in run.outcomes()} == {
        "/": ("fetched", 1),
        "/secret": ("disallowed", 0),
        "/gone": ("not_found", 1),
        "/forbidden": ("http_error", 1),
    }
    assert "line 2: Disallow: /secret" in run["/secret"].detail
    assert run.status.dead_letters == 0


def test_transient_failures_are_retried_with_backoff_and_then_become_dead_letters(stack, site):
    site.page("/", ["/flaky", "/broken"])
    site.route("/flaky", Reply(500), Reply(500), Reply(body=html(["/behind"])))
    site.route("/broken", Reply(500))
    site.page("/behind")
    run = stack.crawl(site.url("/"))
    flaky, broken = run["/flaky"], run["/broken"]
    assert (flaky.outcome, flaky.attempts, flaky.reason) == ("fetched", 3, None)
    assert (broken.outcome, broken.attempts, broken.dead_letter) == ("http_error", 3, True)
    assert run["/behind"].outcome == "fetched"
    first, second, third = (hit.arrival for hit in site.hits("/broken"))
    assert second - first > 0.9 and third - second > 1.8
    history = stack.json("why", run.name, site.url("/flaky"))["history"]
    assert [attempt["status"] for attempt in history] == [500, 500, 200]
    assert (run.status.retries, run.status.dead_letters) == (4, 1)


def test_an_origin_that_never_answers_is_given_up_with_all_its_urls(stack, closed_port):
    run = stack.crawl(*(f"http://127.0.0.1:{closed_port}/{number}" for number in range(30)))
    assert {(p.outcome, p.reason, p.dead_letter) for p in run.pages.values()} == {
        ("network_error", "origin_given_up", True)
    }
    assert (len(run.pages), run.status.stop_reason, run.status.pages) == (30, "exhausted", 0)


def test_an_origin_that_stays_down_is_given_up_after_the_patience(stack, site):
    site.route("/", Reply(body=html(f"/{number}" for number in range(50))), Reply(503))
    site.robots("")
    site.fallback(Reply(503))
    run = stack.crawl(site.url("/"), origin_patience=2)
    assert (run.status.counts["http_error"], run.status.dead_letters) == (50, 50)
    assert len(site.targets()) < 25


@pytest.mark.parametrize("failure", [Reply(reset=True), Reply(503)], ids=["reset", "503"])
def test_a_run_of_broken_links_does_not_get_a_healthy_origin_given_up(stack, site, failure):
    bad, good = [f"/bad{n}" for n in range(20)], [f"/good{n}" for n in range(200)]
    for path in bad:
        site.route(path, failure)
    for path in good:
        site.page(path)
    run = stack.crawl(site.page("/", bad + good), origin_patience=1)
    assert (run.status.counts["fetched"], run.status.dead_letters) == (201, 20)
    assert {run[path].attempts for path in bad} == {3}


def test_an_origin_that_serves_one_request_at_a_time_is_not_given_up(stack, site):
    busy = threading.Lock()

    def one_at_a_time(hit):
        if not busy.acquire(blocking=False):
            return Reply(429)
        time.sleep(0.2)
        busy.release()
        return Reply()

    site.robots("")
    site.fallback(one_at_a_time)
    seeds = [site.url(f"/{number}") for number in range(7)]
    assert stack.crawl(*seeds, origin_patience=2, max_attempts=50).status.counts["fetched"] == 7


def test_an_origin_that_is_only_linked_to_gets_little_patience(stack, make_site):
    site, other = make_site(), make_site()
    other.fallback(Reply(503))
    run = stack.crawl(site.page("/", [other.url("/x")]), check_links=True, allow_private=True)
    assert (run["/x"].reason, other.count("/robots.txt")) == ("origin_given_up", 3)


def test_robots_txt_is_fetched_even_if_the_batch_that_set_out_to_never_reports(stack, site):
    crawl = stack.crawl(site.page("/", ["/a"]), max_pages=1, timeout=0.5).crawl
    (silent,) = stack.sql(
        "INSERT INTO batch (crawl_id, worker_id, takes_lanes, expires_at) "
        "VALUES (%s, 0, false, now() + interval '1 h') RETURNING id",
        [crawl._inner._id],
    )
    stack.sql("UPDATE robots SET text = NULL, fetched_at = NULL, fetcher = %s", [silent.id])
    crawl.resume(max_pages=None)
    assert Run(crawl)["/a"].outcome == "not_found"


def test_retry_forgets_the_last_answer(stack, site):
    site.route("/", Reply(500), Reply(raw=b"no HTTP\r\n\r\n"))
    crawl = stack.crawl(site.url("/"), max_attempts=1).crawl
    crawl.retry()
    page = Run(crawl)["/"]
    assert (page.outcome, page.status, page.content_type) == ("network_error", None, None)


def test_a_retry_after_beyond_the_patience_gives_the_origin_up_at_once(stack, site):
    site.page("/", ["/a", "/b", "/c"])
    site.robots("")
    site.fallback(Reply(429, headers={"Retry-After": 86400}))
    run = stack.crawl(site.url("/"), per_origin=1)
    assert site.targets() == ["/", "/a"]
    assert run.status.dead_letters == 3
    assert "1 d" in run["/c"].detail


def test_a_redirects_target_enters_at_the_same_depth(stack, site):
    site.route("/", redirect("/new"))
    site.page("/new", ["/a"])
    run = stack.crawl(site.url("/"), max_depth=0)
    assert run.outcomes() == {"/": "redirected", "/new": "fetched", "/a": "skipped"}
    assert run["/"].final_url == site.url("/new")
