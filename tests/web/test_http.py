# ruff: noqa: F811
import asyncio
import itertools
import threading
import time

import pytest

from crawlctl.rules.errors import PermanentFailure, TransientFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.web.http import bodies
from crawlctl.web.http.heads import MAX_HEAD_BYTES, MAX_HEAD_LINES
from tests.support.fetching import failure_of, get  # noqa: F401
from tests.support.fixtures import make_site, site  # noqa: F401
from tests.support.site import Reply, redirect

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


class Endless:
    """Unlike an iterator, it starts afresh for each test that it is a parameter of."""

    def __init__(self, start, piece):
        self._start, self._piece = start, piece

    def __iter__(self):
        return itertools.chain([self._start], itertools.repeat(self._piece))


async def test_the_server_sees_each_target_byte_for_byte(get, site):
    targets = [
        "/a?", "/?", "/a??", "//x", "/a%2Fb", "/a%2525", "/%7eu", "/%zz", "/a|b[c]", "/a@b:c",
        "/p?b=2&a=1&flag", "/p?q=a+b%20c", "/p?`{}|\\^", "/n%C3%A9?q=n%E9", "/a;b=c",
    ]  # fmt: skip
    for target in targets:
        await get(site.url(target))
    assert site.targets() == targets
    assert site.connections == 1


async def test_headers_are_reported_as_sent_and_cannot_smuggle_a_line(get, site):
    headers = [("accept", "text/x"), ("X-A", "1\r\nX-Evil: 1")]
    response = await get(site.page("/"), headers=headers)
    assert site.log[0].header_list == response.request_headers
    assert response.request_headers == [
        ("Host", f"127.0.0.1:{site.port}"),
        ("accept", "text/x"),
        ("X-A", "1  X-Evil: 1"),
        ("Accept-Encoding", "gzip, deflate, br, zstd"),
    ]


async def test_no_redirect_is_followed_and_no_cookie_kept(get, site):
    site.route("/", Reply(302, headers=[("Set-Cookie", "a=1"), ("Location", "/b")] * 2))
    await get(site.url())
    response = await get(site.url())
    assert (response.status, response.location, response.header("Location")) == (302, "/b", "/b")
    assert [name for name, _ in response.headers[:4]] == ["set-cookie", "location"] * 2
    assert site.targets() == ["/", "/"]
    assert site.log[1].header("cookie") is None


@pytest.mark.parametrize(
    ("sent", "read"),
    [("/né".encode(), "/né"), (b"/n\xe9 x", "/n%E9 x"), (b" /a b ", "/a b"), (b"", None)],
)
async def test_location_is_read_as_a_browser_reads_it(get, site, sent, read):
    assert (await get(site.route("/", redirect(sent)))).location == read


ODD_ANSWERS = {
    "bare LF": b"HTTP/1.1 200 OK\nContent-Length: 2\n\nhi",
    "no phrase": b"HTTP/1.1 200\r\n\r\nhi",
    "Latin-1 phrase": b"HTTP/1.1 200 Tr\xe8s bien\r\n\r\nhi",
    "HTTP/1.0": b"HTTP/1.0 200 OK\r\n\r\nhi",
    "lower case": b"http/1.1  200  ok\r\n\r\nhi",
    "blank lines first": b"\xef\xbb\xbf\r\n\r\n" + OK + b"\r\nhi",
    "1xx": b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + OK + b"\r\nhi",
    "spaces in names": OK + b"X Y: 1\r\nContent-Length : 2\r\n\r\nhi!",
    "line with no colon": OK + b"oops\r\n: x\r\n\r\nhi",
    "length twice": OK + b"Content-Length: 2\r\nContent-Length: 2, 2\r\n\r\nhi",
    "length is no number": OK + b"Content-Length: -1\r\n\r\nhi",
    "bytes after the body": OK + b"Content-Length: 2\r\n\r\nhi there",
    "length and chunks": OK
    + b"Content-Length: 9\r\n"
    + CHUNKED[len(OK) :]
    + b"2\r\nhi\r\n0\r\n\r\n",
    "chunk extras": CHUNKED + b"1;a=b\r\nh\r\n1 \r\ni\r\n0\r\nTrailer: x\r\n\r\n",
    "chunks with bare LF": CHUNKED + b"2\nhi\n0\n\n",
    "no line after the last chunk": CHUNKED + b"2\r\nhi\r\n0\r\n",
    "bytes after the chunks": CHUNKED + b"2\r\nhi\r\n0\r\n\r\nrubbish",
    "many long headers": OK + b"X: y\r\n" * 2000 + b"Z: " + b"z" * 100_000 + b"\r\n\r\nhi",
}


@pytest.mark.parametrize("name", ODD_ANSWERS)
async def test_odd_answers_that_browsers_accept_are_read(get, site, name):
    raw = ODD_ANSWERS[name]
    replies = [Reply(raw=raw), Reply(raw=raw, drip=0.0002 if len(raw) < 200 else 0)]
    site.route("/", *replies)
    for _ in replies:
        response = await get(site.url())
        assert (response.status, response.body) == (200, b"hi")


