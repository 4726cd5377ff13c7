"""Several proxies, and those of the environment, judged by their logs and the sites'."""

from crawlctl.client.proxies import resolved
from crawlctl.rules.access.proxies import proxy_for
from crawlctl.rules.options import CrawlOptions


def requests_through(proxy, site):
    return sum(hit.target.startswith(site.url("/")) for hit in proxy.log)


def test_each_origin_keeps_one_proxy_and_its_pace(stack, make_site, make_proxy):
    proxies = [make_proxy("user", "p@ss/word"), make_proxy()]
    urls = CrawlOptions(proxy=[proxy.url for proxy in proxies]).proxy
    sites = []
    while len({proxy_for(urls, site.url("/")) for site in sites}) < 2:  # ports are random
        sites.append(make_site())
    stack.crawl(*(site.page("/", ["/a", "/b", "/c"]) for site in sites), proxy=urls, delay=0.2)
    for site in sites:
        assert sorted(requests_through(proxy, site) for proxy in proxies) == [0, 5]
        assert len(site.log) == 5
        assert min(site.gaps()) > 0.1  # the proxy's threads add jitter
    assert all(proxy.log for proxy in proxies)


def test_workers_follow_the_clients_variables(stack, make_site, make_proxy, monkeypatch):
    far, near, proxy = make_site(), make_site("127.0.1.1"), make_proxy()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.1.0/24")
    proxies = resolved("env")
    monkeypatch.undo()
    stack.crawl(far.page("/"), near.page("/"), proxy=proxies)
    assert (requests_through(proxy, far), len(far.log)) == (2, 2)
    assert (requests_through(proxy, near), len(near.log)) == (0, 2)
