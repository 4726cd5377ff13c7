import gzip
import hashlib
import itertools
import json
import zlib

import brotli
import zstandard

from tests.support.site import Reply, html


def typed(body, content_type):
    return Reply(body=body, headers={"Content-Type": content_type})


def crawl_replies(stack, site, replies, **options):
    return stack.crawl(*(site.route(path, reply) for path, reply in replies.items()), **options)


def stored_body(stack, page):
    rows = stack.sql("SELECT zstd FROM body WHERE sha256 = decode(%s, 'hex')", [page.sha256])
    return zstandard.decompress(rows[0].zstd) if rows else None


def test_text_is_decoded_as_a_browser_decodes_it(stack, site):
    title = "<title>中文</title>"
    replies = {
        "/bom": typed(title.encode("utf-8-sig"), "text/html; charset=iso-8859-1"),
        "/utf-16": typed(title.encode("utf-16"), "text/html"),
        "/utf8": typed(title.encode(), "text/html; charset=utf8"),
        "/quoted": typed(title.encode(), 'text/html; charset="UTF-8"'),
        "/gb2312": typed(title.encode("gbk"), "text/html; charset=gb2312"),
        "/unknown": typed(
            f"<meta charset=big5>{title}".encode("big5"), "text/html;charset=nonsense"
        ),
        "/undeclared": typed(title.encode(), "text/html"),
    }
    run = crawl_replies(stack, site, replies)
    assert {path: run[path].title for path in replies} == dict.fromkeys(replies, "中文")


def test_html_is_parsed_under_any_of_its_labels_and_other_types_are_only_stored(stack, site):
    pdf = b'%PDF-1.4 <a href="/pdf/x">'
    replies = {
        "/upper": typed(html(["/upper/x"]), "TEXT/HTML"),
        "/xhtml": typed(html(["/xhtml/x"]), "application/xhtml+xml"),
        "/none": typed(html(["/none/x"]), None),
        "/pdf": typed(pdf, "application/pdf"),
        "/png": typed(b'\x89PNG\r\n\x1a\n<a href="/png/x">', "image/png"),
        "/empty": Reply(),
        "/204": Reply(204, headers={"Content-Length": None, "Content-Type": None}),
    }
    run = crawl_replies(stack, site, replies)
    assert set(site.targets()) == {*replies, "/upper/x", "/xhtml/x", "/none/x"}
    assert {run[path].outcome for path in replies} == {"fetched"}
    assert stored_body(stack, run["/pdf"]) == pdf


def test_content_codings_are_decoded_before_a_body_is_measured(stack, site):
    body = html(title="packed").encode()
    codings = {
        "gzip": gzip.compress(body),
        "x-gzip": gzip.compress(body),
        "deflate": zlib.compress(body),
        "Deflate": zlib.compress(body, wbits=-15),
        "br": brotli.compress(body),
        "zstd": zstandard.compress(body),
        "gzip, br": brotli.compress(gzip.compress(body)),
    }
    replies = {
        f"/{number}": Reply(body=packed, headers={"Content-Encoding": coding})
        for number, (coding, packed) in enumerate(codings.items())
    }
    pages = crawl_replies(stack, site, replies).pages.values()
    assert {(page.title, page.bytes, page.sha256) for page in pages} == {
        ("packed", len(body), hashlib.sha256(body).hexdigest())
    }


def test_a_body_that_is_cut_short_is_retried_and_never_stored(stack, site):
    whole = html(["/behind"], "whole")
    chunk = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n13\r\n<a href=/from-part>\r\n"
    site.route("/length", Reply(body=whole, cut=40), Reply(body=whole))
    site.route("/chunks", Reply(raw=chunk))
    run = stack.crawl(site.url("/length"), site.url("/chunks"), max_attempts=2)
    assert sorted(site.targets()) == ["/behind", "/chunks", "/chunks", "/length", "/length"]
    assert stored_body(stack, run["/length"]) == whole.encode()
    cut = run["/chunks"]
    assert (cut.reason, cut.dead_letter, cut.sha256) == ("incomplete_body", True, None)


def test_what_is_too_large_or_too_slow_is_refused_with_its_reason(stack, site):
    packer = zstandard.ZstdCompressor().compressobj()
    bomb = b"".join(packer.compress(bytes(10**6)) for _ in range(1000)) + packer.flush()
    replies = {
        "/bomb": Reply(body=bomb, headers={"Content-Encoding": "zstd"}),
        "/endless": Reply(body=itertools.repeat(b"x" * 10_000)),
        "/one-over": Reply(body=b"x" * 50_001),
        "/just-fits": Reply(body=b"x" * 50_000),
        "/headers": Reply(headers={"X-Padding": "x" * 300_000}),
        "/drip": Reply(body=itertools.repeat(b"x"), drip=0.2),
        "/corrupt": Reply(body=b"\x1f\x8b\x08 not gzip" * 9, headers={"Content-Encoding": "gzip"}),
    }
    run = crawl_replies(stack, site, replies, max_page_size=50_000, timeout=4, max_attempts=1)
    assert {path: run[path].reason for path in replies} == {
        **dict.fromkeys(["/bomb", "/endless", "/one-over"], "body_too_large"),
        "/just-fits": None,
        "/headers": "headers_too_large",
        "/drip": "timeout",
        "/corrupt": "bad_encoding",
    }


def test_control_characters_are_stored_and_exported_but_never_reach_the_terminal(stack, site):
    nasty = b"a\x1b[2J\x00\xff\xed\xa0\x80\xc2\x9bz"
    head = b"HTTP/1.1 200 \x1b[2J\xff\r\nContent-Type: text/html; charset=utf-8; x=\x1b\xff\r\n"
    body = b"<title>%s</title><a href='/type' rel='%s'>%s</a>" % (nasty, nasty, nasty)
    site.route("/", Reply(raw=head + b"X-Odd: \x1b\xff\x01\r\nSet-Cookie: a=\xff\r\n\r\n" + body))
    site.route("/type", typed(b"x", b"text/\x1b[2J\xff"))
    run = stack.crawl(site.url("/"))
    assert run.outcomes() == {"/": "fetched", "/type": "fetched"}
    exported = stack.run("export", run.name).stdout
    title = json.loads(exported.splitlines()[0])["title"]
    assert (title[0], title[-1]) == ("a", "z")
    assert not set(exported + stack.run("why", run.name, site.url("/")).stdout) & set("\x1b\x9b\0")


def test_a_bot_challenge_is_not_stored_as_the_page(stack, site):
    markup = "<title>Just a moment</title><script>window._cf_chl_opt={}</script><a href=/x></a>"
    replies = {f"/{status}": Reply(status, markup) for status in (200, 403)}
    replies["/header"] = Reply(403, headers={"cf-mitigated": "challenge"})
    pages = crawl_replies(stack, site, replies).pages.values()
    assert sorted(site.targets()) == sorted(replies)
    assert {(p.reason, p.title, p.sha256) for p in pages} == {("bot_challenge", None, None)}
