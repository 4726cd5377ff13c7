"""From glyphs on a page to paragraphs, headings, lists, code and tables."""

import gzip
import re
from pathlib import Path

import pytest

from crawlctl.reading.documents.characters import plain
from tests.documents.reading import markup, reason, tree
from tests.support.documents import PICTURE, at, lines, pdf

PROSE = """The committee met on Thursday to consider the proposal and
after some thought it agreed that the work should begin at
once."""
PARAGRAPH = f"<p>{' '.join(PROSE.split())}</p>"


def pages(*contents, **options):
    return [markup(page) for page in tree(pdf(*contents, **options))]


def blocks(*drawn, **options):
    return pages("".join(drawn), **options)[0]


def test_pages_are_numbered_from_one_and_a_blank_one_counts():
    root = tree(pdf(at(72, 100, "One"), "", at(72, 100, "Three")))
    numbered = [(page.get("data-page"), "".join(page.itertext())) for page in root]
    assert numbered == [("1", "One"), ("2", ""), ("3", "Three")]


def test_white_space_parts_paragraphs():
    assert blocks(lines(72, 200, f"{PROSE}\n\n{PROSE}")) == [PARAGRAPH] * 2


def test_a_short_line_ends_a_paragraph():
    assert blocks(lines(72, 200, f"{PROSE}\n{PROSE}")) == [PARAGRAPH] * 2


