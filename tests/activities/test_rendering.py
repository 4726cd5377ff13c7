import hashlib
import threading

import pytest
import zstandard

from crawlctl.rules.errors import UsageError
from tests.support.browsing import (
    SHELL,
    are_gone,
    chromium_of,
    data,
    descendants,
    needs_browser,
    running,
    script,
    serve_app,
)
from tests.support.crawling import Run, kill, supervisor_of, until
from tests.support.site import Reply

pytestmark = needs_browser


def test_an_app_is_crawled_whole_and_each_document_is_fetched_once(stack, site):
    serve_app(site, {"/": ["/a", "/b"], "/a": ["/", "/c"], "/b": [], "/c": []})
    run = stack.crawl(site.url("/"), render="auto", extract="heading=h1")
    paths = ["/", "/a", "/b", "/c"]
    assert run.outcomes() == dict.fromkeys(paths, "fetched")
    assert sorted(site.targets()) == sorted([*paths, *(f"/api{p}" for p in paths), "/app.js"])
    assert site.count("/robots.txt") == 1
    page = run["/c"]
    assert (page.title, page.fields, page.reason) == ("App /c", {"heading": "App /c"}, None)
    assert (page.bytes, page.sha256) == (len(SHELL), hashlib.sha256(SHELL.encode()).hexdigest())
    (stored,) = stack.sql(
        "SELECT zstd FROM url JOIN page ON url_id = id JOIN body b ON b.sha256 = rendered_sha256 "
        "WHERE url = %s AND crawl_id = (SELECT id FROM crawl WHERE name = %s)",
        [page.url, run.name],
    )
    assert b"<h1>App /c</h1>" in zstandard.decompress(stored.zstd)


def test_the_requests_of_pages_keep_the_pace(stack, site):
    serve_app(site, {"/": ["/a", "/b"], "/a": [], "/b": []})
    site.route("/a", running("for (const n of [1, 2, 3, 4, 5, 6, 7, 8]) fetch('/data?' + n)"))
    run = stack.crawl(site.url("/"), render="always", delay=0.2, per_origin=1)
    assert set(run.outcomes().values()) == {"fetched"}
    assert len(site.log) == 15
    assert min(site.gaps()) >= 0.18
    assert site.most_at_once() == 1


def test_the_requests_of_a_page_obey_the_crawls_rules(stack, make_site):
    site, friend, private = make_site(), make_site(), make_site("127.0.0.2")
    site.robots("User-agent: *\nDisallow: /secret")
    friend.robots("User-agent: *\nDisallow: /closed")
    site.route("/hop", Reply(302, headers={"Location": "/secret/2"}))
    friend.route("/lib.js", script("document.title = 'From elsewhere'"))
    urls = ["/secret", "/hop", "/logout", friend.url("/closed"), private.url("/")]
    page = running(
        f"for (const url of {urls}) fetch(url); fetch('/data', {{headers: {{'X-Key': 'page'}}}})",
        f'<script src="{friend.url("/lib.js")}"></script>',
    )
    page.headers = {"Set-Cookie": "id=7; Path=/"}
    site.route("/", page)
    run = stack.crawl(site.url("/"), render="always", header="X-Key: ours", exclude="/logout")
    assert sorted(site.targets()) == ["/", "/data", "/hop"]
    assert friend.targets() == ["/lib.js"]
    assert private.log == []
    (asked,) = site.hits("/data")
    assert (asked.header("x-key"), asked.header("cookie")) == ("ours", "id=7")
    assert not any(hit.header("x-key") for hit in friend.log)
    assert (run["/"].title, run["/"].reason) == ("From elsewhere", "partly_rendered")
    assert run["/"].detail.endswith("(And 4 more.)")


