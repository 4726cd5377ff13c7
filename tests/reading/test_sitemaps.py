import gzip
import tracemalloc

import pytest

from crawlctl.reading import sitemaps
from crawlctl.reading.document import LinkKind, read_document
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason

SLOPPY = """

<?xml version="1.0"?><!-- <feed> --><urlset xmlns="wrong">
<url><loc> http://h/?a=1&copy=2&amp;b </loc>
<image:image><image:loc>no</image:loc></image:image></url>
<!-- <url><loc>no</loc></url> -->
<url><image xmlns="other"><loc>no</loc></image><loc><![CDATA[http://h/é?a&amp;]]></loc></url>
<url><loc/></url><url><loc>/relative</loc>"""
SLOPPY_URLS = ["http://h/?a=1&copy=2&b", "http://h/é?a&amp;", "/relative"]


def read(body, content_type="application/xml", sitemap=True):
    headers = [("content-type", content_type)]
    return read_document(
        "http://h/map", headers, body, user_agent="a", assets=False, sitemap=sitemap, max_links=1
    )


def hrefs(body, **options):
    return [link.href for link in read(body, **options).links]


@pytest.mark.parametrize(
    "body",
    [
        SLOPPY.encode(),
        SLOPPY.encode("utf-16"),
        SLOPPY.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
        gzip.compress(SLOPPY.encode()) + b"\n",
        gzip.compress(SLOPPY[:9].encode()) + gzip.compress(SLOPPY[9:].encode()),
    ],
    ids=["utf-8", "utf-16", "latin-1", "gzip", "gzip in two parts"],
)
def test_a_sloppy_sitemap_gives_its_urls(body):
    assert hrefs(body) == SLOPPY_URLS


def test_it_does_not_matter_where_chunks_end(monkeypatch):
    listed = [f"http://h/{number}" for number in range(50)]
    for size in range(60, len(SLOPPY)):
        monkeypatch.setattr(sitemaps, "CHUNK_BYTES", size)
        assert hrefs(SLOPPY.encode()) == SLOPPY_URLS, size
        assert hrefs("\r\n".join(listed).encode()) == listed, size


@pytest.mark.parametrize(
    "fault",
    [
        "<note>1 < 2 <3</note>",
        "</p></p></p></urlset>",
        "<note a=b c>\x01&#1;]]></note>",
        '<note a="open>',
        "<!-- a -- b -->",
        "<br /><b>Warning</b>: <?php echo",
        "<!DOCTYPE html><meta charset=utf-16><title><script><plaintext>",
        "</urlset><?xml version='1.0'?><urlset>",
        "<image/>",
        pytest.param("<url>" * 5000, id="deep"),
    ],
)
def test_a_fault_costs_no_url_after_it(fault):
    entry = "<url><loc>http://h/é?a&amp;b&copy=&#49;</loc></url>"
    assert hrefs(f"<urlset>{entry}{fault}{entry}".encode()) == ["http://h/é?a&b&copy=1"] * 2


def test_the_roots_prefix_is_not_an_extensions():
    body = b"<S:urlset><S:url><news:loc>no</news:loc><S:loc>a</S:loc><loc>b</loc>"
    assert hrefs(body) == ["a", "b"]


def test_content_decides_what_is_a_sitemap():
    assert hrefs(SLOPPY.encode(), content_type="text/html") == SLOPPY_URLS
    assert hrefs(SLOPPY.encode(), sitemap=False) == []
    assert hrefs(b"<html><a href=a><urlset>", content_type="text/html") == ["a"]
    assert not read(b"Notes\nhttp://h/", "text/plain").is_sitemap
    assert not read(gzip.compress(b"\0archive")).is_sitemap


def test_an_index_lists_sitemaps():
    document = read(b"<sitemapindex><sitemap><loc>http://h/a</loc></sitemap></sitemapindex>")
    assert [(link.href, link.kind) for link in document.links] == [("http://h/a", LinkKind.SITEMAP)]


def test_a_feed_gives_its_entries_only():
    atom = b"""<feed><link href="no"/><entry><source><link href="no"/></source>
        <link rel="enclosure" href="no"/><link href="a?b&amp;c"/></entry></feed>"""
    rdf = b"<rdf:RDF><channel><link>no</link></channel><item><link>a</link></item></rdf:RDF>"
    assert (hrefs(atom), hrefs(rdf)) == (["a?b&c"], ["a"])


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    (tmp_path / "file").write_text("content")
    body = f"""<!DOCTYPE urlset [<!ENTITY a "aaaa"><!ENTITY b SYSTEM "file://{tmp_path}/file">]>
        <urlset><url><loc>http://h/&a;&b;</loc></url></urlset>"""
    assert hrefs(body.encode()) == ["http://h/&a;&b;"]


@pytest.mark.parametrize(("count", "truncated"), [(50_000, False), (50_001, True)])
def test_the_protocols_number_of_urls_is_read(count, truncated):
    document = read(b"<urlset>" + b"<url><loc>http://h/</loc></url>" * count)
    assert (len(document.links), document.truncated) == (50_000, truncated)


@pytest.mark.parametrize("start", [b"<urlset>", b"<urlset><loc>", b"<urlset><!--", b"http://h/"])
def test_a_gzip_bomb_is_refused_in_bounded_memory(start):
    body = gzip.compress(start) + gzip.compress(b" " * 2**20) * 1000
    tracemalloc.start()
    try:
        with pytest.raises(PermanentFailure) as error:
            read(body)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert error.value.reason is Reason.BODY_TOO_LARGE
    assert peak < 30 * 2**20


def test_endless_tags_are_refused(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_SITEMAP_TAGS", 10)
    with pytest.raises(PermanentFailure, match="more than 10 tags"):
        read(b"<urlset>" + b"<url>" * 11)


def test_damaged_gzip_is_a_permanent_failure():
    with pytest.raises(PermanentFailure) as error:
        read(gzip.compress(SLOPPY.encode())[:-20])
    assert error.value.reason is Reason.BAD_ENCODING
