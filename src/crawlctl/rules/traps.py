"""Endless URL spaces that can be told from a single URL."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from crawlctl.rules.fragments import route_in_path
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.urls import target_of

# Numbers, placeholders and list items repeat in ordinary URLs (/1/1/1/1, /-/-/-/-, qty[]=1), so
# they may do it this many times as often as words.
FILLER_REPEAT_FACTOR = 2
# Past events are content, so a calendar is followed this many times as far back as ahead.
CALENDAR_PAST_FACTOR = 5
# So far back, a page that is no calendar's may still link to one of a calendar's.
ARCHIVE_YEARS = 50
# Outside a calendar, a later "year" is an id or belongs to another era, such as the Thai one.
LAST_PLAUSIBLE_YEAR = 2099

_FILLER = re.compile(r"[0-9._~-]*|all|any|[^=]*(?:\[\]|%5[Bb]%5[Dd])=.*")
_ESCAPED_AGAIN = re.compile(r"%(?:25)+|(?:amp(?:;|%3[Bb]))+")

_YEAR = r"(1[6-9][0-9]{2}|[2-9][0-9]{3})"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_DAY = r"(?:0?[1-9]|[12][0-9]|3[01])"
_CALENDAR = r"(?:[ck]alend[ae]r(?:s|io)?|calendrier|agenda|i?cal)"
_CALENDAR_WORD = re.compile(rf"(?<![a-z]){_CALENDAR}(?![a-z])")
_ANY_YEAR = re.compile(_YEAR)
_PATH_DATE = re.compile(rf"/{_YEAR}[/-]{_MONTH}(?:[/-]{_DAY})?(?=/|\.html?\Z|\Z)")
_PATH_YEAR = re.compile(rf"/(?:{_CALENDAR}|year)/{_YEAR}/?\Z")
_LEADS_TO_ID = re.compile(r"[0-9]+|p|id|sku|(?:product|item|part|model|order|issue|thread|tile)s?")
_ID_NAME = re.compile(r"(?:id|sku|code|ref|model|part|product|item|version|range|price)\]?\Z")
_YEAR_NAME = re.compile(r"(?:year|jahr|(?<![a-z])yr)\]?\Z")
_DATE_NAME = re.compile(r"(?:date|day|week|month|(?<![a-z])ym)\]?\Z")
_VALUE_DATE = re.compile(
    rf"{_YEAR}[/-]{_MONTH}(?:[/-]{_DAY}(?:[t +].*)?)?|(?:[0-3]?[0-9][/.-]){{1,2}}{_YEAR}"
)
_VALUE_COMPACT_DATE = re.compile(rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-3][0-9])?|{_YEAR}-?w[0-9]{{2}}")


def trap(
    url: str, *, max_repeats: int, calendar_years: int, this_year: int, found_on: str | None = None
) -> Reason | None:
    """The kind of trap that a resolved URL lies in, if any. A limit of 0 turns its rule off.

    With `found_on`, the page that links to it, an archive's links to past dates are let through.
    """
    target = target_of(route_in_path(url) if "#" in url else url)
    path, _, query = target.partition("?")
    if max_repeats and (
        _repeats(path.strip("/").split("/"), max_repeats)
        or (query and _repeats(re.split("[&?]", query), max_repeats))
        or _escaped_again(target, max_repeats)
    ):
        return Reason.TRAP_REPEATS
    if calendar_years and _ANY_YEAR.search(target):
        earliest = this_year - calendar_years * CALENDAR_PAST_FACTOR
        latest = this_year + calendar_years
        for year, in_calendar in _years(path.lower(), query.lower()):
            if year > latest and (in_calendar or year <= LAST_PLAUSIBLE_YEAR):
                return Reason.TRAP_CALENDAR
            is_old = in_calendar and year < earliest
            if is_old and not (found_on and _is_from_archive(year, found_on, this_year)):
                return Reason.TRAP_CALENDAR
    return None


def _is_from_archive(year: int, found_on: str, this_year: int) -> bool:
    """A calendar goes back without end from one of its pages to the next, so a year ends that."""
    path, _, query = target_of(route_in_path(found_on)).lower().partition("?")
    shown = [shown for shown, in_calendar in _years(path, query) if in_calendar]
    return year >= this_year - ARCHIVE_YEARS and (not shown or year in shown)


def _repeats(parts: list[str], limit: int) -> bool:
    """Counting parts wherever they stand also catches runs (/a/b/a/b) and shuffles of them."""
    if len(parts) <= limit or len(parts) - len(set(parts)) < limit:
        return False
    return any(
        count > limit * (FILLER_REPEAT_FACTOR if _FILLER.fullmatch(part) else 1)
        for part, count in Counter(parts).items()
    )


def _escaped_again(target: str, limit: int) -> bool:
    """A page that puts its own URL in a link escapes it once more each time: %252525, amp;amp;."""
    if "%2525" not in target and "amp" not in target:
        return False
    return any(run.count("25") + run.count("amp") > limit for run in _ESCAPED_AGAIN.findall(target))


def _years(path: str, query: str) -> Iterator[tuple[int, bool]]:
    """The year of each date in a URL, and whether it plainly picks a page of a calendar."""
    if date := _PATH_DATE.search(path) or _PATH_YEAR.search(path):
        before = path[: date.start(1) - 1]
        if not _LEADS_TO_ID.fullmatch(before.rpartition("/")[2]):
            # A date with a title after it is one event or article, not a view of a month.
            is_view = path[date.end() :] in ("", "/", ".htm", ".html")
            yield int(date[1]), is_view and _is_calendar(before)
    if not query:
        return
    in_calendar = _is_calendar(path) or _is_calendar(query)
    params = dict(unquote(param).partition("=")[::2] for param in query.split("&"))
    for name, value in params.items():
        if _YEAR_NAME.search(name) or (name == "y" and ("m" in params or in_calendar)):
            date = _ANY_YEAR.fullmatch(value)
        elif _DATE_NAME.search(name):
            date = _VALUE_DATE.fullmatch(value) or _VALUE_COMPACT_DATE.fullmatch(value)
        else:
            date = None if _ID_NAME.search(name) else _VALUE_DATE.fullmatch(value)
        if date:
            yield int(date[date.lastindex or 1]), in_calendar


def _is_calendar(text: str) -> bool:
    return _CALENDAR_WORD.search(text) is not None or text.rstrip("/").endswith("/events")
