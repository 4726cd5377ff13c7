"""What a crawl with credentials leaves alone, and what --obey-rel-nofollow does."""

import pytest

from crawlctl.engine.visit.links import FoundLinks
from crawlctl.reading.html import read_html
from crawlctl.reading.links import FollowedLink
from tests.engine.test_link_admission import HOME, admit, new_admission
from tests.support.crawling import Run
from tests.support.django_admin import DjangoAdmin
from tests.support.dokuwiki import PAGES, DokuWiki
from tests.support.site import Reply

COOKIE = ("Cookie: session=1",)
WIKI_ACTIONS = ("do=logout", "do=edit", "do=revert", "do=subscribe")


def links_of(markup):
    return read_html(markup, token="", assets=True, max_links=100).links


def reasons(admitted):
    return {url.url.removeprefix(HOME): url.reason for url in admitted.discovered}


def admitted(markup, admission):
    result = admit(FoundLinks(HOME, links=links_of(markup)), admission)
    result.mark_seen()
    return result


def unsafe(run):
    return {url for url, page in run.pages.items() if page.reason == "unsafe_link"}


@pytest.mark.parametrize(
    "link",
    [
        '<a href="/x?7">Log out</a>',
        '<a href="/x?7"><img></a><a href="/x?7"><i></i> Sign out</a>',
        '<a data-method="post" href="/x?7">Go</a>',
        "<a href=/x?7 data-turbo-method=POST>Go</a>",
        '<a href="/x?7" data-confirm="Sure?">Go</a>',
        '<a href="/x?7" onclick="return confirm(1)">Go</a>',
    ],
)
def test_a_links_text_or_mark_holds_for_the_whole_page(link):
    plain = '<a href="x?7"></a>'
    for markup in (link, link + plain, plain + link):
        assert reasons(admitted(markup, new_admission(header=COOKIE))) == {"x?7": "unsafe_link"}
        assert reasons(admitted(markup, new_admission())) == {"x?7": None}


def test_a_record_is_still_shown_at_the_url_that_deletes_it():
    markup = '<a rel="nofollow" data-method="delete" href="/posts/5">Destroy</a>'
    admission = new_admission(header=COOKIE)
    alone = admitted(markup, admission)
    assert reasons(alone) == {"posts/5": "unsafe_link"}
    assert alone.stored.anchors == '[["Destroy","nofollow"]]'
    assert reasons(admitted(f'{markup}<a href="/posts/5">Show</a>', admission)) == {"posts/5": None}


def test_the_pages_links_speak_for_a_spiders_follows():
    follows = [FollowedLink(href, 0, {}) for href in ("/x?7", "/a")]
    found = FoundLinks(HOME, links=follows, on_page=links_of("<a href=x?7>Log out</a>"))
    assert reasons(admit(found, new_admission(header=COOKIE))) == {"x?7": "unsafe_link", "a": None}


@pytest.mark.parametrize("rel", ["nofollow", "noopener NoFollow", "ugc", "sponsored,external"])
def test_rel_nofollow_yields_to_any_other_link(rel):
    barred, plain = f'<a href="/a" rel="{rel}">A</a>', '<a href="/a">A</a>'
    assert reasons(admitted(barred, new_admission())) == {"a": None}
    for markup in (barred + plain, plain + barred):
        result = admitted(markup, new_admission(obey_rel_nofollow=True))
        assert (reasons(result), result.stored.packed[0]) == ({"a": None}, 1)

    admission = new_admission(obey_rel_nofollow=True)
    (skipped,) = admitted(barred, admission).discovered
    assert skipped.reason == "nofollow"
    assert "--obey-rel-nofollow" in skipped.detail
    assert reasons(admitted(plain, admission)) == {"a": None}
    assert admitted(barred, admission).stored.packed[0] == 2  # no path, although the URL is known


def test_a_spiders_links_obey_both_rules(stack, site, spider_file):
    links = "<a href=/ad rel=nofollow></a><a href=/a rel=ugc></a><a href=/a></a><a href=/logout>"
    site.route("/", Reply(body=links))
    site.page("/a")
    spider = spider_file("def parse(page):\n    yield from page.links()\n")
    run = stack.crawl(site.url("/"), spider=spider, obey_rel_nofollow=True, header=COOKIE)
    assert run.outcomes() == {"/": "fetched", "/a": "fetched", "/logout": "skipped"}


def test_resume_allows_them_within_the_other_limits(stack, site):
    edits = [f"/w?do=edit&n={number}" for number in range(3)]
    site.route("/", Reply(body="".join(f"<a href={to}></a>" for to in ["/a", "/bye", *edits])))
    site.page("/a", ["/5/delete"])
    site.route("/bye", Reply(302, headers={"Location": "/logout"}))
    for target in ("/logout", *edits):
        site.page(target)
    run = stack.crawl(site.url("/"), header=COOKIE, max_depth=1, max_query_variants=2)
    assert unsafe(run) == set(map(site.url, ["/logout", "/5/delete", *edits]))
    assert not unsafe(run) & set(map(site.url, site.targets()))

    run.crawl.resume(allow_unsafe_links=True)
    run = Run(run.crawl)
    assert (run["/logout"].outcome, run["/5/delete"].reason) == ("fetched", "max_depth")
    assert [run[target].reason for target in edits] == [None, None, "trap_query_space"]


def test_resume_withdraws_the_permission(stack, site):
    site.page("/", ["/a", "/logout"])
    site.page("/a")
    run = stack.crawl(site.url("/"), header=COOKIE, allow_unsafe_links=True, max_pages=1)
    run.crawl.resume(allow_unsafe_links=False, max_pages=10)
    assert unsafe(Run(run.crawl)) == {site.url("/logout")}
    assert "/logout" not in site.targets()


@pytest.mark.parametrize(
    ("application", "pages", "signs"),
    [
        (DjangoAdmin, [f"/admin/library/book/{n}/change/" for n in range(1, 13)], ["/delete/"]),
        (DokuWiki, [f"/doku.php?id={n}" for n in PAGES], WIKI_ACTIONS),
    ],
    ids=["django", "dokuwiki"],
)
def test_a_real_application_is_read_whole_and_left_as_it_was(stack, application, pages, signs):
    with application() as app:
        before = app.snapshot()
        # Every page of Django's admin is marked nofollow, and so are the wiki's old revisions.
        run = stack.crawl(app.start_url, header=[app.cookie_header()], ignore_nofollow=True)
        assert (app.snapshot(), app.sessions()) == (before, ["live"])
        assert {(page, 200, app.user) for page in pages} <= {hit[1:] for hit in app.requests()}
        assert not [hit for hit in app.requests() if any(sign in hit.target for sign in signs)]
    assert unsafe(run) == {url for url in run.pages if any(sign in url for sign in signs)}
    assert all(any(sign in url for url in unsafe(run)) for sign in signs)
