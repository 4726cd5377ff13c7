"""The key under which replay tools look a request up in an index.

It is the URL as a SURT, with a POST's body spelled as a query. Written here because `surt`, which
the Python indexers all import, is under the AGPL. A test compares the keys with pywb's.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from urllib.parse import quote_from_bytes, unquote_plus, unquote_to_bytes, urlencode

from crawlctl.rules.urls import host_of, target_of

MAX_POST_QUERY = 4096  # characters, where pywb cuts it
MAX_ESCAPINGS = 20  # of one character, as in %252525

_UNESCAPED = "!\"$&'()*+,-./:;<=>?@[\\]^_`{|}~"
_WWW = re.compile(r"\Awww\d*\.")
_PORT = re.compile(r":\d+\Z")
_SESSION_ID = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}"
    r"|cfid=[^&]{1,100}&cftoken=[^&]{1,100})(?:&|\Z)"
)


def index_key(url: str, post_query: str | None = None) -> str:
    """`http://www.example.com/A/?c&b` gives `com,example)/a?b&c`."""
    site = url.split("/", 3)[2]
    host = _WWW.sub("", host_of(url).strip("[].").lower())
    path, has_query, query = target_of(url).partition("?")
    if post_query is not None:
        parts = [query] * bool(has_query) + ["__wb_method=POST"] + [post_query] * bool(post_query)
        query = re.sub(r"[\t\r\n]", "", "&".join(parts).partition("#")[0].rstrip())
    params = _SESSION_ID.sub("", _escaped_once(query)).split("&")
    query = "&".join(sorted(params, key=lambda param: param.split("=", 1)))
    path = "/".join(filter(None, _escaped_once(path).split("/")))
    port = "".join(_PORT.findall(site))
    return f"{','.join(reversed(host.split('.')))}{port})/{path}{'?' if query else ''}{query}"


def as_query(content_type: str, body: bytes) -> str:
    """A POST's body, by Webrecorder's rules for the canonical form of a request."""
    return _whole_query(content_type, body)[:MAX_POST_QUERY] if body else ""


def _whole_query(content_type: str, body: bytes) -> str:
    with suppress(ValueError, TypeError, RecursionError):
        if content_type.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if content_type.startswith("multipart/"):
            return urlencode(list(_form_parts(content_type, body)))
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves(json.loads(body), ""))))
    if content_type.startswith("application/json"):
        return ""
    return f"__wb_post_data={base64.b64encode(body[:MAX_POST_QUERY]).decode()}"


def _form_parts(content_type: str, body: bytes) -> Iterator[tuple[str, object]]:
    form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    if not form.is_multipart():
        raise ValueError("it has no parts")
    for part in form.walk():
        if name := part.get_param("name", header="content-disposition"):
            yield str(name), part.get_payload(decode=True)


def _leaves(value: object, name: str) -> Iterator[tuple[str, str]]:
    """Each plain value in some JSON, under its nearest name and as JavaScript prints it."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _leaves(inner, inner_name)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif name:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        yield name, value if isinstance(value, str) else json.dumps(value)


def _numbered(params: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The second `id` becomes `id.2_`."""
    counts: Counter[str] = Counter()
    for name, value in params:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}.{counts[name]}_", value


def _escaped_once(text: str) -> str:
    """In lower case, however often it was escaped before."""
    raw = text.encode()
    for _ in range(MAX_ESCAPINGS):
        raw = unquote_to_bytes(raw)
    return quote_from_bytes(raw, _UNESCAPED).lower()
