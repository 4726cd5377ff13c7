"""Pages that a crawl finds although no plain link within its first scope leads to them."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.crawling import Run
from tests.support.site import Reply, html, redirect
from tests.upgrade.sites import sitemap

TEXT = {"Content-Type": "text/plain"}


@pytest.mark.parametrize(
    "moves",
    [
        {"/docs/": redirect("/en/docs/")},
        {"/docs/": redirect("/in"), "/in": redirect("/en/docs/intro/")},
        {"/docs/": Reply(body='<meta http-equiv=refresh content="0; url=/en/docs/">')},
    ],
    ids=["redirect", "chain to a page within", "refresh"],
)
def test_same_path_takes_in_the_folder_to_which_a_seed_has_moved(stack, site, moves):
    for path, reply in moves.items():
        site.route(path, reply)
    site.route("/sitemap.xml", Reply(body=sitemap(map(site.url, ["/en/docs/listed", "/en/blog"]))))
    for path in ("/en/docs/", "/en/docs/intro/"):
        site.page(path, ["/en/docs/a/one", "/en/", "/docs/old"])
    site.page("/en/docs/a/one", ["../two", "/en/docs-not"])
    site.route("/docs/old", redirect("/en/docs/new"))
    inside = [site.page(f"/en/docs/{name}") for name in ("two", "listed", "new")]
    run = stack.crawl(site.url("/docs/"), same_path=True, sitemaps=True)
    assert [run[url].outcome for url in inside] == ["fetched"] * 3
    assert {run[path].reason for path in ("/en/", "/en/blog", "/en/docs-not")} == {"outside_path"}
    assert "left out" not in stack.json("why", run.name, "/en/docs/unknown")["explanation"]
    assert run.status.warnings == []


def test_a_seed_that_redirects_to_the_home_page_does_not_open_the_whole_site(stack, site):
    site.route("/docs/", redirect("/"))
    site.page("/", ["/shop"])
    run = stack.crawl(site.url("/docs/"), same_path=True)
    assert site.targets() == ["/docs/", "/"]
    assert [warning.code for warning in run.status.warnings] == ["outside_path"]


def test_pages_that_a_head_or_a_header_declares_are_followed(stack, site):
    head = """<link rel="next" href="/2"><LINK REL="Prev Start" HREF=/0><link rel=up href=/up>
        <link rel=alternate hreflang=de href=/de><link rel=canonical href=/real>
        <link rel=alternate type=application/rss+xml href=/feed><link rel=stylesheet href=/css>
        <link rel=alternate media=print href=/print><link rel=pingback href=/rpc>
        <link rel=search type=application/opensearchdescription+xml href=/search.xml>"""
    site.route("/", Reply(body=head))
    link = '</3?a=1,2>; title="a, <b>"; rel="next last", </font>; rel=preload, <9>;REL=last'
    site.route("/2", Reply(body="[]", headers={"Content-Type": "application/json", "Link": link}))
    stack.crawl(site.url("/"))
    assert sorted(site.targets()) == ["/", "/0", "/2", "/3?a=1,2", "/9", "/de", "/real", "/up"]


def test_a_page_that_names_itself_under_https_is_not_crawled_again(stack, site):
    site.route("/", Reply(body=f'<link rel=canonical href="https://{site.host}:{site.port}/">'))
    assert list(stack.crawl(site.url("/")).pages) == [site.url("/")]


def test_the_links_of_llms_txt_and_of_markdown_are_crawled(stack, site):
    listing = f"""# Tea\n\n{site.url("/bare")}.\n\n> About [it](about.md "Title").\n
## Docs\n- [The *guide*](/guide(1)): notes\n- [Reference][ref]\n- <{site.url("/auto")}>\n
`[no](/code)`\n\n```\n[no](/fenced)\n```\n\n[ref]: </a b>\n"""
    site.route("/llms.txt", Reply(body=listing, headers=TEXT))
    long = "words " * 1000 + '<a href="/inline">x</a> [notes](/notes.txt)'
    site.route("/about.md", Reply(body=long, headers={"Content-Type": "text/markdown"}))
    site.route("/notes.txt", Reply(body="[no](/plain)", headers=TEXT))
    run = stack.crawl(site.url("/llms.txt"))
    assert sorted(site.targets()) == [
        *("/a%20b", "/about.md", "/auto", "/bare", "/guide(1)", "/inline", "/llms.txt"),
        "/notes.txt",
    ]
    links = stack.run("export", run.name, "--format", "links").stdout
    assert "The guide" in links


def test_an_archive_leads_to_old_months_and_their_calendar_still_ends(stack, site):
    def month(hit):
        number = int(hit.path.split("/")[2]) * 12 + int(hit.path.split("/")[3]) - 1
        near = (f"/events/{n // 12}/{n % 12 + 1:02}/" for n in (number - 1, number + 1))
        return Reply(body=html(near))

    site.robots("")
    site.fallback(month)
    site.page("/archive", ["/events/2012/06/", "/events/1850/01/"])
    run = stack.crawl(site.url("/archive"))
    assert sorted(site.targets()[1:]) == [f"/events/2012/{n:02}/" for n in range(1, 13)]
    assert (run.status.reasons, run.status.warnings) == ({"trap_calendar": 3}, [])


def test_a_crawl_of_the_first_edition_keeps_its_rules_and_its_recrawl_has_the_new(stack, make_site):
    site = make_site("h.localhost")
    old_month = f"/events/{datetime.now(UTC).year - 20}/06/"
    found = ["/next", "/twin", old_month, "/from-markdown"]
    site.page("/", ["/page"])
    links = html([site.url("/twin", "www.h.localhost"), old_month, "/a.md", "/soft"])
    site.route("/page", Reply(body=f"<link rel=next href=/next>{links}"))
    site.route("/a.md", Reply(body="[on](/from-markdown)", headers=TEXT))
    site.route("/soft", Reply(body="<h1>Not found</h1>"))
    crawl = stack.crawl(site.url("/"), max_pages=1).crawl
    stack.sql("UPDATE crawl SET options = options - 'edition' WHERE name = %s", [crawl.name])
    crawl.resume(max_pages=None)
    assert Run(crawl)["/soft"].reason is None
    assert set(site.targets()).isdisjoint(found)
    figures = json.loads(stack.run("report", crawl.name, "--json").stdout)
    assert figures["broken_fragments"] is figures["missing_h1"] is None
    refused = stack.run("report", crawl.name, "--fail-on", "fragments", status=2)
    assert "no record of fragments" in refused.stderr
    stack.client.recrawl(crawl.name).wait()
    assert set(site.targets()).issuperset(found)
