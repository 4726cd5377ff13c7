"""Cookies as RFC 6265 describes them, bounded in size and number. No I/O."""

import re
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import islice
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote_from_bytes

from publicsuffixlist import PublicSuffixList

from crawlctl.rules.header_text import header_bytes

MAX_COOKIE_BYTES = 4096  # name and value together
MAX_PATH_BYTES = 1024
MAX_COOKIES_PER_DOMAIN = 150  # what Chromium keeps of a site that has too many
MAX_COOKIES_PER_RESPONSE = 100
MAX_DOMAINS = 10_000
MAX_JAR_COOKIES = 100_000
MAX_JAR_CHARACTERS = 16_000_000
MAX_HEADER_BYTES = 8000  # common servers refuse a longer line, and so every later page
MAX_LIFETIME_SECONDS = 400 * 86400
# Sites renew a cookie on every page. So small a move of a distant expiry is not worth a write.
_RENEWAL_SHARE = 0.1

_URL = re.compile(r"(https?)://(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)[^/?#]*([^?#]*)")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_MAX_AGE = re.compile(r"-?[0-9]+")
_DATE_DELIMITERS = re.compile(r"[\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DATE_PARTS = {
    "time": re.compile(r"\d\d?:\d\d?:\d\d?(?!\d)", re.A),
    "day": re.compile(r"\d\d?(?!\d)", re.A),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)", re.A),
}


CookieKey = tuple[str, str, str]


class Cookie(NamedTuple):
    """A deletion is a cookie that has expired."""

    domain: str
    path: str
    name: str
    value: str
    host_only: bool
    secure: bool
    expires: float | None  # seconds since the epoch; None lasts as long as the crawl
    http_only: bool = True  # scripts cannot see it; so for one that was stored without a word on it

    @property
    def key(self) -> CookieKey:
        """A later cookie with the same key replaces it."""
        return self.domain, self.path, self.name

    @property
    def pair(self) -> str:
        """As it stands in a Cookie header."""
        return f"{self.name}={self.value}" if self.name else self.value

    @property
    def header_size(self) -> int:
        """The bytes that it takes there, with a separator."""
        return len(header_bytes(self.pair)) + 2

    def is_for_path(self, path: str) -> bool:
        end = len(self.path)
        return path.startswith(self.path) and (
            self.path.endswith("/") or path[end : end + 1] in ("", "/")
        )


class CookieJar:
    def __init__(self, on_eviction: Callable[[str], object] = lambda domain: None) -> None:
        """`on_eviction` is told of each domain whose cookies a full jar forgets."""
        self._on_eviction = on_eviction
        self._domains: OrderedDict[str, dict[tuple[str, str], Cookie]] = OrderedDict()
        self._count = self._characters = 0

    def header_for(self, url: str) -> str | None:
        """The value of the Cookie header for a normal URL."""
        if not self._domains:
            return None
        secure, host, path = _split(url)
        now = time.time()
        matching: list[Cookie] = []
        for domain in _domains_of(host):
            if domain in self._domains:
                self._domains.move_to_end(domain)
                matching += [
                    cookie
                    for cookie in self._domains[domain].values()
                    if (domain == host or not cookie.host_only)
                    and (secure or not cookie.secure)
                    and cookie.is_for_path(path)
                    and not _expired(cookie, now)
                ]
        pairs = []
        room = MAX_HEADER_BYTES
        for cookie in sorted(matching, key=lambda cookie: -len(cookie.path)):
            if (size := cookie.header_size) <= room:
                pairs.append(cookie.pair)
                room -= size
        return "; ".join(pairs) or None

    def receive(self, url: str, set_cookie_values: Iterable[str]) -> list[Cookie]:
        """Store a response's cookies, and return the changes, one for each cookie at most.

        A cookie pushed out of a full domain comes back as a deletion, so that a copy kept
        elsewhere stays bounded too.
        """
        texts = islice(set_cookie_values, MAX_COOKIES_PER_RESPONSE)
        return self._change(filter(None, (_parse(text, url, time.time()) for text in texts)))

    def for_scripts(self, url: str) -> list[Cookie]:
        """Those that a page at this URL could come to read, whatever their paths."""
        secure, host, _ = _split(url)
        now = time.time()
        return [
            cookie
            for domain in _domains_of(host)
            for cookie in self._domains.get(domain, {}).values()
            if not (cookie.http_only or _expired(cookie, now))
            and (domain == host or not cookie.host_only)
            and (secure or not cookie.secure)
        ]

    def take_from_scripts(self, cookies: Iterable[Cookie]) -> list[Cookie]:
        """Like `receive`. A script cannot replace a cookie that it cannot see."""
        now = time.time()

        def is_open(cookie: Cookie) -> bool:
            old = self._stored(cookie)
            return old is None or not old.http_only or _expired(old, now)

        return self._change(filter(is_open, cookies))

    def load(self, cookies: Iterable[Cookie]) -> None:
        """Take in cookies that were received earlier or elsewhere."""
        now = time.time()
        for cookie in cookies:
            self._store(cookie, now)

    def _change(self, cookies: Iterable[Cookie]) -> list[Cookie]:
        changes: dict[CookieKey, Cookie] = {}
        for cookie in cookies:
            if self._is_news(cookie, now := time.time()):
                for change in (cookie, *self._store(cookie, now)):
                    changes[change.key] = change
        return list(changes.values())

    def _stored(self, cookie: Cookie) -> Cookie | None:
        return self._domains.get(cookie.domain, {}).get((cookie.path, cookie.name))

    def _is_news(self, cookie: Cookie, now: float) -> bool:
        old = self._stored(cookie)
        if _expired(cookie, now):
            return old is not None
        if old is None or old._replace(expires=cookie.expires) != cookie:
            return True
        if old.expires is None or cookie.expires is None:
            return old.expires != cookie.expires
        return abs(cookie.expires - old.expires) > _RENEWAL_SHARE * (cookie.expires - now)

    def _store(self, cookie: Cookie, now: float) -> list[Cookie]:
        """Returns the deletion of the cookie that had to make room, if one did."""
        cookies = self._domains.setdefault(cookie.domain, {})
        self._domains.move_to_end(cookie.domain)
        key = (cookie.path, cookie.name)
        if key in cookies:
            self._account(cookies[key], -1)
        if _expired(cookie, now):
            cookies.pop(key, None)
            if not cookies:
                del self._domains[cookie.domain]
            return []
        cookies[key] = cookie
        self._account(cookie, 1)

        deletions = []
        if len(cookies) > MAX_COOKIES_PER_DOMAIN:
            expired = (key for key, old in cookies.items() if old.expires and old.expires <= now)
            oldest = next(expired, next(iter(cookies)))
            self._account(cookies[oldest], -1)
            deletions.append(cookies.pop(oldest)._replace(value="", expires=0.0))
        while (
            len(self._domains) > MAX_DOMAINS
            or self._count > MAX_JAR_COOKIES
            or self._characters > MAX_JAR_CHARACTERS
        ):
            domain, evicted = self._domains.popitem(last=False)
            for gone in evicted.values():
                self._account(gone, -1)
            self._on_eviction(domain)
        return deletions

    def _account(self, cookie: Cookie, sign: int) -> None:
        self._count += sign
        self._characters += sign * _size(cookie)


