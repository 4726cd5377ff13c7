"""What may be requested, and with what: robots.txt, addresses, TLS, proxies, headers, cookies."""

import asyncio

import pytest
from temporalio.client import Client

from crawlctl.workflows.messages import workflow_id
from tests.support.crawling import Run
from tests.support.site import Reply, html, redirect, tls_context

SECRET = "s3cret-of-the-test"


def test_robots_txt_is_matched_by_rfc_9309_and_for_each_origin_alone(stack, make_site):
    paths = ["/l?sort=a", "/x.pdf", "/x.pdf?v=1", "/l"]
    allowed_by = {
        "\ufeffUser-agent: *\nDisallow: /l": ["/x.pdf", "/x.pdf?v=1"],
        "User-agent: crawl\nDisallow: /": paths,
        "User-agent: *\nAllow: /\n\nUser-agent: CrawlCtl\nDisallow: /": [],
        "User-agent: *\nDisallow: /*?sort=\nDisallow: /*.pdf$": ["/x.pdf?v=1", "/l"],
        "User-agent: *\nDisallow: /x\n" + "#\n" * 300_000 + "Disallow: /l": ["/l?sort=a", "/l"],
    }
    sites = {text: make_site() for text in allowed_by}
    for text, site in sites.items():
        site.robots(text)
    stack.crawl(*(site.url(path) for site in sites.values() for path in paths))
    for text, site in sites.items():
        assert sorted(site.targets()) == sorted(allowed_by[text]), text[:60]
        assert site.count("/robots.txt") == 1


def test_a_private_address_is_denied_unless_its_host_was_named(stack, site, make_site):
    by_address, by_name, redirected = map(make_site, ["127.0.0.2", "in.localhost", "127.0.0.3"])
    site.route("/hop", redirect(redirected.url("/c")))
    site.page("/", [by_address.url("/a"), by_name.url("/b"), "/hop"])
    run = stack.crawl(site.url("/"), any_host=True)
    assert [other.connections for other in (by_address, by_name, redirected)] == [0, 0, 0]
    for path in ("/a", "/b", "/c"):
        assert (run[path].outcome, run[path].reason) == ("disallowed", "private_address")
        assert "--allow-private" in run[path].detail


def test_an_earlier_crawls_connection_and_robots_txt_open_no_private_address(stack, site):
    seeds = [site.page("/")]
    stack.crawl(seeds=seeds, allow_private=True)
    assert stack.crawl(seeds=seeds)["/"].reason == "private_address"
    assert site.targets() == ["/"]


def test_a_bad_certificate_is_final_and_ca_cert_trusts_ones_own(stack, make_site, tmp_path):
    site, misnamed = make_site(tls=True), make_site(tls=tls_context("other.localhost"))
    page = stack.crawl(site.page("/"))["/"]
    assert (page.reason, page.dead_letter, site.connections) == ("bad_certificate", False, 1)
    (ca_file := tmp_path / "ca.pem").write_text(site.ca_pem)
    run = stack.crawl(site.url("/"), misnamed.url("/x"), ca_cert=str(ca_file))
    assert (run["/"].outcome, run["/x"].reason) == ("fetched", "bad_certificate")
    assert (site.targets(), misnamed.log) == (["/"], [])


def test_a_robots_txt_from_an_unverified_server_serves_no_other_crawl(stack, make_site):
    site = make_site(tls=True)
    assert stack.crawl(site.page("/"), insecure=True)["/"].outcome == "fetched"
    site.robots("User-agent: *\nDisallow: /")
    assert stack.crawl(site.url("/"), ca_cert=site.ca_pem)["/"].reason == "robots"


@pytest.mark.parametrize("tls", [False, True])
def test_every_request_goes_through_the_proxy_which_alone_sees_its_password(
    stack, make_site, make_proxy, tls
):
    site, proxy = make_site(tls=tls), make_proxy("user", "p@ss:word")
    stack.crawl(site.page("/", ["/a"]), proxy=proxy.url, ca_cert=site.ca_pem)
    assert site.targets() == ["/", "/a"]
    assert site.connections == len(proxy.log)
    assert not any(hit.header("proxy-authorization") for hit in site.log)


def test_a_proxy_that_refuses_is_named_and_never_bypassed(stack, site, make_proxy):
    proxy = make_proxy("user", "right")
    page = stack.crawl(site.page("/"), proxy=proxy.url.replace("right", "no"), max_attempts=1)["/"]
    assert "proxy" in page.detail
    assert site.connections == 0


