# ruff: noqa: F811
"""--insecure, client certificates, trusted CAs, and the download of intermediates."""

import asyncio
import itertools
import ssl
import tempfile
import threading
from ssl import TLSVersion

import certifi
import pytest

from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http.transport import dialer
from crawlctl.web.http.transport.tls import issuers
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.proxy import SocksProxy
from tests.support.server import Server
from tests.support.site import Reply, redirect
from tests.web.pki import issue, reissue, rsa_key, serving
from tests.web.test_proxies import behind_tls

ROOT = issue(None)
MIDDLE = issue(ROOT)
CLIENT = issue(MIDDLE, "ann.test")
CLIENT_PEM = CLIENT.pem + MIDDLE.pem + CLIENT.key_pem
VERSIONS = [TLSVersion.TLSv1_2, TLSVersion.TLSv1_3]


@pytest.fixture
def incomplete(make_site):
    """Starts a site that sends no intermediate, and whose certificate names these URLs."""

    def start(*urls, by=MIDDLE, host="127.0.0.1"):
        site = make_site(host, tls=serving(issue(by, host, urls=urls)))
        site.fallback(Reply(headers={"Connection": "close"}))
        return site

    return start


async def test_a_certificate_error_names_the_flags_that_help(get, make_site):
    unknown = make_site(tls=serving(issue(None, "127.0.0.1")))
    misnamed = make_site(tls=serving(issue(ROOT, "other.test")))
    for site, needs_ca in [(unknown, True), (misnamed, False)]:
        assert (await get(site.page("/"), insecure=True)).status == 200
        error = await failure_of(get(site.url(), ca_pem=ROOT.pem))
        assert ("--ca-cert" in error.detail, "--insecure" in error.detail) == (needs_ca, True)
        assert site.count("/") == 1


async def test_insecure_does_not_extend_to_the_proxy(get, site, make_proxy):
    async with behind_tls(proxy := make_proxy()) as front:
        error = await failure_of(get(site.url(), proxy=front, insecure=True))
    assert (error.reason, proxy.log) == (Reason.BAD_CERTIFICATE, [])
    assert "--ca-cert" in error.detail and "--insecure" not in error.detail


async def test_ca_cert_may_be_an_intermediate_or_the_sites_own(get, make_site):
    leaf = issue(MIDDLE, "127.0.0.1")
    site = make_site(tls=serving(leaf))
    for trusted in (MIDDLE, leaf):
        assert (await get(site.page("/"), ca_pem=trusted.pem)).status == 200


async def test_certifi_stands_in_where_the_machine_has_no_cas(
    get, make_site, tmp_path, monkeypatch
):
    site = make_site(tls=True)
    (tmp_path / "bundle.pem").write_text(site.ca_pem)
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "bundle.pem"))
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda _: None)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert (await get(site.page("/"))).status == 200
    (tmp_path / "01234567.0").write_text(ROOT.pem)
    assert (await failure_of(get(site.url(), ca_pem=ROOT.pem))).reason is Reason.BAD_CERTIFICATE


