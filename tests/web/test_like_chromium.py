# ruff: noqa: F811
"""Old and odd TLS servers: which we open, and that Chromium agrees."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from ssl import TLSVersion

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from crawlctl.rules.errors import PermanentFailure
from tests.support.browsing import needs_browser
from tests.support.fetching import get  # noqa: F401
from tests.support.site import Reply, Site
from tests.web import gnutls
from tests.web.pki import issue, named, reissue, rsa_key, serving

pytestmark = pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")

HOST = "www.site.localhost"
ROOT = issue(None)
PAST = (-30, -1)


def openable(publish):
    """By name: a server's context, and the host to ask for if it is not HOST."""
    middle, retired = issue(ROOT), issue(None, days=PAST)
    lower, stranger = issue(middle), issue(None)
    leaf, with_rsa = issue(middle, HOST), issue(ROOT, HOST, key=rsa_key())
    old = {"version": TLSVersion.TLSv1_2}
    foreign = reissue(middle, stranger)
    bundle = pkcs7.serialize_certificates([foreign.certificate, middle.certificate], Encoding.DER)
    pointing = issue(middle, HOST, urls=[publish(middle.der)])
    lower_pointing = reissue(lower, middle, urls=[publish(middle.der)])
    small_key = issue(middle, "*.site.localhost", key=rsa_key(1024), urls=[publish(middle.der)])
    return {
        "ordinary": serving(leaf, middle),
        "RSA key exchange": serving(with_rsa, ciphers="AES128-GCM-SHA256", **old),
        "RSA key exchange, SHA-1": serving(with_rsa, ciphers="AES256-SHA", **old),
        "ECDHE, SHA-1": serving(with_rsa, ciphers="ECDHE-RSA-AES128-SHA", **old),
        "1024-bit RSA": serving(issue(ROOT, HOST, key=rsa_key(1024)), **old),
        "underscore": (serving(issue(ROOT, "*.site.localhost")), "a_b.site.localhost"),
        "underscore in the pattern": (serving(issue(ROOT, "*.a_b.localhost")), "c.a_b.localhost"),
        "out of order": serving(issue(lower, HOST), ROOT, middle, lower),
        "extra certificates": serving(leaf, leaf, stranger, issue(stranger, "x.test"), middle),
        "expired cross-signature": serving(
            leaf, middle, reissue(ROOT, retired, days=PAST), retired
        ),
        "expired twin first": serving(leaf, reissue(middle, ROOT, days=PAST), middle),
        "dead end first": serving(leaf, foreign, stranger, middle),
        "optional client certificate": serving(leaf, middle, clients=ROOT, optional=True),
        "the same in TLS 1.2": serving(leaf, middle, clients=ROOT, optional=True, **old),
        "no intermediate": serving(pointing),
        "no intermediate, PEM": serving(issue(middle, HOST, urls=[publish(middle.pem)])),
        "no intermediate, PKCS#7": serving(issue(middle, HOST, urls=[publish(bundle)])),
        "two missing": serving(issue(lower, HOST, urls=[publish(lower_pointing.der)])),
        "the upper one missing": serving(issue(lower, HOST), lower_pointing),
        "an expired one sent": serving(pointing, reissue(middle, ROOT, days=PAST)),
        "a dead end sent": serving(pointing, foreign, stranger),
        "all at once": (serving(small_key, ciphers="AES128-SHA", **old), "a_b.site.localhost"),
    }


