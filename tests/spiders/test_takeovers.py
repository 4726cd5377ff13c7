"""A Follow reaches its callback though the crawl knew its URL as a sitemap's entry or an asset."""

import threading

from tests.support.crawling import Run, until
from tests.support.site import Reply, redirect
from tests.support.spiders import SHOP, names, products, serve_shop

SCRIPT = """
    from crawlctl import Follow
    def parse(page):
        yield from page.links()
        if page.url.endswith("{on}"):
            yield Follow("/data.js", callback=script)
    def script(page):
        yield {{"name": page.text, "depth": page.depth}}
"""


def serve_sitemap(site, *targets):
    entries = "".join(f"<url><loc>{site.url(target)}</loc></url>" for target in targets)
    headers = {"Content-Type": "application/xml"}
    site.route("/sitemap.xml", Reply(body=f"<urlset>{entries}</urlset>", headers=headers))


def hold(site, target):
    (reply,) = site._routes[target]
    reply.wait = threading.Event()
    return reply.wait


def test_entries_of_a_sitemap_wait_for_what_the_spider_follows(stack, site, spider_file):
    seed = serve_shop(site)
    serve_sitemap(site, "/about", *(f"/p/{n}" for n in range(6)), "/list/1")
    run = stack.crawl(seed, spider=spider_file(SHOP), sitemaps=True, max_pages=9, per_origin=1)
    assert names(run.crawl) == products(*range(6))
    assert site.targets()[-1] == "/about" and len(site.targets()) == 10


def test_an_entry_is_taken_over_after_its_visit_or_during_it(stack, site, spider_file):
    seed = serve_shop(site)
    serve_sitemap(site, "/p/3", "/p/4", "/p/5")
    site.route("/moved", site._routes["/p/5"][0])
    site.route("/p/5", redirect("/moved"))
    second_list, slow_product = hold(site, "/list/1"), hold(site, "/p/4")
    crawl = stack.start(seed, spider=spider_file(SHOP), sitemaps=True, per_origin=8)

    def why(target):
        return stack.json("why", crawl.name, target)

    until(lambda: site.count("/p/4") and why("/moved")["outcome"] == "fetched")
    until(lambda: why("/p/3")["outcome"] == "fetched")
    second_list.set()
    until(lambda: why("/p/4")["callback"] == "product")
    slow_product.set()
    assert Run(crawl).status.items == 6 and names(crawl) == products(*range(6))
    assert [site.count(f"/p/{n}") for n in range(6)] == [1, 1, 1, 2, 2, 2]


def test_an_asset_is_taken_over_on_its_own_page_or_a_later_one(stack, site, spider_file):
    site.route("/", Reply(body="<script src=/data.js></script><a href=/next>next</a>"))
    site.page("/next")
    site.route("/data.js", Reply(body="var a", headers={"Content-Type": "text/javascript"}))
    for depth, on in enumerate(["/", "/next"], 1):
        run = stack.crawl(site.url(), spider=spider_file(SCRIPT.format(on=on)), assets=True)
        assert [(item["name"], item["depth"]) for item in run.crawl.items()] == [("var a", depth)]


def test_a_plain_link_leaves_a_sitemap_and_a_seed_as_they_are(stack, site, spider_file):
    serve_sitemap(site, "/listed")
    site.page("/listed", ["/", "/sitemap.xml"])
    spider = spider_file(SCRIPT.format(on="never"))
    stack.crawl(site.page("/", ["/sitemap.xml"]), spider=spider, sitemaps=True)
    assert sorted(site.targets()) == ["/", "/listed", "/sitemap.xml"]


def test_adding_a_followed_url_leaves_it_with_its_callback(stack, site, spider_file):
    run = stack.crawl(serve_shop(site), spider=spider_file(SHOP))
    assert run.crawl.add(site.url("/p/0")) == 0
    assert names(Run(stack.client.recrawl(run.name)).crawl) == products(*range(6))
