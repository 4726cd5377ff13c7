"""One function for each parser. It takes any bytes and asserts what must always hold."""

import gzip
import io
import zlib
from contextlib import suppress
from unittest import mock

import brotli
import zstandard

from crawlctl.client.files.config import read_config
from crawlctl.client.files.seeds import read_seeds
from crawlctl.reading.challenge import challenge_vendor
from crawlctl.reading.document import read_document
from crawlctl.reading.encoding import decode_as, decode_html
from crawlctl.reading.fields import check_fields, extract_fields
from crawlctl.rules.errors import PermanentFailure, UsageError
from crawlctl.rules.header_text import exact_text, header_bytes
from crawlctl.rules.options import Edition
from crawlctl.rules.robots import Robots, decode_robots
from crawlctl.rules.statuses import failure_for
from crawlctl.rules.traps import trap
from crawlctl.rules.urls import Identity, parse_typed, resolve
from crawlctl.web.http.cookies import MAX_HEADER_BYTES, CookieJar
from crawlctl.web.http.decompress import decompress
from crawlctl.web.http.errors import HeadTooLarge, NotHttp
from crawlctl.web.http.transport.body_reader import BodyReader
from crawlctl.web.http.transport.head_reader import HeadReader

PAGE = "http://h/dir/page"
IDENTITY = Identity()
CODINGS = ("gzip", "deflate", "br", "zstd")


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
        PAGE,
        headers,
        data,
        user_agent="crawlctl",
        assets=True,
        sitemap=sitemap,
        max_links=50,
        edition=max(Edition),
    )
    assert_storable(found.title, found.base, found.canonical, found.media_type)
    for link in found.links:
        assert_storable(*link)


def html(data):
    read(data, [("content-type", "text/html")])
    challenge_vendor(403, [], data)


def javascript(data):
    read(data, [("content-type", "text/javascript")])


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


def read_response(pieces):
    head_reader, reader = HeadReader(), None
    try:
        for piece in pieces:
            if reader is None and (whole := head_reader.feed(piece)):
                head, piece = whole
                reader = BodyReader(head)
            if reader is not None:
                reader.feed(piece)
        if reader is not None and not reader.whole:
            reader.feed_close()
    except (NotHttp, HeadTooLarge):
        return None
    return reader and (head, reader.body, reader.is_broken)


def responses(data):
    response = read_response([data])
    assert response == read_response(data[start : start + 3] for start in range(0, len(data), 3))
    if response:
        head, *_ = response
        assert_storable(head.phrase, head.location, *map("".join, head.headers))
        named = dict(head.headers)
        failure_for(head.status, named.get("retry-after"), named.get("date"))


def compression(data):
    """The first byte chooses one coding or two."""
    choice = sum(data[:1])
    codings = [CODINGS[choice % 4], CODINGS[choice // 4 % 4]][: 1 + (choice >= 128)]
    assert len(decompress(data[1:], codings, 100_000)[0]) <= 100_000


def cookies(data):
    jar, url = CookieJar(), "https://a.example.com/dir/page"
    for cookie in jar.receive(url, exact_text(data).split("\n")):
        assert_storable(*cookie[:4])
    header = header_bytes(jar.header_for(url) or "")
    assert len(header) <= MAX_HEADER_BYTES and b"\r" not in header


def fields(data):
    """The first line is a spec, and the rest a page."""
    spec, _, page = data.decode(errors="replace").replace("\0", "").partition("\n")
    specs = ["all[]=*", "to[]=a@href"]
    with suppress(UsageError):
        check_fields([*specs, spec])
        specs.append(spec)
    for value in extract_fields(specs, page, PAGE).values():
        assert_storable(*(value if isinstance(value, list) else [value]))


def from_standard_input(reader, data):
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))):
        try:
            return reader("-")
        except UsageError as error:
            assert str(error).replace("\n", "").isprintable()
            return ()


def seeds(data):
    for url in from_standard_input(lambda path: list(read_seeds(path)), data):
        assert resolve(url) == url


def config(data):
    assert not any("-" in name for name in from_standard_input(read_config, data))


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
    javascript: [b'import a from "\\x61"; /* b */ /["]/; `${{c: import(`d`)}}`; new Worker("e")'],
    css: [b'@charset "latin1"; @import "a"; /* b */ p { c: url( \\29 d) url(\'e\\\n\') }'],
    headers: [b"text/html;charset=utf8\n0; url='a'\n<b>; rel=canonical\ncrawlctl: none, a: b"],
    sitemaps: [
        b"<?xml encoding='sjis'?><s:urlset><s:url><s:loc>a&amp;&#1;<![CDATA[b]]></s:loc><!-- -->",
        b"<rss><item><guid>http://h/</guid><link href='a'/></item><entry><source>",
        b"# list\nhttp://h/a\r\nhttp://h/b",
        bytes.fromhex("1f8b08000000000002ff0300 0000000000000000"),
    ],
    responses: [
        b"HTTP/1.1 100\n\nHTTP/1.0 302 A\r\nLocation: /\xe9\r\n b\r\nContent-Length: 2\r\n\r\nhi",
        b"HTTP/1.1 200\nTransfer-Encoding: chunked\n\n2;a\r\nhi\r\n0\r\nA: b\r\n\r\n",
        b"HTTP/1.1 429\nRetry-After: Wed, 21 Oct 2026 07:28:00 GMT\nDate: 1 Jan 26 0:0 +0100\n\n",
    ],
    compression: [
        b"\0" + gzip.compress(b"page" * 99, mtime=0) * 2,
        b"\1" + zlib.compress(b"page" * 99),
        b"\2" + brotli.compress(b"page" * 99) + b"\n",
        b"\3" + zstandard.compress(b"page" * 99) * 2,
        b"\x88" + brotli.compress(gzip.compress(b"page" * 99, mtime=0)),
    ],
    cookies: [
        b"a=1; Domain=.example.com; Path=/dir; Expires=Wed, 21-Oct-99 07:28:00 GMT\n"
        b"__Host-b=2; Secure; Path=/; Max-Age=60\nc"
    ],
    fields: [b'f[]=p > a[href^="/"]:not(.b):nth-child(2n+1)@href\n<p><a href=/a>b&#1;<br></a>'],
    seeds: [
        b"\xef\xbb\xbfMy sites\r\n# a\r\nhttps://a.test/ # b\r\n\r\n<b.test:81/c,d>",
        b'name;URL\n"a;\nb";"https://a.test/"\n;;\nc;www.b.test',
        "a\ta.test\n".encode("utf-16"),
    ],
    config: [b"max-pages = 1_0 # a\r\ninclude = [\"/a*\", 'b']\n[t]\nd = {e = 1979-05-27}"],
}
TARGETS = {target.__name__: target for target in SAMPLES}