async def test_a_connection_is_kept_only_after_a_clean_end(get, site):
    site.route("/chunks", Reply(body=[b"h", b"i"]))
    site.route("/surplus", Reply(body="hi there", headers={"Content-Length": 2}))
    for target in ("/chunks", "/chunks", "/surplus", "/chunks"):
        assert (await get(site.url(target))).body == b"hi"
    assert [hit.connection for hit in site.log] == [1, 1, 1, 2]


async def test_header_text_is_safe_to_store(get, site):
    raw = b"HTTP/1.0 200 Tr\xe8s\r\nA: x\0y\r\nB: \xed\xa0\x80\r\nC: one\r\n\ttwo\r\n\r\n"
    response = await get(site.route("/", Reply(raw=raw)))
    assert (response.phrase, response.http_version) == ("Très", "HTTP/1.0")
    assert response.headers == [("a", "x y"), ("b", "í\xa0\x80"), ("c", "one two")]


@pytest.mark.parametrize("status", [101, 200, 204, 304, 999])
async def test_an_empty_answer_is_a_response(get, site, status):
    length = 0 if status in (200, 999) else 50
    response = await get(site.route("/", Reply(status, headers={"Content-Length": length})))
    assert (response.status, response.body) == (status, b"")


@pytest.mark.parametrize("tls", [False, True])
async def test_large_bodies_arrive_whole_however_they_end(get, make_site, tls):
    site = make_site(tls=tls)
    body = bytes(range(256)) * 12_000
    chunks = [body[start : start + 5000] for start in range(0, len(body), 5000)]
    replies = [Reply(body=body), Reply(body=chunks, close=True), Reply(raw=OK + b"\r\n" + body)]
    site.route("/", *replies)
    for _ in replies:
        assert (await get(site.url(), max_bytes=len(body), ca_pem=site.ca_pem)).body == body


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(drop=True), Reason.CONNECTION),
        (Reply(reset=True), Reason.CONNECTION),
        (Reply(raw=b"SSH-2.0-x\r\n"), Reason.BAD_RESPONSE),
        (Reply(raw=b"HTTP/1.1 fine\r\n\r\n"), Reason.BAD_RESPONSE),
        (Reply(raw=OK + b"Conte"), Reason.BAD_RESPONSE),
        (Reply(raw=OK + b"Content-Length: 1, 2\r\n\r\nhi"), Reason.BAD_RESPONSE),
        (Reply(body="whole page", cut=5), Reason.INCOMPLETE_BODY),
        (Reply(raw=CHUNKED + b"2\r\nhi\r\n"), Reason.INCOMPLETE_BODY),
        (Reply(raw=CHUNKED + b"2\r\nhi\r\nzz\r\n"), Reason.INCOMPLETE_BODY),
        (Reply(raw=CHUNKED + b"1\r\nhi\r\n0\r\n\r\n"), Reason.INCOMPLETE_BODY),
        (Reply(raw=Endless(CHUNKED, b"0" * 999)), Reason.INCOMPLETE_BODY),
        (Reply(raw=OK + b"\r\nhalf", reset=True), Reason.INCOMPLETE_BODY),
    ],
)
async def test_a_broken_answer_is_transient_and_asked_once(get, site, reply, reason):
    error = await failure_of(get(site.route("/", reply)))
    assert type(error) is TransientFailure
    assert (error.reason, error.holds_origin) == (reason, False)
    assert f"127.0.0.1:{site.port}" in error.detail
    assert site.count("/") == 1


async def test_the_timeout_covers_the_whole_answer(get, site):
    silent = site.route("/silent", Reply(wait=threading.Event()))
    dripping = site.route("/drip", Reply(body=itertools.repeat(b"x"), drip=0.02))
    errors = await asyncio.gather(*[failure_of(get(url, timeout=3)) for url in (silent, dripping)])
    assert [(error.reason, error.holds_origin) for error in errors] == [
        (Reason.TIMEOUT, False),
        (Reason.TIMEOUT, False),
    ]


@pytest.mark.parametrize(
    "raw",
    [
        OK + b"X: " + b"y" * MAX_HEAD_BYTES + b"\r\n\r\n",
        OK + b"X: y\r\n" * (MAX_HEAD_LINES + 1) + b"\r\n",
        Endless(OK, b"X: y\r\n" * 500),
        itertools.repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 500),
        itertools.repeat(b"\r\n" * 5000),
    ],
    ids=["one", "many", "endless", "endless 1xx", "endless padding"],
)
async def test_a_head_is_bounded(get, site, raw):
    error = await failure_of(get(site.route("/", Reply(raw=raw))))
    assert (type(error), error.reason) == (PermanentFailure, Reason.HEADERS_TOO_LARGE)


