import csv
import gzip
import io
import json
import os
import signal
import threading
from types import SimpleNamespace

import pyarrow.parquet
import pytest
from lxml import etree
from warcio.archiveiterator import ArchiveIterator

from crawlctl.results.datasets.file_names import file_name
from crawlctl.results.export import export
from crawlctl.results.export_request import ExportRequest, format_of
from crawlctl.results.formats import sitemap
from crawlctl.results.formats.csv import cell
from crawlctl.results.pages import EXPORTED, chosen_outcomes
from crawlctl.rules.errors import UsageError
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls
from tests.support.crawling import Run, until
from tests.support.site import Reply, Site, redirect

HOME = """<title>=1+1</title><link rel=stylesheet href=/s.css><nav><a href=/old rel=next>Old</a>
<a href=/gone>Gone</a> <a href=/hidden>@me</a> <a href=/copy>Copy</a>
<a href=http://127.0.0.2:1/>Away</a></nav><main><h1>Home</h1><p class=tag>a<p class=tag>b</main>"""
CAFE = '<title>Café "x": y</title><base href=/b/><h1>Café</h1><a href=../>Up</a>'.encode("latin-1")
PNG = b"\x89PNG\r\n\x1a\n\0\xff"


@pytest.fixture(scope="module")
def shop(shared_stack):
    """A finished crawl whose site is gone, so no export can make a request."""
    with Site() as site:
        site.route("/", Reply(body=HOME, headers={"Set-Cookie": "id=sesame"}))
        site.route("/old", redirect("/caf%C3%A9?a=1&b=2", 301))
        headers = {
            "Content-Type": "text/html; charset=latin-1",
            "Content-Encoding": "gzip",
            "Last-Modified": "Wed, 21 Oct 2015 07:28:00 GMT",
        }
        site.route("/caf%C3%A9?a=1&b=2", Reply(body=[gzip.compress(CAFE)], headers=headers))
        site.route("/hidden", Reply(body="<meta name=robots content=noindex>Hidden"))
        site.route("/copy", Reply(body="<link rel=canonical href=/>Copy"))
        site.route("/s.css", Reply(body="a{b:url(i.png)}", headers={"Content-Type": "text/css"}))
        site.route("/i.png", Reply(body=PNG, headers={"Content-Type": "image/png"}))
        run = shared_stack.crawl(
            site.url(), assets=True, extract=["h=h1"], header=["X-Token: sesame"]
        )
    shared_stack.tidy()
    return SimpleNamespace(name=run.name, url=site.url, cafe=site.url("/caf%C3%A9?a=1&b=2"))


@pytest.fixture
async def database(stack):
    database = Database(stack.info.database_url)
    yield database
    await database.close()


@pytest.fixture
def write(database, tmp_path):
    """Exports in this process, and returns the path."""

    async def write(name, file, format=None, on_progress=lambda *_: None, **options):
        path = tmp_path / file
        request = ExportRequest(format or format_of(path), path, chosen_outcomes(None), **options)
        crawl = await crawls.by_name(database, name)
        await export(
            database, crawl, request, changed_since=None, on_progress=on_progress, on_message=print
        )
        return path

    return write


def by_url(text):
    return {row["url"]: row for row in map(json.loads, text.splitlines())}


def test_the_default_is_json_lines_of_all_but_the_skipped(stack, shop):
    done = stack.run("export", shop.name)
    rows = by_url(done.stdout)
    assert len(rows) == 8 and done.stderr == ""
    assert tuple(rows[shop.url()]) == EXPORTED
    assert rows[shop.cafe]["fields"] == {"h": "Café"}
    chosen = stack.run("export", shop.name, "--outcome", "skipped", "-o", "/dev/stdout")
    assert list(by_url(chosen.stdout)) == ["http://127.0.0.2:1/"]


def test_content_and_fields_come_from_the_stored_bodies(stack, shop, tmp_path):
    path = tmp_path / "rows.jsonl.gz"
    fields = ["--extract", "tags[]=.tag", "--extract", "first=a@href"]
    done = stack.run("export", shop.name, "-o", path, "--content", "text", *fields)
    assert done.stderr.endswith(f"Wrote 8 rows to {path}.\n")
    rows = by_url(gzip.decompress(path.read_bytes()))
    assert rows[shop.url()]["content"] == "Home\n\na\n\nb"
    assert rows[shop.url()]["fields"] == {
        "h": "Home",
        "tags": ["a", "b"],
        "first": shop.url("/old"),
    }
    assert rows[shop.cafe]["fields"] == {"h": "Café", "tags": [], "first": shop.url()}
    assert rows[shop.url("/s.css")]["content"] is rows[shop.url("/gone")]["content"] is None


async def test_csv_opens_in_a_spreadsheet(write, shop):
    data = (await write(shop.name, "a.CSV", extract=["tags[]=.tag"])).read_bytes()
    assert data.startswith(b"\xef\xbb\xbfurl,")
    home, *others = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert (home["title"], home["fields.h"], home["fields.tags"]) == ("'=1+1", "Home", '["a","b"]')
    assert (home["status"], home["noindex"], home["reason"]) == ("200", "false", "")
    assert 'Café "x": y' in [row["title"] for row in others]


