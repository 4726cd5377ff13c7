"""Other projects' test data, read from a folder beside the checkout."""

import base64
import json
import re
from pathlib import Path

import pytest

from crawlctl.reading.document import LinkKind, read_document
from crawlctl.reading.encoding import decode_html
from crawlctl.rules.robots import Robots, decode_robots
from crawlctl.rules.urls import resolve

DATA = Path(__file__).resolve().parents[3] / "shared" / "conformance"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/conformance is absent")

# These compare paths without one percent-encoding, which RFC 9309 section 2.2.2 asks for.
OVERRULED_BY_THE_RFC = {110, 112, 113}


def test_urls_resolve_as_the_web_platform_tests_say():
    cases = json.loads((DATA / "url/urltestdata.json").read_bytes())
    cases = [case for case in cases if isinstance(case, dict)]
    assert len(cases) == 891
    for case in cases:
        expected = case["href"] if case.get("protocol") in ("http:", "https:") else None
        assert resolve(case["input"], case["base"]) == expected, case


def test_encodings_are_chosen_as_the_html5lib_tests_say():
    data = b"\n".join(path.read_bytes() for path in sorted(DATA.glob("encoding/*.dat")))
    cases = re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", data, re.DOTALL)
    assert len(cases) == 82
    for body, label in cases:
        right = {label.decode().lower()}
        valid_utf8 = body.decode(errors="ignore").encode() == body
        if right == {"windows-1252"} and valid_utf8 and b"ISO-8859-1" not in body:
            right.add("utf-8")
        assert decode_html(body, None)[1] in right, body[:200]
        # With a byte that is not UTF-8, no case is left a choice.
        assert decode_html(body + b" \xe9 ", None)[1] == label.decode().lower(), body[:200]


def test_robots_decisions_are_those_of_googles_correctness_set():
    cases = json.loads((DATA / "robots/cases.json").read_bytes())
    standard = {number: case for number, case in enumerate(cases) if not case["google_only"]}
    assert len(standard) == 124
    for number, case in standard.items():
        robots = Robots(decode_robots(base64.b64decode(case["robots_base64"])), case["agent"])
        allowed = robots.denial(resolve(case["url"])) is None
        assert allowed == (case["allowed"] or number in OVERRULED_BY_THE_RFC), number


# File, then agent, a denied path and an allowed one.
ROBOTS_FILES = {
    "astore.amazon.com-robots": ("any", None, "/"),
    "crawl-delay-group-merging": ("mybot", "/private/", "/"),
    "directive-typos-robots": ("bot2", "/useragent/", "/dissalow/"),
    "dos-line-endings": ("any", None, "/"),
    "extended-standard-robots": ("bot1", None, "/"),
    "extension-robots": ("mybot", "/private/", "/admin/"),
    "extensions-group-merging": ("mybot", "/private/", "/"),
    "format-errors-robots": ("bot1", "/no-colon/", "/no-colon-useragent/"),
    "malformed-path": ("any", "/wiki/Wikipedia_talk%3Mediation_Committee/", "/wiki/"),
    "many-user-agents": ("Alexibot", "/", "/robots.txt"),
    "merge-rules": ("wget", "/tmp/bar", "/foo/bar"),
    "precedence-of-rules": ("testy", "/foo/baz", "/foo/bar"),
    "relative-sitemap-robots": ("any", "/files/", "/"),
    "rfc9309-example-longest-match-robots": (
        "foobot", "/example/page/disallowed.gif", "/example/page/",
    ),
    "rfc9309-example-rule-group-merging": ("ExampleBot", "/baz", "/"),
    "rfc9309-example-simple-robots": ("any", "/a.gif", "/publications/"),
    "robots-with-utf16be-bom": ("any", "/profile", "/"),
    "robots-with-utf16le-bom": ("any", "/profile", "/"),
    "robots-with-utf8-bom": ("any", "/profile", "/"),
    "sitemap-robots": ("any", None, "/"),
    "sitemap-robots-dedup": ("any", None, "/"),
    "twitter.com-robots": ("any", "/a/with_friends", "/a"),
    "wildcards": ("any", "/gp/cart", "/"),
    "www.flot.com-robots": ("any", "/admin/", "/"),
}  # fmt: skip

# File, then how many URLs it gives.
SITEMAPS = {
    "atom.xml": 2,
    "feed.rss": 4,
    "hebdenbridgetimes-articles-sitemap.xml": 74,
    "pagemaps-sitemap.xml": 2,
    "shinpaideshou-news-sitemap.xml": 3,
    "sitemap-images.xml": 1,
    "sitemap-links.xml": 3,
    "sitemap-mobile.xml": 3,
    "sitemap-news.xml": 2,
    "sitemap-videos-tvshow.xml": 1,
    "sitemap-videos.xml": 3,
    "sitemap-with-bom.txt": 2,
    "sitemap.badns.xml": 2,
    "sitemap.index.xml": 15,
    "sitemap.ns.xml": 2,
    "sitemap.txt": 2,
    "sitemap.txt.gz": 5,
    "xmlRss_pubDate.xml": 7,
    "xmlSitemap.gz": 5,
}


def test_every_sample_file_has_an_expectation():
    assert {path.stem for path in DATA.glob("robots-files/*.txt")} == set(ROBOTS_FILES)
    assert {path.name for path in DATA.glob("sitemaps/*.*")} == set(SITEMAPS)


@pytest.mark.parametrize("name", ROBOTS_FILES)
def test_real_robots_files_apply(name):
    agent, denied, allowed = ROBOTS_FILES[name]
    robots = Robots(decode_robots((DATA / f"robots-files/{name}.txt").read_bytes()), agent)
    assert robots.denial(f"http://h{allowed}") is None
    assert denied is None or robots.denial(f"http://h{denied}")


@pytest.mark.parametrize("name", SITEMAPS)
def test_real_sitemaps_give_their_pages_and_no_media(name):
    body = (DATA / "sitemaps" / name).read_bytes()
    document = read_document(
        "http://h/map", [], body, user_agent="crawlctl", assets=True, sitemap=True, max_links=1
    )
    assert document.is_sitemap
    assert len(document.links) == SITEMAPS[name]
    for link in document.links:
        assert link.kind == (LinkKind.SITEMAP if "index" in name else LinkKind.PAGE)
        assert resolve(link.href) == link.href
        assert not re.search(r"&amp;|\.(jpe?g|png|gif|flv|mp4|swf)\b", link.href)
