# ruff: noqa: F811
import asyncio
import socket
import threading
from datetime import UTC, datetime

import pytest

from crawlctl.rules.errors import PermanentFailure, PolicyDenied, TransientFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http.transport import addresses, dialer, pool
from crawlctl.web.http.transport.addresses import is_private
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.fixtures import make_site, site  # noqa: F401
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


async def test_only_the_public_addresses_of_a_name_are_dialled(get, make_site, names, monkeypatch):
    inside = make_site()
    outside = make_site("127.0.0.2", port=inside.port)
    monkeypatch.setattr(dialer, "is_private", lambda address: address != outside.address)
    names["mixed.test"] = lambda: [inside.address, outside.address]
    await get(inside.url("/", "mixed.test"), allow_private=False)
    assert (inside.connections, outside.targets()) == (0, ["/"])


async def test_a_lookup_is_shared_and_outlives_the_caller_that_began_it(get, site, names):
    release, lookups = threading.Event(), []
    names["a.test"] = lambda: lookups.append(1) or (release.wait(60) and ["127.0.0.1"])
    first, *others = [asyncio.create_task(get(site.url("/", "a.test"))) for _ in range(3)]
    await asyncio.to_thread(site.wait_for, lambda: lookups)
    first.cancel()
    await asyncio.wait([first])
    release.set()
    assert [response.status for response in await asyncio.gather(*others)] == [404, 404]
    assert lookups == [1]


async def test_cached_names_are_bounded_and_failures_are_not_kept(names, monkeypatch):
    async def lookups_for(*hosts):
        lookups.clear()
        for host in hosts:
            await resolver.resolve(host)
        return "".join(lookups)

    monkeypatch.setattr(addresses, "DNS_CACHE_HOSTS", 2)
    resolver, lookups = addresses.Resolver(), []
    with pytest.raises(socket.gaierror):
        await resolver.resolve("a")
    for name in "abcd":
        names[name] = lambda name=name: lookups.append(name) or ["127.0.0.1"]
    assert await lookups_for(*"abacab") == "abcb"
    monkeypatch.setattr(addresses, "DNS_CACHE_SECONDS", 0)
    assert await lookups_for(*"dd") == "dd"
    resolver.close()


async def test_connections_take_turns_among_the_addresses_that_work(get, make_site, names):
    first = make_site()
    second = make_site("127.0.0.2", port=first.port)
    names["a.test"] = lambda: [first.address, second.address]
    for server in (first, second):
        server.fallback(Reply(headers={"Connection": "close"}))
    for _ in range(2):
        await get(first.url("/", "a.test"))
    assert (len(first.log), len(second.log)) == (1, 1)
    first.stop()
    await get(first.url("/", "a.test"))
    assert len(second.log) == 2


async def test_a_failed_handshake_moves_on_to_the_next_address(get, make_site, names):
    wrong = make_site(tls=tls_context("other.test"))
    right = make_site("127.0.0.2", port=wrong.port, tls=tls_context("a.test"))
    names["a.test"] = lambda: [wrong.address, right.address]
    await get(wrong.url("/", "a.test"), ca_pem=right.ca_pem)
    assert (wrong.connections, right.targets()) == (1, ["/"])


@pytest.mark.parametrize("dots", [".", ".."])
async def test_trailing_dots_reach_dns_as_one_and_tls_as_none(get, make_site, names, dots):
    context, asked = tls_context("a.test"), []
    context.sni_callback = lambda _, name, __: asked.append(name)
    site = make_site(tls=context)
    names["a.test."] = lambda: [site.address]
    await get(site.url("/", f"a.test{dots}"), ca_pem=site.ca_pem)
    assert (asked, site.log[0].header("host")) == (["a.test"], f"a.test{dots}:{site.port}")


async def test_a_name_that_tls_cannot_carry_is_not_dialled(get, make_site):
    site = make_site(tls=True)
    error = await failure_of(get(site.url("/", "a..localhost")))
    assert (error.reason, site.connections) == (Reason.DNS, 0)


async def test_an_ipv6_literal_is_dialled_and_guarded(get, site):
    try:
        socket.socket(socket.AF_INET6).close()
    except OSError:
        pytest.skip("this system has no IPv6")
    url = site.url("/", "[::ffff:7f00:1]")  # 127.0.0.1
    await get(url)
    assert site.log[0].header("host") == f"[::ffff:7f00:1]:{site.port}"
    assert (await failure_of(get(url, allow_private=False))).reason is Reason.PRIVATE_ADDRESS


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
    monkeypatch.setattr(pool, "MAX_IDLE_CONNECTIONS", 3)
    for number in [*range(10), 9, 8, 7, 0]:
        await get(site.url("/", f"h{number}.localhost"))
    assert site.connections == 11
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 3)


@pytest.fixture
def short_idle_time(monkeypatch):
    monkeypatch.setattr(pool, "MAX_IDLE_SECONDS", 0.05)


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


async def test_a_server_that_speaks_first_is_no_tls_server(get):
    class Greeting(Server):
        def serve(self, peer):
            peer.send(b"SSH-2.0-x\r\n")
            peer.sock.recv(65536)

    with Greeting() as server:
        for _ in range(20):  # the greeting may come before or after the handshake begins
            error = await failure_of(get(f"https://127.0.0.1:{server.port}/"))
            assert (error.reason, "try http://" in error.detail) == (Reason.TLS, True)


@pytest.mark.parametrize("stall", ["handshake", "CONNECT", "handshake in the tunnel"])
async def test_a_stall_in_connecting_times_out_and_leaves_no_socket(get, stall):
    class Stalling(Server):
        def serve(self, peer):
            if stall == "handshake in the tunnel" and peer.read_head():
                peer.send(b"HTTP/1.1 200 OK\r\n\r\n")
            while peer.sock.recv(65536):
                pass

    with Stalling() as server:
        host = f"127.0.0.1:{server.port}"
        proxy = None if stall == "handshake" else host
        error = await failure_of(get(f"https://{host}/", timeout=3, proxy=proxy))
        await asyncio.to_thread(
            server.wait_for, lambda: server.connections and not server.open_connections
        )
    assert (error.reason, error.holds_origin) == (Reason.TIMEOUT, True)
    assert error.detail.startswith(f"No connection to {host}")
