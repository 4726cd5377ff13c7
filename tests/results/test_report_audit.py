"""What the report finds besides broken links."""

import random

from crawlctl.results.report import fragments
from crawlctl.results.report.findings import read_findings
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls
from tests.support.browsing import SHELL
from tests.support.prose import prose
from tests.support.reporting import Report
from tests.support.site import Reply, html, redirect
from tests.upgrade.sites import sitemap


def page(name, body="", head=""):
    described = f'<title>{name}</title><meta name="description" content="On {name}">'
    return Reply(body=f"<!doctype html>{described}{head}<body><h1>{name}</h1>{body}")


def anchors(hrefs):
    return "".join(f'<a href="{href}">to <b>{n}</b></a>' for n, href in enumerate(hrefs))


def test_only_a_fragment_that_a_browser_would_miss_is_broken(stack, site, tmp_path):
    target = """<p id="here"><a name=old></a><H2 ID='größe'><p id="a b"><p id="50%25">
        <p id="user-content-readme"><!-- <p id="comment"> --><template><p id="inert"></template>
        <input name="field"><p data-id="data">"""
    site.route("/a", page("A", target))
    site.route("/moved", redirect("/a"))
    site.route("/moved-within", redirect("/a#here"))
    site.route("/stub", Reply(body='<meta http-equiv="refresh" content="0; url=/a">'))
    site.route("/app", Reply(body=SHELL))
    site.route("/file.pdf", Reply(body=b"%PDF-", headers={"Content-Type": "application/pdf"}))
    good = ["here", "old", "größe", "gr%C3%B6%C3%9Fe", "a%20b", "50%25", "readme", "", "top", "TOP"]
    good += ["/route", "!bang", ":~:text=word", "here:~:text=word", "page=2"]
    fine = [f"/a#{name}" for name in good] + ["#own", "/#own", "/moved#here", "/moved-within#no"]
    fine += ["/stub#no", "/app#no", "/file.pdf#no", "/gone#no"]
    bad = [f"/a#{name}" for name in ("gone", "Here", "comment", "inert", "field", "data")]
    bad += ["/moved#gone", "/#lost"]
    site.route("/", page("Home", f'<p id="own">{anchors([*fine, *bad[:-1], "#lost"])}'))
    site.route("/other", page("Other", '<a href="a#gone"><code>Gone</code></a>'))
    run = stack.crawl(site.url("/"), site.url("/other"), keep="metadata")
    report = Report(stack, run.name, tmp_path, "--fail-on", "fragments", status=5)
    most_linked, *others = report.rows("fragments")
    assert most_linked[:2] == ["/a#gone", "2"]
    assert f"/ to {len(fine)}" in most_linked[2] and "/other Gone" in most_linked[2]
    assert sorted(row[0] for row in others) == sorted(bad[1:])


async def test_fragments_are_the_same_when_the_ids_are_read_in_parts(stack, site, monkeypatch):
    paths = [f"/{number}" for number in range(5)]
    for path in paths:
        site.route(
            path, page(path, '<p id="a">' + anchors(f"{p}#{n}" for p in paths for n in "ab"))
        )
    name = stack.crawl(site.url("/0")).name
    monkeypatch.setattr(fragments, "IDS_AT_ONCE", 0)
    database = Database(stack.info.database_url)
    try:
        found = await read_findings(database, await crawls.by_name(database, name))
    finally:
        await database.close()
    assert [(row.url, row.pages) for row in found.fragments.rows] == [
        (site.url(f"{path}#b"), 5) for path in paths
    ]


def test_descriptions_headings_and_alt_texts(stack, site, tmp_path):
    same = '<title>{}</title><meta name=Description content=" The  same "><h1>One <i>h1</i></h1>'
    images = """<img src=/1.png><IMG SRC="/2.png" class=x><img src=/3.png alt="">
        <img src=/4.png alt><img src=/5.png role=presentation><img src=/6.png aria-label=Six>"""
    replies = {
        "/one": Reply(body=same.format(1)),
        "/two": Reply(body=same.format(2)),
        "/bare": Reply(body="<title>Bare</title><h1> </h1><meta name=description content=''>"),
        "/logo": Reply(body="<meta name=description content=L><h1><img src=/l.png alt=Us></h1>"),
        "/hidden": Reply(body="<meta name=robots content=noindex>"),
        "/images": page("Images", images),
    }
    site.route("/", page("Home", anchors(site.route(*each) for each in replies.items())))
    report = Report(stack, stack.crawl(site.url("/")).name, tmp_path)
    assert [row[0] for row in report.rows("no-description")] == ["/bare"]
    assert [row[0] for row in report.rows("no-h1")] == ["/bare"]
    assert report.rows("same-description") == [["The same", "2", "/one /two"]]
    assert report.rows("same-h1") == [["One h1", "2", "/one /two"]]
    assert report.rows("without-alt") == [["/images", "2", "/1.png /2.png"]]
    assert "no sitemap was read" in report.text("orphans")


