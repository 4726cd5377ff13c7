"""--each gives items with no code."""

from tests.support.site import Reply
from tests.support.spiders import serve_shop


def test_each_match_is_stored_as_an_item(stack, site):
    fields = ["--extract", "link=a@href", "--extract", "before=xpath:count(preceding-sibling::p)"]
    options = ["--each", ".product", *fields, "--delay", 0, "--name", "each"]
    done = stack.run("start", serve_shop(site), *options)
    assert sorted(stack.client.crawl("each").items(), key=lambda item: item["link"]) == [
        {"_url": site.url(f"/list/{n // 3}"), "link": site.url(f"/p/{n}"), "before": n % 3}
        for n in range(6)
    ]
    assert "6 items" in done.stderr


def test_a_feed_is_read_in_the_encoding_that_it_declares(stack, site):
    feed = "<?xml version='1.0' encoding='koi8-r'?><rss><item>да</item></rss>".encode("koi8-r")
    site.route("/feed", Reply(body=feed, headers={"Content-Type": "application/rss+xml"}))
    crawl = stack.start(site.url("/feed"), each="item")
    assert [item["value"] for item in crawl.items(follow=True)] == ["да"]


def test_a_page_whose_items_would_be_partial_fails_and_says_where(stack, site):
    feed = "<rss><item>a</item>\n<item>b < c</item></rss>"
    site.route("/feed", Reply(body=feed, headers={"Content-Type": "application/rss+xml"}))
    name = stack.crawl(site.url("/feed"), each="item").status.name
    assert "--each stopped at line 2" in stack.run("failed", name).stdout
    assert list(stack.client.crawl(name).items()) == []
