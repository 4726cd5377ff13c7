from html import escape
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html as lxml_html
from markdown_it import MarkdownIt

from crawlctl.reading.content.source import decode, source_hash
from tests.content.reading import PROSE, content, markdown


def rendered(html):
    page = MarkdownIt("commonmark").enable("table").render(markdown(html))
    return lxml_html.fragment_fromstring(page, create_parent="div")


def test_headings_code_tables_and_links_are_kept():
    page = """<title>T</title><nav><a href="/">Home</a></nav><main>
        <h1>Guide<a href="#guide">¶</a></h1><p>See <a href="../api#x">the_api</a>.</p>
        <div class=highlight-python><pre><b>if</b> a &lt; 1:\n\n    <a href="x">b</a>()</pre></div>
        <table><tr><th>Name<th>Use<tr><td>a|b<td><code>x</code></table>
        <img src="i.png" alt="A plan"></main><footer>Legal</footer>"""
    assert markdown(page).split("\n") == [
        "# Guide",
        "",
        "See [the_api](https://example.com/api#x).",
        "",
        "```python",
        "if a < 1:",
        "",
        "    b()",
        "```",
        "",
        "| Name | Use |",
        "| --- | --- |",
        "| a\\|b | `x` |",
        "",
        "![A plan](https://example.com/docs/i.png)",
    ]


@pytest.mark.parametrize(
    "page",
    [
        f"<div>Menu</div><main>{PROSE}</main>",
        f"<div>Menu</div><div role=main>{PROSE}</div>",
        f"<div>Menu</div><article>{PROSE}</article>",
        f"<header>Menu</header>{PROSE}<aside>Menu</aside><footer>Menu</footer>",
        f"<div class=navheader>Menu</div>{PROSE}<ul id=main-menu><li>Menu</ul>",
        f"<main><ol class=breadcrumb><li>Menu</ol>{PROSE}<p hidden>Menu</p></main>",
        f"<main></main><script>Menu</script><div class=sidebar>{PROSE}</div>",
        f"<form><button>Menu</button>{PROSE}</form>",
        f"<nav>Menu</nav></body></html>{PROSE}",
        f'<?xml version="1.0" encoding="latin-1"?>{PROSE}',
        "<div>" * 1000 + PROSE,
    ],
    ids=lambda page: page[:40],
)
def test_the_content_stays_and_the_navigation_goes(page):
    assert content(page, "text") == PROSE[3:-4]


def test_a_list_of_articles_is_kept_whole():
    text = content(f"<article>{PROSE}</article><article>Second</article>", "text")
    assert text.startswith("The words") and text.endswith("Second")


def test_a_table_that_lays_out_the_page_does_not_swallow_its_structure():
    assert markdown("<table><tr><td><h2>A</h2><pre>x\ny</pre></table>") == "## A\n\n```\nx\ny\n```"


def test_spans_cannot_blow_a_table_up():
    assert len(markdown("<table>" + "<tr><td colspan=1000>x" * 1000)) < 5000


def test_links_follow_the_base():
    assert markdown('<base href="/b/"><a href="c">d</a>') == "[d](https://example.com/b/c)"


def test_html_holds_nothing_that_runs():
    page = """<main onclick="x()"><p style="a:b">A<script>x()</script>\x1b&#27;
<a href="javascript:x()">B</a><img src="data:,x" onerror="x()"><iframe src="/f"></iframe></main>"""
    assert content(page, "html") == "<div><p>A\nB</p></div>"


@pytest.mark.parametrize("page", ["", " ", "<!-- -->", "<frameset></frameset>"])
def test_an_empty_page_has_empty_content(page):
    assert markdown(page) == ""


BITS = ["<script>", "<img src=x>", "[a](b)", "![a](b)", "*", "_", "`", "```", "\\", "&lt;", "!"]
BITS += ["a", " ", "\n\n", "<", "|", "#", "~~~", "1.", "-", ">", "=", "\\(", "\\)"]
TEXT = st.lists(st.sampled_from(BITS), max_size=6).map("".join)
TAGS = ["p", "pre", "code", "b", "h2", "li", "blockquote", "table", "tr", "td", "a href=/x", "br"]
TAGS += [
    "/p",
    "/pre",
    "/code",
    "/b",
    "/a",
    "/table",
    "sup",
    "math",
    "span class=math",
    "span",
    "dt",
    "div",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(TEXT)
def test_text_reads_the_same_once_the_markdown_is_rendered(text):
    assert rendered(f"<p>{escape(text)}</p>").text_content().split() == text.split()


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(TAGS), TEXT), max_size=6))
def test_text_never_becomes_a_tag_or_a_link(pieces):
    page = rendered("".join(f"<{tag}>{escape(text)}" for tag, text in pieces))
    assert page.xpath("//script | //img") == []
    assert set(page.xpath("//a/@href")) <= {"https://example.com/x"}


def test_a_rendered_page_is_read_from_the_browsers_copy():
    row = SimpleNamespace(
        sha256="00",
        has_body=True,
        rendered_sha256=None,
        content_type="text/html",
        encoding="koi8-r",
    )
    assert (source_hash(row), decode(row, "да".encode("koi8-r")).text) == (b"\0", "да")
    row.rendered_sha256 = b"\1"
    assert (source_hash(row), decode(row, "да".encode()).text) == (b"\1", "да")


def test_an_exclamation_mark_is_escaped_only_before_a_link():
    assert markdown('<p>Go!<a href="/a">a</a> Now!</p>') == "Go\\![a](https://example.com/a) Now!"


def test_a_link_that_was_only_an_icon_goes():
    assert markdown('<p>Us: <a href="/x"><svg></svg></a></p>') == "Us:"


@pytest.mark.parametrize(
    "page",
    [
        "<s><pre>a\n\n&lt;img src=x></pre></s>",
        "<b><code>a</code></b><b><code>`&lt;img src=x></code></b>",
        "<p>~<b></b>~<b></b>~</p><pre>~~~\n&lt;img src=x></pre>",
        "<p>&lt;1a@b.co></p>",
    ],
)
def test_text_stays_text_where_elements_touch(page):
    assert rendered(page).xpath("//img | //a") == []
