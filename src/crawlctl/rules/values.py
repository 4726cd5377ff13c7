"""The kinds of value that options take: how each is read, checked and shown."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crawlctl.rules import units
from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import origin_of, parse_typed, resolve, userinfo_of

_YEAR = 366 * 86400
_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+):[ \t]*([^\x00-\x08\x0a-\x1f\x7f]*)")
_OUR_HEADERS = {"host", "connection", "content-length", "transfer-encoding"}


@dataclass(frozen=True)
class Kind:
    """`parse` raises ValueError with the rest of a sentence that starts with the value."""

    metavar: str
    parse: Callable[[Any], Any]
    show: Callable[[Any], str] = str
    repeats: bool = False


def _within(
    parse: Callable[[object], float], low: float, high: float, show: Callable[[Any], str]
) -> Callable[[object], float]:
    def parse_within(value: object) -> float:
        number = parse(value)
        if not low <= number <= high:
            raise ValueError(f"is out of range; give {show(low)} to {show(high)}")
        return number

    return parse_within


def count(low: int, high: int = 10**9) -> Kind:
    return Kind("N", _within(units.parse_count, low, high, "{:,}".format))


def duration(low: float, high: float = _YEAR) -> Kind:
    show = units.format_duration
    return Kind("DURATION", _within(units.parse_duration, low, high, show), show)


def size(high: int) -> Kind:
    return Kind("SIZE", _within(units.parse_size, 1, high, units.format_size), units.format_size)


def choice(*choices: str) -> Kind:
    def parse(value: object) -> object:
        if value not in choices:
            raise ValueError(f"is not one of {', '.join(choices)}")
        return value

    return Kind("|".join(choices), parse)


def many(kind: Kind) -> Kind:
    def parse(values: object) -> tuple[Any, ...]:
        return tuple(map(kind.parse, values if isinstance(values, list | tuple) else [values]))

    return Kind(kind.metavar, parse, repeats=True)


def text(metavar: str) -> Kind:
    return Kind(metavar, _text)


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("is not true or false")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be text, and not empty")
    if re.search("[\x00\ud800-\udfff]", value):
        raise ValueError("holds bytes that are not text")
    return value.strip()


def _path(value: object) -> str:
    return _text(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _line(value: object) -> str:
    if not (line := _text(value)).isprintable():
        raise ValueError("holds a line break or control character")
    return line


def _host(value: object) -> str:
    typed = _text(value)
    try:
        if "*" in typed:
            raise ValueError("holds a *; name the host and add --subdomains")
        origin = origin_of(parse_typed(typed))
    except UsageError:
        raise ValueError("is not a host; write it like example.com or example.com:8080") from None
    return origin.partition("://")[2].removesuffix(":80")


def _glob(value: object) -> str:
    if not (glob := _text(value)).startswith(("/", "*")):
        raise ValueError(
            "would match nothing: a glob matches the whole path and query, "
            "so start it with / or *, like '/blog/*'"
        )
    return glob


def _header(value: object) -> str:
    if not (match := _HEADER.fullmatch(_text(value))):
        raise ValueError("is not a header; write it like 'Name: value', on one line")
    if match[1].lower() in _OUR_HEADERS:
        raise ValueError(f"sets {match[1]}, which belongs to the connection; leave it out")
    return f"{match[1]}: {match[2]}"


def _url(value: object) -> str:
    problem = ValueError("is not a whole URL; write it like https://example.com/login")
    if "/" not in (typed := _text(value)):  # or `login.php` would be taken for a host
        raise problem
    try:
        url = parse_typed(typed)
    except UsageError:
        raise problem from None
    if userinfo_of(url):
        raise ValueError("holds a user name or password; give those with --auth")
    return url


def _field(value: object) -> str:
    _text(value)  # not stripped, since a password may end in a space
    name, equals, content = str(value).partition("=")
    if not (equals and name.strip()):
        raise ValueError("is not a field; write it like user=ann")
    is_spaced = name[-1].isspace()  # as in `user = ann`
    return f"{name.strip()}={content.lstrip() if is_spaced else content}"


def _auth(value: object) -> str:
    """With a URL's scheme and host around it, it is for that origin alone."""
    line = _line(value)
    if not line.startswith(("http://", "https://")):
        if ":" in line:
            return line
    elif (url := resolve(line)) and userinfo_of(url):
        return origin_of(url)
    raise ValueError("has no password; write it like user:word, or https://user:word@example.com")


def _logout_sign(value: object) -> str:
    sign = _text(value)
    if sign != "never" and not sign.startswith(("/", "*", "http://", "https://", "css:")):
        raise ValueError("is no glob or selector; write it like '/login*' or 'css:form#login'")
    return sign


FLAG = Kind("", _flag, lambda on: "on" if on else "off")
LINE = Kind("TEXT", _line)
PATH = Kind("FILE", _path)
HOST = Kind("HOST[:PORT]", _host)
GLOB = Kind("GLOB", _glob)
HEADER = Kind("'NAME: VALUE'", _header)
URL = Kind("URL", _url)
FIELD = Kind("NAME=VALUE", _field)
AUTH = Kind("USER:PASSWORD", _auth)
LOGOUT_SIGN = Kind("GLOB|css:SELECTOR", _logout_sign)
