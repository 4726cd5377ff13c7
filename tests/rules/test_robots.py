import pytest

from crawlctl.rules.robots import (
    MAX_ROBOTS_BYTES,
    MAX_SITEMAPS,
    Robots,
    decode_robots,
    product_token,
)


def robots(text):
    return Robots(text, "crawlctl/1.0")


def test_a_denial_names_the_deciding_line():
    rules = robots("User-agent: *\r\nDisallow: /\r\nDisallow: /private\x1b # no\r\nAllow: /p")
    assert rules.denial("http://h/private%1B/x") == "line 3: Disallow: /private"
    assert rules.denial("http://h/public") is None
    assert rules.denial("http://h/robots.txt") is None


@pytest.mark.parametrize(
    ("agent", "is_ours"),
    [
        ("crawl", False),
        ("crawlctl2", False),
        ("crawlctl-news", False),
        ("CrawlCtl", True),
        ("crawlctl/2.0", True),
        ("other, crawlctl", True),
    ],
)
def test_agents_match_as_whole_tokens(agent, is_ours):
    assert bool(robots(f"User-agent: {agent}\nDisallow: /").denial("http://h/")) == is_ours


@pytest.mark.parametrize(
    "user_agent",
    [
        "MyBot",
        "mybot/1.0 (+https://h.test/other)",
        "Mozilla/5.0 (compatible; mybot/1.0)",
        "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; MyBot/2.1)",
        "Mozilla/5.0 (X11; +https://h.test/crawler) Safari/537.36 MyBot/3",
    ],
)
def test_the_product_token_is_found_in_a_user_agent(user_agent):
    assert product_token(user_agent) == "mybot"


@pytest.mark.parametrize(
    ("pattern", "denied", "allowed"),
    [
        ("/*?sort=", "/l?sort=a", "/l?a&sort=a"),
        ("/*.pdf$", "/x.pdf.pdf", "/x.pdf?v=1"),
        ("/ab*b$", "/abb", "/ab"),
        ("/a*$", "/abc", "/b"),
        ("/a$b", "/a$b", "/a"),
        ("/a%2Ab", "/a*b", "/axb"),
        ("/a%2fb", "/a%2Fb", "/a/b"),
        ("/%7Eu", "/~u", "/u"),
        ("/a b", "/a%20b", "/a"),
        ("/*?f[a]", "/?f%5Ba%5D=1", "/?f"),
        ("/" + "*a" * 200 + "*b", "/" + "a" * 2000 + "b", "/b" + "a" * 2000),
    ],
    ids=lambda text: text[:20],
)
def test_patterns(pattern, denied, allowed):
    rules = robots(f"User-agent: *\nDisallow: {pattern}")
    assert rules.denial(f"http://h{denied}")
    assert rules.denial(f"http://h{allowed}") is None


def test_an_html_page_allows_everything():
    assert robots("<!doctype html>\n<p>User-agent: *\n<p>Disallow: /").denial("http://h/") is None


def test_our_own_group_replaces_the_general_one_even_when_empty():
    rules = robots("User-agent: *\nDisallow: /\nCrawl-delay: 9\nUser-agent: crawlctl\nDisallow:")
    assert (rules.denial("http://h/"), rules.crawl_delay) == (None, None)


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("0.5", 0.5), ("86400", 86400), ("soon", None), ("-1", None), ("inf", None), ("nan", None)],
)
def test_crawl_delay(value, seconds):
    assert robots(f"User-agent: *\nCrawl-delay: {value}").crawl_delay == seconds


def test_sitemaps_are_listed_as_written_once_and_bounded():
    assert robots("Sitemap: /Map.xml\nsitemap: /Map.xml\nSitemap:").sitemaps == ["/Map.xml"]
    many = "".join(f"Sitemap: /{number}\n" for number in range(MAX_SITEMAPS + 5))
    assert len(robots(many).sitemaps) == MAX_SITEMAPS


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_rules_apply_however_the_file_was_saved(codec):
    text = decode_robots("User-agent: *\nDisallow: /é".encode(codec))
    assert robots(text).denial("http://h/%C3%A9")


def test_bytes_that_are_not_text_become_escapes():
    assert decode_robots(b"Disallow: /\xe9\0") == "Disallow: /%E9%00"


def test_the_line_that_the_limit_cuts_is_dropped():
    start = b"User-agent: *\nDisallow: /a\n".ljust(MAX_ROBOTS_BYTES - len("\nDisallow: /"), b"#")
    rules = robots(decode_robots(start + b"\nDisallow: /private\n"))
    assert rules.denial("http://h/a")
    assert rules.denial("http://h/b") is None
