"""One crawl of an app with hash routes, and all that is read from it."""

import json

from tests.support.browsing import needs_browser
from tests.support.crawling import Run
from tests.support.site import Reply, redirect

pytestmark = needs_browser

APP = """<!doctype html><title>App</title><div id="app"></div><script>
fetch("/pages.json").then(answer => answer.json()).then(pages => {
    app.innerHTML = pages[location.hash.split("#")[1] || "/"] ?? "<h1>Page not found</h1>";
});
</script>"""
PAGES = {
    "/": """<h1>Home</h1><a href="#/guide#install">a</a> <a href="#/guide#gone">b</a>
        <a href="/app#/item?id=3">c</a> <a href="/moved#/guide">d</a> <a href="#/lost">e</a>""",
    "/guide": '<h1>Guide</h1><p>Read on.<h2 id="install">Install</h2><p>Run <a href="#!">it</a>.',
    "/item?id=3": "<h1>Item</h1><p>A kettle.",
}


def serve(site, pages):
    def app(hit):
        is_fresh = hit.header("if-none-match") == '"1"'
        return Reply(304 if is_fresh else 200, "" if is_fresh else APP, {"ETag": '"1"'})

    site.route("/app/", app)
    site.route("/app", redirect("/app/"))
    site.route("/moved", redirect("/app/#/item?id=3"))
    site.route("/pages.json", Reply(body=json.dumps(pages)))


def test_routes_are_pages_everywhere(stack, site, tmp_path):
    serve(site, PAGES)
    home = site.url("/app/")
    run = stack.crawl(f"{home}#/", render="auto", hash_routes=True)
    assert run.outcomes() == {
        "/app/#/": "fetched",
        "/app/#/guide": "fetched",
        "/app/#/item?id=3": "fetched",
        "/app/#/lost": "fetched",
        "/app#/item?id=3": "redirected",
        "/moved#/guide": "redirected",
    }
    for moved in ("/app#/item?id=3", "/moved#/guide"):
        assert run[moved].final_url == f"{home}#/item?id=3"
    assert set(site.targets()) == {"/app/", "/app", "/moved", "/pages.json"}

    assert "# Guide" in stack.run("show", run.name, "#/guide#install").stdout
    assert run.crawl.content(home).startswith("# Home")
    assert "No crawled page links" in stack.run("why", run.name, "/app/#/item?id=4").stdout
    assert run.crawl.content("#/guide?id=install").startswith("# Guide")
    chunks = stack.run("export", run.name, "--format", "chunks").stdout.splitlines()
    assert f"{home}#/guide#install" in [json.loads(chunk)["url"] for chunk in chunks]
    sitemap = stack.run("export", run.name, "--format", "sitemap").stdout
    assert f"<loc>{home}</loc>" in sitemap and f"<loc>{home}#/guide</loc>" in sitemap
    report = stack.json("report", run.name, "-o", tmp_path / "report.html")
    assert [each["url"] for each in report["findings"]] == [f"{home}#/lost", f"{home}#/guide#gone"]
    assert (report["duplicate_pages"], report["warnings"]) == (0, [])

    serve(site, PAGES | {"/item?id=3": "<h1>Item</h1><p>A teapot."})
    later = stack.json("recrawl", run.name)["name"]
    assert Run(stack.client.crawl(later))["/app/#/"].reason == "not_modified"
    assert site.count("/app/") == 2  # once for each crawl
    changes = map(json.loads, stack.run("diff", run.name, later, "--json").stdout.splitlines())
    assert [(each["url"], each["change"]) for each in changes] == [
        (f"{home}#/item?id=3", "changed")
    ]
