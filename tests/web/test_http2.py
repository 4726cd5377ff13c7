# ruff: noqa: F811
"""Servers that speak nothing but HTTP/2."""

import asyncio
import gc
import gzip
import shutil
import subprocess
import threading
import weakref
from contextlib import ExitStack
from ssl import TLSVersion

import pytest

from crawlctl.rules.outcomes import Reason
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.proxy import SocksProxy
from tests.support.site import Reply, tls_context
from tests.web.http2_site import Http2Site
from tests.web.pki import issue, serving
from tests.web.test_proxies import behind_tls

ROOT = issue(None)
LEAF = issue(ROOT, "127.0.0.1")
REFUSALS = {
    "frames": None,
    "close": b"",
    "505": b"HTTP/1.1 505 No\r\nContent-Length: 0\r\n\r\n",
    "426": b"HTTP/1.1 426 No\r\nUpgrade: h2c, h2\r\nContent-Length: 0\r\n\r\n",
    "403": b"HTTP/1.0 403 Forbidden\r\n\r\nUnknown ALPN Protocol",
}
NODE_SERVER = """
const pem = process.env.PEM;
require("http2").createSecureServer({key: pem, cert: pem}, (request, response) => {
    console.log(request.url);
    response.end("hello");
}).listen(0, "127.0.0.1", function () { console.log(this.address().port) });
"""


@pytest.fixture
def make_http2():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Http2Site(**options))


@pytest.fixture
async def known(get, make_http2):
    """A cleartext site to which the client has an open connection."""
    site = make_http2(tls=False)
    await get(site.url("/robots.txt"))
    return site


@pytest.mark.parametrize(
    ("refusal", "version"),
    [
        *[(name, TLSVersion.TLSv1_3) for name in REFUSALS],
        *[(name, TLSVersion.TLSv1_2) for name in ("frames", "close")],
        *[(name, None) for name in ("frames", "505", "426")],
    ],
)
async def test_it_is_found_out_once_however_it_refuses(get, make_http2, refusal, version):
    tls = version and serving(LEAF, version=version)
    site = make_http2(tls=tls, refusal=REFUSALS[refusal], requests_per_connection=2)
    targets = ["/a?", "/%zz/../{b}", "/c", "/d", "/e"]
    for target in targets:
        response = await get(site.route(target, Reply(body=target)), ca_pem=ROOT.pem)
        assert (response.http_version, response.body) == ("HTTP/2", target.encode())
    assert site.targets() == targets
    assert len({hit.connection for hit in site.log}) == 3
    assert site.refused <= 1


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is absent")
async def test_the_server_of_node_js(get):
    environment = {"PEM": LEAF.pem + LEAF.key_pem}
    command = [shutil.which("node"), "-e", NODE_SERVER]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as node:
        try:
            port = int(node.stdout.readline())
            for target in ("/a", "/b"):
                response = await get(f"https://127.0.0.1:{port}{target}", ca_pem=ROOT.pem)
                assert (response.body, node.stdout.readline()) == (b"hello", f"{target}\n")
        finally:
            node.kill()


async def test_a_server_that_speaks_both_gets_http1_whatever_it_answers(get, make_site):
    context = tls_context("127.0.0.1")
    context.set_alpn_protocols(["h2", "http/1.1"])
    site = make_site(tls=context)
    await failure_of(get(site.route("/drop", Reply(drop=True)), ca_pem=site.ca_pem))
    for status in (426, 403, 200):
        url = site.route(f"/{status}", Reply(status, headers={"Connection": "close"}))
        assert (await get(url, ca_pem=site.ca_pem)).http_version == "HTTP/1.1"
    assert site.connections == len(site.log) == 4


async def test_a_505_from_a_server_without_http2_is_its_answer(get, make_site):
    site = make_site(tls=True)
    url = site.route("/", Reply(505, "no", headers={"Connection": "close"}))
    for _ in range(2):
        assert (await get(url, ca_pem=site.ca_pem)).body == b"no"
    assert (site.connections, len(site.log)) == (3, 2)


async def test_a_server_that_goes_back_to_http1_is_followed(get, known, make_site):
    known.stop()
    site = make_site(port=known.port)
    assert (await get(site.page("/"))).http_version == "HTTP/1.1"


