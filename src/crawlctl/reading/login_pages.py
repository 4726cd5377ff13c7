"""What a page's markup says of whether its visitor is logged in.

These run on every page of a crawl with credentials, so they search the bytes and build no tree.
"""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from crawlctl.reading.html import refresh_target
from crawlctl.rules.access.credentials import is_same_page, looks_like_login
from crawlctl.rules.urls import path_of, resolve, target_of

MAX_LINKS_TRIED = 20
MAX_LINKS_OF_LOGIN_PAGE = 30  # a page with more is about something else, and has the form at a side
MAX_REFRESH_BYTES = 8192  # in which a meta refresh is looked for

_TARGET = re.compile(
    rb"""(?:\s(?:href|action)\s*+=|location(?:\.href)?\s*+=|location\.(?:replace|assign)\()"""
    rb"""\s*+["']?+([^"'\s>]{1,2000}+)""",
    re.IGNORECASE,
)
_LOG_IN = re.compile(rb"(?:log|sign)[-_]?(?:in|on)|anmeld|connexion", re.IGNORECASE)
_LOG_OUT = re.compile(
    rb"(?:log|sign)[-_ ]?(?:out|off)|abmeld|d(?:e|\xc3\xa9|&eacute;)connexion", re.IGNORECASE
)
_LOG_OUT_TARGET = re.compile(
    rb"(?:\A(?:[^?]*/)?|=)(?:(?:log|sign)[-_]?(?:out|off)|abmelden|deconnexion)"
    rb"(?:\.(?:php|aspx?|jsp|do|action|html))?/?(?:[?&;#]|\Z)",
    re.IGNORECASE,
)
_PASSWORD_INPUT = re.compile(rb"""<input\s[^<]*?type\s*+=\s*+["']?password""", re.IGNORECASE)
_LINK = re.compile(rb"<a\s", re.IGNORECASE)
_NO_LOGIN_FORM = re.compile(r"regist|sign.?up|join|password", re.IGNORECASE)  # in its URL
_DENIAL = re.compile(
    rb"(?:wrong|incorrect|invalid|bad) (?:password|credentials|login|user|e-?mail)"
    rb"|(?:login|authentication|password|credentials) (?:failed|(?:is |are )?(?:wrong|incorrect))",
    re.IGNORECASE,
)
_META = re.compile(rb"<meta\s[^<>]*+", re.IGNORECASE)
_IS_REFRESH = re.compile(rb"""http-equiv\s*+=\s*+["']?refresh""", re.IGNORECASE)
_CONTENT = re.compile(rb"""content\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S++))""", re.IGNORECASE)
# A members' page may have one for the time when its session will have run out.
_IS_PROMPT = re.compile(r"\s*+[0-9](?![0-9])")


def has_password_input(body: bytes) -> bool:
    return _PASSWORD_INPUT.search(body) is not None


def is_bare_login_form(url: str, body: bytes) -> bool:
    """Whether it has little but a login form, although its URL promises something else."""
    return (
        _asks_for_password(body)
        and _count(_LINK, body, MAX_LINKS_OF_LOGIN_PAGE + 1) <= MAX_LINKS_OF_LOGIN_PAGE
        and not (looks_like_login(url) or _NO_LOGIN_FORM.search(target_of(url)))
    )


def invites_to_log_in(url: str, body: bytes, form_url: str | None) -> bool:
    """By a form, a link or a script. `form_url` is the login page, if the crawl knows it."""
    if _asks_for_password(body):
        return True
    form_name = _last_name(form_url) if form_url and not looks_like_login(form_url) else b""
    if not (_LOG_IN.search(body) or (form_name and form_name in body)):
        return False
    hrefs = (found[1] for found in _TARGET.finditer(body))
    likely = (h for h in hrefs if _LOG_IN.search(h) or (form_name and form_name in h))
    for href in islice(likely, MAX_LINKS_TRIED):
        target = resolve(_text(href), url)
        if target and (looks_like_login(target) or (form_url and is_same_page(target, form_url))):
            return not offers_to_log_out(body)  # if so, it is an article or another service's
    return False


def offers_to_log_out(body: bytes) -> bool:
    return any(_LOG_OUT_TARGET.search(found[1]) for found in _TARGET.finditer(body))


def tells_of_refusal(url: str, body: bytes, form_url: str) -> bool:
    """For the page that a login form has led to."""
    if _LOG_OUT.search(body):
        return False
    return _DENIAL.search(body) is not None or invites_to_log_in(url, body, form_url)


def prompt_refresh(url: str, headers: Iterable[tuple[str, str]], body: bytes) -> str | None:
    """Where a meta refresh or a Refresh header leads within 10 seconds."""
    contents = (*(value for name, value in headers if name == "refresh"), *_meta_refreshes(body))
    targets = (refresh_target(content) for content in contents if _IS_PROMPT.match(content))
    return next((resolve(target, url) for target in targets if target), None)


def _meta_refreshes(body: bytes) -> Iterator[str]:
    for tag in _META.findall(body, 0, MAX_REFRESH_BYTES):
        if _IS_REFRESH.search(tag) and (content := _CONTENT.search(tag)):
            yield _text(b"".join(content.groups(b"")))


def _asks_for_password(body: bytes) -> bool:
    """A form to change one has several inputs, and a members' page offers to log out."""
    return _count(_PASSWORD_INPUT, body, 2) == 1 and not _LOG_OUT.search(body)


def _last_name(url: str) -> bytes:
    """Empty for a home page, to which every page links."""
    return path_of(url).rstrip("/").rpartition("/")[2].encode()


def _count(pattern: re.Pattern[bytes], body: bytes, at_most: int) -> int:
    return sum(1 for _ in islice(pattern.finditer(body), at_most))


def _text(markup: bytes) -> str:
    return html.unescape(markup.decode(errors="replace"))