@pytest.mark.parametrize(
    "body", [b"x" * 1001, itertools.repeat(b"x" * 999)], ids=["sized", "endless"]
)
async def test_a_body_over_the_limit_fails_or_is_cut(get, site, body):
    url = site.route("/", Reply(body=body))
    error = await failure_of(get(url, max_bytes=1000))
    assert (type(error), error.reason) == (PermanentFailure, Reason.BODY_TOO_LARGE)
    assert (await get(url, max_bytes=1000, overflow="cut")).body == b"x" * 1000


@pytest.mark.parametrize(
    "options",
    [
        {"body": itertools.repeat(b"x" * 9999)},
        {"body": itertools.repeat(b"x"), "drip": 0.02},
        {"body": "whole page", "cut": 3},
        {"body": "plain", "headers": {"Content-Encoding": "gzip"}},
        {"body": "plain", "headers": {"Content-Length": "1, 2"}},
    ],
)
async def test_a_bad_body_does_not_mask_an_error_status(get, site, options, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_ERROR_BODY_SECONDS", 0.1)
    response = await get(site.route("/", Reply(404, **options)))
    assert response.status == 404
    assert len(response.body) <= bodies.MAX_ERROR_BODY_BYTES
    assert (await get(site.route("/next", Reply(body="next")))).body == b"next"


async def test_the_deadline_does_not_mask_an_error_status(get, site):
    url = site.route("/", Reply(404, body=itertools.repeat(b"x"), drip=0.02))
    assert (await get(url, timeout=3)).status == 404


async def test_a_declared_length_over_the_limit_fails_before_any_body(get, site):
    url = site.route("/", Reply(headers={"Content-Length": 1001}))
    assert (await failure_of(get(url, max_bytes=1000))).reason is Reason.BODY_TOO_LARGE


async def test_a_link_check_reads_no_body(get, site):
    url = site.route("/", Reply(body=itertools.repeat(b"x" * 999)))
    response = await get(url, read_body=False, max_bytes=10)
    assert (response.status, response.body) == (200, b"")
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 0)


async def test_the_slot_comes_between_connecting_and_writing_and_is_not_timed(get, make_site):
    async def slot():
        await asyncio.to_thread(site.wait_for, lambda: site.connections == 1)
        # A later request with the same timeout runs out of time meanwhile.
        assert (await failure_of(get(silent, timeout=3))).reason is Reason.TIMEOUT
        assert site.log == []
        # Runs at the first suspension after the slot, and blocks the loop until the request is in.
        asyncio.get_running_loop().call_soon(lambda: seen.append(site.wait_for(site.targets, 5)))

    seen, site = [], make_site()
    silent = make_site().route("/", Reply(wait=threading.Event()))
    assert (await get(site.page("/"), slot, timeout=3)).status == 200
    assert seen == [["/"]]


@pytest.mark.parametrize("error", [TimeoutError(), ConnectionResetError(), ValueError()])
async def test_what_the_slot_raises_comes_out_unchanged(get, site, error):
    async def slot():
        raise error

    with pytest.raises(type(error)) as caught:
        await get(site.url(), slot)
    assert caught.value is error
    await asyncio.to_thread(site.wait_for, lambda: site.connections and not site.open_connections)
    assert site.log == []


@pytest.mark.parametrize("loss", [Reply(drop=True), Reply(reset=True)])
async def test_a_stale_connection_is_replaced_once_with_a_new_slot(get, site, loss):
    async def slot():
        slots.append(time.time())

    slots = []
    await asyncio.gather(*[get(site.page("/warm")) for _ in range(3)])
    assert (await get(site.route("/", loss, Reply(body="hi")), slot)).body == b"hi"
    assert [hit.connection > 3 for hit in site.hits("/")] == [False, True]
    assert len(slots) == 2

    error = await failure_of(get(site.route("/never", loss)))
    assert (error.reason, site.count("/never")) == (Reason.CONNECTION, 2)


async def test_a_connection_closed_during_the_slot_costs_nothing(get, site):
    async def slot():
        if next(slots) == 0:
            site.close_connections()
            await asyncio.to_thread(site.wait_for, lambda: not site.open_connections)

    slots = itertools.count()
    await get(site.page("/warm"))
    assert (await get(site.page("/"), slot)).status == 200
    assert site.targets() == ["/warm", "/"]


async def test_a_farewell_on_an_idle_connection_is_not_the_next_answer(get, site):
    def pieces():
        yield OK + b"Content-Length: 2\r\n\r\nhi"
        answered.wait(20)
        yield b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"

    async def slot():
        answered.set()
        await asyncio.to_thread(site.wait_for, lambda: site.log[0].end)

    answered = threading.Event()
    await get(site.route("/", Reply(raw=pieces())))
    assert (await get(site.page("/next"), slot)).status == 200


async def test_cancelling_closes_the_connection(get, site):
    fetch = asyncio.create_task(get(site.route("/", Reply(body=itertools.repeat(b"x"), drip=0.01))))
    await asyncio.to_thread(site.wait_for, site.targets)
    fetch.cancel()
    with pytest.raises(asyncio.CancelledError):
        await fetch
    await asyncio.to_thread(site.wait_for, lambda: site.open_connections == 0)
