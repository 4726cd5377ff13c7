"""--prefer, a spider's priorities, and `add`."""

import threading

import pytest

from crawlctl import UsageError
from tests.support.crawling import Run, until
from tests.support.spiders import SHOP, names, products, serve_shop


@pytest.mark.parametrize("pace", [{"delay": 0.02}, {"delay": 0, "per_origin": 1}], ids=str)
def test_a_page_budget_goes_to_preferred_urls_as_they_are_found(stack, site, pace):
    site.page("/", [f"/list/{n}" for n in range(40)])
    for n in range(40):
        site.page(f"/list/{n}", [f"/about/{n}", *(f"/p/{n}-{m}" for m in range(5))])
    stack.crawl(site.url(), prefer="/p/*", max_pages=25, **pace)
    kinds = [target.split("/")[1] for target in site.targets()]
    assert len(kinds) == 25 and "about" not in kinds
    # A second connection may have sent for a list before the first one's links were known.
    assert kinds.count("list") <= (4 if pace.get("per_origin") else 6)


def test_a_chain_of_high_priority_is_followed_before_all_else(stack, site, spider_file):
    stack.crawl(serve_shop(site, lists=30), spider=spider_file(SHOP), max_pages=20, per_origin=8)
    assert site.targets() == [f"/list/{n}" for n in range(20)]


def test_without_a_budget_priority_orders_the_queue(stack, site, spider_file):
    spider = spider_file("""
        from crawlctl import Follow
        def parse(page):
            if not page.depth:
                yield from (Follow(f"/{n}", priority=n) for n in (0, -1, 2, -3, 1))
    """)
    stack.crawl(site.page("/"), spider=spider, prefer="/-3", per_origin=1)
    assert site.targets() == ["/", "/-3", "/2", "/1", "/0", "/-1"]


def test_add_runs_an_ended_crawl_again_for_new_urls_only(stack, site, make_site, spider_file):
    other = make_site("127.0.0.2")
    run = stack.crawl(serve_shop(site, lists=1), spider=spider_file(SHOP))
    done = stack.run("add", run.name, site.url("/list/0"), serve_shop(other, lists=1, each=4))
    assert "Added 1 URL" in done.stderr
    assert names(run.crawl) == products(0, 1, 2, 0, 1, 2, 3)
    assert len(site.targets()) == 4
    assert run.crawl.add(other.url("/list/0")) == 0 and run.crawl.status().state == "finished"
    assert Run(stack.client.recrawl(run.name)).status.items == 7


def test_add_widens_the_scope_of_a_running_crawl(stack, site, make_site, tmp_path):
    other, release = make_site("127.0.0.2"), threading.Event()
    other.page("/linked")
    crawl = stack.start(site.page("/", wait=release), allow_private=True)
    until(lambda: site.count("/"))
    (seeds := tmp_path / "seeds.txt").write_text(other.page("/", ["/linked"]))
    stack.run("add", crawl.name, "--seeds", seeds)
    until(lambda: other.count("/linked"))
    release.set()
    assert crawl.wait().counts["fetched"] == 3


def test_add_leaves_a_paused_crawl_paused_and_keeps_headers_home(stack, site, make_site):
    crawl = stack.start(site.page("/", delay=0.2), header="X-Key: secret")
    crawl.pause()
    assert crawl.add(site.page("/more")) == 1 and crawl.status().state == "paused"
    with pytest.raises(UsageError, match="--header was not meant for"):
        crawl.add(make_site().url())
    with pytest.raises(UsageError, match="nothing to add"):
        crawl.add()
    crawl.resume()
    assert crawl.wait().counts["fetched"] == 2
