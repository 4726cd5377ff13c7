"""From a page's markup to the routes that it leads to."""

from contextlib import nullcontext

import pytest

from crawlctl.engine.login.signs import LoggedOut
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.visit.links import FoundLinks
from crawlctl.reading.body import Body, read
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import main_content
from crawlctl.reading.spiders.messages import Fetched
from crawlctl.reading.spiders.page import SpiderPage
from tests.engine.clock import Clock
from tests.engine.test_link_admission import CLAIM, new_admission

SITE = "http://h.test"
PAGE = f"{SITE}/#/guide"
HTML = [("content-type", "text/html")]


def discovered(markup, **changes):
    admission = new_admission(**{"hash_routes": True} | changes)
    options = admission.crawl.options
    document = read(Body(PAGE, HTML, markup.encode(), False, options)).document
    claim = CLAIM._replace(url=PAGE, key=admission.crawl.identity.key(PAGE))
    found = FoundLinks(document.base, links=document.links, notes=document.notes)
    urls = Clock().run(admission.admit(claim, found)).discovered
    return {each.url.removeprefix(SITE): each for each in urls if each.url != PAGE}


def links(*hrefs):
    return "".join(f'<a href="{href}">link</a>' for href in hrefs)


def test_routes_count_for_pages_only():
    markup = links("#/a", "#/a#b", "#top", "/p#/a", "/p#!b", "/p#c", "//other.test/#/a")
    markup += '<img src="/p.svg#/a">'
    own = ["/#/a", "/p#/a", "/p#!b", "/p"]
    assert list(discovered(markup)) == [*own, "http://other.test/#/a"]
    with_others = discovered(markup, assets=True, check_links=True)
    assert list(with_others) == [*own, "http://other.test/", "/p.svg"]
    assert list(discovered(markup, hash_routes=False)) == ["/", "/p", "http://other.test/"]


def test_each_route_has_query_variants_of_its_own():
    found = discovered(links("#/a?x=1", "?lang=en#/b", "#/c"))
    assert [each.query_path for each in found.values()] == [f"{SITE}/#/a", f"{SITE}/#/b", None]


def test_the_text_of_a_link_to_a_route_can_give_an_action_away():
    markup = '<a href="#/x7">Log out</a><a href="/app#!">Log out</a><a href="/b#c">Log out</a>'
    found = discovered(markup, header=["Cookie: a=b"])
    assert [each.reason for each in found.values()] == ["unsafe_link", None, None]


@pytest.mark.parametrize(
    ("sign", "is_anchor"),
    [
        ('<h2 id="é"><a href="#/guide?id=%C3%A9">A</a></h2>', True),
        ("<script>window.$docsify = {}</script>", True),
        ('<script src="//cdn.test/npm/docsify@4"></script>', True),
        ('<script src="docsify.min.js"></script>', True),
        ("<p>Set <code>window.$docsify = {}</code>", False),
        ('<li id="a"><a href="#/guide?id=a">A</a>', False),
        ('<h2 id="3"><a href="#/guide?id=3">A</a></h2>', False),
        ('<h2 id="a"><a href="#/item?id=a">A</a></h2>', False),
    ],
)
def test_the_page_tells_whether_an_id_is_an_anchor(sign, is_anchor):
    found = discovered(sign + links("#/faq?id=why&v=2", "/shop/#/item?id=b"))
    assert ("/#/faq?v=2" if is_anchor else "/#/faq?id=why&v=2") in found
    assert "/shop/#/item?id=b" in found


def test_an_anchor_stays_within_its_route():
    body = f"<main><p>Some words: {links('#install', '#/faq')}</main>".encode()
    expected = [f"{PAGE}#install", f"{SITE}/#/faq"]
    markdown = main_content(Source(body, "utf-8", True), PAGE, "markdown")
    assert all(f"({url})" in markdown for url in expected)
    fetched = Fetched(PAGE, 200, HTML, body, "text/html", "utf-8", PAGE, 0, None)
    page = SpiderPage(fetched, new_admission(hash_routes=True).crawl.options)
    assert [follow.url for follow in page.links()] == expected
    assert page.urljoin("#install") == expected[0]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("{}", ["/#/a", "/#/../a", "/#/", "/#/b/"]),
        ("{homepage: 'start.md'}", ["/#/a", "/#/../a", "/#/README", "/#/b/README"]),
    ],
)
def test_docsifys_routes_to_one_file_are_one_page(settings, expected):
    hrefs = "#/a", "#/./a", "#/b/../a?id=c", "#/../a", "#/README", "#/b/README"
    assert list(discovered(f"<script>$docsify = {settings}</script>{links(*hrefs)}")) == expected


def test_docsifys_sidebar_is_neither_content_nor_heading():
    body = b"""<main><aside><h1 class="app-name">Kettle</h1><a href="#/">Home</a></aside>
        <article class="markdown-section" id="main"><h1>404 - Not found</h1></article></main>"""
    audit = read(Body(PAGE, HTML, body, False, new_admission().crawl.options)).document.audit
    assert (audit.heading, audit.says_not_found) == ("404 - Not found", True)
    assert main_content(Source(body, "utf-8", True), PAGE, "text").strip() == "404 - Not found"


@pytest.mark.parametrize("hash_routes", [True, False])
def test_a_route_can_be_the_login_page(hash_routes):
    crawl = new_admission(hash_routes=hash_routes, header=["Cookie: a=b"]).crawl
    watch = Watch(crawl, {}, None)
    watch.check_navigation(PAGE, f"{SITE}/#/guide/intro")
    with pytest.raises(LoggedOut) if hash_routes else nullcontext():
        watch.check_navigation(PAGE, f"{SITE}/#/login?next=/guide")
