"""What a crawl has to log in with, and how a login page's URL is known."""

import ast
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

from crawlctl.rules.errors import UsageError
from crawlctl.rules.fragments import route_in_path, route_target
from crawlctl.rules.globs import matches
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.requests import LOGIN_FUNCTION, Spider
from crawlctl.rules.urls import origin_of, route_of, target_of, userinfo_of, without_fragment

MAX_AUTH_ORIGINS = 1000

# Any other --header is taken for a credential.
_HARMLESS_HEADER = re.compile(
    r"(accept|content|sec)\b|(cache-control|dnt|from|origin|pragma|priority|referer|user-agent"
    r"|upgrade-insecure-requests|x-requested-with):",
    re.IGNORECASE,
)
_LOGIN_WORD = re.compile(
    r"(?<![a-z])(user|account)?(log|sign)[-_]?(in|on)(page|form)?(?![a-z])"
    r"|(?<![^/])(sso|saml2?|oauth2?|authorize|authenticate|anmelden|anmeldung|connexion)(?![^/.;])"
    r"|/auth/?\Z|/sessions?/new\b",
    re.IGNORECASE,
)
_TITLE = re.compile(r"/[^/-]++(?:-[^/-]++){2,}+")  # an article's, such as /why-login-fails
# The parameters in which a login page is told where to lead afterwards.
_WAY_BACK = re.compile(
    r"next|return|redir|continue|dest|goto|back|from|target|url|uri|ref|service", re.IGNORECASE
)

Password = tuple[bytes, bytes]  # with its user name first


class Credentials:
    def __init__(self, options: CrawlOptions, spider: Spider | None = None) -> None:
        self._options = options
        self.spider_logs_in = bool(spider and defines_login(spider))
        self.can_log_in = bool(options.login) or self.spider_logs_in
        # A header may be for something else, so a crawl with no more than that is given the
        # benefit of every doubt about its login.
        self.expects_login = self.can_log_in or bool(
            options.cookies or options.auth or options.logged_out_when
        )
        self.has_session = self.can_log_in or bool(
            options.cookies or any(map(is_cookie_header, options.header))
        )
        self.is_present = (
            self.expects_login
            or bool(options.client_cert)
            or not all(map(_HARMLESS_HEADER.match, options.header))
        )

    @property
    def flag(self) -> str:
        """The one that gives new credentials."""
        options = self._options
        if self.can_log_in:
            return "--login-field NAME=VALUE"
        if options.cookies:
            return "--cookies FILE"
        return "--auth USER:PASSWORD" if options.auth else "--header 'NAME: VALUE'"

    def is_login_page(self, url: str) -> bool:
        """Not where --login names an ordinary page, which has the form only for strangers."""
        login = self._options.login
        return bool(login and is_same_page(url, login) and looks_like_login(route_in_path(url)))

    def password_for(self, url: str, *, is_trusted: bool) -> Password | None:
        """One for an origin goes up from http to https, never down. `is_trusted` gets any other."""
        known, origin = self._passwords, origin_of(url)
        own = known.get(origin) or known.get(origin.replace("https:", "http:", 1))
        return own or (known.get("") if is_trusted else None)

    @cached_property
    def _passwords(self) -> dict[str, Password]:
        passwords = {}
        for entry in self._options.auth:
            if origin := _origin_of_auth(entry):
                user, _, word = userinfo_of(entry).partition(":")
                passwords[origin] = unquote_to_bytes(user), unquote_to_bytes(word)
            else:
                user, _, word = entry.partition(":")
                passwords[""] = user.encode(), word.encode()
        return passwords


def is_cookie_header(line: str) -> bool:
    return line[:7].lower() == "cookie:"


def split_auth(url: str) -> tuple[str, str | None]:
    """A resolved URL without its user name and password, and those as a value of --auth."""
    if not (userinfo := userinfo_of(url)):
        return url, None
    return url.replace(f"{userinfo}@", "", 1), origin_of(url)


def merged_auth(*lists: Iterable[str]) -> tuple[str, ...]:
    """The last entry for each origin. One for all the seeds' origins replaces all before it."""
    merged: dict[str, str] = {}
    for entries in lists:
        by_origin = {_origin_of_auth(entry): entry for entry in entries}
        merged = by_origin if "" in by_origin else merged | by_origin
    if len(merged) > MAX_AUTH_ORIGINS:
        raise UsageError(f"Over {MAX_AUTH_ORIGINS:,} origins have a password; split the crawl.")
    return tuple(merged.values())


def login_fields(options: CrawlOptions) -> dict[str, str]:
    return dict(field.split("=", 1) for field in options.login_field)


def logout_selectors(options: CrawlOptions) -> list[str]:
    return [sign.removeprefix("css:") for sign in options.logged_out_when if sign[:4] == "css:"]


def is_logout_target(url: str, options: CrawlOptions) -> bool:
    """A glob of --logged-out-when may be for the path, with or without the query or the host."""
    urls = url, url.partition("?")[0]
    spellings = [
        text for each in urls for text in (each, unquote(target_of(each)), target_of(each))
    ]
    if options.hash_routes and (route := route_of(url)):
        routed = target_of(url) + route, route_target(url)
        spellings += [text for each in routed for text in (each, each.partition("?")[0])]
    return any(matches(glob, text) for glob in options.logged_out_when for text in spellings)


def looks_like_login(url: str) -> bool:
    path, _, query = target_of(url).partition("?")
    values = (value for name, value in parse_qsl(query) if not _WAY_BACK.search(name))
    first_label = url.split("/", 3)[2].partition(".")[0]
    path = _TITLE.sub("/", unquote(path))
    return any(map(_LOGIN_WORD.search, (first_label, path, *values)))


def is_same_page(url: str, login: str) -> bool:
    """Whatever either says of where to go after the login."""
    return _without_way_back(url) == _without_way_back(login)


@lru_cache(maxsize=32)
def defines_login(spider: Spider) -> bool:
    """From its source, since only a child process may run it. `login(page)` is a callback."""
    try:
        statements = ast.parse(spider.source).body
    except (SyntaxError, ValueError, RecursionError):  # the child will say so
        return False
    for node in statements:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name == LOGIN_FUNCTION:
                return [argument.arg for argument in node.args.args] != ["page"]
            case ast.ImportFrom() if LOGIN_FUNCTION in (a.asname or a.name for a in node.names):
                return True
    return False


def _origin_of_auth(entry: str) -> str:
    is_url = entry.startswith(("http://", "https://"))
    return origin_of(without_fragment(f"{entry}/")) if is_url else ""


def _without_way_back(url: str) -> tuple[str, set[tuple[str, str]]]:
    page, _, query = without_fragment(url).partition("?")
    params = {(name, value) for name, value in parse_qsl(query) if not _WAY_BACK.search(name)}
    return page.partition(";")[0].rstrip("/"), params
