"""--proxy: what may be given, and which proxy a URL goes through.

The client replaces `env` with its variables, such as ("https_proxy=URL", "no_proxy=a,b"), so that
every worker decides alike.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import quote, quote_from_bytes, unquote_to_bytes

from crawlctl.rules.access.no_proxy import NoProxy
from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import host_of, origin_of, parse_typed, userinfo_of, without_fragment
from crawlctl.rules.values import LINE, Kind

ENV = "env"
MAX_PROXIES = 1000
MAX_URL_CHARACTERS = 8000  # a token may stand for the password
MAX_NO_PROXY_ENTRIES = 1000
MAX_SOCKS_LOGIN_BYTES = 255  # RFC 1929
SOCKS_PORT = 1080

_VARIABLES = ("http_proxy=", "https_proxy=", "no_proxy=")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)
_SEVERAL = re.compile(r"[,; ](https?|socks\w{0,2})://|(\A|@)[\w.-]+:[0-9]+/?[,; ]+[\w.-]+:")
_ENDS_AUTHORITY = re.compile(r"[/?#\\]")
_NOT_A_PROXY = "is not a proxy; write it like http://user:pass@host:3128 or socks5h://host:1080"

Proxies = str | tuple[str, ...] | None  # a single one is a string


def proxy_for(proxies: Proxies, url: str) -> str | None:
    """The same for all URLs of an origin, in every process. None means a direct connection."""
    if proxies == ENV:
        raise UsageError(
            "--proxy env was not read when the crawl began; start it again with `crawlctl start`."
        )
    if not isinstance(proxies, tuple):
        return proxies
    if proxies[0].startswith(_VARIABLES):
        return _by_variables(proxies, origin_of(url))
    digest = blake2b(origin_of(url).encode(), digest_size=8).digest()
    return proxies[int.from_bytes(digest) % len(proxies)]


def from_variables(variables: Mapping[str, str]) -> Proxies:
    """The value for http_proxy, https_proxy and no_proxy, or some of them. Raises ValueError."""
    kept = {
        name: _no_proxy_text(text) if name == "no_proxy" else normal_proxy(text)
        for name, text in variables.items()
    }
    http, https = kept.get("http_proxy"), kept.get("https_proxy")
    if not (http or https):
        raise ValueError(_NOT_A_PROXY)
    if http == https and not kept.get("no_proxy"):
        return http
    return tuple(f"{name}={text}" for name, text in kept.items() if text)


def normal_proxy(value: object) -> str:
    """Raises a ValueError that quotes nothing, since any part may be a misplaced password."""
    typed = LINE.parse(value)
    if len(typed) > MAX_URL_CHARACTERS:
        raise ValueError(f"has over {MAX_URL_CHARACTERS:,} characters; give one proxy's URL")
    match = _SCHEME.match(typed)
    scheme, rest = (match[1].lower(), typed[match.end() :]) if match else ("http", typed)
    if scheme not in ("http", "https", "socks5", "socks5h"):
        raise ValueError(
            "is of a kind that cannot be used; begin it with socks5h:// if the proxy speaks "
            "SOCKS5, or else with http:// or https://"
        )
    if _SEVERAL.search(rest):
        raise ValueError("holds several proxies; repeat --proxy for each")
    login, at_sign, address = rest.rpartition("@")
    if ":" in login:  # people paste a password as it is
        login = _ENDS_AUTHORITY.sub(lambda mark: quote(mark[0], safe=""), login)
    if not match and re.match(r"(https?|socks\w*)[:;]?/", typed, re.IGNORECASE):
        raise ValueError(_NOT_A_PROXY)
    is_socks = scheme.startswith("socks")
    try:
        url = parse_typed(f"{'http' if is_socks else scheme}://{login}{at_sign}{address}")
    except UsageError:
        raise ValueError(_NOT_A_PROXY) from None
    return _socks_url(scheme, url, address) if is_socks else url


def _socks_url(scheme: str, as_http: str, typed_address: str) -> str:
    # From the typed text, since an http URL drops the port 80.
    port = re.match(r"(?:\[.*?\]|[^:/]*):([0-9]+)", typed_address)
    user, _, password = map(unquote_to_bytes, userinfo_of(as_http).partition(":"))
    if max(len(user), len(password)) > MAX_SOCKS_LOGIN_BYTES:
        raise ValueError(
            f"has a user name or password of over {MAX_SOCKS_LOGIN_BYTES} bytes, which SOCKS5 "
            "cannot carry; use a shorter one, or an HTTP proxy"
        )
    login = f"{quote_from_bytes(user, '')}:{quote_from_bytes(password, '')}@"
    address = f"{host_of(without_fragment(as_http))}:{int(port[1]) if port else SOCKS_PORT}"
    return f"{scheme}://{login if user or password else ''}{address}"


def _no_proxy_text(text: str) -> str:
    entries = NoProxy(text).entries
    if len(entries) > MAX_NO_PROXY_ENTRIES:
        raise ValueError(f"has over {MAX_NO_PROXY_ENTRIES:,} hosts in no_proxy; name their domains")
    return ",".join(entries)


@lru_cache(maxsize=4096)
def _by_variables(stored: tuple[str, ...], origin: str) -> str | None:
    variables = _variables(stored)
    if _no_proxy(variables.get("no_proxy", "")).covers(origin):
        return None
    return variables.get(f"{origin.partition(':')[0]}_proxy")


_no_proxy = lru_cache(maxsize=32)(NoProxy)


def _variables(stored: tuple[str, ...]) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in stored)


def _parse(value: object) -> Proxies:
    given = value if isinstance(value, list | tuple) else [value]
    if len(given) > MAX_PROXIES:
        raise ValueError(f"is given over {MAX_PROXIES:,} times; use fewer proxies")
    typed = tuple(dict.fromkeys(map(LINE.parse, given)))
    words = {text.lower() for text in typed}
    if words <= {"none"}:
        return None
    if words == {ENV}:
        return ENV
    if all(text.startswith(_VARIABLES) for text in typed):
        return from_variables(_variables(typed))
    if words & {"none", ENV} or any(text.startswith(_VARIABLES) for text in typed):
        raise ValueError("mixes `env` or `none` with other values; give that word alone, or URLs")
    urls = tuple(dict.fromkeys(_numbered(typed, index) for index in range(len(typed))))
    return urls if len(urls) > 1 else urls[0]


def _numbered(typed: tuple[str, ...], index: int) -> str:
    """A message cannot quote the proxy at fault, so it counts to it."""
    try:
        return normal_proxy(typed[index])
    except ValueError as problem:
        raise ValueError(f"number {index + 1} {problem}" if len(typed) > 1 else problem) from None


PROXIES = Kind("URL|env", _parse, repeats=True)
