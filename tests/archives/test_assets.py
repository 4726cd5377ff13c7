"""Crawls with --assets and --offsite-assets, and their WARC and WACZ."""

import gzip
import itertools
import json
import subprocess
import sys
import threading
import zipfile
from io import BytesIO
from pathlib import Path

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlctl.rules.admission import MAX_IMPORTS, MAX_REDIRECTS
from crawlctl.rules.errors import UsageError
from crawlctl.web.http.bodies import MAX_ARCHIVED_ERROR_BYTES
from tests.archives.gallery import IMAGES, NOT_FOUND, SCRIPTS
from tests.archives.tools import browsing, responses
from tests.support.browsing import needs_browser, script
from tests.support.crawling import Run, until
from tests.support.exporting import rows_of, write
from tests.support.site import Reply


def fetched(run):
    return {url for url, page in run.pages.items() if page.sha256 or page.status in (301, 302)}


@needs_browser
async def test_all_that_chromium_loads_was_fetched(gallery):
    site, cdn = gallery.site, gallery.cdn
    site.log.clear()
    cdn.log.clear()
    async with browsing(site.origin, cdn.origin) as tab:
        await tab.goto(site.url(), wait_until="networkidle")
    loaded = {each.url(target) for each in (site, cdn) for target in each.targets()}
    assert {site.url("/js/helper.js"), cdn.url("/v2/f.woff2")} <= loaded
    assert loaded <= fetched(gallery.run)


def test_nothing_else_was_asked_for(gallery):
    site, run = gallery.site, gallery.run
    files = [f"/js/{name}" for name in SCRIPTS] + [f"/img/{name}.svg" for name in IMAGES]
    assert set(map(site.url, files)) <= fetched(run)
    assert [url for url, page in run.pages.items() if page.status not in (200, 301, 302)] == [
        site.url("/gone")
    ]
    assert run.status.warnings == []


def test_another_host_gives_its_assets_and_no_pages(gallery):
    run, hits = gallery.run, gallery.cdn_hits
    assert run["/about"].reason == "link_checked"
    assert run["/large.svg"].sha256  # although it was first met as a link to check
    assert hits[0].target == "/robots.txt"
    assert not any(hit.target == "/more" or hit.header("x-token") for hit in hits)


def test_the_bodies_of_errors_and_redirects_are_only_in_archives(stack, gallery, tmp_path):
    site, name = gallery.site, gallery.run.name
    write(stack, name, path := tmp_path / "all.warc")
    archived = {each.url: each for each in responses(path)}
    assert len(archived) == len(responses(path))
    assert archived[site.url("/gone")][1:4] == (404, NOT_FOUND.encode(), False)
    assert archived[site.url("/old")][1:4] == (301, b"Moved to /new", False)
    assert b"sesame" not in path.read_bytes()
    write(stack, name, path := tmp_path / "all.jsonl", content="text")
    (gone,) = [row for row in rows_of(path) if row["status"] == 404]
    assert gone["content"] is gone["title"] is gone["sha256"] is None


def test_a_wacz_is_valid_and_its_index_leads_to_each_response(stack, gallery, tmp_path):
    write(stack, gallery.run.name, path := tmp_path / "all.wacz")
    validate = "import sys, wacz.main; sys.exit(wacz.main.main())"
    subprocess.run([sys.executable, "-c", validate, "validate", "-f", path], check=True)
    with zipfile.ZipFile(path) as package:
        assert all(info.extra for info in package.infolist())  # which ReplayWeb.page needs
        warc = package.read("archive/data.warc.gz")
        lines = gzip.decompress(package.read("indexes/index.cdx.gz")).splitlines()
        _, *pages = map(json.loads, package.read("pages/pages.jsonl").splitlines())
    assert lines == sorted(lines)
    entries = [json.loads(line.split(b" ", 2)[2]) for line in lines]
    assert {entry["url"] for entry in entries} == fetched(gallery.run) | {gallery.site.url("/gone")}
    for entry in entries:
        (record,) = ArchiveIterator(BytesIO(warc[int(entry["offset"]) :][: int(entry["length"])]))
        assert (record.rec_type, record.rec_headers["WARC-Target-URI"]) == (
            "response",
            entry["url"],
        )
    titles = {page["title"] for page in pages}
    assert titles == {"The gallery", "New room", gallery.site.url("/frame")}

    with open(tmp_path / "appended", "ab") as file:
        write(stack, gallery.run.name, Path(f"/dev/fd/{file.fileno()}"), "wacz")
    assert zipfile.ZipFile(file.name).testzip() is None
    with pytest.raises(UsageError, match="compressed already"):
        write(stack, gallery.run.name, tmp_path / "all.wacz.gz")


