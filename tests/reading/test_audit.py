"""What is noted of a page for the audit."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from crawlctl.reading.audit.sketch import are_alike
from crawlctl.reading.audit.soft_404 import is_named_for_it
from crawlctl.reading.document import read_document
from crawlctl.rules.outcomes import Sign
from tests.support.prose import LATIN, prose


def audit(markup, assets=False):
    headers = [("content-type", "text/html; charset=utf-8")]
    options = {"user_agent": "x", "assets": assets, "sitemap": False, "max_links": 1000}
    return read_document("http://h.test/", headers, markup.encode(), **options).audit


PIECES = [
    '<template id="{0}"><p id="inert{0}"></template>',
    *(
        '<div id="{}">',
        "<SPAN ID={}>",
        "<p class='a>b' id = '{}'>",
        '<h2 class="x" id="{}" title="">',
    ),
    *(
        '<a href="/x" id="{}">',
        '<a name="{}">',
        '<img alt="" id="{}"/>',
        '<b style="" id="{}&amp;">',
    ),
    *('<a href="/x"><code id="{}">text</code></a>', '<a href="/x"><code>{}</code></a>', "</div>"),
    *('<div data-id="{}">', '<i title="id={}">', "<i idle={}>", '<!-- <p id="{}"> -->', "a < b "),
    *('<script id="s{0}">"<p id={0}>"</script>', '<textarea><p id="{}"></textarea>', "</p id={}>"),
    *('<input name="{}">', '<my-tag\nid="{}">', '<p id="{0}" id="second{0}">', "<br/id={}>"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.booleans())
def test_ids_are_those_that_a_browser_finds(pieces, assets):
    markup = "<body><p>" + "Words. " * 50
    markup += "".join(piece.format(f"n{number}") for number, piece in enumerate(pieces))
    tree = LexborHTMLParser(markup)
    expected = {node.attributes["id"] for node in tree.css("[id]")}
    expected |= {node.attributes["name"] for node in tree.css("a[name]")}
    assert set(audit(markup, assets).ids.split()) == expected


@pytest.mark.parametrize(
    "markup",
    [
        *("<title>404</title>", "<title>Error 404 - Not Found</title>", "<h1>Not Found</h1>"),
        "<title>Page not found – Our shop</title><nav>" + "menu " * 500 + "</nav><main>Sorry",
        *("<h1>Oops! That page can’t be found.</h1>", "<h1>Seite nicht gefunden</h1>"),
        *("<h1>ページが見つかりません</h1>", "<h1>404: This page could not be found</h1>"),
        "<title>Shop</title><p>Sorry, the page you are looking for does not exist.</p>",
        "<title>Shop</title><h2>Product not found</h2><a href=/>Home</a>",
    ],
)
def test_a_page_that_says_not_found(markup):
    assert audit(markup).says_not_found


@pytest.mark.parametrize(
    "markup",
    [
        "<h1>404 Not Found</h1>" + "<p>This status means that the server has no such thing." * 40,
        *(
            "<title>How to fix 404 Not Found errors</title>",
            "<h1>Room 404</h1>",
            "<h1>Lost and found",
        ),
        *("<title>Issue #404</title>", "<h1>Module not found</h1>", "<h1>No results found</h1>"),
        "<h1>Errors</h1><a href=/e>Page not found</a>",
        "<h1>Errors</h1><p>It then shows <code>File not found</code></p>",
    ],
)
def test_a_page_that_only_speaks_of_it(markup):
    assert not audit(markup).says_not_found


def test_a_url_may_explain_the_words():
    assert is_named_for_it("http://h/rooms/404") and is_named_for_it("http://h/errors/not_found")
    assert not is_named_for_it("http://h:404/product/14045")


SCRIPTS = [
    (LATIN, " "),
    ("оеаинтсрвлкмдпуяыьгзб", " "),
    ("".join(map(chr, range(0x4E00, 0x5200))), ""),
]


@pytest.mark.parametrize("paragraphs", [2, 6, 60])
@pytest.mark.parametrize(("letters", "space"), SCRIPTS, ids=["Latin", "Cyrillic", "Chinese"])
def test_sketches_tell_an_edited_page_from_another_in_the_same_frame(paragraphs, letters, space):
    edited = others = 0
    for seed in range(20):
        chance = random.Random(seed)
        menu, footer = (prose(chance, 5, letters, space) for _ in range(2))
        text, other = (prose(chance, paragraphs, letters, space) for _ in range(2))
        place = text.index(".", chance.randrange(len(text) // 2))
        first, second, third = (
            audit(f"<nav>{menu}</nav><h1>Title</h1>{body}<footer>{footer}</footer>").sketch
            for body in (text, f"{text[:place]} two words{text[place:]}", other)
        )
        edited += are_alike(first, second)
        others += are_alike(first, third)
    assert edited >= 19 and others == 0


@pytest.mark.parametrize(
    ("markup", "signs"),
    [
        ('<div id="root"></div><script src="/app.js"></script>', Sign.SCRIPT_SHELL),
        ("<nav><a href=/>Home</a></nav><main></main><script>" + "a();" * 9999, Sign.SCRIPT_SHELL),
        ("<a href=/a>Menu</a>" * 99 + "<main>Loading…</main><script></script>", Sign.SCRIPT_SHELL),
        ("<a href=/a>Menu</a>" * 99 + "<main>Thank you.</main><script></script>", 0),
        ("<p>" + "Words. " * 200 + '<div id="app"></div><script></script>', 0),
        ('<a href="/app#!/orders">Orders</a><a href="/app#!/cart">Cart</a>', Sign.HASH_ROUTES),
        ('<a href="#/orders">Orders</a><script src="/app.js"></script>', Sign.HASH_ROUTES),
        ('<a href="/app#/orders">Orders</a><a href="/old#!cart">Cart</a>', 0),
        ('<a href="#/">Menu</a><a href="#!">Close</a><a href="//other.test/#/a">Theirs</a>', 0),
        ("<div " + "a=1 " * 10_000 + "><script></script>", 0),
        ("<form><input name=u><input TYPE='Password'></form>", Sign.LOGIN_FORM),
    ],
)
def test_signs_of_content_that_the_crawl_did_not_get(markup, signs):
    assert audit(markup).signs == signs
