"""`crawlctl parse` mends a crawl's items from its stored pages."""

import json
import threading

from tests.support.crawling import until
from tests.support.site import Reply, redirect
from tests.support.spiders import SHOP, names, products, serve_shop

PRICED = SHOP.replace('yield {"name"', 'yield {"price": page.css("b::text").get(), "name"')


def test_with_a_url_it_prints_and_stores_nothing(stack, site, spider_file):
    run = stack.crawl(serve_shop(site), spider=spider_file(SHOP))
    before, requests, spider = list(run.crawl.items()), len(site.log), spider_file(PRICED)
    item = json.loads(stack.run("parse", run.name, "/p/4", "--spider", spider).stdout)
    assert item == {"price": "4.50", "name": "Product 4", "listed_on": site.url("/list/1")}
    follows = stack.json("parse", run.name, "/list/0", "--spider", spider)["follows"]
    assert [(f["url"], f["callback"], f["priority"]) for f in follows[2:]] == [
        (site.url("/p/2"), "product", 0), (site.url("/list/1"), "parse", 10),
    ]  # fmt: skip
    failed = stack.json(
        "parse", run.name, "/list/0", "--spider", spider, "--callback", "product", status=1
    )
    assert failed["error"] == "shop.py, line 10: KeyError: 'listed_on'."
    assert (
        "no stored page"
        in stack.run("parse", run.name, "/about", "--spider", spider, status=2).stderr
    )
    assert (list(run.crawl.items()), len(site.log)) == (before, requests)


def test_items_become_those_of_a_new_crawl_and_only_new_urls_are_requested(
    stack, site, spider_file
):
    seed = serve_shop(site)
    site.route("/p/0", redirect("/moved"))
    site.page("/moved")
    run = stack.crawl(seed, spider=spider_file(SHOP))
    site.log.clear()
    mended = spider_file("""
        from crawlctl import Follow
        def parse(page):
            for href in page.css(".product a::attr(href)").getall()[:2]:
                yield Follow(href, callback=renamed, data={"depth": page.depth})
            yield from (link for link in page.links() if "/p/" not in link.url)
            yield {"title": page.css("title::text").get()}
        def renamed(page):
            yield {"name": page.css("h1::text").get()} | page.data
    """)
    status = stack.json("parse", run.name, "--spider", mended)
    assert site.targets() == ["/about"]
    assert (status["state"], status["items"], status["reasons"]) == ("finished", 7, {"unparsed": 2})
    fresh = stack.crawl(seed, spider=mended)
    assert sorted(map(str, run.crawl.items())) == sorted(map(str, fresh.crawl.items()))

    site.log.clear()
    stack.run("parse", run.name, "--spider", spider_file(SHOP))
    assert run.crawl.status().items == 6 and not site.targets()


def test_a_reader_gets_only_the_pages_whose_items_changed_again(stack, site, spider_file):
    run = stack.crawl(serve_shop(site), spider=spider_file(SHOP))
    *_, last = run.crawl.items()
    changed = SHOP.replace('t").get()', 't").get().replace("3", "three")') + "    print('new')"
    stack.run("parse", run.name, "--spider", spider_file(changed))
    assert stack.json("why", run.name, "/p/0")["printed"] == "new"
    assert [item["name"] for item in run.crawl.items(after=last.cursor)] == ["Product three"]


def test_a_spider_that_fails_everywhere_changes_nothing(stack, site, spider_file):
    run = stack.crawl(serve_shop(site, each=10), spider=spider_file(SHOP))
    broken = spider_file(SHOP.replace('page.data["listed_on"]', 'page.data["typo"]'))
    error = stack.run("parse", run.name, "--spider", broken, status=1).stderr
    assert "keeps its spider and items" in error and "line 10: KeyError: 'typo'" in error
    assert names(run.crawl) == products(*range(20))


def test_a_crawl_that_had_no_spider_gives_it_every_page(stack, site, spider_file):
    run = stack.crawl(serve_shop(site))
    site.log.clear()
    spider = spider_file(
        "def parse(page): return [{'name': h} for h in page.css('h1::text').getall()]"
    )
    stack.run("parse", run.name, "--spider", spider)
    assert names(run.crawl) == products(*range(6)) and not site.log


