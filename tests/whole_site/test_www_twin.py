"""A site that answers both with and without `www.`."""

from collections import Counter

import pytest

from tests.support.reporting import Report
from tests.support.site import Reply, html, redirect
from tests.upgrade.sites import sitemap

BARE, WWW = "h.localhost", "www.h.localhost"
PAGES = [f"/{number}" for number in range(30)]


@pytest.fixture
def site(make_site):
    site = make_site(BARE)
    site.robots("")
    return site


def host_of(hit):
    return hit.header("host").partition(":")[0]


def fetched_paths(run):
    pages = (page for page in run.pages.values() if page.outcome == "fetched")
    return sorted("/" + page.url.split("/", 3)[3] for page in pages)


@pytest.mark.parametrize(("seed", "twin"), [(BARE, WWW), (WWW, BARE)])
def test_each_page_is_crawled_once_although_both_hosts_serve_it(stack, site, seed, twin):
    listed = [site.url(path, twin) for path in ["/", *PAGES, "/listed"]]
    site.route("/sitemap.xml", Reply(body=sitemap(listed)))
    links = [*listed[:-1], *PAGES[::2], *(site.url(path, seed) for path in PAGES[::3])]
    site.fallback(Reply(body=html(links)))
    run = stack.crawl(site.url("/", seed), sitemaps=True, per_origin=4)
    assert Counter(site.targets()) == Counter(["/", "/sitemap.xml", "/listed", *PAGES])
    assert run.status.warnings == []
    why = stack.json("why", run.name, site.url("/", twin))
    assert (why["outcome"], why["reason"]) == ("skipped", "www_twin")
    assert stack.json("why", run.name, "/listed")["outcome"] == "fetched"


@pytest.mark.parametrize("answer", ["404", "redirect", "soft 404"])
def test_the_twin_gives_the_pages_that_the_seeds_host_lacks(stack, site, answer):
    def serve(hit):
        if host_of(hit) == WWW or hit.target == "/":
            return Reply(body=html(["/a", site.url("/a", WWW), site.url("/b", WWW)]))
        return {
            "404": Reply(404),
            "redirect": redirect(site.url(hit.target, WWW)),
            "soft 404": Reply(body="<h1>Page not found</h1>"),
        }[answer]

    site.fallback(serve)
    run = stack.crawl(site.url("/"))
    assert [run[site.url(path, WWW)].outcome for path in ("/a", "/b")] == ["fetched"] * 2


def test_a_dead_twin_costs_no_page(stack, site):
    site.robots("")
    site.fallback(
        lambda hit: (
            Reply(drop=True)
            if host_of(hit) == WWW
            else Reply(body=html([site.url("/a", WWW), "/a"]))
        )
    )
    run = stack.crawl(site.url("/"), max_attempts=1)
    assert fetched_paths(run) == ["/", "/a"]


@pytest.mark.parametrize(
    "stub", ["<meta http-equiv=refresh content='0;url={}'>", "<a href={}>In</a>"]
)
def test_a_stub_on_the_seeds_host_does_not_stand_for_the_twins_home_page(stack, site, stub):
    site.route("/sitemap.xml", Reply(body=sitemap([site.url("/", WWW)])))
    pages = {BARE: stub.format(site.url("/", WWW)), WWW: html([site.page("/a")])}
    site.route("/", lambda hit: Reply(body=pages[host_of(hit)]))
    assert fetched_paths(stack.crawl(site.url("/"), sitemaps=True))[:3] == ["/", "/", "/a"]


def test_the_spelling_that_gets_the_credentials_is_never_skipped(stack, site):
    site.page("/", [site.url("/a", WWW), "/a"])
    site.route("/a", lambda hit: Reply(body=html(["/members"] if hit.header("x-key") else [])))
    site.page("/members")
    assert stack.crawl(site.url("/"), header=["X-Key: 1"])["/members"].outcome == "fetched"


def test_fragments_are_checked_on_a_skipped_spelling_that_a_redirect_revives(stack, site, tmp_path):
    pages = {"/": [site.url("/a"), "/a#gone"], "/a": []}
    site.fallback(
        lambda hit: (
            Reply(body=html(pages[hit.target]))
            if host_of(hit) == WWW
            else redirect(site.url(hit.target, WWW))
        )
    )
    report = Report(stack, stack.crawl(site.url("/")).name, tmp_path)
    assert report.figures["broken_fragments"] == 1


def test_hosts_that_are_both_named_are_two_sites(stack, site):
    site.fallback(Reply(body=html([site.url("/a", WWW), "/a"])))
    run = stack.crawl(site.url("/"), allow_host=[f"{WWW}:{site.port}"])
    assert fetched_paths(run) == ["/", "/a", "/a"]


def test_a_page_takes_the_depth_of_its_shallower_spelling(stack, site):
    site.page("/", ["/1", "/slow"])
    site.page("/1", ["/2"])
    site.page("/2", ["/3"])
    site.page("/3", ["/4"])
    site.page("/4")
    site.page("/slow", [site.url("/3", WWW)], delay=1)
    run = stack.crawl(site.url("/"), max_depth=3)
    assert (run[site.url("/3")].depth, run["/4"].outcome) == (2, "fetched")


def test_an_audit_checks_the_other_spelling_and_its_fragments(stack, site, tmp_path):
    links = ["/a", "/b", site.url("/a#gone", WWW), site.url("/b", WWW)]
    site.page("/", links)
    site.page("/a")
    site.route("/b", lambda hit: Reply(404) if host_of(hit) == WWW else Reply(body=html()))
    report = Report(stack, stack.crawl(site.url("/"), check_links=True).name, tmp_path)
    assert {each["url"] for each in report.figures["findings"]} == set(links[2:])


def test_a_sitemap_lists_the_spelling_that_a_page_names_as_canonical(stack, site):
    site.route("/", Reply(body=f'<link rel=canonical href="{site.url("/", WWW)}">'))
    written = stack.run("export", stack.crawl(site.url("/")).name, "--format", "sitemap").stdout
    assert f"<loc>{site.url('/', WWW)}</loc>" in written
