"""Our client over transports that are not ours."""

import asyncio
import gzip
import itertools
import json
import threading
from pathlib import Path
from ssl import create_default_context

import httpx
import pytest

from crawlctl.rules.outcomes import Reason
from crawlctl.rules.urls import Identity, resolve
from crawlctl.web.http.client import HttpClient, Request
from tests.support.fetching import at_once, failure_of
from tests.support.site import Reply

URL_CASES = Path(__file__).resolve().parents[3] / "shared/conformance/url/urltestdata.json"


def request(url, **options):
    usual = {"headers": [], "timeout": 20, "max_bytes": 1000, "allow_private": True}
    return Request(url, **usual | options)


async def get(url, slot=at_once, transport=None, **options):
    async with HttpClient(transport or httpx.AsyncHTTPTransport()) as client:
        return await client.fetch(request(url, **options), slot)


async def test_httpxs_transport_fetches_a_page(site):
    headers = {"Content-Encoding": "gzip", "Location": b"/n\xe9", "X-A": "é"}
    response = await get(site.route("/a?", Reply(body=gzip.compress(b"hi"), headers=headers)))
    assert (response.status, response.phrase, response.http_version) == (200, "OK", "HTTP/1.1")
    assert (response.body, response.location, response.header("x-a")) == (b"hi", "/n%E9", "é")
    assert site.log[0].header_list == response.request_headers


async def test_httpxs_transport_awaits_one_slot_once_its_tunnel_is_open(make_site, make_proxy):
    async def slot():
        seen.append((site.connections, len(site.log)))

    site, seen = make_site(tls=True), []
    trust = create_default_context(cadata=site.ca_pem)
    transport = httpx.AsyncHTTPTransport(verify=trust, proxy=make_proxy().url)
    assert (await get(site.page("/"), slot, transport)).status == 200
    assert seen == [(1, 0)]


async def test_a_slot_that_raises_keeps_httpxs_transport_from_writing(site):
    async def slot():
        raise error

    error = TimeoutError()
    with pytest.raises(TimeoutError) as caught:
        await get(site.url(), slot)
    assert (caught.value, site.log) == (error, [])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(body=itertools.repeat(b"x" * 999)), Reason.BODY_TOO_LARGE),
        (
            Reply(body=gzip.compress(bytes(10**7)), headers={"Content-Encoding": "gzip"}),
            Reason.BODY_TOO_LARGE,
        ),
        (Reply(body="plain", headers={"Content-Encoding": "gzip"}), Reason.BAD_ENCODING),
        (Reply(body="whole page", cut=5), Reason.INCOMPLETE_BODY),
        (Reply(raw=b"SSH-2.0-x\r\n\r\n"), Reason.BAD_RESPONSE),
        (Reply(reset=True), Reason.CONNECTION),
    ],
)
async def test_limits_and_typed_failures_hold_over_httpxs_transport(site, reply, reason):
    assert (await failure_of(get(site.route("/", reply)))).reason is reason


async def test_the_deadline_holds_over_httpxs_transport(site):
    silent = site.route("/silent", Reply(wait=threading.Event()))
    dripping = site.route("/drip", Reply(body=itertools.repeat(b"x"), drip=0.02))
    errors = await asyncio.gather(*[failure_of(get(url, timeout=3)) for url in (silent, dripping)])
    assert [error.reason for error in errors] == [Reason.TIMEOUT] * 2


async def test_failures_to_connect_are_explained_over_httpxs_transport(make_site):
    site = make_site(tls=True)
    untrusted = await failure_of(get(site.url()))
    site.stop()
    refused = await failure_of(get(site.url()))
    assert (untrusted.reason, refused.reason) == (Reason.BAD_CERTIFICATE, Reason.CONNECTION)
    assert "refused" in refused.detail


async def test_a_header_that_a_transport_refuses_is_not_quoted(site):
    with pytest.raises(ValueError) as caught:
        await get(site.url(), headers=[("Authorization", " s3cret ")])
    assert "s3cret" not in str(caught.value) and caught.value.__suppress_context__


async def test_a_transport_that_skips_the_slot_is_an_error_and_gets_no_second_request():
    sent = []
    transport = httpx.MockTransport(lambda outgoing: sent.append(outgoing) or httpx.Response(200))
    async with HttpClient(transport) as client:
        for _ in range(2):
            with pytest.raises(RuntimeError, match="MockTransport sent a request outside its slot"):
                await client.fetch(request("http://a.localhost/"), at_once)
    assert len(sent) == 1


async def test_a_transport_of_a_few_lines_gets_the_whole_url_less_its_password():
    async def echo(outgoing):
        await outgoing.extensions["slot"]()
        return httpx.Response(200, text=f"{outgoing.url} {outgoing.headers['authorization']}")

    response = await get("http://u:p@a.localhost/b?c", transport=httpx.MockTransport(echo))
    assert response.body == b"http://a.localhost/b?c Basic dTpw"


async def test_targets_that_httpx_would_rewrite_or_refuse_go_byte_for_byte(site):
    targets = ["/a?", "//x", "/%zz", "/a/../b", "/{`}", '/?"<>', "/" + "a" * 70_000]
    for target in targets:
        await get(site.url(target))
    assert site.targets() == targets


@pytest.mark.skipif(not URL_CASES.exists(), reason="../shared/conformance is absent")
async def test_each_url_of_the_web_platform_tests_goes_byte_for_byte(site):
    async def echo(outgoing):
        await outgoing.extensions["slot"]()
        url = outgoing.url
        target = outgoing.extensions.get("target", url.raw_path)
        return httpx.Response(200, content=b"%b://%b%b" % (url.raw_scheme, url.netloc, target))

    cases = [case for case in json.loads(URL_CASES.read_bytes()) if isinstance(case, dict)]
    urls = {resolve(case["input"], case["base"]) for case in cases} - {None}
    # As plain HTTP through a proxy, which is the site: it sees each whole URL, and forwards none.
    urls = {resolve(url.replace("https:", "http:", 1)) for url in urls}
    urls |= {Identity().normalize(url) for url in urls} | {"http://xn--ls8h.localhost/"}
    assert len(urls) > 100
    async with HttpClient() as ours, HttpClient(httpx.MockTransport(echo)) as other:
        for url in sorted(urls):
            authority, _, rest = url.removeprefix("http://").partition("/")
            expected = f"http://{authority.rpartition('@')[2]}/{rest.partition('#')[0]}"
            await ours.fetch(request(url, proxy=site.origin), at_once)
            assert site.log[-1].target == expected
            assert (await other.fetch(request(url), at_once)).body.decode() == expected
