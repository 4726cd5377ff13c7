# ruff: noqa: F811
import pytest

from crawlctl.rules.outcomes import Reason
from crawlctl.web.http.routes import parse_proxy
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.proxy import SocksProxy
from tests.support.server import Server
from tests.web.test_connections import names  # noqa: F401


@pytest.fixture
def socks():
    with SocksProxy("ann", "p@ss:wörd") as proxy:
        yield proxy


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize(("scheme", "asked"), [("socks5h", "a.localhost"), ("socks5", "127.0.0.1")])
async def test_requests_share_a_tunnel(get, make_site, socks, tls, scheme, asked):
    site = make_site("a.localhost", tls=tls)
    for _ in range(2):
        response = await get(site.page("/a?"), proxy=socks.url(scheme), ca_pem=site.ca_pem)
    assert (socks.log, site.targets()) == ([(asked, site.port)], ["/a?"] * 2)
    assert site.log[0].header_list == response.request_headers


async def test_the_guard_checks_what_we_resolve_and_any_literal(get, site, socks):
    for scheme, host in [("socks5", "a.localhost"), ("socks5h", "127.0.0.1")]:
        fetch = get(site.url("/", host), proxy=socks.url(scheme), allow_private=False)
        assert (await failure_of(fetch)).reason is Reason.PRIVATE_ADDRESS
    assert socks.connections == 0


async def test_each_address_of_a_name_is_tried(get, site, socks, names):
    names["a.test"] = lambda: ["127.0.0.2", "127.0.0.1"]
    await get(site.url("/", "a.test"), proxy=socks.url("socks5"))
    assert [host for host, _ in socks.log] == ["127.0.0.2", "127.0.0.1"]
    error = await failure_of(get(site.url("/", "b.test"), proxy=socks.url("socks5")))
    assert error.reason is Reason.DNS and "socks5h://" in error.detail


async def test_failures_name_the_proxy_without_its_password(get, socks, closed_port):
    class NoSocks(Server):
        def serve(self, peer):
            peer.read(3)
            peer.send(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with NoSocks() as other:
        for login, port, words in [
            ("ann:s3cret@", socks.port, "check the user and password"),
            ("", socks.port, "wants a login"),
            (f"ann:{'s3cret' * 50}@", socks.port, "255 bytes"),
            ("ann:p%40ss%3Aw%C3%B6rd@", socks.port, 'answered "connection refused"'),
            ("ann:s3cret@", other.port, "no SOCKS5 answer"),
            ("ann:s3cret@", closed_port, "connection refused"),
        ]:
            proxy = f"socks5h://{login}127.0.0.1:{port}"
            error = await failure_of(get(f"http://127.0.0.1:{closed_port}/", proxy=proxy))
            assert (error.reason, error.holds_origin) == (Reason.PROXY, True)
            assert f"socks5h://127.0.0.1:{port}" in error.detail and words in error.detail
            assert "s3cret" not in error.detail


def test_the_default_port():
    assert str(parse_proxy("socks5://u:p@[::1]").origin) == "socks5://[::1]:1080"
