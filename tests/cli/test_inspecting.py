import json
import re

import pytest

from crawlctl.rules.outcomes import Outcome
from tests.support.crawling import full_status, until
from tests.support.site import Reply, Site, html, redirect


@pytest.fixture(scope="module")
def crawled(shared_stack):
    with Site() as site:
        site.robots("User-agent: *\n# private\nDisallow: /private")
        site.page("/", ["/a", "/private/x", "/print/1", "http://elsewhere.test/", "/old"])
        site.page("/a", ["/b?id=1"], title="An \x1b[31mescape")
        site.page("/b?id=1", ["/c"], delay=0.05)
        site.route("/old", redirect("/a"))
        yield site, shared_stack.crawl(site.url("/"), max_depth=2, exclude=["/print/*"]).name


@pytest.mark.parametrize(
    ("typed", "outcome", "sentence"),
    [
        ("/a", "fetched", "status 200"),
        ("/old", "redirected", "/a"),
        ("/private/x", "disallowed", "line 3: Disallow: /private"),
        ("/print/1", "skipped", "--exclude '/print/*'"),
        ("/c", "skipped", "--max-depth"),
        ("elsewhere.test", "skipped", "--allow-host elsewhere.test"),
        ("/orphan", None, "No crawled page links to it."),
        ("https://nowhere.test/", None, "out of scope"),
    ],
)
def test_why_explains_any_url(stack, crawled, typed, outcome, sentence):
    answer = stack.json("why", crawled[1], typed)
    assert (answer["outcome"], sentence in answer["explanation"]) == (outcome, True)


def test_why_quotes_robots_txt_also_for_a_url_that_was_never_found(stack, site):
    site.robots("User-agent: *\nDisallow: /private")
    answer = stack.json("why", stack.crawl(site.page("/")).name, "/private/orphan")
    assert "line 2: Disallow: /private" in answer["explanation"]


def test_why_takes_any_spelling_and_shows_the_path_from_a_seed(stack, crawled):
    site, name = crawled
    typed = f"127.0.0.1:{site.port}/x/../%62?utm_source=mail&id=1#top"
    answer = stack.json("why", name, typed)
    assert answer["path"] == [site.url("/"), site.url("/a"), site.url("/b?id=1")]
    assert (answer["url"], len(answer["history"])) == (site.url("/b?id=1"), 1)
    text = stack.run("why", name, "/a").stdout
    assert "Path from a seed" in text and "escape" in text and "\x1b" not in text


def test_status_has_its_figures(stack, crawled):
    site, name = crawled
    status = stack.json("status", name)
    assert list(status["counts"]) == list(Outcome)
    assert (status["state"], status["stop_reason"]) == ("finished", "exhausted")
    assert status["response_classes"] == {"2xx": 3, "3xx": 1, "4xx": 0, "5xx": 0}
    assert status["reasons"] == {"robots": 1, "excluded": 1, "max_depth": 1, "out_of_scope": 1}
    (slowest,) = status["slowest_origins"]
    assert (slowest["origin"], slowest["requests"]) == (site.origin, 5)
    assert slowest["mean_ms"] >= 10
    assert status["web_ui"].startswith(stack.info.web_ui)
    assert name in [crawl["name"] for crawl in stack.json("status")]
    assert name in stack.run("status").stdout


def test_status_says_what_a_running_crawl_waits_for(stack, make_site):
    polite, held = make_site(), make_site()
    held.route("/", Reply(429, headers={"Retry-After": 300}))
    slow = stack.start(polite.page("/"), delay=600)
    stuck = stack.start(held.url("/"))
    until(lambda: slow.status().condition == "politeness" and slow.status().active)
    status = full_status(slow)
    assert polite.origin in status.diagnosis and "--delay" in status.diagnosis
    assert status.oldest_pending_seconds > 0
    until(lambda: stuck.status().condition == "origin_held")
    sentence = re.compile(f"{held.origin} is held until .*429")
    until(lambda: sentence.search(stack.run("status", stuck.name).stdout))


def test_status_watch_ends_with_the_crawl(stack, site):
    site.robots("")
    site.fallback(lambda hit: Reply(body=html([f"{hit.path}0"])))
    crawl = stack.start(site.url("/p"), delay=0.2, max_depth=10_000)
    watch = stack.spawn("status", crawl.name, "--watch", "--json")
    assert json.loads(watch.stdout.readline())["state"] == "running"
    crawl.cancel()
    assert json.loads(watch.stdout.readlines()[-1])["state"] == "cancelled"
    assert watch.wait() == 0