@pytest.mark.parametrize("text", ["=1", "+1", "-1+1", "@a", " =1", "\t1", "\n=1", "\r=1", "＝1"])
def test_no_cell_is_a_formula(text):
    assert cell(text).startswith("'")


def test_a_negative_number_stays_one_and_a_long_cell_is_cut():
    assert cell("-1.5") == "-1.5"
    assert (len(cell("a" * 40_000)), len(cell("😀" * 20_000))) == (32_767, 16_383)


@pytest.mark.parametrize("options", [{}, {"content": "markdown", "extract": ["h[]=h1"]}])
async def test_parquet_holds_the_same_as_json_lines(write, shop, options):
    expected = by_url((await write(shop.name, "a.jsonl", **options)).read_text())
    rows = pyarrow.parquet.read_table(await write(shop.name, "a.parquet", **options)).to_pylist()
    for row in rows:
        row["fields"] = row["fields"] or {}
        row["fetched_at"] = row["fetched_at"].isoformat().replace("+00:00", "Z")
    assert rows == list(expected.values())


async def test_links_have_their_text_and_rel(write, shop):
    path = await write(shop.name, "links.csv", "links")
    assert path.read_text("utf-8-sig").splitlines()[:5] == [
        "source,target,anchor_text,rel",
        f"{shop.url()},{shop.url('/s.css')},,",
        f"{shop.url()},{shop.url('/old')},Old,next",
        f"{shop.url()},{shop.url('/gone')},Gone,",
        f"{shop.url()},{shop.url('/hidden')},'@me,",
    ]
    lines = (await write(shop.name, "links.jsonl", "links")).read_text().splitlines()
    assert len(lines) == 9  # a canonical URL is one, and the redirect is none
    away = {"source": shop.url(), "target": "http://127.0.0.2:1/", "anchor_text": "Away", "rel": ""}
    assert away in map(json.loads, lines)


def locations(path):
    return [element.text for element in etree.parse(path).iter("{*}loc")]


async def test_a_sitemap_lists_only_indexable_pages(write, shop):
    path = await write(shop.name, "sitemap.xml")
    assert locations(path) == [shop.url(), shop.cafe]
    assert "<lastmod>2015-10-21T07:28:00+00:00</lastmod>" in path.read_text()


@pytest.mark.parametrize("limit", [("MAX_URLS", 1), ("MAX_BYTES", 130)])
async def test_a_full_sitemap_is_split_under_an_index(write, shop, monkeypatch, tmp_path, limit):
    monkeypatch.setattr(sitemap, *limit)
    index = await write(shop.name, "map.xml")
    assert etree.parse(index).getroot().tag.endswith("}sitemapindex")
    assert locations(index) == [shop.url("/map-1.xml"), shop.url("/map-2.xml")]
    assert [locations(tmp_path / f"map-{n}.xml") for n in (1, 2)] == [[shop.url()], [shop.cafe]]
    with pytest.raises(UsageError, match="name a file with -o"):
        await write(shop.name, os.devnull, "sitemap")


async def test_markdown_is_a_file_for_each_page(write, shop):
    path = await write(shop.name, "new/pages", "markdown")
    assert len(list(path.rglob("*.md"))) == 4
    assert (path / file_name(shop.cafe)).read_text() == (
        f'---\nurl: "{shop.cafe}"\ntitle: "Café \\"x\\": y"\nfields: {{"h":"Café"}}\n---\n\n'
        f"# Café\n\n[Up]({shop.url()})\n"
    )


def test_file_names_are_safe_and_never_collide(tmp_path):
    targets = ["", "index", "index.html", "a", "A", "a/", "a//", "a?b", "a-b", "%2e%2e%2f%2e%2e/x"]
    targets += ["con/nul", "%00%0a", "-rf", ".git/x", "%C3%A9" * 999, "d/" * 999, "a%5C..%5Cb"]
    targets += [f"{file_name('http://h/a').name}/b"]
    urls = [f"http://h/{target}" for target in targets] + ["https://h/", "http://[::1]:8/"]
    for url in [*urls, "http://../x"]:
        name = file_name(url)
        assert not any(part[0] in "./-" or part == "con" or "\\" in part for part in name.parts)
        path = tmp_path / str(name).lower()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)