def test_a_busy_api_holds_the_origin_and_the_page_is_tried_again(stack, site):
    serve_app(site, {"/": []})
    busy = Reply(429, headers={"Retry-After": "2"})
    site.route("/api/", busy, data({"title": "At last", "links": []}))
    page = stack.crawl(site.url("/"), render="auto")["/"]
    assert (page.title, page.attempts, page.reason) == ("At last", 2, None)
    assert site.hits("/")[1].arrival - site.hits("/api/")[0].arrival >= 2


def test_a_navigation_by_script_is_a_redirect_that_passes_scope(stack, make_site):
    site, other = make_site(), make_site()
    site.page("/", ["/moved", "/away"])
    site.route("/moved", running("location.replace('/new')"))
    site.route("/away", running(f"location = '{other.url('/x')}'"))
    site.page("/new")
    run = stack.crawl(site.url("/"), render="auto")
    moved = run["/moved"]
    assert (moved.outcome, moved.reason) == ("redirected", "script_redirect")
    assert (moved.final_url, run["/new"].depth) == (site.url("/new"), 1)
    assert run["/x"].reason == "out_of_scope"
    assert (site.count("/new"), other.log) == (1, [])


@pytest.mark.parametrize("victim", ["browser", "driver"])
def test_a_killed_browser_costs_no_url_its_result(stack, site, victim):
    serve_app(site, {"/": []})
    release = threading.Event()
    site.route("/api/", data({"title": "Whole", "links": []}, wait=release))
    crawl = stack.start(site.url("/"), render="auto")
    until(lambda: site.count("/api/"))
    (worker,) = stack.info.browser_worker_pids
    (browser,), family = chromium_of(worker), descendants(worker)
    family = [p for p in family if "serve()" not in " ".join(p.cmdline())]
    kill(browser.pid if victim == "browser" else browser.ppid())
    until(lambda: site.count("/api/") == 2)
    release.set()
    page = Run(crawl)["/"]
    assert (page.title, page.attempts, site.count("/")) == ("Whole", 1, 1)
    until(lambda: are_gone(family))


def test_a_killed_worker_loses_nothing_and_its_successor_needs_no_browser_for_static_pages(
    stack, make_site
):
    site, static = make_site(), make_site()
    serve_app(site, {"/": ["/a"], "/a": []})
    release = threading.Event()
    site.route("/api/a", data({"title": "Whole", "links": []}, wait=release))
    crawl = stack.start(site.url("/"), render="auto")
    until(lambda: site.count("/api/a"))
    (worker,) = stack.info.browser_worker_pids
    family = descendants(worker)
    kill(supervisor_of(stack).pid, worker)
    until(lambda: are_gone(family))
    until(lambda: crawl.status().condition == "no_browser_worker")

    crawl.pause()
    static.route("/", running("counted = true", '<p>Plain words, and <a href="/b">more</a>.'))
    static.page("/b")
    assert set(stack.crawl(static.url("/"), render="auto").outcomes()) == {"/", "/b"}
    (successor,) = stack.info.browser_worker_pids
    assert chromium_of(successor) == []

    release.set()
    crawl.resume()
    assert {page.title for page in Run(crawl).pages.values()} == {"App /", "Whole"}


def test_a_missing_browser_is_reported_before_anything_starts(stack, site, tmp_path):
    nowhere = {"CRAWLCTL_CHROMIUM": "/no/such", "CRAWLCTL_HOME": str(tmp_path / "home")}
    for command in (["start", site.url("/"), "--render", "auto"], ["worker", "--browser"]):
        assert "CRAWLCTL_CHROMIUM" in stack.run(*command, status=2, **nowhere).stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"wait_for": "h1"}, "add --render"),
        ({"wait_for": "h1[", "render": "auto"}, "not a CSS"),
        ({"scroll": True}, "--scroll needs a browser"),
        ({"click": "a:contains(More)", "render": "auto"}, "matches by text"),
    ],
)
def test_a_useless_browser_option_is_refused(stack, site, options, hint):
    with pytest.raises(UsageError, match=hint):
        stack.start(site.url("/"), **options)
