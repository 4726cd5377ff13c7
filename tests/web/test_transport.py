"""Our transport under a plain httpx client."""

import asyncio
import gzip
import itertools
import socket
import threading

import httpx
import pytest

from crawlctl.web.http.routes import Route
from crawlctl.web.http.transport import connection
from crawlctl.web.http.transport.default import DefaultTransport
from tests.support.server import Server
from tests.support.site import Hit, Reply, redirect


@pytest.fixture
async def client():
    async with httpx.AsyncClient(transport=DefaultTransport(), timeout=20) as client:
        yield client


class Echo(Server):
    """Answers with the method and the request's body, as it was framed."""

    def serve(self, peer):
        while hit := Hit.read_from(peer):
            while not hit.header("content-length") and not peer.unread.endswith(b"0\r\n\r\n"):
                peer.unread += peer.sock.recv(65536)
            body, peer.unread = hit.method.encode() + b" " + hit.body + peer.unread, b""
            peer.send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def test_redirects_cookies_auth_and_decoding_work_on_one_connection(client, site):
    site.route("/", Reply(302, headers={"Location": "/b?c=d", "Set-Cookie": "a=1"}))
    site.route("/b?c=d", Reply(body=gzip.compress(b"hi"), headers={"Content-Encoding": "gzip"}))
    response = await client.get(site.url(), auth=("u", "p"), follow_redirects=True)
    assert (response.text, response.reason_phrase, response.http_version) == (
        "hi",
        "OK",
        "HTTP/1.1",
    )
    assert (site.log[1].header("cookie"), site.log[1].header("authorization")) == (
        "a=1",
        "Basic dTpw",
    )
    assert site.connections == 1


async def test_a_redirect_to_another_origin_goes_there(client, make_site):
    first, second = make_site(), make_site(tls=True)
    url = first.route("/", redirect(second.page("/b")))
    extensions = {"route": Route(ca_pem=second.ca_pem)}
    await client.get(url, follow_redirects=True, extensions=extensions)
    assert second.targets() == ["/b"]


async def test_the_method_and_the_body_are_sent(client):
    async def pieces():
        yield b"one "
        yield b"two"

    large = bytes(range(256)) * 12_000
    with Echo() as server:
        url = f"http://127.0.0.1:{server.port}/"
        assert (await client.post(url, data={"a": "b c"})).text == "POST a=b+c"
        assert (await client.put(url, content=large)).content == b"PUT " + large
        assert (await client.post(url, content=pieces())).text == "POST 7\r\none two\r\n0\r\n\r\n"
        assert (await client.post(url)).text == "POST "
        assert server.connections == 1


async def test_the_answer_to_head_has_no_body_whatever_its_length(client, site):
    url = site.route("/", Reply(headers={"Content-Length": 50}))
    assert [(await client.head(url)).content for _ in range(2)] == [b"", b""]
    assert site.connections == 1


async def test_a_post_that_may_have_arrived_is_not_repeated(client, site):
    await client.get(site.url("/warm"))
    with pytest.raises(httpx.ReadError):
        await client.post(site.route("/", Reply(drop=True), Reply()))
    assert site.count("/") == 1


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply(drop=True), httpx.ReadError),
        (Reply(raw=b"SSH-2.0-x\r\n"), httpx.RemoteProtocolError),
        (Reply(body="whole page", cut=5), httpx.RemoteProtocolError),
        (Reply(body="hi", headers={"Content-Length": "1, 2"}), httpx.RemoteProtocolError),
        (Reply(raw=b"HTTP/1.1 200 OK\r\n\r\nhalf", reset=True), httpx.ReadError),
    ],
)
async def test_a_broken_answer_raises_httpxs_type(client, site, reply, kind):
    with pytest.raises(kind):
        await client.get(site.route("/", reply))


async def test_a_request_that_cannot_go_raises_httpxs_type(client, site, make_proxy):
    with pytest.raises(httpx.UnsupportedProtocol):
        await client.get(f"ftp://127.0.0.1:{site.port}/")
    with pytest.raises(httpx.LocalProtocolError):
        await client.get(site.url(), headers={"X-A": "1\r\nX-Evil: 1"})
    with pytest.raises(httpx.ConnectError):
        await client.get(site.url(), extensions={"route": Route(allow_private=False)})
    with pytest.raises(httpx.ProxyError):
        proxy = make_proxy("ann", "right").url.replace("right", "wrong")
        await client.get(site.url(), extensions={"route": Route(proxy=proxy)})
    site.stop()
    with pytest.raises(httpx.ConnectError):
        await client.get(site.url())
    assert site.log == []


async def test_httpxs_timeouts_apply(client, site):
    url = site.route("/", Reply(wait=threading.Event()))
    with pytest.raises(httpx.ReadTimeout):
        await client.get(url, timeout=httpx.Timeout(20, read=0.1))
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(httpx.ConnectTimeout):
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        await client.get(url, timeout=httpx.Timeout(20, connect=0.1))


async def test_closing_ends_idle_and_busy_connections_and_fakes_no_end_of_body(site):
    endless = itertools.chain([b"HTTP/1.1 200 OK\r\n\r\n"], itertools.repeat(b"x" * 999))
    async with httpx.AsyncClient(transport=DefaultTransport(), timeout=20) as client:
        request = client.build_request("GET", site.route("/", Reply(raw=endless)))
        busy = await client.send(request, stream=True)
        await client.get(site.page("/idle"))
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 0)
    with pytest.raises(httpx.ReadError):
        await busy.aread()


@pytest.mark.parametrize("tls", [False, True])
async def test_a_reader_that_lags_behind_a_closing_server_loses_nothing(
    client, make_site, tls, monkeypatch
):
    monkeypatch.setattr(connection, "MAX_UNREAD_BYTES", 1000)
    site, other, body = make_site(tls=tls), make_site(), bytes(range(256)) * 150
    reading, sent, paused = (threading.Event() for _ in range(3))

    def pieces():
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        reading.wait(20)
        yield body[:2000]
        sent.set()
        paused.wait(20)
        yield body[2000:]

    url, extensions = site.route("/", Reply(raw=pieces())), {"route": Route(ca_pem=site.ca_pem)}
    async with client.stream("GET", url, extensions=extensions) as response:
        reading.set()
        await asyncio.to_thread(sent.wait, 20)
        await client.get(other.url())  # the loop has read what came before this answer
        paused.set()
        await asyncio.to_thread(site.wait_for, lambda: not site.open_connections)
        await client.get(other.url())
        assert await response.aread() == body
