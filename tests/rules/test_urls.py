import pickle
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.rules.arguments import check_url
from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import (
    Identity,
    host_of,
    origin_of,
    parse_typed,
    resolve,
    target_of,
    without_fragment,
)

PAGE = "http://h/dir/page"
TOKEN = "0123456789abcdef0123456789abcdef"
seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)


def normal(href, **options):
    return Identity(**options).normalize(resolve(href, PAGE))


def key(href, **options):
    return Identity(**options).key(normal(href, **options))


@pytest.mark.parametrize(
    ("href", "target"),
    [
        (" /a\n/b\t ", "/a/b"),
        ("\\a\\b", "/a/b"),
        ("HTTP://H:80/a/../b", "/b"),
        ("", "/dir/page"),
        ("#", "/dir/page"),
        ("/p?", "/p"),
        ("/%7eu", "/~u"),
        ("http://user:secret@h/a@b", "/a@b"),
        ("/p?utm_source=x&id=1#top", "/p?id=1"),
        ("/p?UTM_Medium=x&gclid=1", "/p"),
        ("/p;jsessionid=A1.node2?a=1", "/p?a=1"),
        ("/a/..;jsessionid=1", "/"),
        (f"/p?PHPSESSID=x&a=1&sid={TOKEN}", "/p?a=1"),
        ("/app/(S(lit3py55t21z5v55vlm25s55))/p.aspx", "/app/p.aspx"),
        ("/\ud800", "/%EF%BF%BD"),
    ],
)
def test_a_link_is_requested_in_its_normal_form(href, target):
    assert normal(href) == f"http://h{target}"


def test_spellings_that_may_differ_are_requested_as_written_and_kept_apart():
    targets = [
        *("/a%2Fb", "/a/b", "/a%23b", "/a%2525", "/A", "/a", "/a/", "/%%341", "/a;v=1"),
        *("/?b=2&a=1", "/?a=1&b=2", "/?flag", "/?a=1&a=2", "/?q=a+b", "/?q=a%20b", "/?a&&b"),
        *("/?q=%7e", "/?sid=42", "/?sid=" + "7" * 30, "/?cfid=3", "/?x=utm_a", "/wiki/(S(x))/"),
        "/?session_id=123e4567-e89b-12d3-a456-426614174000",
    ]
    assert [normal(target) for target in targets] == [f"http://h{target}" for target in targets]
    assert len({key(target) for target in targets}) == len(targets)


@pytest.mark.parametrize(
    "spellings",
    [
        ("/%7Eu", "/~u", "/%7eu"),
        ("http://h", "http://h/"),
        ("/é", "/%c3%a9", "/%C3%A9"),
        ("http://bücher.test/", "http://xn--bcher-kva.test/"),
    ],
)
def test_spellings_of_one_url_share_a_key(spellings):
    assert len({key(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize(
    "href", ["http://[bad", "javascript:go()", "mailto:a@h", "tel:1", "data:,x", "ftp://h/"]
)
def test_what_is_not_an_http_url_resolves_to_none(href):
    assert resolve(href, PAGE) is None


@pytest.mark.parametrize(
    ("encoding", "href", "target"),
    [
        ("windows-1252", "/né?q=né#é", "/n%C3%A9?q=n%E9#%C3%A9"),
        ("windows-1252", "/?q=日é", "/?q=%26%2326085%3B%E9"),
        ("windows-874", "/?q=ก", "/?q=%A1"),
        ("shift_jis", "/?q=①", "/?q=%87@"),
        ("utf-16le", "/?q=é", "/?q=%C3%A9"),
        ("nonsense", "/?q=é", "/?q=%C3%A9"),
    ],
)
def test_the_query_is_in_the_pages_encoding(encoding, href, target):
    assert resolve(href, PAGE, encoding) == f"http://h{target}"


def test_identity_options():
    assert normal("/p?a=1", drop_query=True) == "http://h/p"
    dropped = ("sort", "f[*]")
    assert normal("/?sort=1&f[a]=2&f%5Bb%5D=3&sorted", drop_params=dropped) == "http://h/?sorted"
    assert normal("/;jsessionid=1?PHPSESSID=2", keep_session_ids=True).endswith("=1?PHPSESSID=2")
    assert normal("/p/", merge_trailing_slash=True) == "http://h/p/"
    assert key("/p/?a", merge_trailing_slash=True) == key("/p?a", merge_trailing_slash=True)


def test_a_used_identity_survives_pickling():
    identity = Identity(drop_params=("a",))
    expected = identity.normalize("http://h/?a&b")
    assert pickle.loads(pickle.dumps(identity)).normalize("http://h/?a&b") == expected


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("http://h/", ("http://h", "h", "/")),
        ("https://h:8443/a:b?c=/#d", ("https://h:8443", "h", "/a:b?c=/")),
        ("http://[::1]/", ("http://[::1]", "[::1]", "/")),
        ("http://[::1]:81/", ("http://[::1]:81", "[::1]", "/")),
    ],
)
def test_parts_of_a_url(url, parts):
    assert (origin_of(url), host_of(url), target_of(url)) == parts


def test_userinfo_is_not_taken_for_the_host():
    assert host_of(without_fragment(resolve("http://h.test@evil.test/#x"))) == "evil.test"


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" example.com\n", "https://example.com/"),
        ("localhost:8000/x", "https://localhost:8000/x"),
        ("127.0.0.1:81", "https://127.0.0.1:81/"),
        ("[::1]:81", "https://[::1]:81/"),
        ("//h/a b", "https://h/a%20b"),
        ("me:secret@h", "https://me:secret@h/"),
        ("HTTP://H?u=http://x", "http://h/?u=http://x"),
        ("httpbin.test/get", "https://httpbin.test/get"),
    ],
)
def test_typed_urls(typed, url):
    assert parse_typed(typed) == url


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        (" ", "empty"),
        ("htp://x", "scheme is htp"),
        ("ftp://x", "scheme is ftp"),
        ("mailto:a@h", "scheme is mailto"),
        ("http//x", "mistyped"),
        ("https://https://x", "mistyped"),
        ("/docs", "no host"),
        ("exa mple.com", "spaces"),
        ("a.test,b.test", "commas"),
        ("http://h:99999", "port"),
        ("http://", "host"),
        ("a.test\nb.test", "one URL at a time"),
    ],
)
def test_a_mistyped_url_is_explained(typed, says):
    with pytest.raises(UsageError, match=says):
        parse_typed(typed)


