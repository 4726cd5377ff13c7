"""What the report finds, through the command."""

import threading

import pytest

from crawlctl.results.report import charts, wording
from crawlctl.results.report.listing import MAX_EXAMPLES, MAX_ROWS
from tests.support.crawling import until
from tests.support.reporting import Report, text_of
from tests.support.site import Reply, html, redirect


def test_broken_links_are_listed_with_the_pages_that_hold_them(stack, site, tmp_path):
    site.robots("User-agent: *\nDisallow: /secret\nSitemap: /map.xml")
    links = ["/a", "/moved", "/loop", "/forbidden", "/secret", "/huge"]
    site.route("/", Reply(body=html(links) + '<a href="/gone">Our <b>prices</b></a>'))
    site.route("/a", Reply(body='<a href="/a">self</a><img src=/lost.png><a href=/gone>Old</a>'))
    site.route("/moved", redirect("/moved-on", 301))
    site.route("/moved-on", redirect("/nowhere"))
    site.route("/loop", redirect("/loop-2"))
    site.route("/loop-2", redirect("/loop"))
    site.route("/forbidden", Reply(403))
    site.route("/huge", Reply(body="x" * 2000))
    run = stack.crawl(site.url("/"), sitemaps=True, assets=True, max_page_size=1000)
    report = Report(stack, run.name, tmp_path, "--fail-on", "broken", status=5)
    most_linked, *others = report.rows("broken")
    assert most_linked == ["/gone", "404 Not Found", "2", "/ Our prices /a Old"]
    assert sorted(others) == [
        ["/forbidden", "403 Forbidden", "1", "/ link"],
        ["/loop", "Redirect loop Its redirects lead back to it, in a loop.", "1", "/ link"],
        ["/lost.png Image", "404 Not Found", "1", "/a"],
        ["/map.xml", "404 Not Found", "0", "Named in robots.txt"],
        ["/moved 301 → /moved-on 302 → /nowhere", "404 Not Found", "1", "/ link"],
    ]
    assert site.count("/sitemap.xml") == 1
    assert [row[0] for row in report.rows("unchecked")] == ["/huge"]
    assert report.rows("left-out") == [["/secret", "Robots", "/"]]
    assert "Links to other sites were not checked." in report.text("broken")
    assert (report.figures["broken_links"], report.figures["redirects"]) == (6, 0)
    summary = stack.run("report", run.name).stdout
    assert f"{site.url('/gone')}: 404 Not Found\n    on {site.url('/')} and 1 other page" in summary


def test_an_off_site_link_that_turns_crawlers_away_is_not_broken(
    stack, make_site, closed_port, tmp_path
):
    site, other = make_site(), make_site()
    other.robots("User-agent: *\nDisallow: /private")
    refusals = {
        "/403": Reply(403),
        "/429": Reply(429, headers={"Retry-After": 0}),
        "/999": Reply(999),
        "/bot-check": Reply(503, headers={"cf-mitigated": "challenge"}),
        "/login": redirect("/403"),
    }
    unchecked = [*(other.route(*refusal) for refusal in refusals.items()), other.url("/private")]
    broken = [other.url("/gone"), f"http://127.0.0.1:{closed_port}/"]
    site.page("/", [other.page("/fine"), *unchecked, *broken])
    run = stack.crawl(site.url("/"), check_links=True, max_attempts=1)
    report = Report(stack, run.name, tmp_path)
    assert {row[0].split()[0] for row in report.rows("unchecked")} == set(unchecked)
    assert {row[0] for row in report.rows("broken")} == {f"{url} Off-site" for url in broken}
    assert report.figures["pages"] == 1


def test_redirects_duplicates_titles_and_slow_pages(stack, site, tmp_path):
    agreed = '<title>Agreed</title><link rel=canonical href="/agreed">'
    bodies = {
        "/copy": html(title="Copy"),
        "/copy?again": html(title="Copy"),
        "/agreed": agreed,
        "/agreed?again": agreed,
        "/one": html(title="Shared") + "one",
        "/two": html(title="Shared") + "two",
        "/hidden": "<title>Shared</title><meta name=robots content=noindex>",
        "/untitled": "<title> </title>",
    }
    links = [site.route(path, Reply(body=body)) for path, body in bodies.items()]
    site.route("/file", Reply(body="no title", headers={"Content-Type": "text/plain"}))
    site.route("/short", redirect("/slow", 308))
    site.route("/long", redirect("/between", 301))
    site.route("/between", redirect("/slow"))
    site.page("/slow", delay=1)
    run = stack.crawl(site.page("/", [*links, "/file", "/short", "/long"]))
    report = Report(stack, run.name, tmp_path, "--fail-on", "broken")
    assert report.rows("redirects") == [
        ["/long 301 → /between 302 → /slow", "2", "1", "/ link"],
        ["/short 308 → /slow", "1", "1", "/ link"],
    ]
    assert report.rows("same-body") == [["Copy", "66 B", "2", "/copy /copy?again"]]
    assert report.rows("same-title") == [["Shared", "2", "/one /two"]]
    assert report.rows("untitled") == [["/untitled", "1", "16 B"]]
    times = sorted(page.elapsed_ms for page in run.pages.values() if page.outcome == "fetched")
    assert run[report.rows("slowest")[0][0]].elapsed_ms == times[-1] >= 1000
    expected = {
        "name": run.name,
        "state": "finished",
        "stop_reason": "exhausted",
        "pages": 11,
        "counts": run.status.counts,
        "broken_links": 0,
        "unchecked_links": 0,
        "redirects": 2,
        "duplicate_pages": 1,
        "missing_titles": 1,
        "duplicate_titles": 1,
        "median_ms": times[5],
        "p95_ms": times[10],
    }
    assert {name: report.figures[name] for name in expected} == expected


