import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.web.http import cookies
from crawlctl.web.http.cookies import Cookie, CookieJar, cookie_domains

PAGE = "https://www.shop.co.uk/dir/page?x=/y/z"


@pytest.mark.parametrize(
    ("cookie", "url", "sent"),
    [
        ("a=1", "http://www.shop.co.uk:81/dir", "a=1"),
        ("a=1", "https://www.shop.co.uk/", None),
        ("a=1", "https://www.shop.co.uk/dirt", None),
        ("a=1; Path=nonsense", "https://www.shop.co.uk/dir/x", "a=1"),
        ("a=1; Path=/a b/Köln", "https://www.shop.co.uk/a%20b/K%C3%B6ln/x", "a=1"),
        ("a=1", "https://a.www.shop.co.uk/dir/", None),
        ("a=1; DOMAIN=.Shop.co.uk; path=/", "https://img.shop.co.uk/", "a=1"),
        ("a=1; Domain=shop.co.uk; Path=/", "https://evilshop.co.uk/", None),
        ("a=1; Domain=co.uk", PAGE, None),
        ("a=1; Domain=other.test", "https://other.test/dir/", None),
        ("a=1; Secure", PAGE, "a=1"),
        ("a=1; Secure", "http://www.shop.co.uk/dir/", None),
        ("__Host-a=1; Secure; Path=/", PAGE, "__Host-a=1"),
        ("__Host-a=1; Secure; Path=/; Domain=shop.co.uk", PAGE, None),
        ("__Secure-a=1", PAGE, None),
        (' a b = "x, y=" ; HttpOnly', PAGE, 'a b="x, y="'),
        ("token", PAGE, "token"),
        ("a=1\x1b", PAGE, None),
        pytest.param("a=" + "x" * 4096, PAGE, None, id="too large"),
        ("a=1; Max-Age=0", PAGE, None),
        pytest.param("a=1; Max-Age=" + "9" * 5000, PAGE, "a=1", id="for ever"),
        ("a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", PAGE, "a=1"),
        ("a=1; Expires=Sunday, 06-Nov-94 08:49:37 GMT", PAGE, None),
        ("a=1; Expires=Sun Nov  6 08:49:37 1994", PAGE, None),
        ("a=1; Expires=Fri, 31 Dec 9999 23:59:59 GMT", PAGE, "a=1"),
        ("a=1; Expires=31 Feb 1994 00:00:00", PAGE, "a=1"),
    ],
)
def test_a_cookie_goes_where_a_browser_sends_it(cookie, url, sent):
    jar = CookieJar()
    jar.receive(PAGE, [cookie])
    assert jar.header_for(url) == sent


@pytest.mark.parametrize(
    ("host", "parents"),
    [
        ("a.b.shop.co.uk", ["b.shop.co.uk", "shop.co.uk"]),
        ("me.github.io", []),
        ("www.shop.test.", ["shop.test."]),
        ("www.site.localhost", ["site.localhost"]),
        ("localhost", []),
        ("127.0.0.1", []),
        ("[::1]", []),
    ],
)
def test_cookie_domains_stop_short_of_a_public_suffix(host, parents):
    assert cookie_domains(host) == [host, *parents]


def test_longer_paths_come_first_and_then_older_cookies():
    jar = CookieJar()
    jar.receive(PAGE, ["a=1; Path=/", "b=2; Path=/", "c=3", "a=4; Path=/"])
    assert jar.header_for(PAGE) == "c=3; a=4; b=2"


def test_only_changes_are_returned_and_they_carry_to_another_jar():
    jar, other = CookieJar(), CookieJar()
    other.load(jar.receive(PAGE, ["a=0", "a=1", "b=2; Max-Age=3600"]))
    assert other.header_for(PAGE) == "a=1; b=2"
    assert jar.receive(PAGE, ["a=1", "b=2; Max-Age=3600", "c=; Max-Age=0"]) == []
    changes = jar.receive(PAGE, ["a=; Max-Age=-1"])
    assert changes == [Cookie("www.shop.co.uk", "/dir", "a", "", True, False, 0.0, False)]
    other.load(changes)
    assert other.header_for(PAGE) == jar.header_for(PAGE) == "b=2"


def test_a_cookie_expires_unless_it_is_renewed(monkeypatch):
    jar, start = CookieJar(), time.time()
    jar.receive(PAGE, ["a=1; Max-Age=100", "b=2; Max-Age=100"])
    monkeypatch.setattr(time, "time", lambda: start + 50)
    assert len(jar.receive(PAGE, ["b=2; Max-Age=100"])) == 1
    monkeypatch.setattr(time, "time", lambda: start + 120)
    assert jar.header_for(PAGE) == "b=2"


def test_a_full_domain_drops_its_oldest_cookie_and_says_so():
    jar = CookieJar()
    for n in range(cookies.MAX_COOKIES_PER_DOMAIN):
        jar.receive(PAGE, [f"c{n}={'x' * 500}"])
    changes = jar.receive(PAGE, ["new=1"])
    assert [(cookie.name, cookie.expires) for cookie in changes] == [("new", None), ("c0", 0.0)]
    assert 7000 < len(jar.header_for(PAGE)) <= cookies.MAX_HEADER_BYTES


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_DOMAINS", 2), ("MAX_JAR_COOKIES", 2), ("MAX_JAR_CHARACTERS", 20)]
)
def test_the_least_recently_used_domain_is_evicted(monkeypatch, limit, value):
    monkeypatch.setattr(cookies, limit, value)
    jar = CookieJar()
    for host in "abc":
        jar.receive(f"http://{host}.test/", ["k=v"])
        jar.header_for("http://a.test/")
    assert [jar.header_for(f"http://{host}.test/") for host in "abc"] == ["k=v", None, "k=v"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["=", "; Expires=", "; Max-Age=", "; Path=/", "\n"]) | st.text()))
def test_no_header_breaks_the_jar_or_the_next_request(parts):
    jar = CookieJar()
    jar.receive(PAGE, ["".join(parts)])
    assert not set(jar.header_for(PAGE) or "") & set("\r\n\0")
