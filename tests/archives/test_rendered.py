"""The responses that rendered pages received: storing, exporting and deleting them."""

import json
import zipfile
from types import SimpleNamespace as Namespace

from crawlctl.engine.batch.exchanges import KnownExchanges
from tests.archives.tools import responses
from tests.support.browsing import needs_browser, script
from tests.support.exporting import write
from tests.support.site import Reply

APP = """
const route = location.hash.slice(2) || "home";
const headers = {"X-Token": "ses" + "ame", "Content-Type": "application/json"};
Promise.all([
    fetch("/moved"),
    fetch("/api", {method: "POST", headers, body: JSON.stringify({route})}).then(r => r.json()),
]).then(([, page]) => {
    document.title = page.route;
    root.innerHTML = `<a href="#/a">a</a> <a href="#/b">b</a>`;
});
"""


@needs_browser
def test_an_app_is_archived_with_each_response_once(stack, site, tmp_path):
    page = "<!doctype html><div id=root></div><script nonce={} src=/app.js></script>"
    site.route("/", lambda hit: Reply(body=page.format(len(site.log))))
    site.route("/app.js", script(APP))
    site.route("/moved", Reply(302, f"Moved on {site.port}", {"Location": "/missing"}))
    site.route("/missing", Reply(404, f"Missing on {site.port}"))
    refusing = {"Content-Type": "application/json", "TDM-Reservation": "1"}
    site.route("/api", lambda hit: Reply(body=hit.body, headers=refusing))
    options = {"render": "always", "hash_routes": True, "allow_post": ["/api"], "assets": True}
    run = stack.crawl(site.url(), **options)
    of_crawl = "FROM exchange WHERE crawl_id = (SELECT id FROM crawl WHERE name = %s)"
    hashes = [row.sha256 for row in stack.sql(f"SELECT sha256 {of_crawl}", [run.name])]
    assert len(hashes) == 6

    write(stack, run.name, path := tmp_path / "app.warc")
    archived = responses(path)
    assert sorted((each.url.removeprefix(site.origin), each.status) for each in archived) == [
        *(("/", 200), ("/api", 200), ("/api", 200), ("/api", 200), ("/app.js", 200)),
        *(("/missing", 404), ("/moved", 302)),
    ]
    posts = [each for each in archived if each.request.protocol == "POST"]
    assert {json.loads(each.post)["route"] for each in posts} == {"home", "a", "b"}
    assert all(each.body == each.post and each.request["X-Token"] == "***" for each in posts)

    write(stack, run.name, path := tmp_path / "app.wacz")
    _, *pages = map(json.loads, zipfile.ZipFile(path).read("pages/pages.jsonl").splitlines())
    assert {(page["url"], page["title"]) for page in pages} == {
        *((site.url(), "home"), (site.url("/#/a"), "a"), (site.url("/#/b"), "b"))
    }
    said = write(stack, run.name, path := tmp_path / "some.warc", usable_for=["ai-train"])
    assert "3 refusing ai-train" in said and len(responses(path)) == 4

    run.crawl.delete()
    assert stack.sql("SELECT 1 FROM exchange WHERE url LIKE %s", [site.url("/%")]) == []
    assert stack.sql("SELECT 1 FROM body WHERE sha256 = ANY (%s)", [hashes]) == []


def test_retry_forgets_the_body_of_an_error(stack, site):
    site.page("/", links=["/flaky", "/gone"])
    site.route("/flaky", Reply(404, f"Not yet on {site.port}"), Reply(body="Here"))
    run = stack.crawl(site.url())
    of_site = "SELECT url, sha256 FROM exchange WHERE url LIKE %s ORDER BY url", [site.url("/%")]
    flaky, gone = stack.sql(*of_site)
    run.crawl.retry(site.url("/flaky"))
    run.crawl.wait()
    assert stack.sql(*of_site) == [gone]
    kept = stack.sql("SELECT sha256 FROM body WHERE sha256 IN (%s, %s)", [flaky[1], gone[1]])
    assert kept == [(gone.sha256,)]


def test_a_batch_sends_an_exchange_only_until_it_is_stored():
    bundle, one, two = (Namespace(key=key) for key in (b"bundle", b"1", b"2"))

    def visit(*exchanges):
        return Namespace(record=Namespace(page=Namespace(exchanges=exchanges)))

    known = KnownExchanges()
    assert known.new_in([visit(bundle, one), visit(bundle)]) == [bundle, one]
    assert known.new_in([visit(bundle)]) == [bundle]  # that commit may have failed
    known.note_stored([bundle, one])
    assert known.new_in([visit(bundle, two)]) == [two]
