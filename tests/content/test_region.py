"""Choosing the content of pages with much round it."""

import re
from collections import defaultdict
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.content import corpus
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import main_content
from tests.content.reading import PROSE, markdown, text

PARAGRAPHS = [
    f"The harbour board met on day {day} to weigh the plan for a new pier, and heard from fishers "
    "who fear for their moorings. A vote is due in spring, once the engineers have reported."
    for day in range(1, 9)
]
TEASER = "A wholly different story about the town's football club, which lost again on Saturday…"
COMMENT = "I have lived here for forty years, and I never heard such nonsense in all my life."


def news(middle=""):
    body = [f"<p>{each}</p>" for each in PARAGRAPHS]
    menu = "".join(
        f'<div class="item item-{n}"><a href="/{n}">Desk {n}</a></div>' for n in range(20)
    )
    cards = f'<div class="card"><h3><a href="/x">Club loses</a></h3><p>{TEASER}</p></div>' * 4
    replies = f'<li class="comment"><b>Ann</b><p>{COMMENT}</p></li>' * 12
    return f"""<title>New pier</title><div class="top">{menu}</div>
    <div class="wrap"><div class="story"><h1>Harbour board weighs new pier</h1>
    <div class="share"><a href="/f">Share on Facebook</a> <a href="/m">Email</a></div>
    <div class="story-body">{"".join(body[:4])}{middle}{"".join(body[4:])}</div>
    <div class="signup"><h4>Subscribe</h4><p>Sign up for our newsletter today.</p></div>
    <div id="comments"><ol>{replies}</ol></div></div>
    <div class="rail"><h2>Most popular</h2>{cards}</div></div>
    <div class="bottom">© 2026 The Courier. All rights reserved.</div>"""


def test_a_news_page_with_no_landmarks_gives_its_story():
    assert text(news()).split("\n\n") == ["Harbour board weighs new pier", *PARAGRAPHS]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("<h2>Costs</h2>", "## Costs"),
        ("<p>No.</p>", "No."),
        ("<details><summary>Why?</summary><p>Tides.</p></details>", "Why?\n\nTides."),
        ("<dl><dt>Depth<dd>Six metres</dl>", "Six metres"),
        ("<ol><li><p>Open it.</p><div><pre>vi x</pre></div><li><p>Save it.</ol>", "2. Save it."),
        ("<div class=code><div><pre>x = 1</pre></div></div>", "```\nx = 1\n```"),
        ("<div class=wide><table><tr><th>Year<tr><td>2026</table></div>", "| 2026 |"),
        ("<ul><li>Steel<li>Oak</ul>", "- Steel\n- Oak"),
        ('<div><img src="/p.png" alt="Pier"></div>', "![Pier](https://example.com/p.png)"),
        ("<div class=math>\\[a^2\\]</div>", "$$a^2$$"),
        (
            "<div><ul role=tablist><li role=tab>pip<li role=tab>conda</ul><div role=tabpanel>"
            "<pre>a</pre></div><div role=tabpanel hidden><pre>b</pre></div></div>",
            "**pip**\n\n```\na\n```\n\n**conda**\n\n```\nb\n```",
        ),
    ],
    ids=range(11),
)
def test_the_structure_within_a_story_stays(part, expected):
    assert expected in markdown(news(part))


def test_comments_are_the_content_of_a_page_that_has_no_other():
    assert text(f'<h1>Pier?</h1><ol class="comments"><li>{COMMENT}</ol>').endswith(COMMENT)


def test_a_chapter_on_comments_is_content():
    assert text(f'{PROSE * 10}<section id="comments"><h2>Comments</h2>Use #.').endswith("Use #.")


@pytest.mark.parametrize(
    "date", ["<footer>Built {}</footer>", '<p class="theme-last-updated">Updated {}</p>']
)
def test_a_build_date_within_the_main_region_is_no_content(date):
    assert text(f"<main>{PROSE}{date.format('today')}</main>") == PROSE[3:-4]


@pytest.mark.parametrize("rest", ["", "<main id=root></main>", "<p>Hi"])
def test_a_footer_is_no_content_however_little_else_there_is(rest):
    assert "Built" not in text(f"{rest}<footer>Built on 1 May by Hugo</footer>")


def test_a_name_drops_a_box_but_not_the_words_of_a_sentence():
    page = (
        "<p>In <span class=ad>AD 79</span>, <a class=popup href=/f>see</a>.<div class=ad>Buy</div>"
    )
    assert text(f"{page}<footer class=footnotes>Note</footer>") == "In AD 79, see.\n\nNote"


TAGS = "div p li ul pre code table tr td th main nav noscript math mfrac sup sub a h1 label".split()  # noqa: SIM905
ATTRIBUTES = [
    "", "hidden", "id=S:0", "id=B:0", "id=a", "href=#a", "role=tablist", "role=tab",
    "role=tabpanel", "aria-expanded aria-controls=a", "class=tabs", "class=admonition",
    "class=note", "class=math", "class=katex", "class=linenos", "class=comments", "class=modal",
]  # fmt: skip
PIECE = st.one_of(
    st.builds("<{} {}>".format, st.sampled_from(TAGS), st.sampled_from(ATTRIBUTES)),
    st.builds("</{}>".format, st.sampled_from(TAGS)),
    st.sampled_from(["1", "word", "\\(a\\)", "<!--/$-->", "&#1;", PROSE]),
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(PIECE, max_size=25).map("".join), st.booleans())
def test_any_markup_is_read_and_no_stand_in_is_left(markup, in_news):
    assert not re.search("[\x01\ufdd0-\ufdef]", markdown(news(markup) if in_news else markup))


@pytest.mark.skipif(not corpus.FOLDER.exists(), reason="../shared/conformance is absent")
def test_the_scores_on_the_public_benchmark():
    scores = defaultdict(list)
    for page in corpus.samples():
        found = main_content(Source(page.body, "utf-8", True), page.url, "text")
        for name in ("all", page.type, *["held out"] * page.is_held_out):
            scores[name].append(corpus.f1(found, page.truth))
    # For a type, 0.02 under the better of trafilatura 2.4 and version 0.1.0.
    least = {
        "all": 0.86,
        "held out": 0.807,
        "article": 0.923,
        "documentation": 0.914,
        "service": 0.817,
        "listing": 0.639,
        "collection": 0.529,
        "forum": 0.663,
        "product": 0.545,
    }
    assert {name: mean(scores[name]) for name in least if mean(scores[name]) < least[name]} == {}
