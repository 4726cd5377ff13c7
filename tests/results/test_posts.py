"""A POST is not the page at its URL, and a spider's failure is not the site's."""

import json
from types import SimpleNamespace

import pytest
from lxml import etree
from warcio.archiveiterator import ArchiveIterator

from tests.support.changing import changes
from tests.support.exporting import rows_of, write
from tests.support.site import Reply, Site

SPIDER = """
from crawlctl import Follow

def parse(page):
    for query in page.css("li::text").getall():
        yield Follow("/search", method="POST", form={"q": query}, callback=results)
    yield Follow("/form", method="POST", json={"é": 1}, callback=results)
    yield Follow("/search", callback=results)
    yield Follow("/raises", callback=raises)

def results(page):
    yield {"text": page.css("p::text").get()}

def raises(page):
    raise ValueError("mend me")
"""


@pytest.fixture(scope="module")
def crawled(shared_stack, tmp_path_factory):
    (spider := tmp_path_factory.mktemp("spider") / "search.py").write_text(SPIDER)

    def search(hit):
        if hit.body == b"q=lost":
            return Reply(404)
        version = hit.header("x-version") if hit.body == b"q=b" else ""
        return Reply(body=f"<title>Search</title><p>{hit.method} {hit.body.decode()}{version}")

    def home(hit):
        queries = ["a", "b", "lost", f"only{hit.header('x-version')}"]
        return Reply(body="<title>Home</title>" + "".join(f"<li>{q}</li>" for q in queries))

    with Site() as site:
        site.route("/", home)
        site.route("/search", search)
        site.route("/form", Reply(body="<p>Sent"))
        site.route("/raises", Reply(body="<title>Fine</title><p>Still here"))
        old, new = (
            shared_stack.start(site.url(), spider=spider, header=[f"X-Version: {version}"])
            for version in (1, 2)
        )
        old.wait(), new.wait()
    shared_stack.tidy()
    return SimpleNamespace(old=old, new=new, name=old.name, url=site.url)


@pytest.mark.parametrize("file", ["pages.jsonl", "pages.csv", "pages.parquet"])
def test_a_row_has_the_body_that_was_sent(stack, crawled, tmp_path, file):
    write(stack, crawled.name, tmp_path / file)
    posts = [row["post"] for row in rows_of(tmp_path / file) if row["url"].endswith("/search")]
    assert sorted(post or "" for post in posts) == ["", "q=a", "q=b", "q=lost", "q=only1"]


def test_a_warc_has_the_request_as_it_was_sent(stack, crawled, tmp_path):
    write(stack, crawled.name, path := tmp_path / "all.warc")
    sent = {}
    with open(path, "rb") as file:
        for record in ArchiveIterator(file, check_digests="raise"):
            if record.rec_type == "request":
                head, body = record.http_headers, record.raw_stream.read()
                assert int(head.get_header("Content-Length", 0)) == len(body)
                sent[head.protocol, head.statusline.split()[0], body] = head["Content-Type"]
    assert len(sent) == 8 and sent["GET", "/search", b""] is sent["GET", "/raises", b""] is None
    assert sent["POST", "/search", b"q=a"] == "application/x-www-form-urlencoded"
    (body,) = [body for _, target, body in sent if target == "/form"]
    assert json.loads(body) == {"é": 1}


def test_a_sitemap_lists_what_a_get_finds(stack, crawled, tmp_path):
    write(stack, crawled.name, path := tmp_path / "sitemap.xml")
    listed = [element.text for element in etree.parse(path).iter("{*}loc")]
    assert sorted(listed) == [crawled.url(target) for target in ("/", "/raises", "/search")]


def test_each_post_has_a_file_of_its_own(stack, crawled, tmp_path):
    write(stack, crawled.name, tmp_path / "pages", "markdown")
    texts = [path.read_text() for path in tmp_path.rglob("search-*.md")]
    assert len(texts) == 4 and sum("\npost: " in text for text in texts) == 3
    assert any('post: "q=a"\n---\n\nPOST q=a' in text for text in texts)


def test_a_diff_pairs_posts_by_their_bodies(stack, crawled):
    done = stack.run("diff", crawled.old.name, crawled.new.name, "--json")
    found = {(d["url"], d["post"]): d["change"] for d in map(json.loads, done.stdout.splitlines())}
    search = crawled.url("/search")
    assert found == {
        (crawled.url(), None): "changed",
        (search, "q=b"): "changed",
        (search, "q=only2"): "added",
        (search, "q=only1"): "removed",
    }
    assert changes(stack, crawled.old, crawled.old) == {}


def test_a_report_blames_the_site_only_for_what_is_its_fault(stack, crawled, tmp_path):
    stack.run("report", crawled.name, "-o", path := tmp_path / "report.html")
    text = path.read_text()
    assert "404 Not Found, to a POST" in text
    assert "/form" not in text  # it has no title, but no search engine sees it


def test_show_prefers_the_get_and_says_when_it_shows_a_post(stack, crawled):
    assert stack.run("show", crawled.name, "/search").stdout.strip() == "GET"
    done = stack.run("show", crawled.name, "/form", "--json")
    assert json.loads(json.loads(done.stdout)["post"]) == {"é": 1}
    assert "the answer to a POST" in done.stderr


def test_show_prints_a_page_on_which_the_spider_failed(stack, crawled):
    shown = stack.json("show", crawled.name, "/raises")
    assert (shown["reason"], shown["content"].strip()) == ("spider_error", "Still here")
