import json

import orjson
import pytest

from crawlctl.reading.body import Body, read
from crawlctl.reading.content.source import Source
from crawlctl.reading.fields import check_fields, extract_fields
from crawlctl.reading.selectors import limits
from crawlctl.reading.stored import fields_job
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

RECORD = '{"n": 1, "price": 2.0, "new": false, "tags": ["a", 1, null], "by": {"name": " A  b"}}'


def value_of(path, text=RECORD, name="f"):
    return extract_fields([f"{name}=json:{path}"], text, "http://h/", is_html=False)["f"]


@pytest.mark.parametrize(
    ("path", "value", "values"),
    [
        ("n", 1, [1]),
        ("price", 2.0, [2.0]),
        ("new", False, [False]),
        ("tags", ["a", 1, None], ["a", 1, None]),
        ("by", {"name": " A  b"}, [{"name": " A  b"}]),
        ("absent", None, []),
        ("length(absent)", None, []),
        ("tags[?@ > 'a']", None, []),
    ],
)
def test_values_keep_their_types(path, value, values):
    assert json.dumps([value_of(path), value_of(path, name="f[]")]) == json.dumps([value, values])


def test_values_can_be_stored():
    text = rf'{{"k\u0000": ["\u0000\ud800", NaN, 1e999, {2**63 - 1}, {2**64}, {"9" * 5000}]}}'
    stored = {"k\ufffd": ["\ufffd\ufffd", None, None, 2**63 - 1, str(2**64), "9" * 5000]}
    assert orjson.loads(orjson.dumps(value_of("@", text))) == stored


def test_limits():
    value = value_of("@", "[" * 300 + "]" * 300)
    for _ in range(limits.MAX_JSON_DEPTH):
        (value,) = value
    assert value == "[" * 236 + "]" * 236
    assert extract_fields(["f=json:@"], "[" * 100_000, "", is_html=False) == {}
    large = json.dumps(["x" * 200_000] * 11)
    assert value_of("@", large) is None
    assert value_of("@", large, "f[]") == ["x" * limits.MAX_VALUE_CHARACTERS] * 10
    assert value_of("@", str([0] * 1001), "f[]") == [0] * 1000


@pytest.mark.parametrize("label", ["application/json", "text/html", "application/octet-stream"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_json_is_read_whatever_its_label(label, encoding):
    content, specs = '{"a": "né"}'.encode(encoding), ["a=json:a", "b=h1"]
    options = CrawlOptions(extract=specs)
    reading = read(Body("http://h/", [("content-type", label)], content, False, options))
    source = Source(content, reading.document.encoding, reading.document.is_html)
    assert reading.fields == fields_job(source, "http://h/", specs).call() == {"a": "né", "b": None}


@pytest.mark.parametrize(
    ("label", "content", "fields"),
    [
        ("image/png", b"\x89PNG\r\n", None),
        ("application/json", b'{"a": ', None),
        ("text/html", b"<b>", {"a": None, "b": None}),
        (
            "application/rss+xml",
            "<?xml version='1.0' encoding='koi8-r'?><a>да</a>".encode("koi8-r"),
            {"a": None, "b": "да"},
        ),
    ],
)
def test_which_bodies_have_fields(label, content, fields):
    options = CrawlOptions(extract=["a=json:a", "b=xpath:/a"])
    assert (
        read(Body("http://h/", [("content-type", label)], content, False, options)).fields == fields
    )


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("", "empty"),
        ("$.a", "JSONPath"),
        ("a[", "bad JMESPath"),
        ("a[::0]", "step"),
        ("a[?lower(b)]", r"Unknown function: lower\(\)"),
        ("a[].length(b, c)", "Expected 1 argument"),
        ("(" * 5000, "bad JMESPath"),
    ],
)
def test_bad_jmespath_is_explained(path, words):
    with pytest.raises(UsageError, match=words):
        check_fields([f"f=json:{path}"])