def test_what_a_head_declares_is_listed_apart_from_broken_links(stack, site, tmp_path):
    head = """<link rel=canonical href=/old-home><link rel=alternate hreflang=de href=/de>
        <link rel=alternate hreflang=fr href=/fr><link rel=next href=/2>"""
    site.route("/", page("Home", '<a href="/de">Deutsch</a><img src="/i?7" alt="A cup">', head))
    site.route("/fr", page("Accueil"))
    report = Report(stack, stack.crawl(site.url("/"), assets=True).name, tmp_path)
    assert sorted(report.rows("declared")) == [
        ["/de", "404 Not Found", "1", "/ hreflang de"],
        ["/old-home", "404 Not Found", "1", "/ canonical"],
    ]
    assert sorted((row[0], row[3]) for row in report.rows("broken")) == [
        *[("/2", "/"), ("/de", "/ Deutsch"), ("/i?7 Image", "/ A cup")]
    ]


def test_mixed_content_is_what_an_https_page_loads_over_http(stack, make_site, tmp_path):
    site = make_site(tls=True)
    loaded = """<script src="http://127.0.0.2:1/a.js"></script><img alt="" src="HTTP://127.0.0.2:1/b">
        <link rel=stylesheet href=http://127.0.0.2:1/c.css><a href="http://127.0.0.2:1/">link</a>
        <svg xmlns="http://www.w3.org/2000/svg"></svg><link rel=license href=http://127.0.0.2:1/l>"""
    (ca := tmp_path / "ca.pem").write_text(site.ca_pem)
    run = stack.crawl(site.route("/", page("Home", loaded)), ca_cert=str(ca))
    ((path, count, examples),) = Report(stack, run.name, tmp_path).rows("mixed-content")
    assert (path, count) == ("/", "3")
    assert [url.rpartition("/")[2] for url in examples.split()] == ["a.js", "b", "c.css"]


def test_soft_404s_near_duplicates_and_orphans(stack, site, tmp_path):
    chance = random.Random(1)
    text, menu = prose(chance, 8), f"<nav>{prose(chance, 8)}</nav>"
    replies = {
        "/missing": Reply(body="<title>Page not found | Shop</title>"),
        "/retired": redirect("/404"),
        "/404": Reply(body="<h1>404</h1>"),
        "/leeds": page("Plumbers in Leeds", text),
        "/york": page("Plumbers in York", text.replace(" ", " and ", 1)),
        "/linked": redirect("/linked/"),
        "/linked/": Reply(body=f"{menu}<main>{prose(chance, 2)}</main>"),
        "/alone": Reply(body=f"<title>Alone</title>{menu}<main>{prose(chance, 2)}</main>"),
    }
    for each in replies.items():
        site.route(*each)
    site.page("/", ["/missing", "/retired", "/leeds", "/york", "/linked"])
    listed = ["/", "/leeds", "/linked/", "/alone", "/gone"]
    site.route("/sitemap.xml", Reply(body=sitemap(map(site.url, listed))))
    run = stack.crawl(site.url("/"), sitemaps=True)
    report = Report(stack, run.name, tmp_path)
    assert (run["/missing"].outcome, run["/missing"].reason) == ("fetched", "soft_404")
    assert sorted(row[0] for row in report.rows("soft-404")) == ["/missing", "/retired 302 → /404"]
    assert [sorted(row[3].split()) for row in report.rows("alike")] == [["/leeds", "/york"]]
    assert report.rows("orphans") == [["/alone", "Alone"]]
    assert "/missing" not in stack.run("export", run.name, "--format", "sitemap").stdout


def test_links_that_work_in_a_browser_are_not_broken(stack, make_site, tmp_path):
    site, other = make_site(), make_site()
    refusing = [other.route(f"/{status}", Reply(status)) for status in (405, 406, 426)]
    site.route("/", Reply(body=html(["/cdn-cgi/l/email-protection#1a2b", *refusing])))
    run = stack.crawl(site.url("/"), check_links=True)
    report = Report(stack, run.name, tmp_path, "--fail-on", "broken", "--fail-on", "fragments")
    assert {each["url"] for each in report.figures["unchecked"]} == set(refusing)
