import pytest

from tests.content.reading import markdown, text

PAGE = """<nav><a href="/">Home</a></nav>
<main><h1>Title</h1><p class="ad">Buy</p><p>See <a href="/a">this</a> <img src="i.png" alt="I">.
<table><tr><td>a<td>b</table></main>
<aside hidden><b>One</b><b>Two</b><button>Press</button></aside>"""


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"select": ("aside", "h1")}, "Title OneTwo"),
        ({"select": ("b",)}, "One Two"),
        ({"select": ("nav", "nav a")}, "Home"),
        ({"select": ("tr",)}, "a b"),
        ({"select": ("p:-soup-contains('Buy')",)}, "Buy"),
        ({"select": (".absent",)}, ""),
        ({"select": ("html",), "drop": ("main",)}, "Home"),
        ({"select": ("h1", "b"), "drop": ("aside",)}, "Title"),
        ({"drop": (".ad", "p:has(a)", "table")}, "Title"),
        ({"drop": ("html",)}, ""),
    ],
)
def test_selectors_choose_the_content(options, expected):
    assert " ".join(text(PAGE, **options).split()) == expected


def test_without_links_their_text_stays():
    assert markdown(PAGE, select=("p:has(a)",), links=False) == "See this ."
