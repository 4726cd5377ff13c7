import gzip
import pickle
import subprocess
import sys

import pytest

from crawlctl.reading import body as body_module
from crawlctl.reading import reader as reader_module
from crawlctl.reading.body import Body
from crawlctl.reading.reader import Reader
from crawlctl.rules.errors import AttemptsExhausted, PermanentFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Reason
from tests.support.hostile import MANY_ATTRIBUTES


@pytest.fixture
async def reader():
    reader = Reader()
    yield reader
    await reader.close()


@pytest.fixture
def read_here(monkeypatch):
    """The URLs of the bodies that are read in this process. Those that say so fail there."""
    urls, read_document = [], body_module.read_document

    def noting(url, headers, content, **options):
        urls.append(url)
        if content == b"fail":
            raise ZeroDivisionError
        return read_document(url, headers, content, **options)

    monkeypatch.setattr(body_module, "read_document", noting)
    return urls


def page(content, *, sitemap=False, **options):
    content = content.encode() if isinstance(content, str) else content
    headers = [("content-type", "text/html")]
    return Body("http://h/", headers, content, sitemap, CrawlOptions(**options))


async def test_a_crawl_whose_page_was_slow_has_its_larger_ones_read_in_a_child(
    reader, read_here, monkeypatch
):
    small, medium = page("<p>x"), page("<p>x" * 50_000)
    monkeypatch.setattr(reader_module, "SLOW_SECONDS", -1)
    places = []
    for body, turn in [(medium, 1), (medium, 1), (small, 1), (medium, 2)]:
        read_here.clear()
        assert (await reader.read(body, suspect=False, turn=turn)).document.is_html
        places.append("worker" if read_here else "child")
    assert places == ["worker", "child", "worker", "worker"]


async def test_only_a_small_tree_is_built_in_the_worker(reader, read_here):
    for tags in (300, 301):
        reading = await reader.read(page("<p>x" * tags, extract=["a=p"]), suspect=False)
        assert (reading.fields, len(read_here)) == ({"a": "x"}, 1)


async def test_xpath_never_runs_in_the_worker(reader, read_here):
    reading = await reader.read(page("<p>x", extract=["a=xpath://p"]), suspect=False)
    assert (reading.fields, read_here) == ({"a": "x"}, [])


async def test_a_small_page_on_which_a_selector_is_slow_is_unreadable(reader, monkeypatch, caplog):
    monkeypatch.setattr(reader_module, "DEADLINE_SECONDS", 1)
    body = page("<div>" * 250 + "<br>" * 12_000, extract=[f"all{n}[]=div" for n in range(20)])
    with pytest.raises(AttemptsExhausted, match="Reading it took over 1 s") as caught:
        await reader.read(body, suspect=False)
    assert caught.value.reason is Reason.UNREADABLE and "http://h/" in caplog.records[0].url


async def test_telling_a_shell_has_the_same_limits(reader, monkeypatch):
    assert await reader.is_shell(page("<div id=app></div><script></script>"), "utf-8")
    monkeypatch.setattr(reader_module, "DEADLINE_SECONDS", 1)
    with pytest.raises(AttemptsExhausted, match="took over"):
        await reader.is_shell(page(MANY_ATTRIBUTES), "utf-8")


async def test_a_page_is_blamed_only_if_a_trivial_one_reads(reader, read_here, monkeypatch, caplog):
    with pytest.raises(AttemptsExhausted, match="failed with ZeroDivisionError"):
        await reader.read(page("fail"), suspect=False)
    assert "Traceback" in caplog.text
    monkeypatch.setattr(body_module, "read_document", None)
    with pytest.raises(TypeError):
        await reader.read(page("<p>Good"), suspect=False)


async def test_the_largest_page_and_sitemap_are_within_the_limits(reader):
    html = "<h1>Top</h1>" + f"<p class=a id=b>{'😀 words ' * 15}<a href=/a>link</a></p>" * 48_000
    body = page(html + MANY_ATTRIBUTES[:100_000], extract=["top=h1"])
    assert 9_500_000 < len(body.content) <= 10_000_000
    assert (await reader.read(body, suspect=False)).fields == {"top": "Top"}
    entries = "".join(f"<url><loc>http://h/{n}/{'x' * 1000}</loc></url>" for n in range(50_000))
    zipped = gzip.compress(f"<urlset>{entries}</urlset>".encode(), 1)
    reading = await reader.read(page(zipped, sitemap=True), suspect=False)
    assert len(reading.document.links) == 50_000
    with pytest.raises(PermanentFailure, match="damaged"):
        await reader.read(page(zipped[:10] + b"\xff" * 50, sitemap=True), suspect=False)


def test_a_worker_of_0_2_0_can_still_start_its_child():
    command = [sys.executable, "-P", "-c", "from crawlctl.reading.body import serve; serve()"]
    answer = subprocess.check_output(command, input=pickle.dumps(page("<title>Old</title>")))
    assert int.from_bytes(answer[:8]) == len(answer) - 8
    assert pickle.loads(answer[8:]).document.title == "Old"