def test_a_crawl_that_kept_only_statuses_says_that_titles_are_not_known(stack, site, tmp_path):
    run = stack.crawl(site.page("/", ["/gone"]), keep="status")
    report = Report(stack, run.name, tmp_path)
    assert report.figures["missing_titles"] is report.figures["duplicate_titles"] is None
    assert "kept no titles" in report.text("untitled")
    assert report.rows("broken") == [["/gone", "404 Not Found", "1", "/"]]


def test_a_running_crawl_is_reported_as_incomplete_and_a_failed_seed_as_broken(
    stack, site, tmp_path
):
    crawl = stack.start(site.page("/late", wait=threading.Event()), site.url("/gone"))
    until(lambda: crawl.status().counts["not_found"])
    report = Report(stack, crawl.name, tmp_path, "--fail-on", "broken", status=5)
    assert "still running, with 1 URL not yet visited" in text_of(report.page.body)
    assert report.rows("broken") == [["/gone", "404 Not Found", "0", "Where the crawl began"]]
    assert (report.figures["pages"], report.figures["median_ms"]) == (0, None)


@pytest.mark.parametrize("padding", ["", "&" * 3000], ids=["many", "long"])
def test_the_page_stays_small_and_says_what_it_leaves_out(stack, site, tmp_path, padding):
    holders = [site.page(f"/{number}", ["/gone"]) for number in range(MAX_EXAMPLES + 5)]
    total = 200 if padding else MAX_ROWS + 1
    site.page("/", [*holders, *(f"/out/{number}{padding}" for number in range(total))])
    run = stack.crawl(site.url("/"), exclude=["/out/*"])
    report = Report(stack, run.name, tmp_path)
    shown = len(report.rows("left-out"))
    assert 0 < shown < total
    assert f"holds {shown:,} of {total:,}" in report.text("left-out")
    assert report.rows("broken")[0][3].endswith("and 5 not listed")
    assert report.path.stat().st_size < 1_200_000


def test_a_wrong_destination_is_a_clear_error_and_a_dash_is_standard_output(stack, site, tmp_path):
    name = stack.crawl(site.page("/"), header=["X-Key: s3cret"]).name
    assert "is a folder" in stack.run("report", name, "-o", tmp_path, status=2).stderr
    assert "is a folder" in stack.run("report", name, "-o", f"{tmp_path}/new/", status=2).stderr
    too_long = tmp_path / ("x" * 300)
    assert "cannot be written" in stack.run("report", name, "-o", too_long, status=1).stderr
    assert "standard output" in stack.run("report", name, "-o", "-", "--json", status=2).stderr
    page = stack.run("report", name, "-o", "-").stdout
    assert page.startswith("<!doctype html>") and page.endswith("</html>")
    assert "s3cret" not in page


def test_a_closed_pipe_does_not_hide_a_broken_link(stack, site):
    name = stack.crawl(site.page("/", ["/gone"])).name
    for flags in ([], ["-o", "-"]):
        command = stack.spawn("report", name, "--fail-on", "broken", *flags)
        command.stdout.close()
        assert command.wait(60) == 5


def test_deep_pages_share_the_last_bar():
    bars = charts.depth_bars({0: 1, 2: 4, 8: 1, 5000: 1})
    assert [bar.value for bar in bars] == [1, 0, 4, 0, 0, 0, 0, 0, 2]
    assert bars[-1] == ("8 to 5,000", 2, 50)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://h/caf%C3%A9%2F%20", "/café%2F%20"),
        ("http://h/%E2%80%AEfdp.exe", "/%E2%80%AEfdp.exe"),
        ("http://h/caf%E9", "/caf%E9"),
        ("http://h//other/", "http://h//other/"),
        ("http://h.other/", "http://h.other/"),
    ],
)
def test_a_url_is_shown_readably_but_never_misleadingly(url, shown):
    assert wording.shown_url(url, "http://h") == shown