async def test_the_name_is_still_checked_once_an_underscore_has_been_let_in(get, make_site):
    def choose(tls, *_):
        tls.context = contexts[0]

    contexts = [serving(issue(ROOT, name)) for name in ("*.a.localhost", "*.b.localhost")]
    front = serving(issue(ROOT, "unused.test"))
    front.sni_callback = choose
    site = make_site(tls=front)
    site.fallback(Reply(headers={"Connection": "close"}))
    url = site.url("/", "x_y.a.localhost")
    for _ in range(2):
        await get(url, ca_pem=ROOT.pem)
    assert site.connections == 3
    contexts.pop(0)
    assert "mismatch" in (await failure_of(get(url, ca_pem=ROOT.pem))).detail
    assert len(site.log) == 2


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_server_that_wants_a_client_certificate(
    get, make_site, version, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    site = make_site(tls=serving(issue(ROOT, "127.0.0.1"), clients=ROOT, version=version))
    url, stranger = site.page("/"), issue(None, "bob.test")
    assert (await get(url, ca_pem=ROOT.pem, client_pem=CLIENT_PEM)).status == 200
    for pem, words in [(None, "pass --client-cert"), (stranger.pem + stranger.key_pem, "refused")]:
        error = await failure_of(get(url, ca_pem=ROOT.pem, client_pem=pem))
        assert (type(error), error.reason) == (PermanentFailure, Reason.TLS)
        assert words in error.detail and "--client-cert" in error.detail
    assert (site.count("/"), list(tmp_path.iterdir())) == (1, [])


async def test_its_alert_is_heard_even_if_the_request_meets_a_reset(get):
    class Resetting(Server):
        def serve(self, peer):
            peer.reset_on_close()
            peer.handshake()

    async def slot():
        server.wait_for(lambda: not server.open_connections)  # it blocks, so nothing is read

    with Resetting(tls_context=serving(issue(ROOT, "127.0.0.1"), clients=ROOT)) as server:
        error = await failure_of(get(f"https://127.0.0.1:{server.port}/", slot, insecure=True))
    assert "pass --client-cert" in error.detail


async def test_nginxs_page_for_a_missing_client_certificate_is_understood(get, make_site):
    site = make_site(tls=True)
    page = "<html>\r\n<head><title>400 No required SSL certificate was sent</title></head>"
    error = await failure_of(get(site.route("/", Reply(400, page)), ca_pem=site.ca_pem))
    assert "pass --client-cert" in error.detail


async def test_no_shared_cipher_is_not_laid_to_a_client_certificate(get, make_site):
    leaf = issue(ROOT, "127.0.0.1", key=rsa_key())
    site = make_site(tls=serving(leaf, ciphers="CAMELLIA128-SHA", version=TLSVersion.TLSv1_2))
    error = await failure_of(get(site.url(), ca_pem=ROOT.pem))
    assert error.reason is Reason.TLS and "--client-cert" not in error.detail


@pytest.mark.parametrize("tls", [False, True])
async def test_a_proxy_is_not_shown_the_client_certificate(get, make_site, tls):
    site = make_site(tls=tls)
    proxy = make_site(tls=serving(issue(ROOT, "127.0.0.1"), clients=ROOT))
    options = {"proxy": proxy.origin, "ca_pem": ROOT.pem, "client_pem": CLIENT_PEM}
    error = await failure_of(get(site.url(), **options))
    assert error.detail.startswith("The TLS handshake with the proxy") and not proxy.log


async def test_an_intermediate_is_downloaded_once_and_with_no_credentials(get, site, incomplete):
    site.route("/ca", Reply(body=MIDDLE.der))
    url = site.route("/", redirect("/ca")).replace("//", "//ann:secret@")
    first, second = incomplete("ldap://127.0.0.1/ca", site.url("/gone"), url), incomplete(url)
    options = {"ca_pem": ROOT.pem, "headers": [("Cookie", "a=1")], "client_pem": CLIENT_PEM}
    await asyncio.gather(*[get(each.url(), **options) for each in (first, second) * 3])
    assert sorted(site.targets()) == ["/", "/ca", "/gone"]
    assert {name for hit in site.log for name in hit.headers} == {"host", "user-agent"}
    before = first.connections
    await get(first.url(), **options)
    assert first.connections == before + 1


async def test_a_downloaded_intermediate_earns_no_trust_elsewhere(get, site, incomplete):
    url = incomplete(site.route("/ca", Reply(body=MIDDLE.der))).url()
    await get(url, ca_pem=ROOT.pem)
    assert (await failure_of(get(url))).reason is Reason.BAD_CERTIFICATE


@pytest.mark.parametrize("fault", ["junk", "endless", "silent", "loop", "https", "bad location"])
async def test_a_download_is_bounded_and_its_failure_is_kept_for_a_while(
    get, site, incomplete, fault, monkeypatch
):
    reply = {
        "junk": Reply(body=MIDDLE.der[:-9]),
        "endless": Reply(body=itertools.repeat(MIDDLE.pem.encode())),
        "silent": Reply(wait=threading.Event()),
        "loop": redirect("/ca"),
        "https": redirect(site.url("/ca").replace("http", "https")),
        "bad location": redirect("http://[/"),
    }[fault]
    if fault == "silent":
        monkeypatch.setattr(issuers, "MAX_DOWNLOAD_SECONDS", 0.3)
    url = incomplete(site.route("/ca", reply)).url()
    for _ in range(2):
        assert (await failure_of(get(url, ca_pem=ROOT.pem))).reason is Reason.BAD_CERTIFICATE
    assert site.connections <= 1
    assert len(site.log) == (1 + issuers.MAX_REDIRECTS if fault == "loop" else site.connections)


async def test_a_failed_download_is_tried_again_later(get, site, incomplete, monkeypatch):
    monkeypatch.setattr(issuers, "FAILURE_CACHE_SECONDS", 0)
    url = incomplete(site.route("/ca", Reply(503), Reply(body=MIDDLE.der))).url()
    await failure_of(get(url, ca_pem=ROOT.pem))
    assert (await get(url, ca_pem=ROOT.pem)).status == 200


async def test_a_chain_is_bounded_in_depth_and_in_downloads(get, site, incomplete):
    issuer, urls = ROOT, []
    for level in range(issuers.MAX_INTERMEDIATES + 1):
        issuer = issue(issuer, urls=urls)
        urls = [site.route(f"/{level}", Reply(body=issuer.der))]
    await failure_of(get(incomplete(*urls, by=issuer).url(), ca_pem=ROOT.pem))
    assert len(site.log) == issuers.MAX_INTERMEDIATES
    site.log.clear()
    await failure_of(get(incomplete(*[site.url(f"/x{n}") for n in range(20)]).url()))
    assert len(site.log) == issuers.MAX_DOWNLOADS


async def test_two_cas_that_sign_each_other_are_no_root(get, site, incomplete):
    one, two = issue(None), issue(None)
    url = site.route("/ca", Reply(body=reissue(one, two).pem + reissue(two, one).pem))
    error = await failure_of(get(incomplete(url, by=one).url(), ca_pem=ROOT.pem))
    assert (error.reason, site.targets()) == (Reason.BAD_CERTIFICATE, ["/ca"])


async def test_a_public_sites_certificate_leads_to_no_private_address(
    get, make_site, incomplete, monkeypatch
):
    monkeypatch.setattr(dialer, "is_private", lambda address: address != "127.0.0.2")
    inside, outside = make_site(), make_site("127.0.0.2")
    private = inside.route("/ca", Reply(body=MIDDLE.der))
    for url in (private, inside.url("/ca", "localhost"), outside.route("/", redirect(private))):
        await failure_of(get(incomplete(url, host="127.0.0.2").url(), ca_pem=ROOT.pem))
    assert (inside.connections, outside.targets()) == (0, ["/"])
    public = outside.route("/ca", Reply(body=MIDDLE.der))
    assert (await get(incomplete(public, host="127.0.0.2").url(), ca_pem=ROOT.pem)).status == 200


async def test_a_download_goes_through_the_proxy(get, site, incomplete, make_proxy):
    url, proxy = site.route("/ca", Reply(body=MIDDLE.der)), make_proxy()
    with SocksProxy() as socks:
        for way in (socks.url(), proxy.url):
            await get(incomplete(url).url(), ca_pem=ROOT.pem, proxy=way)
    assert ("127.0.0.1", site.port) in socks.log
    assert site.url("/ca") in [hit.target for hit in proxy.log]
    assert len(site.log) == 2
