"""CSS on lxml must give what Beautiful Soup and soupsieve alone would."""

import random
from pathlib import Path

import pytest
import soupsieve

from crawlctl.reading.fields import check_fields, extract_fields, extract_items
from crawlctl.reading.selectors.css_syntax import steps_of
from crawlctl.reading.selectors.values import attribute_value, text_value
from crawlctl.reading.tree import build_tree

pytestmark = pytest.mark.filterwarnings("ignore::bs4.UnusualUsageWarning")

BASE = "http://h/dir/page"
MANUALS = [Path("/usr/share/doc", name, "html") for name in ("python3.11", "postgresql-doc-15")]

TAGS = ["div", "p", "b", "a", "li", "span", "td", "o:p"]
ODD_TAGS = ["template", "script", "style", "rt", "rp", "br", "html", "body", "table", "title"]
ATTRIBUTES = [
    *("", "", " class=x", " class='x\fy'", " class='X xy'", " id=i", " title=''", " title=a-b"),
    *(" type=TEXT", " href=' ../é'", " checked", " checked=checked", " a:b=c"),
]
TEXTS = ["one", " two ", "\n", "é\xa0", "<!--c-->", "&amp;", "\0", "\x01", "\ud800", "<?x?>", "<"]
TESTS = [
    *(".x", ".y", ".X", "#i", "[title]", "[title='']", "[title|=a]", "[title^='']", "[title$=b]"),
    *("[class~=y]", "[class*=x i]", "[TYPE=text]", "[type=text s]", "[checked]", "[checked='']"),
    *(":first-child", ":last-child", ":only-child", ":first-of-type", ":only-of-type", r"[a\:b]"),
    *(":nth-child(2)", ":nth-child(odd)", ":nth-last-child(-n+2)", ":nth-of-type(2n + 2)"),
    *(":nth-last-of-type(1)", ":not(.x)", ":not(p:first-child)", ":is(p, .x)", ":where(b)"),
    *(":has(b)", ":has(> .x, + p)", ":has(div > *)", ":empty", ":not(div p)", ":root"),
]

# Unlike browsers, soupsieve 2 looks into a <template>, and lets `*` match the document as a parent.
IS_SOUPSIEVE_2 = soupsieve.__version__.startswith("2.")
if IS_SOUPSIEVE_2:
    ODD_TAGS.remove("template")


def random_page(chance):
    def piece():
        tag = chance.choice(ODD_TAGS if chance.random() < 0.08 else TAGS)
        start = f"<{tag}{chance.choice(ATTRIBUTES)}{chance.choice(ATTRIBUTES)}>"
        return chance.choice([start, start, f"</{tag}>", chance.choice(TEXTS)])

    return "".join(piece() for _ in range(chance.randrange(80)))


def random_css(chance):
    def compound(joint):
        stars = 0 if IS_SOUPSIEVE_2 and joint in (" ", " > ") else 6
        tag = chance.choice(["*"] * stars + ["DIV", "template", "rt", "html", r"o\:p", *TAGS[:-1]])
        return tag + "".join(chance.sample(TESTS, chance.choice([0, 0, 1, 1, 2]))) + joint

    joints = chance.choices([" ", " ", " > ", " + ", "~", ", "], k=chance.randrange(3))
    return "".join(map(compound, [*joints, ""]))


def by_soupsieve(selector, soup):
    css, _, attribute = selector.partition("@")
    tags = soupsieve.select(css, soup, flags=getattr(soupsieve, "NOSTRICT", 0))
    if not attribute:
        return [text_value(tag.get_text()) for tag in tags]
    having = (tag for tag in tags if tag.has_attr(attribute))
    return [attribute_value(attribute, tag[attribute], BASE) for tag in having]


def assert_same(selectors, html):
    soup = build_tree(html)
    found = extract_fields([f"f{n}[]={css}" for n, css in enumerate(selectors)], html, BASE)
    for css, values in zip(selectors, found.values(), strict=True):
        assert values == by_soupsieve(css, soup)[:1000], (css, html[:3000])


@pytest.mark.parametrize("seed", range(4))
def test_random_selectors_on_random_pages(seed):
    chance = random.Random(seed)
    for _ in range(100):
        endings = chance.choices(["", "", "", "@href", "@class", "@checked"], k=15)
        assert_same([random_css(chance) + ending for ending in endings], random_page(chance))


@pytest.mark.parametrize("seed", range(2))
def test_random_fields_within_a_match(seed):
    chance = random.Random(seed)
    for _ in range(300):
        html = random_page(chance).replace("<rt", "<i").replace("<rp", "<i")
        each = chance.choice(["div", "*", "p:not(:empty)"])
        css = chance.choice(["", ":scope ", ":scope > "]) + random_css(chance)
        matches = soupsieve.select(each, build_tree(html))
        items = extract_items(each, [f"f[]={css}"], html, BASE, is_html=True)
        for item, match in zip(items, matches, strict=True):
            if match.name != "template":
                assert item["f"] == by_soupsieve(css, match), (each, css, html)


@pytest.mark.parametrize("css", ["b", "b:-soup-contains(x)"], ids=["lxml", "soupsieve"])
def test_nothing_inside_a_template_is_found(css):
    html = "<div><template><i><b id=unseen>x</b></i></template><b id=seen>x</b></div>"

    def items(each, field):
        return [item["f"] for item in extract_items(each, [field], html, BASE, is_html=True)]

    assert extract_fields([f"f[]={css}@id"], html, BASE) == {"f": ["seen"]}
    assert items(css, "f=@id") == ["seen"]
    assert items("div, template", f"f[]={css}@id") == [["seen"], []]


def test_the_document_is_no_element():
    html = "<html id=root><body id=body><p id=p>"
    found = extract_fields(["inner[]=* *@id", "root[]=* > html@id"], html, BASE)
    assert found == {"inner": ["body", "p"], "root": []}


@pytest.mark.parametrize("depth", [*range(250, 258), 3000])
def test_nesting_around_the_limit(depth):
    assert_same(["b", "b > i", "i + u", "div > u"], "<div>" * depth + "<b>1<i>2</i><u>3</u></b>")


@pytest.mark.parametrize("manual", MANUALS)
def test_real_pages(manual):
    if not manual.is_dir():
        pytest.skip(f"{manual} is not installed")
    selectors = ["body", "a@href", "div.section p, dt", "tr:nth-child(even) > td", "h2 ~ p a"]
    for path in random.Random(0).sample(sorted(manual.rglob("*.html")), 8):
        assert_same(selectors, path.read_text())


@pytest.mark.parametrize(
    "css",
    ["h1", r".md\:flex > a[rel=next]", "tr:nth-child(2n) td", "li:has(> a b):not(.ad), dt ~ dd"],
)
def test_usual_selectors_run_on_lxml(css):
    check_fields([f"f={css}"])
    assert steps_of(css, has_scope=False)


@pytest.mark.parametrize(
    "css", ["p:-soup-contains(a)", ":checked", r".\31 0", "a:not(.b, .c)", ":has(~ a)", "svg|a"]
)
def test_the_rest_is_left_to_soupsieve(css):
    assert steps_of(css, has_scope=False) is None
    assert_same([css], "<p class=10>a<input type=radio checked><a>b</a><a class=b>c</a>")
