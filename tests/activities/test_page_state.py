"""What rendered pages keep and send: POSTs, their scripts' cookies, and a storage state."""

import json

import pytest

from crawlctl.rules.errors import UsageError
from tests.support.browsing import data, needs_browser, running
from tests.support.site import Reply

pytestmark = needs_browser


def warnings_of(run):
    return {warning.code: warning.fix for warning in run.crawl.status().warnings}


def test_a_pages_posts_need_the_flag_that_the_warning_gives_and_keep_the_pace(stack, site):
    code = """for (const n of [1, 2, 3]) fetch("/api/list", {method: "POST", body: n})
        .then(answer => answer.json()).then(page => document.title = page.title)"""
    site.route("/", running(code))
    site.route("/api/list", data({"title": "Posted"}))
    refused = stack.crawl(site.url(), render="always")
    assert warnings_of(refused) == {
        "post_refused": "If it only reads, crawl again with --allow-post /api/list."
    }
    assert site.targets() == ["/"]

    run = stack.crawl(site.url(), render="always", allow_post="/api/list", delay=0.2)
    assert (run["/"].title, run["/"].reason, warnings_of(run)) == ("Posted", None, {})
    posts = site.hits("/api/list")
    assert {(hit.method, hit.body) for hit in posts} == {("POST", n) for n in (b"1", b"2", b"3")}
    assert min(site.gaps()[-3:]) >= 0.18


def test_spent_actions_and_a_page_that_stays_empty_are_warnings(stack, site):
    site.robots("User-agent: *\nDisallow: /api")
    site.route("/", running("fetch('/api')", "<div id=root></div>"))
    site.route("/list", running("b.onclick = () => b.append(new Image())", "<b id=b>More</b>"))
    run = stack.crawl(site.url(), site.url("/list"), render="auto", click="b", max_actions=2)
    warnings = warnings_of(run)
    assert set(warnings) == {"max_actions", "partly_rendered"}
    assert "--max-actions 20" in warnings["max_actions"]
    assert "robots.txt" in warnings["partly_rendered"]


def test_scripts_read_and_set_cookies_but_never_see_an_http_only_one(stack, site):
    gate = running("document.cookie = 'pass=1; path=/'; location.reload()")
    code = """
        document.title = document.cookie.split("; ").sort();
        document.cookie = "sid=stolen; path=/", document.cookie = "old=; max-age=0; path=/";
        document.cookie = "lang=é; path=/";
        fetch("/api").then(() => fetch("/echo?" + document.cookie.match(/token=\\w+/)));
    """
    home = running(code, '<a href="/next">next</a><a href="/loop">loop</a>')
    gate.headers = [("Set-Cookie", "sid=7; HttpOnly"), ("Set-Cookie", "old=1")]
    site.route("/", lambda hit: home if "pass=1" in (hit.header("cookie") or "") else gate)
    site.route("/api", Reply(headers={"Set-Cookie": "token=abc"}))
    site.page("/next")
    site.route(
        "/loop", running("document.cookie = `n=${Math.random()}; path=/loop`; location.reload()")
    )
    run = stack.crawl(site.url(), render="always")
    assert (run["/"].title, site.count("/"), site.count("/loop")) == ("old=1,pass=1", 2, 3)
    assert site.count("/echo?token=abc") == 1

    def cookies_of(path):
        return set(site.hits(path)[0].header("cookie").encode("latin-1").decode().split("; "))

    assert cookies_of("/api") == {"sid=7", "pass=1", "lang=é"}
    assert cookies_of("/next") == cookies_of("/api") | {"token=abc"}


def test_a_storage_state_reaches_every_page_and_no_output(stack, site, tmp_path):
    code = """
        fetch("/api" + location.pathname, {headers: {Authorization: localStorage.token}});
        localStorage.clear();
        indexedDB.open("auth").onsuccess = ({target: {result}}) =>
            result.transaction("users").objectStore("users").get("me").onsuccess =
                ({target}) => document.title = target.result;
    """
    for path in ("/", "/a"):
        site.route(path, running(code, '<a href="/a">a</a>'))
        site.route(f"/api{path}", data({}))
    users = {"name": "users", "autoIncrement": False, "indexes": []}
    users["records"] = [{"key": "me", "value": "Member"}]
    origin = {
        "origin": site.origin,
        "localStorage": [{"name": "token", "value": "Bearer s3cret"}],
        "indexedDB": [{"name": "auth", "version": 1, "stores": [users]}],
    }
    (file := tmp_path / "state.json").write_text(json.dumps({"cookies": [], "origins": [origin]}))
    with pytest.raises(UsageError, match="add --render"):
        stack.start(site.url(), cookies=file)
    run = stack.crawl(site.url(), render="always", cookies=file)
    assert [page.title for page in run.pages.values()] == ["Member"] * 2
    asked = [*site.hits("/api/"), *site.hits("/api/a")]
    assert [hit.header("authorization") for hit in asked] == ["Bearer s3cret"] * 2
    stack.run("export", run.name, "-o", archive := tmp_path / "all.warc")
    assert "s3cret" not in archive.read_text() + stack.run("status", run.name, "--json").stdout
