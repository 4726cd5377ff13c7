"""Reading --cookies. No message quotes a cookie, nor a line that may hold one."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from crawlctl.client.files.cookie_formats import (
    EXPORT_AGAIN,
    USE_HEADER,
    Entry,
    Malformed,
    contents_of,
    looks_pasted,
)
from crawlctl.client.files.text import describe, read_lines
from crawlctl.rules.errors import UsageError
from crawlctl.rules.header_text import exact_text, header_bytes, readable
from crawlctl.rules.urls import host_of, resolve
from crawlctl.web.http.cookies import (
    MAX_COOKIE_BYTES,
    MAX_COOKIES_PER_DOMAIN,
    MAX_HEADER_BYTES,
    MAX_LIFETIME_SECONDS,
    MAX_PATH_BYTES,
    Cookie,
    cookie_domains,
    escaped_path,
    is_public_suffix,
)

MAX_CHARACTERS = 16_000_000
MAX_COOKIES = 20_000  # several times what a browser keeps

_KIND = "cookie file"
_DATABASES = (b"SQLite format 3\0", b"cook\0")  # Chrome's and Firefox's; Safari's
_HOST = re.compile(r"[^\s/?#@\\*,;=\"']{1,260}")
_UNSENDABLE = re.compile("[\x00-\x1f\x7f;\ud800-\udfff]")


class CookieFile(NamedTuple):
    cookies: list[Cookie]
    storage: list[dict[str, Any]]  # the `origins` of a Playwright storage state


def read_cookies(path: str) -> CookieFile:
    """The cookies that still hold, of a cookies.txt or a JSON export. "-" is standard input."""
    path = os.path.expanduser(path)
    try:
        entries, storage = contents_of(_text(path))
        return CookieFile(_usable(entries, may_be_none=bool(storage)), storage)
    except Malformed as problem:
        raise UsageError(f"{describe(path, _KIND)} {problem}.") from None


def check_room(cookies: Iterable[Cookie]) -> None:
    """Refuses more cookies than a jar would keep and send, since any may be the session's.

    It is for those of the crawl's own sites: a browser's export holds many others.
    """
    by_domain = defaultdict[str, list[Cookie]](list)
    for cookie in cookies:
        by_domain[cookie.domain].append(cookie)
    for host, own in by_domain.items():
        if len(own) > MAX_COOKIES_PER_DOMAIN:
            raise UsageError(
                f"--cookies has {len(own):,} cookies for {host}, and a crawl keeps "
                f"{MAX_COOKIES_PER_DOMAIN}; remove those that the login does not need."
            )
    for host, own in by_domain.items():
        parents = cookie_domains(host)[1:]
        inherited = [c for name in parents for c in by_domain.get(name, ()) if not c.host_only]
        if (size := _longest_header(own + inherited)) > MAX_HEADER_BYTES:
            raise UsageError(
                f"--cookies has {size:,} bytes of cookies for {host}, and a request carries "
                f"{MAX_HEADER_BYTES:,}; remove those that the login does not need, or give them "
                "all with --header 'Cookie: NAME=VALUE; ...'."
            )


def _longest_header(cookies: list[Cookie]) -> int:
    return max(
        sum(cookie.header_size for cookie in cookies if cookie.is_for_path(path))
        for path in {cookie.path for cookie in cookies}
    )


def _text(path: str) -> str:
    if not os.path.exists(path) and (looks_pasted(path) or path.startswith(("{", "["))):
        raise UsageError(f"--cookies takes a file's name, not a cookie's text; {USE_HEADER}.")
    if _is_database(path):
        raise Malformed(
            "is a browser's own database; export a cookies.txt from the browser with an "
            "extension, or save a storage state with `playwright open --save-storage FILE`"
        )
    lines, size = [], 0
    # curl writes a cookie's bytes as they came, and JSON may be all on one line.
    for line in read_lines(path, _KIND, errors="surrogateescape", longest=MAX_CHARACTERS):
        lines.append(exact_text(line.encode(errors="surrogateescape")))
        if (size := size + len(line) + 1) > MAX_CHARACTERS:
            raise Malformed(f"has over {MAX_CHARACTERS:,} characters; export only the site's")
    return "\n".join(lines)


def _is_database(path: str) -> bool:
    if path != "-" and os.path.isfile(path):  # a pipe cannot be read twice
        with suppress(OSError), open(path, "rb") as file:
            return file.read(16).startswith(_DATABASES)
    return False


def _usable(entries: Iterable[Entry], *, may_be_none: bool) -> list[Cookie]:
    now, cookies = time.time(), {}
    lack = "has no cookies; log in, and export them with the session cookies included"
    for count, entry in enumerate(entries, 1):
        if count > MAX_COOKIES:
            raise Malformed(f"has over {MAX_COOKIES:,} cookies; export only the site's")
        cookie = _checked(entry, now)
        if cookie.expires is not None and cookie.expires <= now:
            lack = "has only cookies that have expired; log in again, and export them anew"
        elif not cookie.host_only and is_public_suffix(cookie.domain):
            lack = f"has a public suffix for a host in {entry.place}; name the site's own domain"
        elif cookie.pair:
            cookies[cookie.key] = cookie
    if not (cookies or may_be_none):
        raise Malformed(lack)
    return list(cookies.values())


def _checked(entry: Entry, now: float) -> Cookie:
    place, name, value = entry.place, entry.name.strip(" "), entry.value.strip(" ")
    if (domain := _domain(entry.host)) is None:
        raise Malformed(f"has no valid host in {place}; write it like example.com, or remove it")
    if "=" in name or _UNSENDABLE.search(name + value):
        raise Malformed(
            f"has a name or value that no header can carry in {place}, such as one with a "
            f"semicolon, a tab or a line break; remove that cookie, or {EXPORT_AGAIN}"
        )
    if len(header_bytes(name + value)) > MAX_COOKIE_BYTES:
        raise Malformed(f"has over {MAX_COOKIE_BYTES:,} bytes in {place}; remove that cookie")
    path = escaped_path(entry.path.strip() or "/")
    if not path.startswith("/") or len(path) > MAX_PATH_BYTES:
        raise Malformed(
            f"has no valid path in {place}; begin it with /, and keep to {MAX_PATH_BYTES:,} bytes"
        )
    expires = entry.expires and min(entry.expires, now + MAX_LIFETIME_SECONDS)
    host_only = not entry.subdomains
    return Cookie(domain, path, name, value, host_only, entry.secure, expires, entry.http_only)


@lru_cache(maxsize=256)
def _domain(written: str) -> str | None:
    """As a normal URL spells it. A port is dropped: browsers send a cookie to every port."""
    host = readable(written).removeprefix(".")
    if host.count(":") > 1 and not host.startswith("["):  # curl writes IPv6 without brackets
        host = f"[{host}]"
    url = resolve(f"http://{host}/") if _HOST.fullmatch(host) else None
    return url and host_of(url)