@pytest.mark.parametrize(
    ("options", "count"),
    [({}, 2), ({"check_links": True}, 2), ({"keep": "metadata"}, None)],
    ids=["alone", "checking", "as check"],
)
def test_assets_that_are_left_out_earn_a_warning(stack, site, make_site, options, count):
    cdn = make_site("127.0.0.2")
    page = f"<img src={cdn.url('/a')}><img src=/b><a href=/away></a><a href={cdn.url('/c')}></a>"
    site.route("/", Reply(body=page))
    for path in ("/b", "/away"):
        site.route(path, Reply(302, headers={"Location": cdn.url(path)}))
    warnings = stack.crawl(site.url(), assets=True, **options).status.warnings
    found = [(each.count, each.example) for each in warnings if "--offsite-assets" in each.fix]
    assert found == ([(count, cdn.url("/a"))] if count else [])


def test_the_limits_of_an_archive(stack, site, make_site, tmp_path):
    cdn = make_site("127.0.0.2")
    page = f"<iframe src=/frame></iframe><img src={cdn.url('/a')}><script src=/1></script>"
    site.route("/", Reply(body=f"{page}<img src=/long>"))
    site.page("/frame", links=["/deeper"])
    site.route("/long", Reply(404, b"x" * (MAX_ARCHIVED_ERROR_BYTES + 1)))
    for number in range(1, MAX_IMPORTS + 1):
        site.route(f"/{number}", script(f"import '/{number + 1}'"))
    run = stack.crawl(site.url(), offsite_assets=True, max_depth=0, ignore_robots=True)
    assert (run["/frame"].outcome, run["/deeper"].reason) == ("fetched", "max_depth")
    assert (run["/a"].reason, cdn.log) == ("private_address", [])
    assert run[f"/{MAX_IMPORTS + 1}"].reason == "nested_too_deep"
    write(stack, run.name, path := tmp_path / "all.warc")
    (cut,) = [each for each in responses(path) if each.is_cut]
    assert (cut.url, len(cut.body)) == (site.url("/long"), MAX_ARCHIVED_ERROR_BYTES)


def test_a_link_that_is_being_checked_can_become_an_asset(stack, site, make_site):
    cdn, is_asset = make_site("127.0.0.2"), threading.Event()
    image = cdn.route("/a", Reply(body="image", wait=is_asset))
    site.page("/", links=[image, "/next"])
    site.route(
        "/next", lambda _: until(lambda: cdn.count("/a")) and Reply(body=f"<img src={image}>")
    )
    crawl = stack.start(site.url(), offsite_assets=True, check_links=True, allow_private=True)
    until(lambda: stack.sql("SELECT 1 FROM url WHERE url = %s AND kind = 'asset'", [image]))
    is_asset.set()
    assert (Run(crawl)[image].bytes, cdn.count("/a")) == (len("image"), 2)


def test_another_port_gets_no_session_and_a_deep_import_may_redirect(stack, site, make_site):
    cdn = make_site()
    page = f"<script type=module src={cdn.url('/0')}></script>"
    site.route("/", Reply(body=page, headers={"Set-Cookie": "session=sesame"}))
    for number in range(MAX_REDIRECTS):
        cdn.route(f"/{number}", script(f"import '/{number + 1}'"))
    cdn.route(f"/{MAX_REDIRECTS}", Reply(302, headers={"Location": "/last"}))
    cdn.route("/last", script(""))
    run = stack.crawl(site.url(), offsite_assets=True, auth=["user:sesame"])
    assert run["/last"].outcome == "fetched"
    assert not any(hit.header("cookie") or hit.header("authorization") for hit in cdn.log)


def test_what_an_archive_lacks_is_a_warning_and_its_bodies_outlive_any_sweep(
    stack, site, make_site, tmp_path
):
    cdn = make_site()
    site.robots("User-agent: *\nDisallow: /denied")
    images = [f"/resize?image={number}" for number in range(3)]
    tags = "".join(f'<img src="{url}">' for url in [*images, "/denied", "/gone", "/slow"])
    site.route("/", Reply(body=f"{tags}<iframe src={cdn.url('/frame')}></iframe>"))
    site.route("/slow", Reply(404, itertools.repeat(b"x"), drip=0.1))
    cdn.route("/frame", Reply(body="<img src=/inner><a href=/page></a>"))
    run = stack.crawl(site.url(), offsite_assets=True, max_query_variants=1)
    assert [site.count(url) for url in images] == [1, 1, 1]
    assert sorted(cdn.targets()) == ["/frame", "/inner"]
    (warning,) = run.status.warnings
    assert (warning.code, warning.count) == ("missing_assets", 1)
    assert (warning.example, "robots.txt" in warning.fix) == (site.url("/denied"), True)

    assert not stack.sql(
        "DELETE FROM body WHERE sha256 IN (SELECT sha256 FROM exchange) RETURNING 1"
    )
    write(stack, run.name, path := tmp_path / "all.warc")
    assert [each.url for each in responses(path) if each.is_cut] == [site.url("/slow")]
