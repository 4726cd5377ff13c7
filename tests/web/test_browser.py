import asyncio
import os
import signal
import socket

import pytest
import pytest_asyncio

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.pictures import Style
from crawlctl.web.browser import interception
from crawlctl.web.browser.chromium import find_chromium
from crawlctl.web.browser.pool import Browser
from crawlctl.web.browser.tab import Job, Navigation
from crawlctl.web.http.client import Response
from tests.support.browsing import are_gone, chromium_of, needs_browser

pytestmark = [needs_browser, pytest.mark.asyncio(loop_scope="module")]

ORIGIN = "http://app.localhost"


def response(body, content_type="text/html; charset=utf-8", status=200, **headers):
    listed = [("content-type", content_type)]
    listed += [(name.replace("_", "-"), value) for name, value in headers.items()]
    return Response(status, "", "HTTP/1.1", listed, body.encode(), [], 0.0, None)


class Files:
    """A network that answers from a dict, by path or URL, once `until` has returned."""

    def __init__(self, files=(), until=None):
        self.asked = []
        self.is_waiting = False
        self._files = dict(files)
        self._until = until

    async def get(self, request):
        self.asked.append(name := request.url.removeprefix(ORIGIN))
        self.is_waiting = True
        if self._until:
            await self._until()
        self.is_waiting = False
        return self._files.get(name) or response("", status=404)

    def stop_if_due(self):
        pass


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    browser = Browser(await find_chromium())
    yield browser
    await browser.close()


async def load(browser, code, markup="", network=None, origin=ORIGIN, **options):
    page = response(f"<!doctype html><body>{markup}<script>{code}</script><hr>")
    return await browser.load(Job(f"{origin}/", page, CrawlOptions(**options), network or Files()))


async def test_the_browser_reaches_nothing_by_itself(browser, site):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        code = f"""
            new WebSocket("ws://127.0.0.1:{site.port}/socket");
            new EventSource("/events");
            navigator.sendBeacon("/beacon");
            open("/popup");
            navigator.serviceWorker?.register("/worker.js");
            Object.assign(document.createElement("a"), {{href: "/file", download: "f"}}).click();
            const stun = "stun:127.0.0.1:{udp.getsockname()[1]}";
            const peer = new RTCPeerConnection({{iceServers: [{{urls: stun}}]}});
            peer.createDataChannel("x");
            peer.setLocalDescription();
            alert(1), confirm(2), prompt(3);
            fetch("/form", {{method: "POST", body: "x"}});
            document.title = "Done";
        """
        markup = (
            '<link rel=prefetch href="/next"><link rel=preconnect href="/"><img src="/a.png">'
            '<video src="/a.mp4" autoplay></video><iframe src="/frame"></iframe>'
            "<style>@font-face{font-family:f;src:url(/f.woff)}body{font-family:f}</style>Text"
            '<script type=speculationrules>{"prerender":[{"urls":["/ahead"]}]}</script>'
        )
        network = Files()
        capture = await load(browser, code, markup, network, site.origin)
        with pytest.raises(BlockingIOError):
            udp.recv(100)
    assert b"<title>Done</title>" in capture.content
    assert (network.asked, site.connections) == ([], 0)
    assert capture.lacks == f"It lacks {site.url('/form')}: It is a POST, and only GET is sent."


async def test_a_page_reads_only_what_other_origins_let_it(browser):
    other = "http://other.localhost"
    network = Files(
        {
            f"{other}/open": response("open", access_control_allow_origin="*"),
            f"{other}/shut": response("shut"),
            "/hop": response("", status=302, location=f"{other}/shut"),
        }
    )
    code = f"""
        const read = (url, options) => fetch(url, options).then(r => r.text(), () => "denied");
        Promise.all([read("{other}/open", {{headers: {{"X-Key": "k"}}}}), read("{other}/shut"),
                     read("/hop")]).then(all => document.title = all);
    """
    assert b"<title>open,denied,denied<" in (await load(browser, code, network=network)).content


async def test_shadow_roots_workers_and_a_changed_address_are_captured(browser):
    network = Files({"/w.js": response("postMessage('/from-worker')", "text/javascript")})
    code = """
        history.replaceState(null, "", "/docs/start");
        new Worker("/w.js").onmessage = ({data}) => {
            host.attachShadow({mode: "open"}).innerHTML = `<a href="${data}">\\ud800é</a>`;
            host.className = "done";
        };
    """
    capture = await load(browser, code, "<p id=host></p>", network, wait_for="p.done")
    assert '<a href="/from-worker">\ufffdé</a>' in capture.content.decode()
    assert capture.url == f"{ORIGIN}/docs/start"


