"""pywb shows what was crawled, in a Chromium that reaches only pywb."""

import pytest

from tests.apps.building import needs_npm
from tests.apps.sites import Shop
from tests.archives.gallery import serve_gallery
from tests.archives.tools import browsing, needs_pywb, replaying
from tests.support.browsing import needs_browser
from tests.support.exporting import write
from tests.support.site import Site

pytestmark = [needs_browser, needs_pywb, needs_npm]


def collect_failures(tab):
    failures = []
    tab.on("pageerror", failures.append)
    tab.on("response", lambda answer: answer.status >= 400 and failures.append(answer.url))
    return failures


@pytest.fixture(scope="module")
def archived(shared_stack, tmp_path_factory):
    """Sites that have been switched off, and the folder that has their archives."""
    folder = tmp_path_factory.mktemp("archives")
    with Site() as site, Site("127.0.0.2") as cdn, Shop(by_get=True, records=2) as shop:
        serve_gallery(site, cdn)
        crawls = {
            "gallery.wacz": shared_stack.start(site.url(), offsite_assets=True, allow_private=True),
            "shop.warc.gz": shared_stack.start(
                shop.url(), render="auto", hash_routes=True, assets=True
            ),
        }
        for file, crawl in crawls.items():
            crawl.wait()
            write(shared_stack, crawl.name, folder / file)
    shared_stack.tidy()
    return folder, site, shop


async def test_a_plain_crawl_from_its_wacz(archived, tmp_path):
    from playwright.async_api import expect

    folder, site, _ = archived
    (tmp_path / "config.yaml").write_text("client_side_replay: true")  # which modules need
    with replaying(tmp_path, folder / "gallery.wacz") as origin:
        async with browsing(origin) as tab:
            failures, page = collect_failures(tab), tab.frame_locator("#replay_iframe")
            await tab.goto(f"{origin}/all/{site.url()}")
            await page.get_by_text("Drawn by a module").wait_for()
            await expect(page.locator("h1")).to_have_css("color", "rgb(0, 128, 0)")
            await expect(page.locator("img[data-src]")).to_have_js_property("naturalWidth", 90)
            assert failures == []
            await page.get_by_text("Lost room").click()
            await page.get_by_text("No such room").wait_for()
            await tab.goto(f"{origin}/all/{site.url('/old')}")
            await page.locator("img[src$='large.svg']").wait_for()


async def test_a_rendered_app_from_its_warc(archived, tmp_path):
    folder, _, shop = archived
    with replaying(tmp_path, folder / "shop.warc.gz") as origin:
        async with browsing(origin) as tab:
            page = tab.frame_locator("#replay_iframe")
            await tab.goto(f"{origin}/all/{shop.url('/#/more')}")
            await page.get_by_role("link", name=shop.names[1]).click()
            await page.get_by_text(shop.records[1]["notes"]).wait_for()
