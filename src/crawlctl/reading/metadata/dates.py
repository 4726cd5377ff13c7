"""Dates as pages write them, in ISO 8601."""

import re
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name: n for n, month in enumerate(_NAMES.split(), 1) for name in (month, month[:3])}
_MONTHS["sept"] = 9

_ISO = re.compile(r"\d{4}(?:-\d\d(?:-\d\d(?:T[\d:.]+(?:Z|[+-]\d\d:\d\d)?)?)?)?", re.ASCII)
_NEARLY_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d[\d:.]*) ?(Z|UTC|GMT|[+-][\d:]{2,5})?(?: [A-Z]{3,4})?"
)
_MAIL_DATE = re.compile(r"\d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d(?::\d\d)? (?:[A-Z]{2,3}|[+-]\d{4})\Z")
_YEAR, _DAY = r"(?P<year>\d{4})", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAYS = [
    re.compile(rf"(?<![^\W_]){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}[-/.年] ?(?P<month>\d\d?)[-/.月] ?{_DAY}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}\.(?P<month>\d\d?)\.{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY}\.?[ -]{_MONTH},?[ -]{_YEAR}",
        rf"{_YEAR} {_MONTH} {_DAY}",
    )
]


def in_iso(text: str) -> str:
    """A date that can be read in two ways, as 03/04/2020 can, or in none, stays as it is."""
    if _ISO.fullmatch(text):
        return text
    with suppress(ValueError, OverflowError):
        if parts := _NEARLY_ISO.fullmatch(text):
            zone = "Z" if parts[3] in ("UTC", "GMT") else parts[3] or ""
            return datetime.fromisoformat(f"{parts[1]}T{parts[2]}{zone}").isoformat()
        if _MAIL_DATE.search(text):
            return parsedate_to_datetime(text).isoformat()
        for pattern in _DAYS:
            if parts := pattern.search(text.lower()):
                month = _MONTHS.get(parts["month"]) or int(parts["month"])
                return date(int(parts["year"]), month, int(parts["day"])).isoformat()
    return text
