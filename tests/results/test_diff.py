import json
import threading

import pytest

from tests.support.browsing import needs_browser
from tests.support.changing import changes, recrawl, with_etag
from tests.support.crawling import until
from tests.support.site import Reply, html, redirect

CHALLENGE = Reply(403, "<title>Just a moment...</title>", {"cf-mitigated": "challenge"})
BEHIND_THE_HUB = dict.fromkeys(("/child", "/grandchild"), "unknown")


@pytest.fixture
def old(stack, site):
    site.page("/", ["/hub"])
    site.page("/hub", ["/child"])
    site.page("/child", ["/grandchild"])
    site.page("/grandchild")
    return stack.crawl(site.url("/"), max_attempts=1, ignore_robots=True)


def test_only_what_a_reader_sees_is_a_change_unless_markup_is_asked_for(stack, site):
    edits = {
        "/nonce": "<script nonce={0}>t={0}</script><input type=hidden value={0}><p id=p{0}>Same",
        "/title": "<title>{0}</title>",
        "/menu": "<nav><a href=/>Home {0}</a></nav>",
        "/field": "<meta name=price content={0}>",
    }

    def publish(version):
        for path, body in edits.items():
            site.route(path, Reply(body=body.format(version)))
        site.route("/minified", Reply(body=("\n" * version).join(["<p>a</p>", "<p>b</p>"])))
        site.route("/file", Reply(body=bytes([version]), headers={"Content-Type": "image/png"}))

    paths = [*edits, "/minified", "/file"]
    site.page("/", paths)
    publish(0)
    old = stack.crawl(site.url("/"), extract="price=meta@content")
    publish(1)
    new, bare = recrawl(stack, old), recrawl(stack, old, keep="metadata")
    seen = ["/title", "/menu", "/field", "/file"]
    assert changes(stack, old, new) == dict.fromkeys(seen, "changed")
    assert changes(stack, old, new, compare="markup") == dict.fromkeys(paths, "changed")
    assert changes(stack, old, bare) == dict.fromkeys(paths, "changed")
    assert "kept no bodies" in stack.run("diff", old.name, bare.name).stderr


@needs_browser
def test_a_rendered_page_is_compared_as_the_browser_left_it(stack, site):
    script = "fetch('/text').then(r => r.text()).then(t => document.body.innerHTML = t)"
    site.route("/", with_etag(f"<body><script>{script}</script>"))
    site.route("/text", Reply(body="<p>one"), Reply(body="<p id=new>one"), Reply(body="<p>two"))
    old = stack.crawl(site.url("/"), render="always")
    assert changes(stack, old, recrawl(stack, old)) == {}
    new = recrawl(stack, old)
    assert new["/"].reason == "not_modified"
    assert changes(stack, old, new) == {"/": "changed"}


@pytest.mark.parametrize("gone", [Reply(404), Reply(410), redirect("/", 301)])
def test_a_page_that_is_gone_is_removed_with_what_only_it_led_to(stack, site, old, gone):
    site.route("/hub", gone)
    removed = dict.fromkeys(("/hub", "/child", "/grandchild"), "removed")
    assert changes(stack, old, recrawl(stack, old)) == removed


@pytest.mark.parametrize(
    ("trouble", "options"),
    [
        (Reply(500), {}),
        (Reply(429), {"origin_patience": 0.1}),
        (Reply(403), {}),
        (CHALLENGE, {}),
        (Reply(drop=True), {"origin_patience": 0.1}),
        (Reply(wait=threading.Event()), {"timeout": 4}),
        (redirect("/"), {}),
        (None, {"max_pages": 1}),
        (None, {"max_bytes": 1}),
        (None, {"max_depth": 0}),
        (None, {"exclude": "/hub"}),
        (None, {"include": "/*child"}),
    ],
)
def test_a_page_that_was_missed_is_unknown_with_all_behind_it(stack, site, old, trouble, options):
    if trouble:
        site.route("/hub", trouble)
    new = recrawl(stack, old, **options)
    assert changes(stack, old, new) == {"/hub": "unknown"} | BEHIND_THE_HUB


def test_nothing_is_removed_by_a_crawl_that_runs_or_was_cancelled(stack, site, old):
    go = threading.Event()
    site.page("/hub", wait=go)
    new = stack.client.recrawl(old.name)
    until(lambda: site.count("/hub") == 2 and list(new.pages()))
    assert changes(stack, old, new) == {"/hub": "unknown"} | BEHIND_THE_HUB
    new.cancel()
    assert changes(stack, old, new) == {"/hub": "unknown"} | BEHIND_THE_HUB
    go.set()