def cookie_domains(host: str) -> list[str]:
    """The domains whose cookies may apply to a host: itself and its parents, bar public ones."""
    return list(_domains_of(host))


def is_public_suffix(domain: str) -> bool:
    """Such as co.uk. One word that is not on the list, such as localhost, is a host."""
    return bool(_public_suffixes().publicsuffix(domain, accept_unknown=False) == domain)


def escaped_path(path: str) -> str:
    """A cookie's path as a normal URL spells it, since no other spelling would ever match."""
    return quote_from_bytes(header_bytes(path), safe=punctuation)


@lru_cache(maxsize=4096)
def _domains_of(host: str) -> tuple[str, ...]:
    labels = host.split(".")
    if len(labels) == 1 or labels[-1].isdigit():  # one word, or an IP address
        return (host,)
    site = _public_suffixes().privatesuffix(host)
    parents = host.rstrip(".").count(".") - site.count(".") if site else 0
    return tuple(".".join(labels[start:]) for start in range(parents + 1))


@cache
def _public_suffixes() -> PublicSuffixList:
    return PublicSuffixList()


def _split(url: str) -> tuple[bool, str, str]:
    """Whether the URL is secure, its host and its path. Browsers count loopback as secure."""
    parts = _URL.match(url)
    if parts is None:
        raise ValueError("cookies need a normal http(s) URL")
    scheme, host, path = parts.groups()
    local = host in ("localhost", "127.0.0.1", "[::1]")
    return scheme == "https" or local, host, path or "/"


def _parse(text: str, url: str, now: float) -> Cookie | None:
    pair, *rest = text.split(";")
    name, equals, value = (part.strip(" \t") for part in pair.partition("="))
    if not equals:
        name, value = "", name
    if not (name or value) or _CONTROL.search(text):
        return None
    if len(header_bytes(name + value)) > MAX_COOKIE_BYTES:
        return None
    attributes = {
        key.strip().lower(): setting.strip()
        for key, _, setting in (attribute.partition("=") for attribute in rest)
    }

    secure_url, host, url_path = _split(url)
    domain = attributes.get("domain", "").removeprefix(".").lower()
    if domain and domain not in _domains_of(host):
        return None
    path = escaped_path(attributes.get("path", ""))
    if not path.startswith("/") or len(path) > MAX_PATH_BYTES:
        path = url_path.rpartition("/")[0] or "/"
    secure = "secure" in attributes
    if (secure and not secure_url) or len(path) > MAX_PATH_BYTES:
        return None
    if name.lower().startswith("__secure-") and not secure:
        return None
    if name.lower().startswith("__host-") and (not secure or domain or path != "/"):
        return None

    expires: float | None
    if _MAX_AGE.fullmatch(max_age := attributes.get("max-age", "")):
        expires = now + float(max_age)
    else:
        expires = _parse_date(attributes.get("expires", ""))
    if expires is not None:
        expires = min(expires, now + MAX_LIFETIME_SECONDS) if expires > now else 0.0
    return Cookie(
        domain or host, path, name, value, not domain, secure, expires, "httponly" in attributes
    )


def _parse_date(text: str) -> float | None:
    """RFC 6265, 5.1.1: each token fills the first missing part that it fits."""
    found: dict[str, str] = {}
    for token in _DATE_DELIMITERS.split(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match[0]
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    month = _MONTHS.index(found["month"]) + 1
    hour, minute, second = map(int, found["time"].split(":"))
    try:
        moment = datetime(year, month, int(found["day"]), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return moment.timestamp()


def _expired(cookie: Cookie, now: float) -> bool:
    return cookie.expires is not None and cookie.expires <= now


def _size(cookie: Cookie) -> int:
    return len(cookie.domain) + len(cookie.path) + len(cookie.name) + len(cookie.value)
