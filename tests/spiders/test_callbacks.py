"""What a callback is given and may yield, tried in a real child process."""

import json
from textwrap import dedent

import pytest

from crawlctl import CrawlOptions
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.spiders import jobs
from crawlctl.reading.spiders.stored import StoredPage, replay_job
from crawlctl.rules.requests import Spider
from tests.support.documents import PICTURE, at, docx, paragraph, pdf

IMPORTS = "import dataclasses, datetime, decimal, pydantic, time; from crawlctl import Follow\n"
# One spider, and so one child, runs whatever body of a function the test hands it.
RUNNER = Spider(
    "s.py", IMPORTS + "def parse(page): exec(page.data['code'], globals()); return f(page)"
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def pool():
    yield (pool := Pool(1))
    pool.end_idle()


@pytest.fixture
def run(pool):
    async def run(code, body=b"<p>Text", content_type="text/html", **options):
        source = "def f(page):\n" + "".join(f" {line}\n" for line in dedent(code).split("\n"))
        request = {"data": json.dumps({"code": source})}
        headers = [("content-type", content_type), ("x-note", "é")]
        page = StoredPage("http://h.test/a/b", 200, headers, body, False, 2, request)
        return (await pool.run(replay_job(RUNNER, page, CrawlOptions(**options)))).scraped

    return run


def items(scraped):
    assert scraped.failure is None, scraped.failure.traceback
    return json.loads(scraped.items.json or "[]")


async def test_a_document(run):
    code = """yield dict(
        text=page.text, markdown=page.markdown, title=page.metadata["title"],
        why=page.unreadable, h1=page.css("[data-page='1'] h1::text").get(), size=len(page.body),
    )"""
    drawn = at(72, 100, "Setup", size=20) + at(72, 200, "Plug it in first.")
    body = pdf(drawn, info="/Title(Manual)")
    [item] = items(await run(code, body, "text/html"))
    assert item.pop("markdown").endswith("# Setup\n\nPlug it in first.")
    assert item.pop("text").endswith("\nSetup\n\nPlug it in first.")
    assert item == {"title": "Manual", "why": None, "h1": "Setup", "size": len(body)}
    [item] = items(await run(code, docx(paragraph("Hello")), "application/octet-stream"))
    assert item["text"] == item["markdown"] == "Hello"
    [item] = items(await run(code, pdf(PICTURE, info="/Title(Scan)"), "application/pdf"))
    assert [item[name] for name in ("text", "markdown", "title", "why")] == [
        "",
        "",
        "Scan",
        "scanned",
    ]
    [item] = items(await run(code, rb"{\rtf1 Hi}", "application/rtf"))
    assert (item["text"], item["why"]) == (r"{\rtf1 Hi}", "unsupported")


async def test_the_page(run):
    body = """<html lang=fr><meta charset=latin1><base href=/base/><title>Café</title>
    <main><h1>Café</h1><p>Some <a href=x>text</a><a href=x></a>
    <a href="mailto:a@b.test"></a></main>"""
    code = """
        yield dict(
            where=[page.url, page.status, page.depth, page.headers["X-Note"], len(page.body)],
            css=page.css("h1::text").get(), xpath=page.xpath("//h1[.=$t]/text()", t="Café").get(),
            soup=page.soup.h1.string, text="Café" in page.text, markdown=page.markdown[:6],
            language=page.metadata["language"], links=[link.url for link in page.links()],
            joined=page.urljoin(" i.png "),
        )
    """
    assert items(await run(code, body.encode("latin-1"))) == [
        {
            "where": ["http://h.test/a/b", 200, 2, "é", len(body)],
            **dict.fromkeys(["css", "xpath", "soup"], "Café"),
            "text": True,
            "markdown": "# Café",
            "language": "fr",
            "links": ["http://h.test/base/x"],
            "joined": "http://h.test/base/i.png",
        }
    ]


@pytest.mark.parametrize("label", ["application/json", "text/html", "text/plain"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_json_under_any_label(run, label, encoding):
    code = 'yield {"a": page.json()["a"], "b": page.jmespath("a[0]").get()}'
    assert items(await run(code, '{"a": ["é"]}'.encode(encoding), label)) == [
        {"a": ["é"], "b": "é"}
    ]


@pytest.mark.parametrize("body", [b"", b"404", b"\0\xff"])
async def test_selectors_match_nothing_on_an_odd_page(run, body):
    assert items(await run('yield {"a": page.css("a").getall()}', body)) == [{"a": []}]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return", []),
        ("return {'a': 1}", [{"a": 1}]),
        ("return [{'a': 1}, None, {}]", [{"a": 1}, {}]),
        ("d = {'a': 1}; yield d; d['a'] = 2; yield d", [{"a": 1}, {"a": 2}]),
        ("yield dataclasses.make_dataclass('P', ['a', '_b'])(1, (2,))", [{"a": 1, "_b": [2]}]),
        (
            "return pydantic.create_model('P', a=(datetime.date, ...))(a='2020-01-02')",
            [{"a": "2020-01-02"}],
        ),
        ("yield {'a': decimal.Decimal('1.10'), 2: {'y', 'x'}}", [{"a": "1.10", "2": ["x", "y"]}]),
        ("yield {'a': {10, 9}, 'b': {1, 'x'}}", [{"a": [9, 10], "b": ["x", 1]}]),
        ("yield {'a': type('D', (datetime.date,), {})(2020, 1, 2)}", [{"a": "2020-01-02"}]),
        ("yield {'a': float('nan'), 'b\\0': ['\\ud800']}", [{"a": None, "b\ufffd": ["\ufffd"]}]),
        ("yield {'a': '\\\\u0000', 'b': [[0]] * 200}", [{"a": "\\u0000", "b": [[0]] * 200}]),
    ],
)
async def test_items(run, code, expected):
    assert items(await run(code)) == expected


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("yield {'a': {'b': [1, b'x']}}", "The item's field 'a.b[1]' is bytes; decode it."),
        ("yield {'a': page.css('p')}", "field 'a' is a selector; add .get() or .getall()."),
        ("yield {'a': page.soup.p}", "field 'a' has the type Tag"),
        ("yield {'a': 2**64}", "field 'a' is an integer of over 64 bits"),
        ("yield {'a': map(str, [])}", "field 'a' is a map; make it a list"),
        ("yield {'a': {(1, 2): 3}}", "field 'a' has a key that is no text"),
        ("a = []; a.append(a); yield {'a': a}", "field 'a' is nested over 100 deep"),
        ("yield {'a': 1, 'b': 'x' * 10**6}", "over 1 MB as JSON; its largest field is 'b'"),
        ("yield {'_url': 1}", "field '_url' is crawlctl's own"),
        ("while True: yield {}", "One page may give 100,000 items"),
        ("while True: yield {'a': 'x' * 900_000}", "with 25 MB"),
        ("yield 'text'", "It gave a value of type str; yield a Follow, or an item"),
        ("yield page.links()", "use `yield from`"),
        ("yield Follow(None)", "did a selector match nothing?"),
        ("yield Follow('/', callback=lambda page: 1)", "must be a function at the top level"),
        (
            "yield Follow('/', data={'a': object()})",
            "Follow's data's field 'a' has the type",
        ),
        ("yield Follow('/', data={'a': 'x' * 10**5})", "Follow's data is over 100 KB"),
        ("yield Follow('/', method='POST', form={'a': 'x' * 10**5})", "form is over 100 KB"),
        ("yield Follow('/', method='POST', form=['ab'])", "a dict, or a list of pairs"),
        ("yield Follow('/', json={})", 'only with method="POST"'),
        ("yield Follow('/', method='DELETE')", "must be GET or POST"),
        ("yield Follow('/', priority=0.5)", "must be a whole number"),
        ("raise ValueError('\\0' * 10**6)", "ValueError: \ufffd"),
    ],
)
async def test_what_cannot_be_stored_is_named(run, code, words):
    scraped = await run(code)
    assert words in scraped.failure.detail and len(scraped.failure.detail) < 400
    assert "line 2, in f" in scraped.failure.traceback and not scraped.items.number
    assert "crawlctl.reading" not in scraped.failure.traceback


