"""A crawl's name, and a new crawl's URLs."""

import itertools
import re
from collections.abc import Container

from crawlctl.rules.errors import CrawlNotFound, UsageError
from crawlctl.rules.urls import parse_typed, userinfo_of, without_fragment

_NAME = re.compile(r"\w[\w.-]{0,99}")
# Most lines of a long seed file: URLs that a parser would accept, and leave as they are.
_RESOLVED = re.compile(
    r"https?://(?:[a-z0-9]++(?:-[a-z0-9]++)*+\.)*+[a-z][a-z0-9]*+"
    r"(?::(?!80/|443/)(?:[1-9]\d{0,3}|[1-5]\d{4}))?"
    r"(?:/(?!\.)[\w.~+,=-]*+)++(?:\?[\w.~+,=&%/-]*+)?",
    re.ASCII,
)
# What may follow the name of a schedule and an `@`, from the newest run back.
RUNS = ("latest", "previous")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be a name; use up to 100 letters, digits, dots, dashes and "
            "underscores, like docs-2026."
        )
    return name


def split_run(name: str) -> tuple[str, str | None]:
    """`docs@latest` as its two parts. No crawl has an `@` in its own name."""
    stem, at_sign, which = name.partition("@")
    if at_sign and not (stem and which in RUNS):
        raise CrawlNotFound(
            f"There is no crawl named {name!r}; a schedule's runs go by NAME@latest and "
            "NAME@previous."
        )
    return stem, which or None


def check_url(typed: str) -> str:
    return typed if _RESOLVED.fullmatch(typed) else _resolved(typed)


def _resolved(typed: str) -> str:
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
