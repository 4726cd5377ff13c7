import asyncio
import os
import signal
import socket

import pytest

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.pictures import Style
from crawlctl.web.browser import interception
from crawlctl.web.browser.job import Job, Navigation
from crawlctl.web.browser.tabs import MAX_TABS
from tests.support.browsing import are_gone, chromium_of, needs_browser
from tests.web.pages import ORIGIN, Files, load, response

pytestmark = [needs_browser, pytest.mark.asyncio(loop_scope="module")]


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
    fix = "It is a POST, which --allow-post /form would send."
    assert capture.lacks == f"It lacks {site.url('/form')}: {fix}"
    assert set(capture.assets) == {site.url(path) for path in ("/a.png", "/a.mp4", "/f.woff")}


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
    assert posts.lacks == "It submits a form by POST, which is never sent."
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
        async def send(self, request):
            for process in chromium_of(os.getpid()):
                process.kill()
            killed.set()
            return await super().send(request)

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


async def test_a_tabs_next_page_finds_nothing_of_the_last_and_asks_for_its_files_again(browser):
    code = """
        const opening = indexedDB.open("db");
        let isNew = false;
        opening.onupgradeneeded = () => isNew = true;
        opening.onsuccess = () => {
            const stores = [localStorage.length, sessionStorage.length, document.cookie, name];
            document.title = [...stores, self.left, isNew, history.length];
            const leave = () => {
                localStorage.a = sessionStorage.a = name = self.left = "x";
                document.cookie = "a=1";
            };
            leave(), setInterval(leave, 5), onpagehide = leave;
        };
    """
    files = {"/a.js": "import './b.js'", "/b.js": "", "/a.css": "@import 'b.css';", "/b.css": ""}
    types = {"js": "text/javascript", "css": "text/css"}
    network = Files({path: response(text, types[path[3:]]) for path, text in files.items()})
    markup = "<script type=module src=/a.js></script><link rel=stylesheet href=/a.css>"
    tabs = set()
    for _ in range(3):
        job = {"tab_key": "another crawl"}
        capture = await load(browser, code, markup, network, job=job)
        assert b"<title>0,0,,,,true,2<" in capture.content
        tabs |= {tab for tab in browser._shared._idle if tab.key == "another crawl"}
    assert (len(tabs), sorted(network.asked)) == (1, sorted([*files] * 3))


async def test_tabs_are_bounded_in_number_and_in_their_pages(browser, monkeypatch):
    await asyncio.gather(*(load(browser, "", job={"tab_key": n}) for n in range(MAX_TABS + 2)))
    contexts = browser._shared.chromium.browser.contexts
    assert len(contexts) == MAX_TABS
    monkeypatch.setattr("crawlctl.web.browser.tab.MAX_PAGES", 2)
    await load(browser, "", job={"tab_key": MAX_TABS + 1})
    assert len(browser._shared.chromium.browser.contexts) == MAX_TABS - 1


async def test_only_allowed_posts_are_sent_and_each_with_its_body(browser):
    network = Files({"/hop": response("", status=307, location="/closed")})
    code = """
        const post = (url, body, method = "POST") => fetch(url, {method, body});
        const form = new FormData();
        form.append("q", "é");
        post("/api", '{"page": 1}'), post("/api", '{"page": 2}'), post("/api", '{"page": 2}');
        post("/api", new Blob([new Uint8Array([0, 255])])), post("/api?empty"), post("/form", form);
        post("/api", '{"query": "mutation { like }"}'), post("/api", "x", "DELETE");
        post("/hop", "x"), post("/g/collect", "seen");
    """
    capture = await load(browser, code, network=network, allow_post=["/api", "/hop", "/form"])
    sent = [(request.url.removeprefix(ORIGIN), request.body) for request in network.requests]
    (form,) = [body for path, body in sent if path == "/form"]
    assert 'name="q"\r\n\r\né\r\n'.encode() in form
    assert sorted(each for each in sent if each[0] != "/form") == [
        ("/api", b"\x00\xff"),
        ("/api", b'{"page": 1}'),
        ("/api", b'{"page": 2}'),
        ("/api?empty", b""),
        ("/hop", b"x"),
    ]
    assert capture.lacks.endswith("--allow-post /closed would send. (And 2 more.)")


async def test_a_request_that_got_a_401_is_sent_again_after_another(browser):
    network = Files({"/api": response("", status=401)})
    code = "(async () => { for (url of ['/api', '/api', '/renew', '/api']) await fetch(url) })()"
    await load(browser, code, network=network)
    assert network.asked == ["/api", "/renew", "/api"]


async def test_a_persisted_operation_is_lacking_until_its_own_text_is_sent(browser):
    code = """
        const post = (sha256Hash, query) => fetch("/graphql", {
            method: "POST",
            body: JSON.stringify({query, extensions: {persistedQuery: {sha256Hash}}}),
        });
        post("a").then(() => post(%s, "{ list }"));
    """
    own, other = await asyncio.gather(
        *(load(browser, code % name, allow_post="/graphql") for name in ("'a'", "'b'"))
    )
    assert (own.lacks, "could be a mutation" in other.lacks) == (None, True)


async def test_polls_differ_only_by_the_time_or_a_random_number(browser):
    network = Files()
    code = """for (const n of [1, 2]) for (const url of [
        `/time?_=${Date.now() + n}`, `/random?r=0.${n}23456789`,
        `/map?lon=0.${n}23456789`, `/feed?before=${1700000000 + n}`,
    ]) fetch(url)"""
    await load(browser, code, network=network)
    paths = [url.partition("?")[0] for url in network.asked]
    assert sorted(paths) == ["/feed", "/feed", "/map", "/map", "/random", "/time"]
