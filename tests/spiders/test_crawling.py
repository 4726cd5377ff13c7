"""Spiders steer real crawls. The site's log says what was requested."""

from urllib.parse import parse_qs

from crawlctl.rules.options import NO_DEPTH_LIMIT
from tests.support.browsing import needs_browser, serve_app
from tests.support.crawling import Run, until
from tests.support.site import Reply, redirect
from tests.support.spiders import SHOP, names, products, serve_shop


def test_only_what_it_yields_is_followed_and_its_items_are_stored(stack, site, spider_file):
    seed = serve_shop(site)
    done = stack.run("start", seed, "--spider", spider_file(SHOP), "--delay", 0, "--name", "shop")
    crawl = stack.client.crawl("shop")
    assert sorted(crawl.items(), key=lambda item: item["name"]) == [
        {
            "_url": site.url(f"/p/{n}"),
            "name": f"Product {n}",
            "listed_on": site.url(f"/list/{n // 3}"),
        }
        for n in range(6)
    ]
    assert sorted(site.targets()) == ["/list/0", "/list/1", *(f"/p/{n}" for n in range(6))]
    assert "8 pages, 6 items" in done.stderr and "export shop --items" in done.stderr
    status = stack.json("status", "shop")
    assert (status["items"], status["options"]["spider"]) == (6, "shop.py")
    assert [(c["name"], c["succeeded"]) for c in status["callbacks"]] == [
        ("parse", 2),
        ("product", 6),
    ]
    rows = stack.sql("SELECT _url, item FROM v_items WHERE crawl = 'shop' ORDER BY 1")
    assert [(url, item["name"]) for url, item in rows][5] == (site.url("/p/5"), "Product 5")


def test_a_cursor_goes_on_within_a_page_and_follows_a_running_crawl(stack, site, spider_file):
    spider = spider_file("""
        def parse(page):
            yield from ({"n": n} for n in range(3))
            yield from page.links()
    """)
    site.page("/a", delay=0.3)
    crawl = stack.start(site.page("/", ["/a"]), spider=spider)
    items = list(crawl.items(follow=True))
    assert [item["n"] for item in items] == [0, 1, 2] * 2
    assert list(crawl.items(after=items[1].cursor)) == items[2:]


def test_follows_pass_the_same_rules_as_links(stack, site, make_site, spider_file):
    other = make_site("127.0.0.2")
    site.robots("User-agent: *\nDisallow: /secret")
    site.page("/ok")
    spider = spider_file(f"""
        from crawlctl import Follow
        def parse(page):
            for url in ["/ok", "/ok#top", "ok?utm_source=x", "/secret", "/no/1", "mailto:a@b.test"]:
                yield Follow(url)
            yield Follow("/secret", method="POST")
            yield Follow("{other.url()}", method="POST", json=1)
    """)
    run = stack.crawl(site.page("/"), spider=spider, exclude="/no/*", check_links=True)
    assert site.targets() == ["/", "/ok"] and not other.log
    assert run.status.reasons == {"robots": 2, "excluded": 1, "out_of_scope": 1}


def test_posts_are_told_apart_by_their_body_and_depth_has_no_default_limit(
    stack, site, spider_file
):
    spider = spider_file("""
        from crawlctl import Follow
        def parse(page):
            if page.depth < 25:
                yield Follow("/", method="POST", json=page.depth)
                yield Follow("/", method="post", json=page.depth)
    """)
    assert stack.crawl(site.page("/"), spider=spider).status.options["max_depth"] == NO_DEPTH_LIMIT
    assert [hit.body.decode() for hit in site.hits("/")] == ["", *map(str, range(25))]
    assert stack.crawl(site.url(), spider=spider, max_depth=20).status.pages == 21