async def test_wait_for_waits_for_a_slow_app(browser):
    code = "setTimeout(() => document.body.append(document.createElement('h1')), 2000)"
    found, missed = await asyncio.gather(
        load(browser, code, wait_for="h1"), load(browser, code, wait_for="h2", timeout=1)
    )
    assert (b"<h1>" in found.content, found.lacks) == (True, None)
    assert missed.lacks == "Nothing matched --wait-for within --timeout."


async def test_waiting_for_politeness_is_not_the_pages_time(browser):
    async def a_later_page_has_timed_out():
        assert (await load(browser, "", wait_for="h2", timeout=3)).lacks

    network = Files({"/late": response("Late")}, until=a_later_page_has_timed_out)
    code = "fetch('/late').then(r => r.text()).then(text => document.title = text)"
    capture = await load(browser, code, network=network, timeout=3)
    assert b"<title>Late<" in capture.content


async def test_requests_are_bounded_and_polling_comes_to_rest(browser, monkeypatch):
    monkeypatch.setattr(interception, "MAX_REQUESTS", 10)
    network = Files()
    code = "setInterval(() => fetch('/0'), 100); for (let n = 0; n < 11; n++) fetch('/' + n)"
    capture = await load(browser, code, network=network)
    assert len(network.asked) == len(set(network.asked)) == 10
    assert capture.lacks.endswith("A page may make 10 requests.")


async def test_only_a_script_that_leaves_the_page_is_a_navigation(browser):
    leaves, *stay, posts = await asyncio.gather(
        load(browser, "setTimeout(() => location = '/next#top')"),
        load(browser, "location.reload(); location = '/?utm_source=x'; location = 'about:blank'"),
        load(browser, "", '<meta http-equiv=refresh content="0; url=/next">'),
        load(browser, "f.submit()", "<form id=f method=post action=/order></form>"),
    )
    assert leaves == Navigation(f"{ORIGIN}/next#top")
    assert [(capture.url, capture.lacks) for capture in stay] == [(f"{ORIGIN}/", None)] * 2
    assert posts.lacks == "It submits a form by POST, and only GET is sent."
    assert all(b"<hr>" in capture.content for capture in stay)


async def test_pictures_come_in_each_format_and_of_bounded_height(browser):
    page = response('<div style="height: 20000px">Tall</div>')
    jpeg, pdf = await asyncio.gather(
        *(
            browser.load(Job(f"{ORIGIN}/", page, CrawlOptions(), Files(), Style(format, True)))
            for format in ("jpeg", "pdf")
        )
    )
    assert (jpeg.content[:3], jpeg.lacks) == (b"\xff\xd8\xff", "It is cut at 16,384 pixels.")
    assert (pdf.content[:5], pdf.lacks) == (b"%PDF-", None)


async def test_a_bad_page_costs_only_itself(browser):
    fine, spins, grows = await asyncio.gather(
        load(browser, "document.title = 'Fine'"),
        load(browser, "for (;;);", timeout=1),
        load(browser, "document.body.append('x'.repeat(5000))", max_page_size=4000),
        return_exceptions=True,
    )
    assert b"<title>Fine<" in fine.content
    assert (spins.reason, grows.reason) == ("render_timeout", "body_too_large")


async def test_a_page_that_ends_every_browser_fails_alone(browser):
    class Fatal(Files):
        async def get(self, request):
            for process in chromium_of(os.getpid()):
                process.kill()
            killed.set()
            return await super().get(request)

    killed = asyncio.Event()
    slow = Files(until=killed.wait)
    fine, fatal = await asyncio.gather(
        load(browser, "fetch('/slow').then(() => document.title = 'Fine')", "", slow),
        load(browser, "fetch('/')", network=Fatal()),
        return_exceptions=True,
    )
    assert b"<title>Fine<" in fine.content
    assert fatal.reason == "browser_failed"


async def test_a_frozen_browser_is_replaced(browser, monkeypatch):
    await load(browser, "")
    (frozen,) = chromium_of(os.getpid())[-1:]
    monkeypatch.setattr("crawlctl.web.browser.chromium.ANSWER_SECONDS", 1)
    frozen.send_signal(signal.SIGSTOP)
    assert b"<title>Alive<" in (await load(browser, "document.title = 'Alive'")).content
    assert are_gone([frozen])
