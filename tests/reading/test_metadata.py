import json

import pytest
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


@pytest.mark.parametrize(
    ("html", "author"),
    [
        (
            '<meta name=citation_author content="Ng, A"><meta name=citation_author content=Bo>',
            "Ng, A; Bo",
        ),
        ("<meta name=DCTERMS.creator content=Ann>", "Ann"),
        ('<meta name=author content="{{ author }}"><a rel=author href=/a>By Ann</a>', "Ann"),
        ("<meta property=article:author content=https://x.test/ann>", None),
        ("<p itemprop=author><b itemprop=name>Ann</b>, who likes tea", "Ann"),
        ("<div itemprop=review itemscope><b itemprop=author>A buyer</b></div>", None),
        ("<b class=author>Ann</b><ol class=comments><li><b class=author>Bo</b></ol>", "Ann"),
        ("<a rel=author>Ann</a><a rel=author>Bo</a>", None),
        (
            '<meta name=twitter:label1 content="Written by"><meta name=twitter:data1 content=Di>',
            "Di",
        ),
        (script({"author": {"givenName": "Ann", "familyName": "Ng"}}), "Ann Ng"),
        (script({"@type": "WebPage", "mainEntity": {"author": {"name": ["Ann"]}}}), "Ann"),
        (script([{"@type": "Review", "author": "Bo"}, {"@type": "Article", "author": "Di"}]), "Di"),
    ],
)
def test_the_ways_to_name_an_author(html, author):
    assert read(html)["author"] == author


@pytest.mark.parametrize(
    ("html", "published", "modified"),
    [
        ("<meta name=citation_date content=2020/1/2>", "2020/1/2", None),
        (
            "<meta name=DC.date.issued content=2020><meta name=last-updated content=2021>",
            "2020",
            "2021",
        ),
        ("<time itemprop='dateCreated datePublished' datetime=2020>then</time>", "2020", None),
        ("<time class=published>2020</time><time class=updated>2021</time>", "2020", "2021"),
        ("<article><time datetime=2020></time></article><aside><time>2019</time>", "2020", None),
        ("<p>Doors open on <time>2020-01-02</time>", None, None),
        ("".join(f"<article><time pubdate>202{n}</time></article>" for n in "01"), None, None),
        (
            script({"datePublished": "0001-01-01T00:00:00Z", "dateModified": "1970-01-01"}),
            None,
            None,
        ),
    ],
)
def test_the_ways_to_date_a_page(html, published, modified):
    found = read(html)
    assert (found["published"], found["modified"]) == (published, modified)


@pytest.mark.parametrize(
    ("html", "language"),
    [
        ("<html lang=en_us>", "en-US"),
        ("<html lang=ZH-hant-tw>", "zh-Hant-TW"),
        ('<meta http-equiv=Content-Language content="de, en">', "de"),
        ('<html lang="{{lang}}"><meta property=og:locale content=pt_BR>', "pt-BR"),
        ("<html lang=und><body lang=fr>", "fr"),
        (
            script({"inLanguage": {"@type": "Language", "name": "Thai", "alternateName": "th"}}),
            "th",
        ),
        ("<html lang=x-default>", None),
    ],
)
def test_a_declared_language_is_a_well_formed_tag(html, language):
    assert read(html)["language"] == language
