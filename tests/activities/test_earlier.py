import threading

import pytest

from crawlctl import UsageError
from tests.support.changing import recrawl, with_etag
from tests.support.crawling import Run, until
from tests.support.site import Reply, html

MONDAY = "Mon, 05 Jan 2026 10:00:00 GMT"


def conditions(hit):
    return hit.header("if-none-match"), hit.header("if-modified-since")


def test_a_304_stands_for_the_earlier_page_and_the_crawl_goes_on_through_it(stack, site):
    site.route("/", with_etag(html(["/dated"], "Home")))
    site.route(
        "/dated",
        Reply(body=html(["/plain"], "Dated"), headers={"Last-Modified": MONDAY}),
        Reply(304, headers={"Content-Type": "text/plain", "Content-Length": None}),
    )
    site.page("/plain")
    old = stack.crawl(site.url("/"), extract="name=title")
    new = recrawl(stack, old)
    newest = recrawl(stack, new)

    assert [conditions(hit) for hit in site.hits("/dated")] == [(None, None), *[(None, MONDAY)] * 2]
    assert {conditions(hit) for hit in site.hits("/plain")} == {(None, None)}
    volatile = dict.fromkeys(("fetched_at", "elapsed_ms", "reason"))
    for run in (new, newest):
        for path in ("/", "/dated"):
            assert run[path].reason == "not_modified"
            assert run[path].exported() | volatile == old[path].exported() | volatile
            assert run.crawl.body(path) == old.crawl.body(path)
    assert new["/dated"].fields == {"name": "Dated"}
    assert [a["status"] for a in stack.json("why", new.name, "/dated")["history"]] == [304]


def test_no_condition_is_sent_where_no_body_was_kept(stack, site):
    site.route("/", with_etag(html()))
    new = recrawl(stack, stack.crawl(site.url("/"), keep="metadata"), keep="body")
    assert conditions(site.hits("/")[1]) == (None, None)
    assert new.crawl.body("/") == html().encode()


@pytest.mark.parametrize("etag", [b'"caf\xe9"', b'"a\x01b"', b""])
def test_an_odd_validator_never_costs_the_page(stack, site, etag):
    site.page("/", headers={"ETag": etag})
    old = stack.crawl(site.url("/"))
    assert recrawl(stack, old).outcomes() == old.outcomes() == {"/": "fetched"}
    assert site.count("/") == 2


def test_a_page_is_asked_for_again_when_its_copy_is_deleted_under_the_304(stack, site):
    go = threading.Event()
    body = html(title=site.origin)
    site.route(
        "/",
        Reply(body=body, headers={"ETag": '"1"'}),
        Reply(304, headers={"Content-Length": None}, wait=go),
        Reply(body=body),
    )
    old = stack.crawl(site.url("/"))
    running = stack.client.recrawl(old.name)
    until(lambda: site.count("/") == 2)
    old.crawl.delete()
    go.set()
    assert Run(running).crawl.body("/") == body.encode()
    assert conditions(site.hits("/")[2]) == (None, None)


@pytest.mark.parametrize("doomed", [0, 1])
def test_deleting_either_crawl_leaves_the_other_and_a_running_third_whole(stack, site, doomed):
    paths = [f"/{number}" for number in range(30)]
    bodies = {path: html(paths, site.url(path)) for path in paths}
    for path, body in bodies.items():
        site.route(path, with_etag(body))
    first = stack.crawl(site.url("/0"))
    pair = [first, recrawl(stack, first)]
    go = threading.Event()
    site.route("/20", Reply(body=bodies["/20"], wait=go))
    third = stack.client.recrawl(pair[1].name, per_origin=1)
    until(lambda: site.count("/20") == 3)
    pair.pop(doomed).crawl.delete()
    go.set()
    for run in (*pair, Run(third)):
        assert {path: run.crawl.body(path).decode() for path in paths} == bodies


def test_only_named_seeds_get_the_secret_header_again(stack, make_site):
    named, listed, stranger = make_site(), make_site(), make_site()
    for site in (named, listed, stranger):
        site.page("/")
    old = stack.crawl(named.url(), seeds=[listed.url()], header="X-Key: s3", allow_private=True)
    recrawl(stack, old)
    assert [hit.header("x-key") for hit in named.hits("/")] == ["s3", "s3"]
    assert [hit.header("x-key") for hit in listed.hits("/")] == [None, None]

    with pytest.raises(UsageError, match="--header was not meant for"):
        recrawl(stack, old, stranger.url())
    recrawl(stack, old, stranger.url(), header=())
    assert [hit.header("x-key") for hit in stranger.hits("/")] == [None]


def test_flags_and_a_config_file_override_only_what_they_name(stack, site, tmp_path):
    site.page("/", ["/a", "/b"])
    old = stack.crawl(site.url("/"), exclude="/b", max_pages=2, user_agent="mine")
    (config := tmp_path / "wider.toml").write_text("exclude = []")
    flags = "--name", f"{old.name}-wider", "--max-pages", "none", "--config", config
    status = stack.json("recrawl", old.name, *flags)
    before = stack.json("status", old.name)["options"]
    assert status["options"] == before | {"exclude": [], "max_pages": None}
    assert site.count("/b") == 1