def test_double_spacing_parts_nothing():
    assert blocks(lines(72, 200, PROSE, leading=24)) == [PARAGRAPH]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("imple-", "mentation", "implementation"),
        ("well-", "known", "well-known"),
        ("Anglo-", "Saxon", "Anglo-Saxon"),
        ("UTF-", "8", "UTF-8"),
        ("state-of-", "the-art", "state-of-the-art"),
        ("pre-", "and post-war", "pre- and post-war"),
        ("co-", "op", "co-op"),  # as it is spelt further on
        ("https://example.com/a-", "page", "https://example.com/a-page"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line(end, start, joined):
    text = f"There is a great deal to be said about the {end}\n{start} matter, said the co-op."
    assert f"the {joined} matter" in blocks(lines(72, 200, text))[0]


def test_ligatures_and_controls():
    assert blocks(at(72, 200, "The o\ufb03ce \ufb01le\x07, café")) == [
        "<p>The office file, café</p>"
    ]


@pytest.mark.parametrize(
    ("drawn", "meant"),
    [("G\xa8odel", "Gödel"), ("it\xb4s", "it\xb4s"), ("\x1cle", "file"), ("\ud83d\ude00", "😀")],
)
def test_glyphs_that_stand_for_other_characters(drawn, meant):
    assert plain(drawn) == meant


def test_superscripts_and_subscripts():
    line = at(72, 200, "It holds 10", ("6", "plain", 7, 4), " of H", ("2", "plain", 7, -2), "O.")
    assert blocks(line) == ["<p>It holds 10<sup>6</sup> of H<sub>2</sub>O.</p>"]


def test_chinese_is_joined_without_spaces():
    assert blocks(lines(72, 200, "这是一个很长的中文段\n落。")) == [
        "<p>这是一个很长的中文段落。</p>"
    ]


def test_headings_by_size_and_weight():
    assert blocks(
        at(72, 100, "Manual", size=20),
        at(72, 140, "Setup", size=14),
        at(72, 170, "On Linux", font="bold"),
        lines(72, 200, PROSE),
    ) == ["<h1>Manual</h1>", "<h2>Setup</h2>", "<h3>On Linux</h3>", PARAGRAPH]


def test_headings_by_the_outline():
    drawn = at(72, 100, "1 Setup"), at(72, 130, "1.1 Linux"), at(72, 160, "Note", font="bold")
    outline = [("Setup", 0, [("Linux", 0, [])])]
    assert blocks(*drawn, lines(72, 200, PROSE), outline=outline) == [
        "<h1>1 Setup</h1>",
        "<h2>1.1 Linux</h2>",
        "<p>Note</p>",
        PARAGRAPH,
    ]


def test_lists():
    drawn = lines(72, 200, "• Fruit") + lines(92, 212, "- Apple\n- Pear")
    assert blocks(drawn, lines(72, 236, "• Bread\n\n3. Mix\n4. Bake")) == [
        "<ul><li>Fruit<ul><li>Apple</li><li>Pear</li></ul></li><li>Bread</li></ul>",
        '<ol start="3"><li>Mix</li><li>Bake</li></ol>',
    ]


def test_a_bullet_that_is_drawn_as_a_shape():
    assert blocks("62 593 4 4 re f\n", at(72, 200, "Fruit")) == ["<ul><li>Fruit</li></ul>"]


def test_a_number_that_happens_to_start_a_line_starts_no_list():
    text = "The committee met on Thursday and looked long at figure\n3. It then went home."
    assert blocks(lines(72, 200, text)) == [f"<p>{' '.join(text.split())}</p>"]


def test_code_keeps_its_lines_and_spaces():
    code = "def f(x):\n    a  = x-\n    bb = 2     # two\n    c  = 3     # three\n\n    return a"
    drawn = lines(72, 100, PROSE), lines(72, 200, code, font="mono")
    assert blocks(*drawn) == [PARAGRAPH, f"<pre>{code}</pre>"]


def test_code_and_links_within_a_line():
    link = "/Annots[<</Subtype/Link/Rect[72 590 94 602]/A<</S/URI/URI(%s)>>>>]"
    line = at(72, 200, "Docs, or run ", ("make all", "mono"), ".")
    assert blocks(line, page_entries=link % "../docs") == [
        '<p><a href="https://example.com/docs">Docs</a>, or run <code>make all</code>.</p>'
    ]
    assert "href" not in blocks(line, page_entries=link % "javascript:x")[0]


def test_a_table_with_a_wrapped_cell_and_an_empty_one():
    rows = {200: ("Name", "Size", "Note"), 220: ("a", "1", "over two\nlines"), 250: ("b", "", "c")}
    cells = [
        lines(72 + 100 * column, y, text)
        for y, row in rows.items()
        for column, text in enumerate(row)
    ]
    assert blocks(lines(72, 150, PROSE), *cells, lines(72, 275, PROSE)) == [
        PARAGRAPH,
        "<table><tr><th>Name</th><th>Size</th><th>Note</th></tr>"
        "<tr><td>a</td><td>1</td><td>over two lines</td></tr>"
        "<tr><td>b</td><td/><td>c</td></tr></table>",
        PARAGRAPH,
    ]


LEFT = [
    "The left column has some words",
    "that run on and on for a while",
    "until they come to the very end.",
]
RIGHT = [
    "The right column has others too",
    "which go on in much the same way",
    "and then they come to a stop here.",
]


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (3, 4, 5, 0, 1, 2), (0, 3, 1, 4, 2, 5)])
def test_two_columns_in_whatever_order_they_are_drawn(order):
    drawn = [at(72 + 250 * (n // 3), 200 + 12 * (n % 3), (LEFT + RIGHT)[n]) for n in order]
    title = at(72, 160, "A title that is wide enough to span both columns", size=16)
    assert blocks(title, *drawn)[1:] == [f"<p>{' '.join(side)}</p>" for side in (LEFT, RIGHT)]


def test_a_page_on_its_side():
    drawn = f"0 1 -1 0 792 0 cm\n{lines(72, 300, PROSE)}"
    assert blocks(drawn, page_entries="/Rotate 90") == [PARAGRAPH]


def test_a_slanting_watermark_is_left_out():
    mark = f"q .7 .7 -.7 .7 400 0 cm\n{at(72, 500, 'DRAFT', size=60)}Q"
    assert blocks(lines(72, 200, PROSE), mark) == [PARAGRAPH]


def test_a_paragraph_is_whole_on_the_page_where_it_starts():
    first, rest = PROSE.split("\n", 1)
    second = lines(72, 100, f"{rest}\n\nNext.")
    assert pages(at(72, 600, first), second) == [[PARAGRAPH], ["<p>Next.</p>"]]


@pytest.mark.parametrize("count", [1, 2, 6])
def test_headers_footers_and_page_numbers_are_dropped(count):
    def page(number):
        header = at(72, 40, "Manual, release 2.1", size=8)
        footer = at(72, 750, "Built 3 May 2024", size=8) + at(500, 750, f"Page {number + 7}")
        return header + lines(72, 100, PROSE) + footer

    assert pages(*map(page, range(count))) == [[PARAGRAPH]] * count


def test_a_header_that_names_each_section_is_told_by_its_page_number():
    names = ["Apples", "Pears", "Plums", "Figs", "Dates", "Limes"]
    drawn = [at(72, 70, f"{name} {n}") + lines(72, 110, PROSE) for n, name in enumerate(names)]
    assert pages(*drawn) == [[PARAGRAPH]] * 6


def test_what_only_looks_like_a_header_stays():
    steps = [at(72, 72, f"Step {number}") + lines(72, 110, PROSE) for number in range(3)]
    assert [page[0] for page in pages(*steps)] == [f"<p>Step {n}</p>" for n in range(3)]
    steps = [at(72, 40, f"Step {number}", size=18) + lines(72, 110, PROSE) for number in range(6)]
    assert [page[0] for page in pages(*steps)] == [f"<h1>Step {n}</h1>" for n in range(6)]
    assert pages(at(72, 40, "Page 1"), at(72, 40, "Page 2")) == [
        ["<p>Page 1</p>"],
        ["<p>Page 2</p>"],
    ]
    table = "".join(at(72, 80 + 25 * n, f"{n}") + at(200, 80 + 25 * n, "7") for n in range(26))
    assert len(tree(pdf(*[table] * 6)).findall(".//tr")) == 26 * 6


def test_debian_policy():
    path = Path("/usr/share/doc/debian-policy/policy.pdf.gz")
    if not path.exists():
        pytest.skip("needs the Debian package debian-policy")
    root = tree(gzip.decompress(path.read_bytes()))
    text = " ".join(root.itertext())
    assert "Debian Policy Manual, Release" not in text
    assert not re.search("[\x00-\x08\ufb00-\ufb06\ufffe]", text)
    assert "1.1 Scope" in [heading.text for heading in root.iter("h2")]
    assert any("\n extended description" in block.text for block in root.iter("pre"))


def test_a_scan_with_a_stamp_at_its_edge_is_a_scan():
    assert reason(pdf(PICTURE + at(30, 25, "Printed at noon"))) == "scanned"


def test_a_table_does_not_take_the_last_line_of_the_code_above_it():
    code = lines(72, 100, "def f(x):\n    return x  # same", font="mono")
    header = "".join(at(x, 134, "Name", font="bold") for x in (72, 200, 330))
    rows = "".join(at(x, y, "cell") for y in (152, 170) for x in (72, 200, 330))
    found = blocks(code, header, rows)
    assert found[0] == "<pre>def f(x):\n    return x  # same</pre>"
    assert found[1].startswith("<table><tr><th>Name</th>")
