import pickle

import pytest

from crawlctl.reading.document import Link, LinkKind, read_document
from crawlctl.rules.urls import resolve

PAGE = "http://h/dir/page"


def read(body, content_type="text/html", headers=(), **options):
    headers = [*headers, *([("content-type", content_type)] if content_type else [])]
    options = {"assets": False, "sitemap": False, "max_links": 100, **options}
    body = body.encode() if isinstance(body, str) else body
    return read_document(PAGE, headers, body, user_agent="crawlctl/1.0", **options)


def urls(document):
    return [resolve(link.href, document.base, document.encoding) for link in document.links]


def hrefs(document):
    return [link.href for link in document.links]


def test_the_first_base_with_an_href_counts_for_all_links():
    document = read('<a href=a><base target=x><base href="../x/"><base href=/y/>')
    assert urls(document) == ["http://h/x/a"]


@pytest.mark.parametrize("base", ["http://[bad", "javascript:x", "/" + "x" * 9000], ids=len)
def test_an_unusable_base_is_passed_over(base):
    assert read(f'<base href="{base}">').base == PAGE


def test_a_bad_link_spoils_no_other():
    assert urls(read('<a href="http://[bad"><a href=/b>')) == [None, "http://h/b"]


def test_a_legacy_page_escapes_its_queries_in_its_own_encoding():
    document = read('<a href="/né?q=né">'.encode("cp1252"), "text/html; charset=windows-1252")
    assert urls(document) == ["http://h/n%C3%A9?q=n%E9"]


def test_links_carry_their_text_and_rel():
    document = read(
        '<a href="?a&amp;b&copy=1" REL="NoFollow  ugc"> one\n<b>t&amp;wo</b><style>x</style></a>no'
        f"<area href=m alt=Map><a name=x><a href=long>{'x' * 300}"
    )
    assert document.links == [
        Link("?a&b&copy=1", "one t&wo", "nofollow ugc", LinkKind.PAGE),
        Link("m", "Map", "", LinkKind.PAGE),
        Link("long", "x" * 200, "", LinkKind.PAGE),
    ]
    assert pickle.loads(pickle.dumps(document)) == document


def test_frames_are_links():
    assert hrefs(read("<frame src=a><iframe src=b></iframe><iframe src=''></iframe>")) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "targets"),
    [("0;url=a", ["a"]), ("1.5, URL = 'a' x", ["a"]), ("0; a", ["a"]), ("30", []), ("url=a", [])],
)
def test_refresh(content, targets):
    assert hrefs(read(f'<meta http-equiv=Refresh content="{content}">')) == targets
    from_header = read("<base href=/x/>", headers=[("refresh", content)])
    assert urls(from_header) == [f"http://h/dir/{target}" for target in targets]


def test_assets_are_links_only_when_asked_for():
    page = """<link rel=stylesheet href=1><link rel="shortcut icon" href=2>
        <link rel=preconnect href=no><script src=3></script><img src="data:,no">
        <picture><source srcset="4 1x,5,5 2x, 6, 7"><img src=8></picture>
        <style>@import "9"; p { background: url(10) }</style><p STYLE="x: url(&quot;11&quot;)">"""
    assert read(page).links == []
    document = read(page, assets=True)
    assert hrefs(document) == ["1", "2", "3", "4", "5,5", "6", "7", "8", "9", "10", "11"]
    assert {link.kind for link in document.links} == {LinkKind.ASSET}


def test_a_style_sheet_gives_what_it_loads():
    css = r"""@import url( 'a' ); @namespace svg url(no); /* url(no) */
        p { content: "url(no)"; x: URL( b\29 \ c ); y: url(#no); z: url("data:,no") url() }"""
    assert hrefs(read(css, "text/css", assets=True)) == ["a", "b) c"]
    assert read(css, "text/css").links == []


@pytest.mark.parametrize(
    ("content_type", "start", "media_type", "parsed"),
    [
        ("TEXT/HTML", "", "text/html", True),
        ("text/plain, text/html; charset=utf-8", "", "text/html", True),
        ("application/xhtml+xml", "<script src='x'/>", "application/xhtml+xml", True),
        ("text/xml", "<html xmlns='http://www.w3.org/1999/xhtml'>", "text/xml", True),
        (None, "\n<!doctype html>", "text/html", True),
        ("*/*", "<html>", "text/html", True),
        (None, "%PDF-1.4", "application/pdf", False),
        (None, "words ", "text/plain", False),
        ("application/pdf", "", "application/pdf", False),
        ("image/png", "", "image/png", False),
        ("text/plain", "<!doctype html>", "text/plain", False),
    ],
)
def test_only_what_a_browser_shows_as_html_is_parsed(content_type, start, media_type, parsed):
    document = read(f"{start}<a href='a'>", content_type)
    assert (document.media_type, document.is_html) == (media_type, parsed)
    assert hrefs(document) == (["a"] if parsed else [])


@pytest.mark.parametrize("content_type", ["text/html", None])
def test_an_empty_body_has_no_links(content_type):
    document = read("", content_type, sitemap=True)
    assert (document.links, document.title, document.is_sitemap) == ([], None, False)


def test_strings_are_safe_to_store_and_print():
    document = read(
        b"<svg><title>icon</title></svg><title> a\x1b[2J\n\0\xff&#xD800;&lt;b></title>"
        b"<title>second</title><a href='\0&#0;'>&#27;x</a>",
        "text/html; charset=utf-8",
    )
    assert document.title == "a[2J \ufffd\ufffd\ufffd<b>"
    assert document.links == [Link("\ufffd\ufffd", "x", "", LinkKind.PAGE)]
    assert len(read("<title>" + "x" * 5000).title) == 1000


def test_links_over_the_limit_are_cut_and_the_rest_of_the_page_still_counts():
    assert not read("<a href=a>" * 2, max_links=2).truncated
    document = read("<a href=a>" * 9 + "<meta name=robots content=noindex>", max_links=2)
    assert (len(document.links), document.truncated, document.noindex) == (2, True, True)


@pytest.mark.parametrize(
    ("name", "content", "nofollow", "noindex"),
    [
        ("ROBOTS", "NOINDEX,NOFOLLOW", True, True),
        ("robots", "none", True, True),
        ("robots", "index nofollow", True, False),
        ("crawlctl", "noindex", False, True),
        ("otherbot", "noindex, nofollow", False, False),
        ("robots", "max-image-preview: none", False, False),
        ("robots", "unavailable_after: 25 Jun 2030 15:00:00 PST, nofollow", True, False),
    ],
)
def test_directions_for_robots(name, content, nofollow, noindex):
    header = content if name.lower() == "robots" else f"{name}: {content}"
    for document in (
        read(f'<meta name={name} content="{content}">'),
        read("", "application/pdf", [("x-robots-tag", header)]),
    ):
        assert (document.nofollow, document.noindex) == (nofollow, noindex)


def test_the_canonical_url_is_resolved():
    assert read("<base href=/x/><link rel=Canonical href=c>").canonical == "http://h/x/c"
    header = ("link", '</n>; rel=next, </c>; rel="canonical"')
    assert read("", "application/pdf", [header]).canonical == "http://h/c"
