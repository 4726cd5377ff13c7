"""One function for each parser. It takes any bytes and asserts what must always hold."""

from crawlctl.rules.errors import PermanentFailure, UsageError
from crawlctl.rules.robots import Robots, decode_robots
from crawlctl.rules.traps import trap
from crawlctl.rules.urls import Identity, parse_typed, resolve
from crawlctl.web.challenge import challenge_vendor
from crawlctl.web.document import read_document
from crawlctl.web.encoding import decode_as, decode_html

PAGE = "http://h/dir/page"
IDENTITY = Identity()


def assert_storable(*texts):
    for text in texts:
        assert b"\0" not in (text or "").encode()


def urls(data):
    text = data.decode(errors="surrogateescape")
    if resolved := resolve(text, PAGE, ("utf-8", "shift_jis", "windows-1252")[len(data) % 3]):
        normal = IDENTITY.normalize(resolved)
        assert IDENTITY.normalize(normal) == normal == resolve(normal)
        trap(normal, max_repeats=3, calendar_years=2, this_year=2026)
    try:
        parse_typed(text)
    except UsageError as error:
        assert str(error).isprintable()


def robots(data):
    text = decode_robots(data)
    rules = Robots(text, "crawlctl/1.0")
    assert_storable(text, rules.denial("http://h/a/b.pdf?c=%2f"), *rules.sitemaps)


def encoding(data):
    text, name = decode_html(data, data.partition(b"\n")[0].decode("latin-1"))
    assert text.encode() == decode_as(data, name).encode()


def read(data, headers, sitemap=False):
    found = read_document(
        PAGE, headers, data, user_agent="crawlctl", assets=True, sitemap=sitemap, max_links=50
    )
    assert_storable(found.title, found.base, found.canonical, found.media_type)
    for link in found.links:
        assert_storable(*link)


def html(data):
    read(data, [("content-type", "text/html")])
    challenge_vendor(403, [], data)


def css(data):
    read(data, [("content-type", "text/css")])


def headers(data):
    values = data.decode(errors="surrogateescape").split("\n")
    names = ("content-type", "refresh", "link", "x-robots-tag")
    read(data, list(zip(names, values, strict=False)))


def sitemaps(data):
    try:
        read(data, [], sitemap=True)
    except PermanentFailure as failure:
        assert_storable(failure.detail)


# Where each search starts.
SAMPLES = {
    urls: [
        b"https://u:p@b\xc3\xbc.test:81/a/%2e%2E/%7e;jsessionid=1?utm_a=1&sid=2&q=\xc3\xa9#f",
        b"/calendar/2031/05/x/x/x/x?year=2031&date=20310501&n=%2525&amp;amp;",
        b"/(S(lit3py55t21z5v55vlm25s55))/..;jsessionid=%41",
    ],
    robots: [
        b"\xef\xbb\xbfUser-agent: *\nDisallow: /*.pdf$ #\nAllow: /%61\nCrawl-delay: 1\nSitemap: /s"
    ],
    encoding: [
        b"text/html; charset='iso-2022-jp'\n\x1b$B0!",
        b'\n<meta http-equiv=content-type content="a; charset=gbk">\xe9\xe8',
        b"<?xml encoding='utf-16'?>\xfd\xf2\xee \xf2\xe5\xea\xf1\xf2",
    ],
    html: [
        b"<title>&#x41;&amp</title><base href=/x><a href='?&copy=&#9' rel=a>b<i>c</i></a><!-- -->",
        b"<svg><![CDATA[]]><style>url(a)</style></svg><script><!--<script></script>px-captcha",
        b'<template></template><img srcset="a 1x, b"><meta http-equiv=refresh content="0;url=a">',
    ],
    css: [b'@charset "latin1"; @import "a"; /* b */ p { c: url( \\29 d) url(\'e\\\n\') }'],
    headers: [b"text/html;charset=utf8\n0; url='a'\n<b>; rel=canonical\ncrawlctl: none, a: b"],
    sitemaps: [
        b"<?xml encoding='sjis'?><s:urlset><s:url><s:loc>a&amp;&#1;<![CDATA[b]]></s:loc><!-- -->",
        b"<rss><item><guid>http://h/</guid><link href='a'/></item><entry><source>",
        b"# list\nhttp://h/a\r\nhttp://h/b",
        bytes.fromhex("1f8b08000000000002ff0300 0000000000000000"),
    ],
}
TARGETS = {target.__name__: target for target in SAMPLES}
