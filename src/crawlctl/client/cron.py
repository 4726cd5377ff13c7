"""Cron lines. Temporal parses them; this mends where it would read one otherwise than cron does."""

import re

from crawlctl.rules.errors import UsageError

FORM = "write minute, hour, day, month and weekday, like '0 3 * * *'"

_ZONE = ("CRON_TZ=", "TZ=")


def check(line: str) -> None:
    """Refuse what Temporal would take, but not as it was most likely meant."""
    if re.match(r"[^#]*\w#\d", line):
        raise UsageError(
            f"--cron {line!r} was refused (# starts a comment, and cannot pick a month's nth "
            f"weekday); {FORM}."
        )


def ends_with_year(line: str) -> bool:
    """Some crons read six fields as starting with seconds."""
    return len(_split(line)[1]) == 6


def for_temporal(line: str) -> list[str]:
    """Lines that together mean to Temporal what this one means to cron.

    Where day and weekday are both restricted, cron runs on either, and Temporal only on both. To
    cron, a field that starts with * is not restricted, even */2.
    """
    zone, fields = _split(line)
    if len(fields) not in (5, 6, 7):
        return [line]
    day = 3 if len(fields) == 7 else 2  # seven start with seconds
    weekday = day + 2
    if fields[day].startswith("*") or fields[weekday].startswith("*"):
        return [line]
    return [" ".join([*zone, *fields[:at], "*", *fields[at + 1 :]]) for at in (weekday, day)]


def _split(line: str) -> tuple[list[str], list[str]]:
    """The time zone, if there is one, and the fields."""
    words = line.partition("#")[0].split()
    start = int(line.startswith(_ZONE))
    return words[:start], words[start:]
