"""Telling a declared value from the junk that templates leave in its place."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import chain

from crawlctl.reading.html import one_line

MAX_TEXT = 2000  # characters of one value

_PLACEHOLDER = re.compile(
    r"\W*+|undefined|null|n/a|\[object Object\]|\{\{.*\}\}|\$\{.*\}|%%?\w+%%?|<\?.*\?>", re.I
)
_NO_NAME = re.compile(
    r"(?:https?:)?/.*|www\.\S+|[\d\W]*+|none|unknown|array|name|by|(?:[\w.]+\.)?authors?",
    re.IGNORECASE,
)
_BY = re.compile(r"\A(?:(?:written |posted |authored )?by:? |author: ?)", re.IGNORECASE)
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d")
# What a date that was never set is printed as.
_NO_DATE = re.compile(r"1970-01-01|1969-12-31|01 Jan 1970|\A-?000[01]-")
_LANGUAGE_TAG = re.compile(r"([a-z]{2,3})((?:[-_][a-z\d]{1,8})*+)(?=\Z|[,;.@ ])", re.ASCII)
_NO_LANGUAGE = ("und", "zxx", "mul", "mis", "xx", "all", "nil", "utf")


def first(check: Callable[[str], str | None], *sources: Iterable[str | None]) -> str | None:
    """The first text that passes the check, as the check gives it back."""
    for text in chain(*sources):
        line = one_line(text or "", MAX_TEXT)
        if not _PLACEHOLDER.fullmatch(line) and (value := check(line)):
            return value
    return None


def as_text(text: str) -> str:
    return text


def as_author(text: str) -> str | None:
    """Many pages give the address of the author's profile, which is no name."""
    name = _BY.sub("", text).strip(" ,;|")
    return None if _NO_NAME.fullmatch(name) else name


def as_date(text: str) -> str | None:
    return text if len(text) < 64 and _YEAR.search(text) and not _NO_DATE.search(text) else None


def as_language(text: str) -> str | None:
    """In the spelling of BCP 47: `en_us` is `en-US`. Of a list, the first."""
    tag = _LANGUAGE_TAG.match(text.strip("\\\"'").lower())
    if tag is None or tag[1] in _NO_LANGUAGE:
        return None
    cases: dict[int, Callable[[str], str]] = {2: str.upper, 4: str.title}  # a region, a script
    subtags = re.split("[-_]", tag[2])[1:]
    return "-".join([tag[1], *(cases.get(len(each), str)(each) for each in subtags)])


def as_http_date(text: str) -> str | None:
    """In ISO 8601."""
    with suppress(ValueError, OverflowError):
        return as_date(parsedate_to_datetime(text).isoformat())
    return None
