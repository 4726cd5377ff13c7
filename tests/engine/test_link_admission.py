"""What the links of one page may cost."""

import gc
import tracemalloc

import pytest

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit import page_links
from crawlctl.engine.visit.links import FoundLinks, LinkAdmission
from crawlctl.reading.links import Link, LinkKind
from crawlctl.rules import link_cache
from crawlctl.rules.admission import UrlKind, identity_of
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.states import State
from crawlctl.rules.urls import Identity, resolve
from crawlctl.store.records import Claim
from tests.engine.clock import Clock, longest_stall

HOME = "http://h.test/"
LONG = HOME + "x" * 3900 + "/"
CLAIM = Claim(1, 1, HOME, bytes(16), UrlKind.PAGE, 0, 0, 0, 0, False)


def new_admission(**changes):
    options = CrawlOptions(**changes)
    scope = Scope(options, Seeds({"h.test": ["/"]}, ()))
    return LinkAdmission(
        CrawlContext(1, "test", 1, State.RUNNING, None, options, identity_of(options), scope, 2026)
    )


def found(hrefs, base=HOME, text=""):
    on_page = [Link(href, f"{n}{text}", "", LinkKind.PAGE) for n, href in enumerate(hrefs)]
    return FoundLinks(base, links=on_page)


def admit(page, admission=None):
    return Clock().run((admission or new_admission()).admit(CLAIM, page))


@pytest.mark.parametrize(
    ("href", "base", "text"),
    [
        ("/{}", HOME, ""),
        ("/{}", HOME, "words " * 30),
        ("{}?a&utm_b", HOME + "x" * 1000 + "/", ""),
        ("mailto:{}" + "x" * 1000, HOME, ""),
    ],
    ids=["short", "long texts", "long base", "no URLs"],
)
def test_the_size_is_near_the_memory_that_the_links_take(href, base, text):
    tracemalloc.start()
    try:
        admitted = admit(found(map(href.format, range(2000)), base, text))._replace(admission=None)
        gc.collect()
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.7 < admitted.size / taken < 1.4


@pytest.mark.parametrize(
    ("href", "base"),
    [
        ("{}", LONG),
        ("?utm_a={}", LONG),
        ("{}?a&utm_b", LONG),
        ("{}", f"{HOME};jsessionid={'x' * 3900}/"),
        ("{}", f"http://{'x' * 3900}@h.test/"),
        ("{}", f"http://other.test/{'x' * 8000}/"),
        ("{}" + "é" * 300, HOME),
    ],
    ids=["new URLs", "one URL", "two spellings", "session id", "user name", "refused", "escapes"],
)
def test_links_are_taken_until_their_urls_fill_the_pages_budget(href, base):
    admitted = admit(found(map(href.format, range(10_000)), base))
    taken, last = len(admitted.found.links), resolve(href.format(9999), base)
    spellings = {last, Identity().normalize(last)}
    assert taken == pytest.approx(10_000_000 / sum(map(len, spellings)), rel=0.01)
    assert f"first {taken:,} links" in admitted.truncation
    assert "10,000,000 characters" in admitted.truncation
    assert admitted.size < 25_000_000


def test_a_higher_max_links_allows_more_and_a_lower_one_no_less():
    page = found(map(str, range(3000)), LONG)
    assert admit(page).truncation
    assert not admit(page, new_admission(max_links=60_000)).truncation
    assert not admit(found("abc", LONG), new_admission(max_links=3)).truncation


def test_a_page_is_cut_at_the_same_link_whatever_has_been_seen():
    admission, page = new_admission(), found(["a", "b"] * 8000, HOME + "x" * 700 + "/")
    first = admit(page, admission)
    first.mark_seen()
    assert first.truncation
    assert admit(page, admission).truncation == first.truncation


def test_a_full_sitemap_of_long_ordinary_urls_is_taken_whole():
    urls = [f"{HOME}news/{number}/{'%E0%B8%81' * 40}" for number in range(50_000)]
    admitted = admit(found(urls)._replace(is_sitemap=True))
    assert admitted.truncation is None
    assert [url.url for url in admitted.discovered] == urls


def test_a_huge_link_is_refused_unread_and_a_huge_fragment_is_not_kept(monkeypatch):
    normalized = Clock().charge(monkeypatch, Identity, "normalize", 0)
    hrefs = ["/q?" + "a&" * 10**6, "/p#" + "é" * 10**6, "/" + "./" * 10**6 + "padded"]
    too_long, plain = admit(found(hrefs)).discovered
    assert (too_long.reason, plain.url) == ("url_too_long", f"{HOME}p")
    assert len(plain.original_url) == len(f"{HOME}p#") + page_links.MAX_FRAGMENT
    assert [url for _, url in normalized] == [f"{HOME}p"]


@pytest.mark.parametrize(("owner", "name"), [(page_links, "refusal"), (link_cache, "resolve")])
def test_other_tasks_run_however_slow_each_link_is(monkeypatch, owner, name):
    clock = Clock()
    calls = clock.charge(monkeypatch, owner, name, 0.002)
    page = found(f"{scheme}://h.test/{n}" for scheme in ("ftp", "http") for n in range(300))
    assert clock.run(longest_stall(new_admission().admit(CLAIM, page))) < 0.015
    assert len(calls) >= 300