def test_nothing_is_removed_when_the_origin_is_given_up(stack, site, old):
    site.route("/robots.txt", Reply(503))
    new = recrawl(stack, old, ignore_robots=False, origin_patience=0.1)
    assert new["/"].reason == "origin_given_up"
    assert changes(stack, old, new) == {"/": "unknown", "/hub": "unknown"} | BEHIND_THE_HUB


def test_a_missing_seed_takes_nothing_with_it(stack, site, old):
    site.route("/", Reply(404))
    expected = {"/": "removed", "/hub": "unknown"} | BEHIND_THE_HUB
    assert changes(stack, old, recrawl(stack, old)) == expected


def test_what_other_seeds_do_not_lead_to_is_unknown(stack, site, old):
    new = recrawl(stack, old, site.url("/child"))
    assert changes(stack, old, new) == {"/": "unknown", "/hub": "unknown"}


@pytest.mark.parametrize("holder", ["/new", "/grandchild"])
def test_a_link_may_have_moved_to_a_page_that_failed(stack, site, old, holder):
    site.page("/hub", [holder])
    site.route(holder, Reply(500))
    assert changes(stack, old, recrawl(stack, old))["/child"] == "unknown"


def test_pages_that_were_closed_before_too_cast_no_doubt(stack, site):
    site.robots("User-agent: *\nDisallow: /private")
    closed = ["/broken", "/private", "/login", "/missing", "http://127.0.0.2:9/off-site"]
    site.route("/broken", Reply(500))
    site.route("/login", redirect("/"))
    site.page("/", [*closed, "/orphan"])
    site.page("/orphan")
    old = stack.crawl(site.url("/"), max_attempts=1)
    site.page("/", closed)
    assert changes(stack, old, recrawl(stack, old)) == {"/": "changed", "/orphan": "removed"}


def test_a_maintenance_page_with_status_200_removes_nothing(stack, site):
    paths = [f"/{number}" for number in range(10)]
    site.page("/", paths)
    site.fallback(Reply(body=html()))
    old = stack.crawl(site.url("/"))
    site.page("/", title="Back soon")
    expected = {"/": "changed"} | dict.fromkeys(paths, "unknown")
    assert changes(stack, old, recrawl(stack, old)) == expected


@pytest.mark.parametrize(
    ("narrower", "missed"),
    [
        ({"sitemaps": False}, "/listed"),
        ({"assets": False}, "/logo"),
        ({"query": "drop"}, "/?page=2"),
        ({"max_links": 2}, "/?page=2"),
    ],
)
def test_what_narrower_options_leave_no_trace_of_is_unknown(stack, site, narrower, missed):
    site.fallback(Reply(body=html()))
    site.route("/", Reply(body="<img src=/logo><a href=/a/></a><a href=/?page=2></a>"))
    listing = f"<urlset><url><loc>{site.url('/listed')}</loc></url></urlset>"
    site.route("/sitemap.xml", Reply(body=listing, headers={"Content-Type": "text/xml"}))
    old = stack.crawl(site.url("/"), sitemaps=True, assets=True, trailing_slash="merge")
    new = recrawl(stack, old, trailing_slash="keep" if "query" in narrower else "merge", **narrower)
    assert changes(stack, old, new) == {missed: "unknown"}


def test_the_commands_list_the_changes_and_show_one_page_as_inert_text(stack, site, old):
    site.page("/hub", ["/child", "/new"], title="Hub \x1b[2J")
    site.page("/new")
    site.route("/grandchild", Reply(404))
    new = recrawl(stack, old)
    listing = stack.run("diff", old.name, new.name, "--json")
    assert {(d["change"], d["url"]) for d in map(json.loads, listing.stdout.splitlines())} == {
        ("changed", site.url("/hub")),
        ("added", site.url("/new")),
        ("removed", site.url("/grandchild")),
    }
    assert listing.stderr == "1 added, 1 changed, 1 removed, 0 unknown.\n"
    page = stack.run("diff", old.name, new.name, "/hub").stdout
    assert "\n-/hub\n-link\n+Hub \\u001b[2J\n+linklink\n" in page
    assert stack.json("diff", old.name, new.name, "/child")["change"] is None
    assert "Neither crawl" in stack.run("diff", old.name, new.name, "/never", status=2).stderr
