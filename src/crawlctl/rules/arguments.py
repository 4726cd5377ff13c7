"""A new crawl's name and URLs."""

import itertools
import re
from collections.abc import Container

from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import parse_typed, userinfo_of, without_fragment

_NAME = re.compile(r"\w[\w.-]{0,99}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be a name; use up to 100 letters, digits, dots, dashes and "
            "underscores, like docs-2026."
        )
    return name


def check_url(typed: str) -> str:
    if re.match(r"[\w.\[\]$-]+=", typed.strip()):  # not quoted, since it may be a password
        raise UsageError(
            "A URL looks like NAME=VALUE; if it is a field, put --login-field before each one."
        )
    url = parse_typed(typed)
    # In a list of sites, `ann@example.com` is an email address, and no login.
    if userinfo_of(url) and ":" not in typed.rpartition("@")[0].split("://", 1)[-1]:
        raise UsageError(
            f"{without_fragment(url)} was given with a user name and no password; "
            "to log in, write it like https://user:word@example.com/."
        )
    return url


def first_free(stem: str, taken: Container[str]) -> str:
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)