def test_a_running_crawl_goes_on_with_the_new_spider(stack, site, spider_file):
    seed, release = serve_shop(site, lists=3), threading.Event()
    (reply,) = site._routes["/list/1"]
    reply.wait = release
    crawl = stack.start(seed, spider=spider_file(SHOP))
    until(lambda: site.count("/list/1") and crawl.status().items)
    parsing = stack.spawn("parse", crawl.name, "--spider", spider_file(PRICED))
    until(lambda: crawl.status().state == "paused")
    release.set()
    assert parsing.wait() == 0, parsing.stderr.read()
    assert sorted(item["price"] for item in crawl.items()) == [f"{n}.50" for n in range(9)]
    assert len(site.targets()) == 12


def test_pending_urls_of_the_old_spider_are_dropped_and_a_new_way_revives_a_page(
    stack, site, spider_file
):
    run = stack.crawl(serve_shop(site, lists=1), spider=spider_file(SHOP), max_pages=2)
    site.page("/about", ["/p/0"])
    other_way = spider_file("""
        from crawlctl import Follow
        def parse(page):
            yield {"name": page.css("h1::text").get("")}
            yield from page.links() if page.depth else [Follow("/about")]
    """)
    assert stack.json("parse", run.name, "--spider", other_way)["reasons"] == {
        "not_followed": 2,
        "unparsed": 1,
    }
    run.crawl.resume(max_pages=None)
    assert run.crawl.wait().reasons == {"not_followed": 2}
    assert names(run.crawl) == ["", "", "Product 0"]


def test_pages_that_the_seeds_do_not_lead_to_still_pass_on_their_callbacks(
    stack, site, spider_file
):
    run = stack.crawl(site.page("/", ["/p/0", serve_shop(site, lists=1)]))
    site.log.clear()
    stack.run("parse", run.name, "--spider", spider_file(SHOP))
    assert names(run.crawl) == products(0, 1, 2) and not site.log


def test_a_crawl_that_gains_a_spider_loses_its_default_depth(stack, site, spider_file):
    run = stack.crawl(serve_shop(site, lists=25, each=1))
    assert stack.json("parse", run.name, "--spider", spider_file(SHOP))["items"] == 25


def test_urls_that_resume_or_retry_requeue_have_the_new_callback(stack, site, spider_file):
    seed = serve_shop(site)
    site.route("/p/2", Reply(status=500))
    run = stack.crawl(seed, spider=spider_file(SHOP), max_depth=1, max_attempts=1)
    renamed = SHOP.replace("=product", "=item").replace("def product", "def item")
    stack.run("parse", run.name, "--spider", spider_file(renamed.replace("all()", "all()[:2]")))
    assert run.crawl.retry() == 0
    run.crawl.resume(max_depth=2)
    assert run.crawl.wait().reasons == {"not_followed": 2}
    assert names(run.crawl) == products(0, 1, 3, 4)


def test_a_stored_redirect_revives_its_target(stack, site, spider_file):
    seed = serve_shop(site, lists=1, each=1)
    site.route("/moved", Reply(status=500), site._routes["/p/0"][0])
    site.route("/p/0", redirect("/moved"))
    run = stack.crawl(seed, spider=spider_file(SHOP), max_attempts=1)
    stack.run("parse", run.name, "--spider", spider_file("def parse(page): pass"))
    stack.run("parse", run.name, "--spider", spider_file(SHOP))
    assert names(run.crawl) == products(0) and site.count("/p/0") == 1


def test_an_unparsed_page_can_be_added_as_a_seed(stack, site, spider_file):
    run = stack.crawl(serve_shop(site, lists=1), spider=spider_file(SHOP))
    headings = "def parse(page): return [{'name': h} for h in page.css('h1::text').getall()]"
    stack.run("parse", run.name, "--spider", spider_file(headings))
    assert run.crawl.add(site.url("/p/1")) == 1 and run.crawl.wait().items == 1
    stack.run("parse", run.name, "--spider", spider_file(headings))
    assert names(run.crawl) == products(1)


def test_a_page_is_truncated_only_while_the_spider_follows_too_much(stack, site, spider_file):
    run = stack.crawl(serve_shop(site, lists=1), spider=spider_file(SHOP), max_links=3)
    for source, reasons in (SHOP.replace("all()", "all() * 2"), {"truncated": 1}), (SHOP, {}):
        assert stack.json("parse", run.name, "--spider", spider_file(source))["reasons"] == reasons