async def test_a_spider_that_closes_stdout_can_print_on_the_next_page(run):
    await run("import sys; sys.stdout.close()")
    assert (await run("print('still here')")).printed == "still here"


async def test_follows_and_printing_are_cut_at_their_limits(run):
    scraped = await run("print('x' * 10**6); yield from [Follow('/')] * 9; yield {}", max_links=5)
    assert (len(scraped.links), scraped.is_truncated, scraped.items.number) == (5, True, 1)
    assert scraped.printed == "x" * 4000 + "..."
    assert (await run("import logging; logging.warning('low')")).printed == "WARNING:root:low"


@pytest.mark.parametrize("hang", ["time.sleep(99)", "while True: pass"])
async def test_a_callback_that_hangs_shows_where(run, monkeypatch, hang):
    await run("pass")
    monkeypatch.setattr(jobs, "SECONDS", 0.3)
    failure = (await run(f"try:\n {hang}\nexcept Exception: pass")).failure
    assert "It took over 0.3 s" in failure.detail and "line 3, in f" in failure.traceback


async def test_one_that_cannot_be_interrupted_is_ended(run, monkeypatch):
    monkeypatch.setattr(jobs, "SECONDS", 0)
    monkeypatch.setattr(jobs, "GRACE", 2)
    with pytest.raises(PageUnreadable) as error:
        await run("sum(range(10**12))")
    assert (
        jobs.spider_lost(RUNNER, None, error.value).failure.detail
        == "s.py, line 2: It took over 2 s."
    )
