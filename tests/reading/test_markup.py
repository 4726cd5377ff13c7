import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from crawlctl.reading.html import read_html

PIECES = [
    *"<>/=\"' \n-!?x&",
    *("<a href=1>", '<a href="2">', "<A\nHREF='3'", "<a ", "href", " href=", "</a>", "<p ", "<br"),
    *("<!--", "-->", "--!>", "<![CDATA[", "]]>", "</", "&amp;", "&copy", "&#x41", "&#128;", "&#1;"),
    *("<script>", "<script/>", "</script>", "</SCRIPT ", "<style>", "</style>", "<title>"),
    *("</title>", "<textarea>", "</textarea>", "<xmp>", "</xmp>", "<plaintext>", "</html>"),
    *("<template>", "</template>", "<noscript>", "</noscript>", '<p id="', "<div>", "</div>"),
    *('<a class="x" href="4" id="', '<a href="5" href="6">', '<span class="', "</span>", '">'),
]


def hrefs(page, assets=False):
    return [link.href for link in read_html(page, token="", assets=assets, max_links=99).links]


@settings(derandomize=True, max_examples=1500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.booleans())
def test_tag_soup_gives_the_links_that_a_full_html_parser_finds(page, assets):
    found = {node.attrs["href"] or "" for node in LexborHTMLParser(page).css("a[href]")}
    assert set(hrefs(page, assets)) == found


@pytest.mark.parametrize(
    "before",
    [
        "</body></html>",
        "<!-- <a href=no> -->",
        "<!-->",
        "<script>'<a href=no>'</script>",
        "<script><!-- <script></script> <a href=no> --></script>",
        "<textarea><a href=no></textarea>",
        "<template><template></template><a href=no></template>",
        "<template shadowrootmode=open>",
        "<p title='<a href=no>'>",
        "<noscript>",
        "<svg><title/><style/><script href=x /></svg>",
        "<svg><title>unclosed</svg>",
        "<svg><![CDATA[ > <a href=no> ]]>",
        "\0 1 < 2",
    ],
)
def test_only_what_a_browser_shows_is_a_link(before):
    assert hrefs(f"{before}<a href=yes>") == ["yes"]


# Each is large enough that quadratic time would run into the test's timeout.
@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [
        ("<b>" * 200_000, "</i>", ""),
        ("<p", " a=1", ">"),
        ("<p", ' a="1"', " b>"),
        ("<p title='", "<a href=no>", "'>"),
        ("<script>", "<!--<script ", "--></script>"),
        ("", "<<", " "),
        ("<meta content='&#", "9", ";'>"),
    ],
    ids=lambda text: text[:12],
)
def test_a_link_after_hostile_markup_is_found(start, repeated, end):
    assert hrefs(start + repeated * 200_000 + end + "<a href=yes>") == ["yes"]
