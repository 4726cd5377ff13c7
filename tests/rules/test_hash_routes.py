"""What each rule makes of a URL with a route."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlctl.client.check.ignoring import Ignored
from crawlctl.results.datasets.file_names import file_name
from crawlctl.rules.access.credentials import is_logout_target
from crawlctl.rules.admission import Candidate, UrlKind, priority_of, refusal
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds, folder_of
from crawlctl.rules.urls import Identity, resolve

SITE = "http://h.test"
LOGGED_IN = {"header": ["Cookie: a=b"]}


def normal(href, **rules):
    return Identity(hash_routes=True, **rules).normalize(resolve(href, SITE)).removeprefix(SITE)


def key(href, **rules):
    return Identity(hash_routes=True, **rules).key(SITE + normal(href, **rules))


def reason(target, seed="/", **changes):
    options = CrawlOptions(hash_routes=True, **changes)
    scope = Scope(options, Seeds({"h.test": [folder_of(SITE + seed)]}, ()))
    refused = refusal(Candidate(SITE + target, UrlKind.PAGE, 1), options, scope, 2026)
    return refused and refused.reason


@pytest.mark.parametrize(
    ("href", "rules", "expected"),
    [
        ("/a#/b?c=d", {}, "/a#/b?c=d"),
        ("/#!b", {}, "/#!b"),
        ("/#/", {}, "/#/"),
        ("/a#top", {}, "/a"),
        ("/#/guide#install", {}, "/#/guide"),
        ("/#/guide:~:text=a", {}, "/#/guide"),
        ("/#/%7Eu/é x?", {}, "/#/~u/%C3%A9%20x"),
        ("/?utm_a=1#/b?gclid=2&c=3", {}, "/#/b?c=3"),
        ("/?a=1#/b?c=3", {"drop_query": True}, "/#/b"),
        ("/?s=1#/b?s=2&c=3", {"drop_params": ("s",)}, "/#/b?c=3"),
        ("/a;jsessionid=1#/b", {}, "/a#/b"),
        ("//u:p@h.test/#/@b", {}, "/#/@b"),
    ],
)
def test_the_normal_form(href, rules, expected):
    assert normal(href, **rules) == expected


def test_which_routes_are_one_page():
    assert {key(href) for href in ("/", "/#/", "/#!", "/#!/", "/#/?utm_a=1")} == {key("/")}
    assert key("/#/%c3%a9") == key("/#/é")
    different = "/", "/a", "/#/a", "/#/a/", "/#!a", "/#/?a", "/?a", "/a/#/a"
    assert len(set(map(key, different))) == len(different)
    merged = {key(href, merge_trailing_slash=True) for href in ("/a/?q#/b/?r", "/a?q#/b?r")}
    assert len(merged) == 1


_PIECES = [*"#/!?&=:~a", "%7E", "%", "%4", "utm_a=1", ";jsessionid=1"]


@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_a_route_changes_nothing_else(text):
    url, plain, routed = resolve(f"{SITE}/{text}"), Identity(), Identity(hash_routes=True)
    once = routed.normalize(url)
    assert routed.normalize(once) == once
    assert once.partition("#")[0] == plain.normalize(url)
    assert routed.key(plain.normalize(url)) == plain.key(plain.normalize(url))


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        ("/app#/admin/a", {"exclude": ["/app#/admin*"]}, "excluded"),
        ("/app#/admin/a", {"exclude": ["*#/admin/*"]}, "excluded"),
        ("/app#!admin/a", {"exclude": ["/admin/*"]}, "excluded"),
        ("/app#/admin/a", {"exclude": ["/app"]}, "excluded"),
        ("/app#/a%20b", {"exclude": ["*#/a b"]}, "excluded"),
        ("/app#/docs", {"exclude": ["*#/admin*"]}, None),
        ("/#/docs/a", {"include": ["/#/docs/*"]}, None),
        ("/#/blog/a", {"include": ["/#/docs/*"]}, "not_included"),
        ("/#/docs/b", {"seed": "/#/docs/a", "same_path": True}, None),
        ("/#/blog/b", {"seed": "/#/docs/a", "same_path": True}, "outside_path"),
        ("/app/a.html#/x/y", {"seed": "/app/a.html#/", "same_path": True}, None),
        ("/app#/b", {"seed": "/app#/a", "same_path": True}, None),
        ("/#/x/x/x/x/x", {}, "trap_repeats"),
        ("/#/calendar/2090/05", {}, "trap_calendar"),
        ("/?a=1#/events?year=2090", {}, "trap_calendar"),
        ("/#/logout", {}, None),
        ("/#/logout", LOGGED_IN, "unsafe_link"),
        ("/app.html#!/users/3/delete", LOGGED_IN, "unsafe_link"),
        ("/#/a?csrf=1", LOGGED_IN, "unsafe_link"),
        ("/logout#/a.css", LOGGED_IN, "unsafe_link"),
        ("/#/users/3", LOGGED_IN, None),
    ],
)
def test_admission(target, options, expected):
    assert reason(target, **options) == expected


def test_other_globs_see_the_route():
    assert priority_of(f"{SITE}/#/docs/a", CrawlOptions(prefer=["/#/docs/*"])) > 0
    options = CrawlOptions(logged_out_when=["/signin"])
    assert not is_logout_target(f"{SITE}/#/signin?next=a", options)
    assert is_logout_target(f"{SITE}/#/signin?next=a", options.replace(hash_routes=True))
    for glob in ("/#/old", "/old", f"{SITE}/#/old", "*#gone"):
        assert Ignored([glob])(f"{SITE}/#/old#gone")
        assert not Ignored([glob])(f"{SITE}/#/new#here")


def test_a_route_names_its_file():
    assert file_name(f"{SITE}/app/#/guide/install?v=2").match("h.test/app/guide/install-v-2-*.md")
    assert file_name(f"{SITE}/#/") == file_name(f"{SITE}/")
    assert file_name(f"{SITE}/#/a") != file_name(f"{SITE}/a")
    assert ".." not in file_name(f"{SITE}/#/../../a").parts
