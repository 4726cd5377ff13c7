"""The two layouts of a cookie file: Netscape's lines, and JSON as browsers' tools export it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import IPv6Address
from typing import Any, NamedTuple

from crawlctl.rules.header_text import readable
from crawlctl.rules.urls import host_of, origin_of, resolve, without_fragment

EXPORT_AGAIN = "export the cookies again, as a cookies.txt or a Playwright storage state"
USE_HEADER = "give that with --header 'Cookie: NAME=VALUE; ...', or export a cookies.txt"

_HTTP_ONLY = "#HttpOnly_"
_JSON_START = re.compile(r"\s*(\{|\[(?![0-9A-Fa-f]*:))")  # not an IPv6 address
_PASTED = re.compile(r"""\s*["']?((set-)?cookie\s*:|[^\s=]+=)""", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]*)?([Ee][-+]?[0-9]+)?")
_PYTHON_HOST = re.compile(r"([^.]+)\.local")
_FLAGS = {"true": True, "false": False, "1": True, "0": False}
_EXPIRY_KEYS = ("expires", "expiry", "expirationDate")  # Playwright, Selenium, extensions
_SECONDS_1601_TO_1970 = 11_644_473_600


class Entry(NamedTuple):
    """A cookie as its file has it, not yet checked."""

    place: str  # such as "line 3"
    host: str
    subdomains: bool
    path: str
    secure: bool
    expires: float | None  # seconds since the epoch
    name: str
    value: str
    http_only: bool


class Malformed(Exception):
    """The rest of a sentence that starts with the file's name. It quotes nothing of the file."""


def contents_of(text: str) -> tuple[Iterator[Entry], list[dict[str, Any]]]:
    """Its cookies, and what a storage state has in `origins`."""
    if not _JSON_START.match(text):
        return _netscape_entries(text), []
    data = _json(text)
    origins = data.get("origins") if isinstance(data, dict) else None
    return _json_entries(data), list(_storage(origins))


def looks_pasted(text: str) -> bool:
    """Whether it is a Cookie header, or the value of one."""
    return _PASTED.match(text) is not None


def _netscape_entries(text: str) -> Iterator[Entry]:
    is_from_wget = is_from_python = False
    for number, line in enumerate(text.split("\n"), 1):
        line = line.lstrip()
        if line.startswith("#") and not line.startswith(_HTTP_ONLY):
            is_from_wget |= "by Wget" in line
            is_from_python |= "rfc/cookie_spec.html" in line or "by yt-dlp" in line
        elif line:
            entry = _netscape_entry(line, f"line {number}")
            if is_from_wget:
                entry = entry._replace(host=_without_ipv6_port(entry.host))
            # Python adds ".local" to a host that has no dot, but a real name may end so too.
            if bare := _PYTHON_HOST.fullmatch(entry.host):
                if bare[1] == "localhost" or bare[1].startswith("["):
                    entry = entry._replace(host=bare[1])
                elif is_from_python:
                    yield entry._replace(host=bare[1])
            yield entry


def _netscape_entry(line: str, place: str) -> Entry:
    http_only, line = line.startswith(_HTTP_ONLY), line.removeprefix(_HTTP_ONLY)
    fields = _tab_fields(line) or _space_fields(line)
    if fields is None:
        if looks_pasted(line):
            raise Malformed(f"has a Cookie header's text in {place}; {USE_HEADER}")
        raise Malformed(
            f"has no cookie in {place}, which needs seven fields with tabs between them: host, "
            f"TRUE or FALSE, path, TRUE or FALSE, expiry, name and value; {EXPORT_AGAIN}"
        )
    host, subdomains, path, secure, expiry, name, value = fields
    # Writers differ in which of the two marks a cookie for subdomains, so either does.
    is_wide = _FLAGS[subdomains.lower()] or host.startswith(".")
    expires = _expiry(expiry, place)
    is_secure = _FLAGS[secure.lower()]
    return Entry(place, host, is_wide, path, is_secure, expires, name, value, http_only)


def _tab_fields(line: str) -> list[str] | None:
    fields = [field.strip(" ") for field in line.rstrip(" \t").split("\t", 6)]
    if len(fields) < 6 or not _has_flags(fields):
        return None
    if line.count("\t") == 5 and " " in fields[5]:  # the last tab has become spaces
        return None
    return [*fields, ""][:7]  # editors trim the tab before an empty value


