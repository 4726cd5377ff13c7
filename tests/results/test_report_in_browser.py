"""The report's page in real Chromium."""

import asyncio
from html import escape

import pytest

from crawlctl.rules.errors import UsageError
from crawlctl.web.browser.chromium import find_chromium
from tests.support.site import Reply, Site, html

BROKEN = 30


def hostile(site):
    return f"</td></table></script><img src='{site.url('/loaded')}'>{{{{ 7 * 7 }}}}\"&amp;"


@pytest.fixture(scope="module")
def program():
    try:
        return asyncio.run(find_chromium())
    except UsageError as missing:
        pytest.skip(str(missing))


@pytest.fixture(scope="module")
def reported(program, shared_stack, tmp_path_factory):
    """A site on which /gone/N is linked from N pages, and the file of its report."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    with Site() as site:
        text = escape(hostile(site))
        for number in range(1, BROKEN + 1):
            links = [f"/gone/{n}" for n in range(number, BROKEN + 1)]
            site.page(f"/{number}", links, title=hostile(site))
        odd = f'<a href="/z\'&quot;><b>{"long" * 200}">{text}\u202e&#0;</a>'
        site.route("/", Reply(body=html(f"/{n}" for n in range(1, BROKEN + 1)) + odd))
        shared_stack.run("report", shared_stack.crawl(site.url("/")).name, "-o", path)
        yield site, path
    shared_stack.tidy()


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(reported, browser):
    """Every test also holds that the page asks for nothing and logs no complaint."""
    url, events = reported[1].as_uri(), []

    def open_page(**options):
        page = browser.new_page(**options)
        page.on("request", lambda request: request.url == url or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.goto(url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert events == []


def links(page):
    return page.locator("#broken tbody td:first-child:visible").all_inner_texts()


def test_crawled_text_stays_text(open_report, reported):
    site, page = reported[0], open_report()
    assert page.inner_text("#same-title tbody td") == hostile(site)
    page.fill("#broken input", "long")
    assert page.inner_text("#broken q") == hostile(site) + "\ufffd"
    assert page.locator("img").count() == site.count("/loaded") == 0


def test_the_policy_would_stop_markup_that_slipped_through(browser, reported, tmp_path):
    site, path = reported
    slipped = f"<img src={site.url('/loaded')}><script>document.title = 'taken'</script><main>"
    (copy := tmp_path / "copy.html").write_text(path.read_text().replace("<main>", slipped))
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(copy.as_uri())
        assert page.title().startswith("Site report")
    assert site.count("/loaded") == 0


def test_tables_sort_filter_and_grow(open_report):
    page = open_report()
    assert links(page) == [f"/gone/{n}" for n in range(30, 20, -1)]
    page.click("#broken th:has-text('Link') button")
    assert links(page) == [f"/gone/{n}" for n in range(1, 11)]
    page.click("#broken th:has-text('Pages') button")
    assert links(page)[:2] == ["/gone/30", "/gone/29"]
    page.fill("#broken input", "NOT found /gone/3")
    assert links(page) == ["/gone/30", "/gone/3"]
    page.fill("#broken input", "no such thing")
    assert (links(page), page.inner_text("#broken output")) == ([], "No match")
    page.fill("#broken input", "")
    page.click("#broken .more")
    assert len(links(page)) == BROKEN + 1
    assert page.is_hidden("#broken .more")


def test_every_row_shows_in_print_and_without_scripts(open_report):
    assert len(links(open_report(java_script_enabled=False))) == BROKEN + 1
    page = open_report()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(links(page)) == BROKEN + 1


def test_it_fits_a_phone_and_follows_the_colour_scheme(open_report):
    page = open_report(viewport={"width": 320, "height": 600})
    page.click("#broken .more")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    reds = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        reds[scheme] = int(colour.removeprefix("rgb(").partition(",")[0])
    assert reds["dark"] < 50 and reds["light"] > 200
