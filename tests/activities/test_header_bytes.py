"""What a site wants back, it gets as the bytes that it sent, whether or not they are UTF-8."""

from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.rules.header_text import exact_text, header_bytes, readable, readable_text
from tests.support.changing import recrawl
from tests.support.crawling import Run, until
from tests.support.site import Reply, html

WORDS = {"/latin": b"M\xfcnchen", "/utf8": "München".encode(), "/private": "\uf7fc".encode()}


def sent(hit, name):
    return hit.header(name).encode("latin-1")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary() | st.sampled_from(list(WORDS.values()))).map(b"".join))
def test_any_bytes_come_back_from_text_that_can_be_stored(raw):
    stored = exact_text(raw).encode().decode()
    assert header_bytes(stored) == raw
    assert readable(stored) == readable_text(raw)


def test_a_cookie_keeps_its_bytes_through_the_database(stack, site):
    pairs = [word + b"=" + word for word in WORDS.values()]
    cookies = [("Set-Cookie", pair + b"; Path=/K\xf6ln") for pair in pairs]
    site.page("/", ["/K%F6ln"], headers=cookies)
    site.route("/K%F6ln", Reply(500), Reply(body=html()))
    crawl = stack.crawl(site.url("/"), max_attempts=1).crawl
    crawl.retry()  # a new batch, which has only what was stored
    until(lambda: site.count("/K%F6ln") == 2)
    assert Run(crawl)["/K%F6ln"].outcome == "fetched"
    for hit in site.hits("/K%F6ln"):
        assert sorted(sent(hit, "cookie").split(b"; ")) == sorted(pairs)


def test_validators_keep_their_bytes_in_recrawls_and_in_a_warc(stack, site, tmp_path):
    for path, word in WORDS.items():
        page = Reply(body=html(), headers={"ETag": b'"%s"' % word, "Last-Modified": word})
        site.route(path, page, Reply(304, headers={"Content-Length": None}))
    run = recrawl(stack, recrawl(stack, stack.crawl(*map(site.url, WORDS))))
    stack.run("export", run.name, "-o", warc := tmp_path / "site.warc")
    for path, word in WORDS.items():
        asked = [
            (sent(h, "if-none-match"), sent(h, "if-modified-since")) for h in site.hits(path)[1:]
        ]
        assert asked == [(b'"%s"' % word, word)] * 2
        assert b'\r\netag: "%s"\r\n' % word in warc.read_bytes()


def test_a_spider_reads_such_a_header_as_latin_1(stack, site, tmp_path):
    (spider := tmp_path / "s.py").write_text("def parse(page):\n    yield dict(page.headers)\n")
    run = stack.crawl(site.page("/", headers={"ETag": WORDS["/latin"]}), spider=str(spider))
    assert '"etag":"München"' in stack.run("export", run.name, "--items").stdout.replace(" ", "")