def refusable(publish):
    middle, stranger = issue(ROOT), issue(None)
    leaf, with_rsa = issue(ROOT, HOST), issue(ROOT, HOST, key=rsa_key())
    wildcard = serving(issue(ROOT, "*.site.localhost"))
    foreign, impostor = issue(stranger), issue(None, subject=middle.certificate.subject)
    # OpenSSL takes it for self-signed, although its two names differ.
    disguised = issue(None, subject=named("A  root"), issuer=named(" a ROOT"))
    not_a_ca = issue(ROOT, "other.test")
    for_clients = x509.ExtendedKeyUsageOID.CLIENT_AUTH
    return {
        "TLS 1.0": serving(with_rsa, version=TLSVersion.TLSv1),
        "TLS 1.1": serving(with_rsa, version=TLSVersion.TLSv1_1),
        "no encryption": serving(with_rsa, version=TLSVersion.TLSv1_2, ciphers="NULL-SHA256"),
        "expired": serving(issue(ROOT, HOST, days=PAST)),
        "not yet valid": serving(issue(ROOT, HOST, days=(1, 30))),
        "expired intermediate": serving(issue(middle, HOST), reissue(middle, ROOT, days=PAST)),
        "wrong name": serving(issue(ROOT, "other.localhost")),
        "underscore, wrong name": (wildcard, "a_b.other.localhost"),
        "underscore, too deep": (wildcard, "a_b.c.site.localhost"),
        "underscore, too wide": (serving(issue(ROOT, "*.localhost")), "a_b.localhost"),
        "underscore, untrusted": (serving(issue(None, "*.site.localhost")), "a_b.site.localhost"),
        "self-signed": serving(issue(None, HOST)),
        "untrusted root": serving(issue(stranger, HOST), stranger),
        "for clients only": serving(issue(ROOT, HOST, usage=for_clients)),
        "signed by no CA": serving(issue(not_a_ca, HOST), not_a_ca),
        "no way to the intermediate": serving(issue(middle, HOST)),
        "a downloaded root": serving(issue(stranger, HOST, urls=[publish(stranger.der)])),
        "a disguised one": serving(issue(disguised, HOST, urls=[publish(disguised.der)])),
        "a downloaded dead end": serving(issue(foreign, HOST, urls=[publish(foreign.der)])),
        "a forged signature": serving(issue(impostor, HOST, urls=[publish(middle.der)])),
        "a download, wrong name": serving(issue(middle, "x.test", urls=[publish(middle.der)])),
        "client certificate required": serving(leaf, clients=ROOT),
    }


@pytest.fixture(scope="module")
def servers():
    """Each server's URL by its name, and the names of those that should open."""
    with ExitStack() as stack:
        issuers, urls, paths = stack.enter_context(Site()), {}, (f"/{n}" for n in range(100))

        def publish(body):
            return issuers.route(next(paths), Reply(body=body))

        good = openable(publish)
        for name, case in (good | refusable(publish)).items():
            context, host = case if isinstance(case, tuple) else (case, HOST)
            site = stack.enter_context(Site(tls=context))
            # The body ends with the connection, and without TLS's close_notify.
            site.fallback(Reply(raw=b"HTTP/1.1 200 OK\r\n\r\nopen"))
            urls[name] = site.url("/", host)
        expected = set(good)
        if gnutls.LIBRARY:
            server = stack.enter_context(gnutls.WithoutSecureRenegotiation(issue(ROOT, HOST)))
            urls["no secure renegotiation"] = f"https://{HOST}:{server.port}/"
            expected.add("no secure renegotiation")
        yield urls, expected


async def test_we_open_the_old_and_odd_servers_and_refuse_the_untrustworthy(get, servers):
    urls, expected = servers
    opened = set()
    for name, url in urls.items():
        try:
            assert (await get(url, ca_pem=ROOT.pem)).body
            opened.add(name)
        except PermanentFailure as failure:
            assert name not in expected, f"{name}: {failure}"
    assert opened == expected


@needs_browser
@pytest.mark.skipif(not shutil.which("certutil"), reason="certutil (libnss3-tools) is absent")
async def test_chromium_opens_and_refuses_the_same(servers, tmp_path):
    from playwright.async_api import async_playwright

    from crawlctl.web.browser.chromium import find_chromium

    database = tmp_path / ".pki/nssdb"
    database.mkdir(parents=True)
    for step in (["-N", "--empty-password"], ["-A", "-n", "root", "-t", "C,,"]):
        subprocess.run(["certutil", "-d", f"sql:{database}", *step], input=ROOT.der, check=True)
    urls, expected = servers
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=await find_chromium(),
            env=os.environ | {"HOME": str(tmp_path)},
            args=[
                "--disable-background-networking",
                "--no-proxy-server",
                "--host-resolver-rules=MAP *.localhost 127.0.0.1,MAP * ~NOTFOUND,EXCLUDE 127.0.0.1",
            ],
        )
        page = await browser.new_page()
        await page.goto(urls["ordinary"])
        # Without a user to ask, a navigation would wait for the choice of a client certificate.
        opens = "url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
        opened = {name for name, url in urls.items() if await page.evaluate(opens, url)}
        await browser.close()
    assert opened == expected
