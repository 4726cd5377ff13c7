import json

from lxml import etree

from crawlctl.reading.metadata import json_ld, page, page_metadata, values

HEADERS = [("content-language", "de"), ("Last-Modified", "Wed, 21 Oct 2015 07:28:00 GMT")]
ARTICLE = {
    "@type": "Article",
    "headline": "Tea &amp; cake",
    "description": "Linked",
    "inLanguage": "fr",
    "author": [{"@id": "#ann"}, {"name": "Bo"}, "Cy", 4],
    "datePublished": "2020-01-02",
    "dateModified": "2021-01-02",
}


def read(html, headers=()):
    return page_metadata(etree.HTML(html), headers)


def script(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return f'<script type="application/ld+json">{text}</script>'


def test_a_page_that_declares_nothing():
    found = read("<svg><title>Icon</title></svg>", [("last-modified", "yesterday")])
    texts = dict.fromkeys(["title", "description", "language", "author", "published", "modified"])
    assert found == texts | {"open_graph": {}, "json_ld": []}


def test_tags_come_before_json_ld_and_headers():
    html = """<html lang=en><title> A\n title </title><meta name=description content="">
        <meta NAME=Description content=About><meta name=author content=Di>
        <meta property=og:image content=1.png><meta property=og:image content=2.png>
        <meta property=article:published_time content=2001>
        <meta property=article:modified_time content=2002>"""
    assert read(html + script(ARTICLE), HEADERS) == {
        "title": "A title",
        "description": "About",
        "language": "en",
        "author": "Di",
        "published": "2001",
        "modified": "2002",
        "open_graph": {"image": "1.png"},
        "json_ld": [ARTICLE],
    }


def test_json_ld_comes_before_headers():
    graph = [{"@type": "Person", "@id": "#ann", "name": "Ann", "description": "Her own"}, ARTICLE]
    assert read(script({"@graph": graph}), HEADERS) == {
        "title": "Tea & cake",
        "description": "Linked",
        "language": "fr",
        "author": "Ann, Bo, Cy",
        "published": "2020-01-02",
        "modified": "2021-01-02",
        "open_graph": {},
        "json_ld": graph,
    }


def test_headers_are_the_last_resort():
    found = read("<p>", HEADERS)
    assert (found["language"], found["modified"]) == ("de", "2015-10-21T07:28:00+00:00")


def test_broken_json_ld_is_passed_over_and_the_rest_can_be_stored():
    texts = ["{", "", "3", "[" * 5000, '//<![CDATA[\n[{"a": "\\u0000"}, 1]//]]>', '{"b": NaN};']
    assert read("".join(map(script, texts)))["json_ld"] == [{"a": "\ufffd"}, {"b": None}]


def test_limits():
    tags = "".join(f"<meta property=og:{number} content=x>" for number in range(200))
    scripts = script({"a": "x" * json_ld.MAX_JSON_LD_CHARACTERS}) + script([{}] * 200)
    found = read(f"<title>{'x' * 5000}</title>{tags}{scripts}")
    assert len(found["title"]) == values.MAX_TEXT
    assert len(found["open_graph"]) == page.MAX_OPEN_GRAPH_KEYS
    assert found["json_ld"] == [{}] * json_ld.MAX_JSON_LD_OBJECTS