def test_a_header_goes_only_to_the_seeds_origin_and_to_header_hosts(stack, site, make_site):
    linked, redirected, named = (make_site() for _ in range(3))
    site.route("/robots.txt", redirect(redirected.url("/rules")))
    site.route("/hop", redirect(redirected.url("/")))
    site.page("/", ["/hop", linked.url("/"), named.url("/")])
    header_host = [f"127.0.0.1:{named.port}"]
    stack.crawl(site.url("/"), any_host=True, header=["X-Key: k"], header_host=header_host)
    seen = [{hit.header("x-key") for hit in s.log} for s in (site, named, linked, redirected)]
    assert seen == [{"k"}, {"k"}, {None}, {None}]


def test_a_header_never_goes_from_https_down_to_http(stack, make_site, make_proxy):
    plain, secure = make_site("h.localhost"), make_site("h.localhost", tls=True)
    secure.route("/", redirect("http://h.localhost/plain"))
    proxy = make_proxy(ports={80: plain.port, 443: secure.port})
    stack.crawl("https://h.localhost/", proxy=proxy.url, ca_cert=secure.ca_pem, header=["X-Key: k"])
    assert secure.hits("/")[0].header("x-key") == "k"
    assert [hit.header("x-key") for hit in plain.log] == [None, None]


async def history_of(stack, crawl_id, name):
    client = await Client.connect(stack.info.temporal_address)
    history = await client.get_workflow_handle(workflow_id(name, crawl_id)).fetch_history()
    return b"".join(event.SerializeToString() for event in history.events).decode("latin-1")


def test_secrets_stay_out_of_history_exports_status_and_logs(stack, site, make_proxy):
    site.page("/", ["/broken"], headers={"Set-Cookie": f"session={SECRET}"})
    site.route("/broken", Reply(500))
    secrets = {"header": [f"X-Key: {SECRET}"], "proxy": make_proxy("user", SECRET).url}
    run = stack.crawl(site.url("/"), max_attempts=2, **secrets)
    assert site.hits("/broken")[1].header("x-key") == SECRET
    ((crawl_id,),) = stack.sql("SELECT id FROM crawl WHERE name = %s", [run.name])
    places = {
        "history": asyncio.run(history_of(stack, crawl_id, run.name)),
        "export": stack.run("export", run.name).stdout,
        "status": repr(run.status),
        "stored heads": repr(stack.sql("SELECT head FROM page")),
        "logs": stack.worker_logs(),
    }
    assert "/broken" in places["history"]
    assert [place for place, text in places.items() if SECRET in text] == []


def test_cookies_are_shared_by_a_crawls_workers_but_not_by_hosts_or_crawls(stack, site, make_site):
    other = make_site("127.0.0.2")
    site.page("/", ["/a", other.url("/")], headers={"Set-Cookie": "session=1"})
    site.route("/a", Reply(500), Reply(body=html()))
    crawl = stack.start(site.url("/"), allow_host=[f"127.0.0.2:{other.port}"], max_pages=1)
    crawl.wait()
    # A resumed crawl and a retry each start with an empty jar, as another worker would.
    crawl.resume(max_pages=None)
    Run(crawl)
    stack.crawl(site.url("/a"))
    assert [hit.header("cookie") for hit in site.hits("/a")] == ["session=1", "session=1", None]
    assert [hit.header("cookie") for hit in other.log] == [None, None]


def test_a_kept_alive_connection_that_the_server_closed_costs_no_attempt(stack, site):
    for number in range(10):
        site.page(f"/{number}", [f"/{number + 1}"], close=True)
    site.page("/10", ["/dropped"])
    site.route("/dropped", Reply(drop=True), Reply(body="here"))
    run = stack.crawl(site.url("/0"), per_origin=1)
    assert {(page.outcome, page.attempts) for page in run.pages.values()} == {("fetched", 1)}


def test_the_summary_names_proxy_env_where_only_a_proxy_leads_out(
    stack, make_site, make_proxy, closed_port
):
    site = make_site(tls=True)
    proxy = make_proxy(ports={closed_port: site.port})
    site.page("/")
    start = "start", f"https://127.0.0.1:{closed_port}/", "--insecure", "--max-attempts", 1
    variables = {"https_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
    assert "--proxy env" in stack.run(*start, status=1, **variables).stderr
    assert "--proxy env" not in stack.run(*start, "--proxy", "env", **variables).stderr
    assert site.targets() == ["/"]