def test_redirects_and_retries_keep_callback_and_data(stack, site, spider_file):
    site.route("/flaky", Reply(500), Reply())
    site.route("/moved", redirect("/new"))
    site.route("/search", lambda hit: redirect("/search", 303) if hit.body else Reply())
    site.route("/old-form", redirect("/form", 307))
    site.route("/new", Reply())
    site.route("/form", Reply())
    spider = spider_file("""
        from crawlctl import Follow
        def parse(page):
            for path in "/flaky", "/moved":
                yield Follow(path, callback=found, data={"from": path})
            for path in "/search", "/old-form":
                form = {"q": "é &", "tag": ["a", "b"], "empty": None}
                yield Follow(path, callback=found, data={"from": path}, method="POST", form=form)
        def found(page):
            return page.data
    """)
    run = stack.crawl(site.page("/"), spider=spider)
    assert {item["from"]: item["_url"].removeprefix(site.origin) for item in run.crawl.items()} == {
        "/flaky": "/flaky", "/moved": "/new", "/search": "/search", "/old-form": "/form",
    }  # fmt: skip
    assert [hit.method for hit in site.hits("/search")] == ["POST", "GET"]
    (hit,) = site.hits("/form")
    sent = parse_qs(hit.body.decode(), keep_blank_values=True)
    assert (hit.method, sent) == ("POST", {"q": ["é &"], "tag": ["a", "b"], "empty": [""]})
    why = stack.json("why", run.name, "/form")
    assert (why["method"], why["callback"], why["items"]) == ("POST", "found", 1)


def test_a_recrawl_keeps_the_spider_which_sees_the_stored_body_after_a_304(
    stack, site, spider_file
):
    def page(hit):
        is_known = hit.header("if-none-match")
        return Reply(304) if is_known else Reply(body="<h1>Kept</h1>", headers={"ETag": '"1"'})

    source = (
        "def parse(page): yield {{'name': page.css('h1::text').get() + {!r}, 's': page.status}}"
    )
    first = spider_file(source.format(""))
    run = stack.crawl(site.route("/", page), spider=first)
    first.unlink()
    again = Run(stack.client.recrawl(run.name))
    assert list(again.crawl.items()) == [{"_url": site.url(), "name": "Kept", "s": 200}]
    assert again["/"].reason == "not_modified"
    other = Run(stack.client.recrawl(run.name, spider=spider_file(source.format("!"))))
    assert names(other.crawl) == ["Kept!"]
    assert Run(stack.client.recrawl(run.name, spider=None)).status.items == 0


def test_a_schedule_runs_its_own_spider_or_else_the_crawls(stack, site, spider_file):
    seed = serve_shop(site, lists=1)
    plain, scraped = stack.crawl(seed), stack.crawl(seed, spider=spider_file(SHOP))
    stack.run("schedule", "create", plain.name, "--every", "1s", "--spider", spider_file(SHOP))
    stack.run("schedule", "create", scraped.name, "--every", "1s")
    try:
        for run in plain, scraped:
            query = "SELECT crawl FROM v_crawls WHERE crawl LIKE %s AND state = 'finished'"
            rows = until(
                lambda query=query, run=run: stack.sql(query, [f"{run.name}-2%"]), every=0.2
            )
            assert names(stack.client.crawl(rows[0].crawl)) == products(0, 1, 2)
    finally:
        stack.run("schedule", "delete", plain.name)
        stack.run("schedule", "delete", scraped.name)


def test_a_feed_as_seed_goes_to_the_spider_and_a_sitemaps_pages_to_parse(stack, site, spider_file):
    entry = '<entry><title>One</title><link href="/x"/></entry>'
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'
    site.route("/feed", Reply(body=feed, headers={"Content-Type": "application/atom+xml"}))
    site.route(
        "/sitemap.xml", Reply(body=f"<urlset><url><loc>{site.page('/a')}</loc></url></urlset>")
    )
    spider = spider_file("def parse(page): yield {'name': page.xpath('//title/text()').get()}")
    assert names(stack.crawl(site.url("/feed"), spider=spider, sitemaps=True).crawl) == [
        "/a",
        "One",
    ]
    assert not site.count("/x")


def test_each_makes_items_with_no_code_and_links_are_followed_as_ever(stack, site):
    run = stack.crawl(serve_shop(site), each=".product", extract=["link=a@href"])
    assert sorted(item["link"] for item in run.crawl.items()) == [
        site.url(f"/p/{n}") for n in range(6)
    ]
    assert (run.status.items, run["/about"].outcome, run["/list/0"].fields) == (6, "fetched", {})


@needs_browser
def test_it_sees_the_rendered_page_also_when_it_is_run_again(stack, site, spider_file):
    serve_app(site, {"/": ["/a"], "/a": []})
    source = """
        def parse(page):
            yield {"name": page.css("h1::text").get()%s}
            yield from page.links()
    """
    run = stack.crawl(site.url(), spider=spider_file(source % ""), render="always")
    assert names(run.crawl) == ["App /", "App /a"]
    stack.run("parse", run.name, "--spider", spider_file(source % ".upper()"))
    assert names(run.crawl) == ["APP /", "APP /A"]