@pytest.mark.parametrize("file", ["a.warc", "a.warc.gz"])
async def test_a_warc_agrees_with_itself_and_holds_no_secret(write, shop, file):
    path = await write(shop.name, file)
    found = {}
    with path.open("rb") as stream:
        for record in ArchiveIterator(stream, check_digests=True):
            body = record.raw_stream.read()
            assert record.digest_checker.passed and record.rec_headers.protocol == "WARC/1.1"
            assert "sesame" not in str(record.http_headers)
            url = record.rec_headers["WARC-Target-URI"]
            found[record.rec_type, url] = record.rec_headers, record.http_headers, body
    assert len(found) == 1 + 2 * 8
    for (kind, url), (warc, http, body) in found.items():
        if kind == "response":
            assert http["Content-Length"] == str(len(body))
            assert http["Content-Encoding"] is http["Transfer-Encoding"] is None
            assert found["request", url][0]["WARC-Concurrent-To"] == warc["WARC-Record-ID"]
    assert found["response", shop.cafe][2] == CAFE
    assert found["response", shop.url("/i.png")][2] == PNG
    moved = found["response", shop.url("/old")][1]
    assert (moved.get_statuscode(), moved["Location"]) == ("301", "/caf%C3%A9?a=1&b=2")
    assert found["response", shop.url("/gone")][2] == b"Not found"


def test_show_prints_one_page(stack, shop, tmp_path):
    assert stack.run("show", shop.name, "/old").stdout == f"# Café\n\n[Up]({shop.url()})\n"
    assert stack.run("show", shop.name, "/", "--raw").stdout == HOME
    row = stack.json("show", shop.name, "/", "--content", "text")
    assert (row["url"], row["content"]) == (shop.url(), "Home\n\na\n\nb")
    assert "--raw" in stack.run("show", shop.name, "/i.png", status=2).stderr
    assert "no stored content" in stack.run("show", shop.name, "/gone", status=2).stderr


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("a.xlsx", {}, "give --format"),
        ("a", {"format": "yaml"}, "is not a format"),
        ("a.csv", {"content": "text"}, "--content has no place in csv"),
        ("a.jsonl", {"extract": ["a=p["]}, "bad CSS selector"),
        ("a.parquet.gz", {}, "compressed already"),
        (".", {"format": "csv"}, "is a folder"),
        ("/dev/stdout", {"format": "markdown"}, "name a folder"),
    ],
)
async def test_a_wrong_request_writes_nothing(write, shop, tmp_path, file, options, message):
    with pytest.raises(UsageError, match=message):
        await write(shop.name, file, **options)
    assert os.listdir(tmp_path) == []


async def test_a_crawl_that_kept_no_content_says_so(stack, site, write):
    name = stack.crawl(site.page("/", ["/a"]), keep="status").name
    for file, options in [
        ("a.warc", {}),
        ("a", {"format": "markdown"}),
        ("a.jsonl", {"content": "text"}),
        ("a.csv", {"extract": ["a=a"]}),
    ]:
        with pytest.raises(UsageError, match="kept no content, since it ran with --keep status"):
            await write(name, file, **options)
    assert "kept no content" in stack.run("show", name, "/", status=2).stderr
    assert f"{site.url()},{site.url('/a')},," in (await write(name, "l", "links")).read_text()
    assert pyarrow.parquet.read_table(await write(name, "a.parquet")).num_rows == 2


async def test_a_running_crawl_is_exported_as_it_was_at_the_start(stack, site, write):
    release = threading.Event()
    site.page("/", ["/slow"])
    site.page("/slow", ["/later"], wait=release)
    crawl = stack.start(site.url())
    until(lambda: list(crawl.pages()))

    def finish_the_crawl(passed, total):
        assert total == 2
        release.set()
        assert len(Run(crawl).pages) == 3

    rows = by_url((await write(crawl.name, "a.jsonl", on_progress=finish_the_crawl)).read_text())
    assert [row["outcome"] for row in rows.values()] == ["fetched", "pending"]


def test_only_what_changed_is_exported(stack, site):
    site.page("/", ["/a", "/b"])
    site.route("/a", Reply(body="<p>Old"), Reply(body="<p>New"))
    site.route("/b", Reply(body="<p>Same"), Reply(body="<p class=x>Same"))
    old, new = stack.crawl(site.url()), stack.crawl(site.url())
    command = "export", new.name, "--changed-since", old.name
    assert set(by_url(stack.run(*command).stdout)) == {site.url("/a")}
    assert set(by_url(stack.run(*command, "--markup").stdout)) == {site.url("/a"), site.url("/b")}


def test_a_reader_that_leaves_early_hears_no_complaint(stack, site):
    site.route("/", Reply(body="<p>word" * 50_000))
    process = stack.spawn("export", stack.crawl(site.url()).name, "--content", "html")
    assert process.stdout.read(7) == '{"url":'
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, "")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_export_that_is_stopped_leaves_no_file(stack, site, tmp_path, stop):
    site.page("/", [f"/{number}" for number in range(20)])
    site.fallback(Reply(body="<p>word" * 50_000))
    name = stack.crawl(site.url(), ignore_robots=True).name
    process = stack.spawn("export", name, "--content", "markdown", "-o", tmp_path / "a.jsonl")
    until(lambda: os.listdir(tmp_path))
    process.send_signal(stop)
    assert process.wait() == 128 + stop
    assert "Traceback" not in process.stderr.read()
    assert os.listdir(tmp_path) == []
