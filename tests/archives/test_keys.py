"""The keys of an index, against those that pywb's libraries make."""

import json
import subprocess
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from surt import surt

from crawlctl.results.archives.keys import as_query, index_key
from crawlctl.rules.urls import resolve
from tests.archives.tools import WAYBACK, needs_pywb

HOSTS = ["www.Example.com", "www2.a.b.org:8080", "127.0.0.1:81", "[::1]:81", "é.fr", "localhost."]
PIECES = [*"/?&=aB1 é+;-", "%25", "%2F", "%41", "%23", "%26", "sid=" + "a" * 32]
FORM = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1 \xc3\xa9\r\n--b--\r\n'
POSTS = [
    ("application/json", b'{"query": "{ a }", "v": {"id": [1, 2.0, 2.5], "on": true, "x": null}}'),
    ("application/json; charset=utf-8", b'[{"a": "#\\u00e9&"}, {"a": "b"}, 3]'),
    ("application/json", b"{broken"),
    ("application/json", json.dumps({"long": "é" * 2000}).encode()),
    ("application/json", b""),
    ("text/plain", b"words"),
    ("application/x-www-form-urlencoded", b"b=1+2&a=%C3%A9%0Ax%23y"),
    ("multipart/form-data; boundary=b", FORM),
    ("application/grpc", b"\xff\x00" * 3000),
]
BY_PYWB = """
import io, json, sys
from pywb.utils.canonicalize import canonicalize
from pywb.warcserver.inputrequest import MethodQueryCanonicalizer as Query
for url, kind, body in json.load(sys.stdin):
    body = bytes.fromhex(body)
    print(canonicalize(Query("POST", kind, len(body), io.BytesIO(body)).append_query(url)))
"""


@given(st.sampled_from(HOSTS), st.lists(st.sampled_from(PIECES), max_size=12))
def test_a_url_has_its_surt(host, pieces):
    url = resolve(f"https://{host}/{''.join(pieces)}", "http://h/")
    assert index_key(url) == surt(url)


def test_a_post_is_keyed_by_its_body():
    query = as_query("application/json", b'{"B": [1, true], "a": {"c": "x y"}}')
    assert query == "B=1&B.2_=true&c=x+y"
    key = index_key("http://h.test/api?z=1", query)
    assert key == "test,h)/api?__wb_method=post&b=1&b.2_=true&c=x+y&z=1"


@needs_pywb
def test_posts_have_the_keys_that_pywb_gives_them():
    posts = [(url, *post) for url in ("http://h.test/a", "http://h.test/a?z=1") for post in POSTS]
    done = subprocess.run(
        [Path(WAYBACK).resolve().with_name("python"), "-c", BY_PYWB],
        input=json.dumps([(url, kind, body.hex()) for url, kind, body in posts]),
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.split() == [index_key(url, as_query(*post)) for url, *post in posts]