async def test_nothing_is_sent_before_the_slot_or_after_one_that_raises(get, known):
    async def slot():
        seen.append(known.targets())

    async def failing():
        raise error

    seen, error = [], ValueError()
    await get(known.url("/a"), slot)
    with pytest.raises(ValueError) as caught:
        await get(known.url("/b"), failing)
    await get(known.url("/c"))
    assert (seen, caught.value, known.targets()) == ([[]], error, ["/a", "/c"])


async def test_a_connection_that_closes_during_the_slot_is_replaced(get, known):
    async def slot():
        if not slots:
            known.close_connections()
            await asyncio.to_thread(known.wait_for, lambda: not known.open_connections)
        slots.append(1)

    slots = []
    await get(known.url(), slot)
    assert (len(slots), known.targets()) == (2, ["/"])


async def test_large_bodies_go_both_ways(get, known):
    body = bytes(range(256)) * 3000
    url = known.route("/", lambda hit: Reply(body=hit.body))
    for _ in range(2):
        assert (await get(url, body=body, method="PUT")).body == body
    assert [hit.method for hit in known.hits("/")] == ["PUT"] * 2


async def test_limits_and_typed_failures_hold(get, known):
    bomb = Reply(body=gzip.compress(bytes(10**7)), headers={"Content-Encoding": "gzip"})
    cases = [
        (Reply(body=bytes(2_000_000)), Reason.BODY_TOO_LARGE),
        (bomb, Reason.BODY_TOO_LARGE),
        (Reply(headers={f"x{n}": "y" * 1000 for n in range(70)}), Reason.HEADERS_TOO_LARGE),
        (Reply(body="whole page", cut=5), Reason.INCOMPLETE_BODY),
        (Reply(drop=True), Reason.BAD_RESPONSE),
        (Reply("odd"), Reason.BAD_RESPONSE),
    ]
    for reply, reason in cases:
        assert (await failure_of(get(known.route("/", reply)))).reason is reason
        assert (await get(known.page("/next"))).status == 200
    assert known.count("/") == len(cases)
    silent = known.route("/", Reply(wait=threading.Event()))
    assert (await failure_of(get(silent, timeout=0.3))).reason is Reason.TIMEOUT


async def test_a_cookie_that_came_during_the_wait_for_the_slot_is_sent(get, known):
    await get(known.page("/"), headers=[("Cookie", "a=old")], latest_cookie=lambda: "a=new")
    assert known.log[-1].header("cookie") == "a=new"


async def test_the_guard_holds(get, known):
    before = known.connections
    error = await failure_of(get(known.url(), allow_private=False))
    assert (error.reason, known.connections) == (Reason.PRIVATE_ADDRESS, before)


async def test_each_kind_of_proxy_carries_it(get, make_http2, make_proxy):
    site, plain, proxy = make_http2(), make_http2(tls=False), make_proxy("ann", "secret")
    with SocksProxy() as socks:
        async with behind_tls(proxy) as front:
            ways = [(site, proxy.url), (site, front), (site, socks.url()), (plain, socks.url())]
            for server, way in ways:
                response = await get(server.page("/"), proxy=way, ca_pem=site.ca_pem)
                assert (response.status, response.http_version) == (200, "HTTP/2")
    assert site.connections + plain.connections == len(proxy.log) + len(socks.log)


async def test_the_tls_settings_hold(get, make_http2, site):
    middle, client = issue(ROOT), issue(ROOT, "ann.test")
    leaf = issue(middle, "127.0.0.1", urls=[site.route("/ca", Reply(body=middle.der))])
    url = make_http2(tls=serving(leaf, clients=ROOT)).page("/")
    pem = client.pem + client.key_pem
    for options in ({"ca_pem": ROOT.pem}, {"insecure": True}):
        assert (await get(url, client_pem=pem, **options)).http_version == "HTTP/2"
    assert (await failure_of(get(url, client_pem=pem))).reason is Reason.BAD_CERTIFICATE
    assert "--client-cert" in (await failure_of(get(url, insecure=True))).detail


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
async def test_a_request_is_freed_without_the_cycle_collector(get, known, site, version):
    """A cycle would keep every request, and all that its slot refers to, until a collection."""

    async def slot():
        pass

    url, freed = (known if version == "HTTP/2" else site).page("/"), weakref.ref(slot)
    gc.disable()
    try:
        assert (await get(url, slot)).http_version == version
        del slot
        await asyncio.sleep(0)  # the loop drops the deadline's timer on its next turn
        assert freed() is None
    finally:
        gc.enable()
