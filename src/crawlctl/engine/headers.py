"""The headers by which a site knows a crawl, and where each credential may go."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from crawlctl.engine.context import CrawlContext
from crawlctl.rules.access.credentials import is_same_page
from crawlctl.rules.urls import host_of, origin_of
from crawlctl.web.http.cookies import cookie_domains

Headers = Sequence[tuple[str, str]]


class CookieStore(Protocol):
    async def load(self, url: str) -> None: ...

    def header_for(self, url: str) -> str | None: ...

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None: ...


class Visitor(NamedTuple):
    """What a request shows of who makes it. Each part still goes only where it belongs."""

    cookies: CookieStore | None = None
    headers: Sequence[str] = ()  # as in --header
    uses_auth: bool = False


STRANGER = Visitor()


def request_headers(
    crawl: CrawlContext, visitor: Visitor, url: str, extra: Headers
) -> list[tuple[str, str]]:
    """The visitor's cookies for the URL must have been loaded."""
    headers = {"user-agent": ("User-Agent", crawl.options.user_agent)}
    headers |= _given_headers(crawl, visitor, url)
    if cookie := cookie_header(crawl, visitor, url):
        headers["cookie"] = "Cookie", cookie
    for name, value in extra:  # a page's script may not replace the crawl's own
        headers.setdefault(name.lower(), (name, value))
    return list(headers.values())


def cookie_header(crawl: CrawlContext, visitor: Visitor, url: str) -> str | None:
    """None unless the jar adds something to what --header gives."""
    stored = visitor.cookies and visitor.cookies.header_for(url)
    if not stored or is_downgrade(crawl, url):
        return None
    given = _given_headers(crawl, visitor, url).get("cookie")
    return f"{given[1]}; {stored}" if given else stored


def is_downgrade(crawl: CrawlContext, url: str) -> bool:
    """Whether it is plain http to a site that has the crawl's credentials over https.

    Many a session cookie lacks `Secure`, so a browser would send it there.
    """
    if url.startswith("https:") or not crawl.scope.credentials.is_present:
        return False
    login, named = crawl.options.login or "", crawl.scope.named_origins
    if login and is_same_page(url, login):  # the user typed it with http
        return False
    if origin_of(url) in named:
        return login.startswith("https:") and host_of(login) == host_of(url)
    secure = (place for place in (login, *named) if place.startswith("https:"))
    return _cookie_site(url) in map(_cookie_site, secure)


def _given_headers(crawl: CrawlContext, visitor: Visitor, url: str) -> dict[str, tuple[str, str]]:
    if not (visitor.headers and crawl.scope.gets_headers(url)):
        return {}
    parts = (line.partition(": ") for line in visitor.headers)
    return {name.lower(): (name, value) for name, _, value in parts}


def _cookie_site(url: str) -> str:
    return cookie_domains(host_of(url))[-1]
