"""What --proxy takes, and which proxy a URL gets."""

import json
import os
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from crawlctl.client.proxies import resolved, unused_variable
from crawlctl.rules.access.proxies import MAX_PROXIES, proxy_for
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

A, B = "http://a.test:3128/", "socks5h://b.test:1080"


def parsed(value):
    """It must also come back from the crawl's row as it was."""
    proxies = CrawlOptions(proxy=value).proxy
    assert CrawlOptions(proxy=json.loads(json.dumps(proxies))).proxy == proxies
    return proxies


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def export(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return export


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("a.test:3128", A),
        ([" HTTP://A.test:3128 ", A], A),
        ("https://u:p@ss@a.test:443", "https://u:p%40ss@a.test/"),
        ("SOCKS5H://B.test/", B),
        ("socks5://u@[::1]:80", "socks5://u:@[::1]:80"),
        ([A, B], (A, B)),
        (["none"], None),
        ([], None),
        (["env"], "env"),
    ],
)
def test_proxies_have_one_normal_form(typed, value):
    assert parsed(typed) == value


@pytest.mark.parametrize("start", ["", "http://", "socks5://"])
@pytest.mark.parametrize("password", ["a@b:c", "12/x", "#?\\", "100%", "ü ß", "a://b", "[,;]"])
def test_a_password_works_as_it_is_typed(start, password):
    url = urlsplit(parsed(f"{start}CORP\\ann:{password}@a.test:3128"))
    assert (unquote(url.username), unquote(url.password)) == ("CORP\\ann", password)
    assert (url.hostname, url.port) == ("a.test", 3128)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("socks4://u:s3cret@a.test", "begin it with socks5h://"),
        ("socks5:/u:s3cret@a.test", "write it like"),
        ("a.test:3128:u:s3cret", "write it like"),
        ("http://u:s3cret@", "write it like"),
        ("http://u:s3cret@a.test:1,http://u:s3cret@b.test:2", "repeat --proxy"),
        ("u:s3cret@a.test:1 u:s3cret@b.test:2", "repeat --proxy"),
        ("u:s3cret\n@a.test", "line break"),
        pytest.param(f"socks5://u:{'s3cret' * 50}@a.test", "255 bytes", id="long"),
        ([A, "u:s3cret@a.test:99999"], "number 2 is not a proxy"),
        ([A, "env"], "alone"),
        ([A, "none"], "alone"),
        ([A] * (MAX_PROXIES + 1), "fewer"),
        ([3128], "must be text"),
    ],
)
def test_a_bad_proxy_is_refused_without_its_password(typed, advice):
    with pytest.raises(UsageError, match=f"^--proxy .*{advice}") as refusal:
        parsed(typed)
    assert "s3cret" not in str(refusal.value)


def test_origins_are_spread_evenly_and_alike_in_every_process():
    proxies = parsed([f"p{number}.test" for number in range(4)])
    chosen = [proxy_for(proxies, f"https://h{number}.test/{number}") for number in range(2000)]
    assert all(430 < count < 570 for count in Counter(chosen).values())
    assert [proxies.index(proxy) for proxy in chosen[:8]] == [0, 2, 3, 0, 3, 3, 0, 3]
    assert proxy_for(proxies, "https://h0.test/other?page") == chosen[0]


@pytest.mark.parametrize(
    ("variables", "for_http", "for_https"),
    [
        ({"HTTPS_PROXY": A}, None, A),
        ({"HTTP_PROXY": "a.test:3128", "ALL_PROXY": B}, A, B),
        ({"https_proxy": A, "HTTPS_PROXY": B, "http_proxy": "", "HTTP_PROXY": B}, B, A),
        ({"http_proxy": A, "https_proxy": A, "all_proxy": "socks://unused.test"}, A, A),
    ],
)
def test_env_is_read_once_by_the_client(environment, variables, for_http, for_https):
    environment(**variables)
    stored = resolved("env")
    environment(**dict.fromkeys(variables, "later.test"))
    assert parsed(stored) == resolved(stored) == stored
    assert proxy_for(stored, "http://x.test/") == for_http
    assert proxy_for(stored, "https://x.test/") == for_https


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("shop.test", "http://www.shop.test:81/", "http://myshop.test/"),
        (" <local>, .SHOP.test. ,,\udcff", "https://shop.test./", "http://shop.test.org/"),
        ("a.test *.bücher.test", "http://x.xn--bcher-kva.test/", "http://test/"),
        ("shop.test:443", "https://shop.test/", "http://shop.test/"),
        ("127.1.2.3/16", "http://127.1.200.1:81/", "http://127.2.0.1/"),
        ("127.0.0.1:81", "http://127.0.0.1:81/", "http://127.0.0.1/"),
        ("::1,fd00::/8", "http://[fd12::1]/", "http://127.0.0.1/"),
        ("[::1]:81", "http://[::1]:81/", "http://[::1]/"),
        ("*", "http://127.0.0.1/", None),
    ],
)
def test_no_proxy_exempts_hosts(environment, no_proxy, exempt, proxied):
    environment(ALL_PROXY=A, NO_PROXY=no_proxy)
    stored = parsed(resolved("env"))
    assert (proxy_for(stored, exempt), unused_variable(exempt)) == (None, None)
    if proxied:
        assert (proxy_for(stored, proxied), unused_variable(proxied)) == (A, "ALL_PROXY")


def test_env_never_means_a_direct_connection_by_mistake(environment):
    assert unused_variable("https://x.test") is None
    with pytest.raises(UsageError, match="finds none of HTTPS_PROXY"):
        resolved("env")
    environment(https_proxy="socks4://u:s3cret@a.test")
    with pytest.raises(UsageError, match=r"^https_proxy, (?!.*s3cret).*socks5h"):
        resolved("env")
    with pytest.raises(UsageError, match="was not read"):
        proxy_for("env", "https://x.test/")
