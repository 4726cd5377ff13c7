import pytest
from protego import Protego

from crawlctl.rules import robots_rules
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
        ("/a$", "/a", "/a$b"),
        ("/a%3Fb", "/a%3Fb", "/a?b"),
        ("/%E9", "/%e9", "/%E8"),
        ("/*3F", "/x3F", "/x?"),
        ("//a", "//a", "/a"),
        ("/robots.txt", "/robots.txt?a", "/robots.txt"),
        ("/a\u2028Allow: /a", "/a%E2%80%A8Allow:%20/a", "/a"),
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


@pytest.mark.parametrize("block_rules", [1, 2, 3, robots_rules.BLOCK_RULES])
@pytest.mark.parametrize(
    ("lines", "path", "deciding"),
    [
        (["Disallow: /", "Allow: /index.html"], "/", "Disallow: /"),
        (["Allow: /*?page=", "Disallow: /private/"], "/private/?page=2", "Disallow: /private/"),
        (["Disallow: /a", "Disallow: /b", "Allow: /a"], "/a", None),
        (["Disallow: /a", "Allow: /a*c", "Disallow: /x", "Disallow: /xy"], "/abc", None),
        (["Disallow: /a", "Allow: /*c*b", "Allow: /"], "/abc", "Disallow: /a"),
        (["Disallow: /", "Disallow: /*c*b", "Disallow: /*b"], "/abc", "Disallow: /*b"),
    ],
)
def test_the_longest_rule_decides_wherever_blocks_end(
    monkeypatch, block_rules, lines, path, deciding
):
    monkeypatch.setattr(robots_rules, "BLOCK_RULES", block_rules)
    denial = robots("\n".join(["User-agent: *", *lines])).denial(f"http://h{path}")
    assert denial == (deciding and f"line {lines.index(deciding) + 2}: {deciding}")


@pytest.fixture
def parsed(monkeypatch):
    """The number of rules in each text that protego parses."""
    sizes, parse = [], Protego.parse

    def counting(text):
        sizes.append(text.count("allow:"))
        return parse(text)

    monkeypatch.setattr(Protego, "parse", counting)
    monkeypatch.setattr(robots_rules, "_parsed_blocks", robots_rules._ParsedBlocks())
    return sizes


def test_protego_gets_only_the_rules_that_could_match(parsed):
    rules = robots("User-agent: *\n" + "".join(f"Disallow: /*<{n}>\n" for n in range(20_000)))
    assert rules.denial("http://h/other") is None
    for number in (7, 19_999, 7):
        assert (
            rules.denial(f"http://h/%3C{number}%3E") == f"line {number + 2}: Disallow: /*<{number}>"
        )
    assert parsed == [1, 1]


def test_rules_that_nearly_match_are_not_parsed_again_for_each_url(parsed):
    rules = robots("User-agent: *\n" + "".join(f"Disallow: /*shared*{n}$\n" for n in range(2048)))
    assert rules.denial("http://h/shared/a") is None
    assert sum(parsed) == 2048
    assert rules.denial("http://h/shared/b") is None
    assert rules.denial("http://h/shared/x2047") == "line 2049: Disallow: /*shared*2047$"
    assert sum(parsed) <= 2048 + robots_rules.BLOCK_RULES


def test_a_file_too_large_for_the_cache_does_not_keep_replacing_its_entries(parsed, monkeypatch):
    monkeypatch.setattr(robots_rules, "PARSED_BLOCKS_KEPT", 4)
    monkeypatch.setattr(robots_rules, "MISSES_TO_FORGET", 20)
    large = robots("User-agent: *\n" + "".join(f"Disallow: /*shared*{n}$\n" for n in range(320)))
    for _ in range(2):
        large.denial("http://h/shared/a")
    assert len(parsed) == 10 + 6
    small = robots("User-agent: *\nDisallow: /a")
    assert all(small.denial("http://h/a") for _ in range(100))
    assert len(parsed) == 21


def test_another_line_between_two_agents_leaves_them_one_group():
    text = "User-agent: crawlctl\nCrawl-delay: 2\nUser-agent: other\nDisallow: /"
    assert robots(text).denial("http://h/")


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


def test_the_longest_of_several_delays_counts():
    delays = "".join(f"Crawl-delay: {value}\n" for value in ("2", "5", "soon", "1\f9", "3"))
    assert robots(f"User-agent: *\n{delays}").crawl_delay == 5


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
