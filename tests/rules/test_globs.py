import re
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.rules import globs, urls
from crawlctl.rules.admission import Candidate, UrlKind, refusal, second_thoughts
from crawlctl.rules.globs import Globs
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.urls import Identity


def spelt_with(*pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.lists(st.tuples(st.sampled_from("/*"), spelt_with(*"ab/**.?é😀%", most=4)).map("".join)),
    spelt_with(*"ab/.?", "%C3%A9", "%F0%9F%98%80", "%00", most=6).map("/{}".format),
)
def test_the_first_glob_matches_whose_regular_expression_would(given_globs, path):
    def matches(glob):
        pattern = ".*".join(map(re.escape, glob.split("*")))
        return re.fullmatch(pattern, path) or re.fullmatch(pattern, unquote(path))

    expected = next(filter(matches, given_globs), None)
    assert Globs(given_globs).first_match(f"http://h{path}") == expected


@pytest.fixture
def tried(monkeypatch):
    """The globs that were matched against a URL."""
    tried, matches = [], globs.matches
    monkeypatch.setattr(globs, "matches", lambda g, text: tried.append(g) or matches(g, text))
    return tried


@pytest.mark.parametrize(
    "shape", ["*/a{}/*", "*.e{}", "*w{}d*", "*?x{}=*", "/shop/{}/*", "/shop/*/{}x*.html", "/p{}"]
)
def test_of_a_thousand_globs_only_one_that_could_match_is_tried(tried, shape):
    many, glob = [shape.format(number) for number in range(1000, 2000)], shape.format(1777)
    hit, miss = f"http://h{glob.replace('*', '/')}", "http://h/shop/tea/17.html?x=1"

    def refused(url, **options):
        options = CrawlOptions(any_host=True, **options)
        scope = Scope(options, Seeds({}, ()))
        return refusal(Candidate(url, UrlKind.PAGE, 1), options, scope, 2026)

    assert refused(miss, exclude=many) is None
    assert refused(miss, include=many).reason == "not_included"
    assert refused(hit, include=many) is None
    assert f"'{glob}'" in refused(hit, exclude=many).detail
    tightened = CrawlOptions(exclude=many)
    scope = Scope(tightened, Seeds({}, ()))
    assert f"'{glob}'" in second_thoughts(hit, UrlKind.PAGE, 1, tightened, scope).detail
    assert tried == [glob] * 3


def test_a_url_that_repeats_a_globs_part_has_it_tried_once(tried):
    glob = "*a" * 50 + "*b*"
    assert Globs([glob]).first_match("http://h/" + "b" * 2000 + "a" * 2000) is None
    assert tried == [glob]


def test_of_a_thousand_dropped_names_only_one_that_could_match_is_tried(monkeypatch):
    tried, pattern = [], urls._name_pattern
    monkeypatch.setattr(urls, "_name_pattern", lambda name: tried.append(name) or pattern(name))
    identity = Identity(drop_params=tuple(f"*é{number}[*]" for number in range(1000, 2000)))
    assert identity.normalize("http://h/?id=1&X%c3%A91777%5Ba]=2") == "http://h/?id=1"
    assert set(tried) - set(urls.TRACKING_PARAMS) == {"*é1777[*]"}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    spelt_with(*"aB**[%é", most=4),
    spelt_with(*"Ab[%", "%5b", "%25", "%C3%A9", "%c3%a9", most=4),
)
def test_the_index_hides_no_dropped_name(dropped, name):
    expected = bool(urls._any_name(dropped).fullmatch(name))
    assert urls._ParamNames((dropped,)).has(name) == expected
