import pytest

from crawlctl.reading.content.source import Source
from crawlctl.reading.fields import check_fields, extract_items
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.selector_checks import check_selectors
from crawlctl.reading.selectors import limits
from crawlctl.reading.stored import items_job
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

SHOP = """<h1>Kettles</h1><ul class=shop>
<li id=a><a href=/a>Blue</a><ul><li>steel<li>1 l</ul></li><li id=b><b>Red</b></li></ul>
<dl><dt>Size<dd>Large<dt>Colour<dd><i>Blue</i></dl>"""
RSS = """<rss xmlns:dc="urn:dc" xmlns:atom="urn:atom"><channel><title>News</title>
<item><atom:link href="/self"/><link>http://h/1</link><pubDate>May</pubDate></item>
<item><link>http://h/2</link><dc:creator isGuest="no">Ann</dc:creator></item></channel></rss>"""


def items(each, *specs, text=SHOP, is_html=True):
    check_fields(specs, each)
    return list(extract_items(each, specs, text, "http://h/", is_html=is_html))


def column(each, selector, **page):
    return [item["f"] for item in items(each, f"f={selector}", **page)]


@pytest.mark.parametrize("each", [".shop > li", "xpath://li[@id]", "li[id]:not(:empty)"])
@pytest.mark.parametrize(
    ("selector", "values"),
    [
        ("a@href", ["http://h/a", None]),
        ("@id", ["a", "b"]),
        (":scope", ["Blue steel 1 l", "Red"]),
        (":scope > *", ["Blue", "Red"]),
        ("li", ["steel", None]),
        (".shop b, li + li", ["1 l", "Red"]),
        ("li:-soup-contains(l):last-child", ["1 l", None]),
        (":scope:-soup-contains(Red)@id", [None, "b"]),
        (":scope > b:not(:empty), li", ["steel", "Red"]),
        ("i, :scope:-soup-contains(',', Red)@id", [None, "b"]),
        ("xpath:.//a/@href", ["http://h/a", None]),
        ("xpath:count(.//li)", [2, 0]),
        ("xpath:/*//h1", ["Kettles", "Kettles"]),
    ],
)
def test_fields_are_relative_to_the_match(each, selector, values):
    assert column(each, selector) == values


def test_a_field_can_look_beside_the_match():
    assert items("dt", "key=:scope", "value=:scope + dd", "later[]=:scope ~ dd i") == [
        {"key": "Size", "value": "Large", "later": ["Blue"]},
        {"key": "Colour", "value": "Blue", "later": ["Blue"]},
    ]


@pytest.mark.parametrize("each", ["item", "xpath://item", "channel > item:not(:empty)"])
@pytest.mark.parametrize(
    ("selector", "values"),
    [
        ("link", ["http://h/1", "http://h/2"]),
        ("pubDate", ["May", None]),
        (r"dc\:creator", [None, "Ann"]),
        ("dc|creator@isGuest", [None, "no"]),
        ("xpath:atom:link/@href", ["http://h/self", None]),
    ],
)
def test_a_feed_has_items(each, selector, values):
    assert column(each, selector, text=RSS, is_html=False) == values


@pytest.mark.parametrize(
    ("each", "values"),
    [("dt", ["Size", "Colour"]), ("a@href", ["http://h/a"]), ("xpath://li/@id", ["a", "b"])],
)
def test_without_fields_a_match_is_the_value(each, values):
    assert items(each) == [{"value": value} for value in values]


def test_json_items():
    page = {"text": '{"rows": [{"a": {"b": 1}}, null, [2]], "a": {"b": 3}}', "is_html": False}
    assert items("json:rows", **page) == [{"a": {"b": 1}}, {"value": None}, {"value": [2]}]
    assert column("json:rows", "json:a.b", **page) == [1, None, None]
    assert items("json:a", **page) == [{"b": 3}]
    assert items("json:absent", **page) == items("json:values(absent)", **page) == []


def test_a_page_of_another_kind_has_none():
    assert items("json:@") == items("li", text="[1]", is_html=False) == items("li", text="") == []


def test_many_matches_all_become_items():
    html = "<table>" + "<tr><td>a</td><td>b</td></tr>" * 20_000
    found = items("tr:nth-child(n) ~ tr", "b=table td:last-child", text=html)
    assert found == [{"b": "b"}] * 19_999
    assert len(items("json:@", text=str([0] * 2000), is_html=False)) == 2000
    assert column("p, hr:empty", "b", text="<div>" * 1000 + "<p>" + "<hr>") == [None, None]


@pytest.mark.parametrize(
    ("each", "text", "words"),
    [
        ("p", "<p>" * 4001, "over 4,000 tags"),
        ("p", "<p></p>" + "<div>" * 3000 + "<p>", "stopped at line 1"),
        ("item", "<rss><item>a</item>\n<item>b < c</item></rss>", "stopped at line 2"),
        ("json:@", "[" * 5000 + "]" * 5000, "nested too deep"),
        ("json:sort_by(@, &a)", '[{"a": 1}, {}]', "could not apply the selector"),
        ("json:@", '[{"_url": 1}]', "name the fields with --extract"),
    ],
    ids=["tags", "depth", "xml", "json", "type", "_url"],
)
def test_a_page_fails_rather_than_give_some_of_its_items(each, text, words, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TREE_TAGS_FOR_ITEMS", 4000)
    with pytest.raises(PageUnreadable, match=words):
        items(each, text=text)


def test_items_of_a_stored_page_follow_its_base():
    source = Source("<BASE href=/x/><a href=é>é</a>".encode("cp1252"), "windows-1252", True)
    job = items_job(source, "http://h/", "a", ["to=@href", "text=:scope"])
    assert (job.call(), len(job.control())) == ([{"to": "http://h/x/%C3%A9", "text": "é"}], 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"each": "li["}, "--each 'li\\[' has a bad CSS selector"),
        ({"each": "li", "spider": "shop.py"}, "--each and --spider"),
        ({"each": "li", "extract": ["_url=a@href"]}, "rename"),
        ({"each": "li", "extract": ["a=json:a"]}, "json:, or neither"),
        ({"each": "json:rows", "extract": ["a=a"]}, "json:, or neither"),
        ({"each": "li", "extract": ["a=xpath://a"]}, r"with \.//"),
        ({"each": "li", "extract": ["a=xpath:count(b | //a)"]}, r"with \.//"),
        ({"each": "li", "extract": ["a=:scope + li:empty"]}, "beside the match"),
        ({"each": "a@href", "extract": ["a=b"]}, "need elements"),
        ({"each": "xpath://a/@href", "extract": ["a=b"]}, "need elements"),
        ({"each": "xpath:count(//a)", "extract": ["a=b"]}, "need elements"),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    with pytest.raises(UsageError, match=words):
        check_selectors(CrawlOptions(**options))