def _space_fields(line: str) -> list[str] | None:
    """Once tabs have become spaces, an empty field leaves no trace."""
    fields = line.rstrip().split(None, 4)
    if len(fields) < 5 or not _has_flags(fields):
        return None
    rest = fields.pop()
    has_expiry = rest[0] in "0123456789+-"
    fields += rest.split(None, 2) if has_expiry else ["", *rest.split(None, 1)]
    return [*fields, ""][:7] if len(fields) >= 6 else None


def _has_flags(fields: list[str]) -> bool:
    return fields[1].lower() in _FLAGS and fields[3].lower() in _FLAGS


def _without_ipv6_port(host: str) -> str:
    """wget writes `::1:8080`, with no brackets."""
    address, _, port = host.rpartition(":")
    with suppress(ValueError):
        if port.isdigit() and IPv6Address(address):
            return address
    return host


def _json(text: str) -> Any:
    try:
        return json.loads(readable(text), parse_int=float)
    except json.JSONDecodeError as error:
        raise Malformed(f"is not valid JSON in line {error.lineno}; {EXPORT_AGAIN}") from None
    except RecursionError:
        raise Malformed(f"is nested too deeply; {EXPORT_AGAIN}") from None


def _storage(origins: Any) -> Iterator[dict[str, Any]]:
    """Of the web's origins, which leaves out those of extensions."""
    for each in origins if isinstance(origins, list) else ():
        if not isinstance(each, dict) or not (url := resolve(str(each.get("origin")))):
            continue
        items, databases = each.get("localStorage") or [], each.get("indexedDB") or []
        if not (_have_texts(items, "name", "value") and _have_texts(databases, "name")):
            raise Malformed(f'has storage with no text for a "name" or "value"; {EXPORT_AGAIN}')
        if items or databases:
            origin = origin_of(without_fragment(url))
            yield {"origin": origin, "localStorage": items, "indexedDB": databases}


def _have_texts(items: Any, *keys: str) -> bool:
    return isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get(key), str) for item in items for key in keys
    )


def _json_entries(data: Any) -> Iterator[Entry]:
    items = data.get("cookies") if isinstance(data, dict) else data
    if not isinstance(items, list):
        raise Malformed(f'is JSON, but has no list of "cookies"; {EXPORT_AGAIN}')
    places = ((item, f"cookie {number}") for number, item in enumerate(items, 1))
    # A site has partitioned cookies only in another's frame, so its own come later and win.
    for item, place in sorted(places, key=lambda pair: not _is_partitioned(pair[0])):
        yield _json_entry(item, place)


def _is_partitioned(item: object) -> bool:
    return isinstance(item, dict) and bool(item.get("partitionKey"))


def _json_entry(item: Any, place: str) -> Entry:
    if not isinstance(item, dict):
        raise Malformed(f"has no name and value in {place}; {EXPORT_AGAIN}")
    item = {"path": "/"} | {key: value for key, value in item.items() if value is not None}
    if "domain" not in item and (url := resolve(str(item.get("url")))):
        item = {"domain": host_of(without_fragment(url)), "secure": url[:6] == "https:"} | item
    for key in ("name", "value", "domain", "path"):
        if not isinstance(item.get(key), str):
            raise Malformed(f'has no text for "{key}" in {place}; {EXPORT_AGAIN}')
    host = item["domain"].strip()
    is_wide = not _json_flag(item, "hostOnly", not host.startswith("."), place)
    secure = _json_flag(item, "secure", False, place)
    expires = _expiry(next((str(item[key]) for key in _EXPIRY_KEYS if key in item), ""), place)
    name, value, http_only = item["name"], item["value"], _json_flag(item, "httpOnly", False, place)
    return Entry(place, host, is_wide, item["path"], secure, expires, name, value, http_only)


def _json_flag(item: dict[str, Any], key: str, default: bool, place: str) -> bool:
    flag = _FLAGS.get(str(item.get(key, default)).lower().removesuffix(".0"))
    if flag is None:
        raise Malformed(f'has neither true nor false for "{key}" in {place}; {EXPORT_AGAIN}')
    return flag


def _expiry(text: str, place: str) -> float | None:
    """None for a session cookie, which writers mark with nothing, 0 or -1."""
    if text.lower() in ("", "session"):
        return None
    if not _NUMBER.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise Malformed(
                f"has an expiry that is no time in {place}; write seconds since 1970, or 0"
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    number = float(text.replace(",", "."))
    if number >= 1e16:  # microseconds since 1601, copied from Chrome's database
        return number / 1e6 - _SECONDS_1601_TO_1970
    if number >= 1e12:  # milliseconds: as seconds, this would be long after the year 9999
        return number / 1e3
    return number if number > 0 else None
