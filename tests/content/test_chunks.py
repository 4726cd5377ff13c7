import random
import re
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from crawlctl.reading.content.chunks.files import file_tree
from crawlctl.reading.content.chunks.sections import chunks_of
from crawlctl.reading.content.source import Source

MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 250}).enable("table")
WORD = re.compile(r"w\d+x")


def chunks(html, size=200):
    return chunks_of(etree.fromstring(f"<div>{html}</div>"), size)


def texts(html, size=200):
    return [chunk.text for chunk in chunks(html, size)]


class Page:
    """Random blocks, in which no word comes twice."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.code, self.rows, self.headers = [], [], set()

    def words(self, most):
        start = self.count
        self.count += self.random.randint(1, most)
        return " ".join(f"w{number}x" for number in range(start, self.count))

    def some(self, make, most):
        return [make() for _ in range(self.random.randint(1, most))]

    def paragraph(self):
        return f"<p>{' '.join(self.some(lambda: f'A {self.words(12)}.', 6))}</p>"

    def blocks(self, depth=0):
        return "".join(self.some(lambda: self.block(depth), 8 if depth == 0 else 3))

    def block(self, depth):
        def inner():
            return self.blocks(depth + 1)

        match self.random.randrange(9 if depth < 3 else 5):
            case 0:
                lines = self.some(lambda: self.random.choice(["", "  ", "\n"]) + self.words(5), 12)
                self.code.append("\n".join(["go", *lines]))
                return f"<pre>{self.code[-1]}</pre>"
            case 1:
                names = self.words(2), self.words(2)
                self.headers.update(" ".join(names).split())
                rows = self.some(lambda: (self.words(12), self.words(12)), 8)
                self.rows += [f"| {a} | {b} |" for a, b in rows]
                body = "".join(f"<tr><td>{a}</td><td>{b}</td></tr>" for a, b in rows)
                return "<table><tr><th>{}</th><th>{}</th></tr>{}</table>".format(*names, body)
            case 2:
                level = self.random.randint(1, 4)
                return f"<h{level}>{self.words(2)}</h{level}>{self.paragraph()}"
            case 5 | 6 as kind:
                tag = "ul" if kind == 5 else "ol"
                items = self.some(lambda: f"<li>{self.paragraph()}{inner()}</li>", 3)
                return f"<{tag}>{''.join(items)}</{tag}>"
            case 7:
                return f"<blockquote>{self.paragraph()}{inner()}</blockquote>"
            case 8:
                return f"<dl><dt>{self.words(3)}</dt><dd>{inner()}</dd></dl>"
        return self.paragraph()


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([50, 90, 200, 500, 2000]))
def test_chunks_are_bounded_and_hold_everything_once(seed, size):
    page = Page(seed)
    html = page.blocks()
    found = chunks(html, size)
    assert all(0 < len(chunk.text) <= size for chunk in found)
    assert len({chunk.key for chunk in found}) == len(found)
    words = [word for chunk in found for word in WORD.findall(chunk.text)]
    named = {word for chunk in found for word in WORD.findall(" ".join(chunk.headings))}
    assert set(words) | named == set(WORD.findall(html))
    once = [word for word in words if word not in page.headers]
    assert once == sorted(set(once), key=lambda word: int(word[1:-1]))

    tokens = [token for chunk in found for token in MARKDOWN.parse(chunk.text)]
    assert "code_block" not in {token.type for token in tokens}, "an indent has made code"
    fenced = [token.content for token in tokens if token.type == "fence"]
    assert WORD.findall("".join(fenced)) == WORD.findall(" ".join(page.code))
    assert all(f"{code}\n" in fenced for code in page.code if len(code) + 8 <= size)
    whole = "\n".join(chunk.text for chunk in found)
    assert all(row in whole for row in page.rows if len(row) <= size)
    assert not [chunk for chunk in found if re.fullmatch(r"#+ .*", chunk.text)]


@settings(max_examples=200)
@given(st.text("ab .\n\\`*|>#-1$[]()<é\u0301。字", max_size=400), st.integers(50, 80))
def test_no_text_makes_a_chunk_too_long(text, size):
    forms = "<h2>{0}</h2><p>{0}</p><pre>{0}</pre><ul><li><code>{0}</code></li></ul>"
    table = "<table><tr><th>{0}</th></tr><tr><td>{0}</td></tr></table>"
    found = texts((forms + table).format(escape(text)), size)
    assert all(len(each) <= size for each in found)
    assert "".join(found).count("字") >= 5 * text.count("字")


def test_a_chunk_knows_its_headings_and_the_nearest_anchor():
    html = """<p>Before.</p><h1 id="top">Guide</h1><h2 id="a">Set <code>up</code></h2><p>One.</p>
    <h3>Notes</h3><blockquote><h4>Aside</h4></blockquote>
    <h2 id="b">Steps</h2><ol><li><h3 id="c">First</h3><p>Four.</p></li></ol><h2>End</h2>"""
    assert [(c.anchor, c.headings, c.text) for c in chunks(html)] == [
        (None, (), "Before."),
        ("a", ("Guide", "Set up"), "# Guide\n\n## Set `up`\n\nOne."),
        ("a", ("Guide", "Set up", "Notes"), "### Notes\n\n> #### Aside"),
        ("c", ("Guide", "Steps", "First"), "## Steps\n\n1. ### First\n\nFour.\n\n## End"),
    ]


def test_a_heading_inside_a_link_is_one_too():
    (chunk,) = chunks('<a href="http://h/"><h1>Blog</h1></a><p>Text.</p>')
    assert (chunk.headings, chunk.text) == (("Blog",), "# [Blog](http://h/)\n\nText.")


def test_a_page_of_headings_alone_keeps_them():
    found = texts("".join(f"<h2>w{n}x</h2>" for n in range(100)))
    assert WORD.findall(" ".join(found)) == [f"w{n}x" for n in range(100)] and len(found) < 15
    assert "".join(texts("<h2>Same</h2>" * 100)).count("Same") == 100
    assert texts("") == [] and texts("<h1>Only</h1>") == ["# Only"]


def test_a_heading_gives_way_to_code_that_fits_only_alone():
    (chunk,) = chunks(f"<h2>Example</h2><pre>{'x' * 190}</pre>")
    assert (chunk.headings, chunk.text) == (("Example",), f"```\n{'x' * 190}\n```")


def test_a_split_table_repeats_its_header_and_split_code_its_fences():
    rows = "".join(f"<tr><td>{n}</td><td>name {n}</td></tr>" for n in range(60))
    table = texts(f"<table><tr><th>No</th><th>Name</th></tr>{rows}</table>")
    assert len(table) > 3 and all(t.startswith("| No | Name |\n| --- | --- |\n| ") for t in table)
    functions = [f"def f{n}():\n    a = {n}\n\n    return a\n" for n in range(30)]
    source = "\n".join(functions).strip()
    code = [re.fullmatch(r"```py\n(def .*)\n```", t, re.S)[1] for t in texts(_python(source))]
    assert "\n".join(code) == source


def _python(source):
    return f'<pre class="language-py">{source}</pre>'


@pytest.mark.parametrize(
    ("unit", "gap"),
    [
        ("This one, e.g. here, is sentence {}.", " "),
        ("これは{}番目の文です。", ""),
        ("第{}项，", ""),
        ("word{}", " "),
    ],
)
def test_prose_is_cut_at_the_best_boundary(unit, gap):
    units = [unit.format(number) for number in range(100)]
    found = texts(f"<p>{gap.join(units)}</p>")
    assert gap.join(found) == gap.join(units)
    assert all(text.startswith(tuple(units)) and text.endswith(tuple(units)) for text in found)


def test_links_and_code_spans_stay_whole_and_what_they_hold_stays_text():
    link = '<a href="http://h/{0}">See this. And that {0}</a> <code>&lt;b {0}. C&gt;</code> '
    long = f"<code>{'&lt;script&gt; ' * 60}</code>{'&lt;i&gt;' * 200}"
    html = "".join(
        map(MARKDOWN.render, texts(f"<p>{''.join(map(link.format, range(40)))}{long}</p>"))
    )
    assert html.count("<a href") == 40 and html.count("&lt;script&gt;") == 60
    assert set(re.findall(r"<(\w+)", html)) == {"p", "a", "code"}


def test_deep_nesting_is_split_too():
    html = (
        "<blockquote><ul><li><p>w1x</p>" * 60 + "<pre>a\nb</pre>" + "</li></ul></blockquote>" * 60
    )
    found = texts(html, 100)
    assert all(len(text) <= 100 for text in found) and "".join(found).count("w1x") == 60
    assert [t.content for t in MARKDOWN.parse(found[-1]) if t.type == "fence"] == ["a\nb\n"]


def test_other_sections_keep_their_keys_when_one_is_put_before_them():
    def section(number, name, text):
        return f"<h2>{number}. {name}</h2><p>{text}</p>"

    old = chunks(section(1, "Example", "One.") + section(2, "Use", "Two."))
    new = chunks(
        section(1, "Example", "New.") + section(2, "Example", "One.") + section(3, "Use", "Two.")
    )
    assert [chunk.key for chunk in new[1:]] == [chunk.key for chunk in old]
    twins = chunks(section(1, "Same", "Same.") * 3)
    assert len({chunk.key for chunk in twins}) == 3


def test_a_pdf_is_cut_at_its_pages_whose_numbers_are_no_part_of_a_key():
    def pdf(*pages):
        return chunks("".join(f'<div data-page="{n}">{p}</div>' for n, p in enumerate(pages, 1)))

    pages = "<h1>A</h1><p>One.</p>", "<p>Two.</p><h1>B</h1>", "<p>Three.</p>"
    old, new = pdf(*pages), pdf("<p>Cover.</p>", *pages)
    assert [(c.page, c.headings, c.text) for c in old] == [
        (1, ("A",), "# A\n\nOne."),
        (2, ("A",), "Two."),
        (3, ("B",), "# B\n\nThree."),
    ]
    assert [chunk.key for chunk in new[1:]] == [chunk.key for chunk in old]


def test_an_edit_in_a_long_section_changes_few_of_its_chunks():
    page = Page(1)
    paragraphs = [page.paragraph() for _ in range(120)]

    def changed(edited):
        return len(set(chunks("".join(edited), 2000)) - old)

    old = set(chunks("".join(paragraphs), 2000))
    edits, insertions = [], []
    for at, paragraph in enumerate(paragraphs):
        before, after = paragraphs[:at], paragraphs[at + 1 :]
        edits.append(changed([*before, paragraph.replace(".</p>", " too.</p>"), *after]))
        insertions.append(changed([*before, page.paragraph(), paragraph, *after]))
    assert len(old) > 10 and edits.count(1) > 110
    assert max(edits + insertions) <= 4 and sum(insertions) < 2 * len(insertions)


def of_file(text, **options):
    source = Source(text.encode(), "utf-8", is_html=False)
    return chunks_of(file_tree(source, "http://h/docs/a", links=True, **options), 200)


def test_a_markdown_file_is_chunked_by_its_headings():
    text = "---\ntitle: T\n---\n# A\nSee [b](b.md).<script>x</script>\n\nB\n--\n    # code"
    text = text.replace("\n", "\r\n")
    assert [(c.headings, c.text) for c in of_file(text, is_markdown=True)] == [
        ((), "```yaml\ntitle: T\n```"),
        (("A",), "# A\n\nSee [b](http://h/docs/b.md)."),
        (("A", "B"), "## B\n\n```\n# code\n```"),
    ]


def test_plain_text_keeps_its_lines_and_columns_and_makes_no_markup():
    (chunk,) = of_file("# One <b>\ntwo\n\n\n  a   b\n  c   d\n", is_markdown=False)
    assert chunk.text == "\\# One \\<b>  \ntwo\n\n```\n  a   b\n  c   d\n```"