def test_the_explanation_holds_no_password_or_escape_sequence():
    with pytest.raises(UsageError) as error:
        parse_typed("ftp://me:secret@h/\x1b[2J")
    assert "secret" not in str(error.value)
    assert str(error.value).isprintable()


PIECES = [
    *"/\\?&=#%;.@:( \t\0é\ud800a34",
    *("..", "%2e", "%2E", "%25", "%41", "%2F", "%3B", "%53", "//", "http://", "utm_a", "sid="),
    *(";jsessionid=", TOKEN, f"/(S({TOKEN[:24]}))"),
]
hrefs = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text()
identities = st.builds(
    Identity, st.booleans(), st.lists(hrefs, max_size=2).map(tuple), st.booleans(), st.booleans()
)


@seeded
@given(hrefs, identities, st.sampled_from(["utf-8", "windows-1252", "iso-2022-jp", "gb18030"]))
def test_the_normal_form_is_a_fixed_point_on_the_same_origin(href, identity, encoding):
    if resolved := resolve(href, PAGE, encoding):
        url = identity.normalize(resolved)
        assert identity.normalize(url) == url == resolve(url)
        assert origin_of(url) == origin_of(without_fragment(resolved))
        assert len(identity.key(url)) == 16


@seeded
@given(hrefs)
def test_typed_text_gives_a_resolved_url_or_a_usage_error(text):
    try:
        url = parse_typed(text)
    except UsageError as error:
        assert str(error).isprintable()
    else:
        assert resolve(url) == url


@pytest.mark.parametrize(
    "host",
    ["a.test", "a-b.c1", "a", "A.test", "xn--a.test", "1.2.3", "a.0x1", "a.1", "a..b", "u@a"],
)
def test_the_shortcut_for_plain_seeds_agrees_with_the_parser(host):
    def outcome(check, url):
        try:
            return check(url) if "@" not in check(url) else None
        except UsageError:
            return None

    ports = "", ":", ":0", ":80", ":080", ":443", ":8080", ":59999", ":65536", ":\u0668"
    paths = "", "/", "//a", "/a/./b", "/a/..", "/.a", "/%2e/", "/a b", "/a~+,=-_.", "/\xe9", "/a\n"
    for parts in product(
        ("http://", "https://"), [host], ports, paths, ("", "?", "?a=%2F&b/", "?'")
    ):
        url = "".join(parts)
        assert outcome(check_url, url) == outcome(parse_typed, url)
