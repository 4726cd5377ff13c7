# ruff: noqa: F811
import asyncio
import socket
import threading
from datetime import UTC, datetime

import pytest

from crawlctl.rules.errors import PermanentFailure, PolicyDenied, TransientFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http import connections
from crawlctl.web.http.addresses import is_private
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.fixtures import make_proxy, make_site, site  # noqa: F401
from tests.support.server import Server
from tests.support.site import Reply, tls_context


@pytest.fixture
def names(monkeypatch):
    """A name server for this process: each name maps to a callable that gives its addresses."""

    def getaddrinfo(host, port, *args, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name.startswith("127."):
            return real(host, port, *args, **options)
        if name not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (ip, port)) for ip in known[name]()]

    known = {}
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known


def test_addresses_are_classified():
    private = [
        "127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1",
        "0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "[::1]", "fe80::1%eth0", "fc00::1",
        "fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::7f00:1", "64:ff9b:1::1",
        "2002:7f00:1::",
    ]  # fmt: skip
    public = [
        "8.8.8.8",
        "172.32.0.1",
        "2606:4700::1",
        "::ffff:8.8.8.8",
        "64:ff9b::808:808",
        "a.test",
    ]
    assert [address for address in private + public if is_private(address)] == private


@pytest.mark.parametrize("host", ["127.0.0.1", "a.localhost", "inside.test"])
async def test_a_private_address_is_never_dialled_without_leave(get, site, names, host):
    names["inside.test"] = lambda: ["127.0.0.1", "127.0.0.2"]
    assert (await get(site.url("/", host))).status == 404
    error = await failure_of(get(site.url("/", host), allow_private=False))
    assert (type(error), error.reason) == (PolicyDenied, Reason.PRIVATE_ADDRESS)
    assert host in error.detail and "--allow-private" in error.detail
    assert (site.connections, len(site.log)) == (1, 1)


async def test_names_are_cached_and_slow_ones_hold_up_no_other(get, site, names):
    release, lookups = threading.Event(), []
    for number in range(50):
        names[f"slow{number}.test"] = lambda: release.wait(60) and ["127.0.0.1"]
    names["quick.test"] = lambda: lookups.append(1) or ["127.0.0.1"]
    site.fallback(Reply(headers={"Connection": "close"}))
    slow = [asyncio.create_task(get(site.url("/", f"slow{n}.test"))) for n in range(50)]
    try:
        for _ in range(2):
            await get(site.url("/", "quick.test"))
        assert lookups == [1]
        assert not any(task.done() for task in slow)
    finally:
        release.set()
        await asyncio.gather(*slow)


async def test_an_unknown_name_and_a_closed_port_hold_the_origin(get, site, names):
    site.stop()
    for host, reason, words in [
        ("nowhere.test", Reason.DNS, "not known"),
        ("127.0.0.1", Reason.CONNECTION, "refused"),
    ]:
        error = await failure_of(get(site.url("/", host)))
        assert (type(error), error.reason, error.holds_origin) == (TransientFailure, reason, True)
        assert host in error.detail and words in error.detail


async def test_idle_connections_are_bounded_in_number(get, site, monkeypatch):
    monkeypatch.setattr(connections, "MAX_IDLE_CONNECTIONS", 3)
    for number in [*range(10), 9, 8, 7, 0]:
        await get(site.url("/", f"h{number}.localhost"))
    assert site.connections == 11
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 3)


@pytest.fixture
def short_idle_time(monkeypatch):
    monkeypatch.setattr(connections, "MAX_IDLE_SECONDS", 0.05)


async def test_idle_connections_are_bounded_in_time(short_idle_time, get, site):
    await get(site.url())
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 0)
    assert (await get(site.page("/"))).status == 200


async def test_a_custom_ca_is_trusted_only_by_requests_that_bring_it(get, make_site):
    site = make_site(tls=True)
    assert (await get(site.page("/"), ca_pem=f"# Autorité\n{site.ca_pem}")).status == 200
    error = await failure_of(get(site.url()))
    assert (type(error), error.reason) == (PermanentFailure, Reason.BAD_CERTIFICATE)
    assert site.count("/") == 1


async def test_ssl_cert_file_is_trusted(get, make_site, tmp_path, monkeypatch):
    site = make_site("a.localhost", tls=True)
    (tmp_path / "ca.pem").write_text(site.ca_pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert (await get(site.page("/"))).status == 200


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("other.test", {}, "mismatch"),
        ("127.0.0.1", {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "expired"),
    ],
)
async def test_a_bad_certificate_is_explained(get, make_site, name, options, words):
    site = make_site(tls=tls_context(name, **options))
    error = await failure_of(get(site.url(), ca_pem=site.ca_pem))
    assert error.reason is Reason.BAD_CERTIFICATE
    assert words in error.detail


@pytest.mark.parametrize(
    ("answer", "kind", "reason"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", PermanentFailure, Reason.TLS),
        (b"", TransientFailure, Reason.CONNECTION),
    ],
)
async def test_a_handshake_that_cannot_work_is_permanent(get, answer, kind, reason):
    class NoTls(Server):
        def serve(self, peer):
            peer.sock.recv(65536)
            peer.send(answer)

    with NoTls() as server:
        error = await failure_of(get(f"https://127.0.0.1:{server.port}/"))
    assert (type(error), error.reason) == (kind, reason)


async def test_a_stalled_handshake_times_out(get):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        error = await failure_of(get(url, timeout=0.2))
    assert (error.reason, error.holds_origin) == (Reason.TIMEOUT, True)


@pytest.mark.parametrize("tls", [False, True])
async def test_requests_go_through_a_proxy_that_alone_sees_its_password(
    get, make_site, make_proxy, tls
):
    site, proxy = make_site(tls=tls), make_proxy("ann", "p@ss:wörd")
    for _ in range(2):
        response = await get(site.page("/a?"), proxy=proxy.url, ca_pem=site.ca_pem)
        assert response.status == 200
    asked = [f"127.0.0.1:{site.port}"] if tls else [site.url("/a?")] * 2
    assert [hit.target for hit in proxy.log] == asked
    assert site.log[0].header_list == response.request_headers
    assert site.log[0].header("proxy-authorization") is None


@pytest.mark.parametrize("tls", [False, True])
async def test_proxy_trouble_is_named_without_the_password(get, make_site, make_proxy, tls):
    site, proxy = make_site(tls=tls), make_proxy("ann", "right")
    wrong = proxy.url.replace("right", "s3cret")
    refused = await failure_of(get(site.url(), proxy=wrong))
    proxy.stop()
    away = await failure_of(get(site.url(), proxy=wrong))
    invalid = await failure_of(get(site.url(), proxy="http://ann:s3cret@127.0.0.1:port"))
    assert "407" in refused.detail and "refused" in away.detail
    for error in (refused, away, invalid):
        assert (error.reason, error.holds_origin) == (Reason.PROXY, True)
        assert "s3cret" not in error.detail


async def test_behind_a_proxy_only_literals_are_checked(get, site, make_proxy):
    options = {"proxy": make_proxy().url, "allow_private": False}
    assert (await failure_of(get(site.page("/"), **options))).reason is Reason.PRIVATE_ADDRESS
    assert (await get(site.url("/", "a.localhost"), **options)).status == 200
