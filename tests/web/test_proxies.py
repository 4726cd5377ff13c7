# ruff: noqa: F811
import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest

from crawlctl.rules.outcomes import Reason
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.site import Reply, tls_context


@asynccontextmanager
async def behind_tls(proxy, name="127.0.0.1"):
    """Gives the URL of an HTTPS front to the proxy."""

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        back_reader, back_writer = await asyncio.open_connection(proxy.address, proxy.port)
        await asyncio.gather(copy(reader, back_writer), copy(back_reader, writer))

    def accept(reader, writer):
        relays.append(asyncio.create_task(relay(reader, writer)))

    relays = []
    with closing(
        await asyncio.start_server(accept, "127.0.0.1", 0, ssl=tls_context(name))
    ) as front:
        port = front.sockets[0].getsockname()[1]
        yield f"{proxy.url.replace('http:', 'https:').rpartition(':')[0]}:{port}"
    for task in relays:
        task.cancel()
    await asyncio.gather(*relays, return_exceptions=True)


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


@pytest.mark.parametrize("tls", [False, True])
async def test_an_https_proxy_carries_plain_requests_and_tls_in_tls(
    get, make_site, make_proxy, tls
):
    site, proxy = make_site(tls=tls), make_proxy("ann", "secret")
    body = bytes(range(256)) * 12_000
    url = site.route("/", Reply(body=body))
    async with behind_tls(proxy) as front:
        for _ in range(2):
            response = await get(url, proxy=front, ca_pem=site.ca_pem, max_bytes=len(body))
            assert response.body == body
        assert site.connections == (1 if tls else 2)
        await get(url, proxy=front, ca_pem=site.ca_pem, read_body=False)
        await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 0)


async def test_a_bad_certificate_is_laid_to_the_one_that_showed_it(get, make_site, make_proxy):
    site, proxy = make_site(tls=tls_context("other.test")), make_proxy("ann", "s3cret")
    host = f"127.0.0.1:{site.port}"
    async with behind_tls(proxy) as good, behind_tls(proxy, "other.test") as bad:
        of_site = await failure_of(get(site.url(), proxy=good, ca_pem=site.ca_pem))
        of_proxy = await failure_of(get(site.url(), proxy=bad, ca_pem=site.ca_pem))
    assert of_site.reason is of_proxy.reason is Reason.BAD_CERTIFICATE
    assert of_site.detail.startswith(f"The certificate of {host} is")
    shown = bad.replace("ann:s3cret@", "")
    assert of_proxy.detail.startswith(
        f"The certificate of the proxy {shown}, on the way to {host},"
    )


@pytest.mark.parametrize("reply", [Reply(drop=True), Reply(raw=b"SSH-2.0-x\r\n"), Reply(502)])
async def test_a_tunnel_that_does_not_open_is_the_proxys_failure(get, site, reply):
    site.fallback(reply)
    error = await failure_of(get("https://a.localhost/", proxy=site.origin))
    assert (error.reason, error.holds_origin) == (Reason.PROXY, True)
    assert [(hit.method, hit.target) for hit in site.log] == [("CONNECT", "a.localhost:443")]
