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
    url = parse_typed(typed)
    # Without a scheme, `ann@example.com` is more likely an email address than a login.
    if userinfo_of(url) and not (":" in userinfo_of(url) or "://" in typed):
        raise UsageError(
            f"{without_fragment(url)} was given with a user name, like an email address; "
            "to log in, write it like https://user:word@example.com/."
        )
    return url


def first_free(stem: str, taken: Container[str]) -> str:
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)
