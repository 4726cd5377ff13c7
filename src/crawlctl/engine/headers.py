"""The headers by which a site knows a crawl, and where each credential may go."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from crawlctl.engine.context import CrawlContext
from crawlctl.rules.urls import host_of, origin_of
from crawlctl.web.http.cookies import cookie_domains

Headers = Sequence[tuple[str, str]]


class CookieStore(Protocol):
    async def load_header(self, url: str) -> str | None: ...

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None: ...


class Visitor(NamedTuple):
    """What a request shows of who makes it. Each part still goes only where it belongs."""

    cookies: CookieStore | None = None
    headers: Sequence[str] = ()  # as in --header
    uses_auth: bool = False


STRANGER = Visitor()


async def request_headers(
    crawl: CrawlContext, visitor: Visitor, url: str, extra: Headers
) -> list[tuple[str, str]]:
    headers = {"user-agent": ("User-Agent", crawl.options.user_agent)}
    if visitor.headers and crawl.scope.gets_headers(url):
        for line in visitor.headers:
            name, _, value = line.partition(": ")
            headers[name.lower()] = name, value
    cookie = visitor.cookies and await visitor.cookies.load_header(url)
    if cookie and not is_downgrade(crawl, url):
        given = headers.get("cookie")
        headers["cookie"] = "Cookie", f"{given[1]}; {cookie}" if given else cookie
    for name, value in extra:  # a page's script may not replace the crawl's own
        headers.setdefault(name.lower(), (name, value))
    return list(headers.values())


def is_downgrade(crawl: CrawlContext, url: str) -> bool:
    """Whether it is plain http to a site that has the crawl's credentials over https.

    Many a session cookie lacks `Secure`, so a browser would send it there.
    """
    if url.startswith("https:") or not crawl.scope.credentials.is_present:
        return False
    site, login = _cookie_site(url), crawl.options.login
    if login and _cookie_site(login) == site:
        return login.startswith("https:")
    named = crawl.scope.named_origins
    return origin_of(url) not in named and any(
        origin.startswith("https:") and _cookie_site(origin) == site for origin in named
    )


def _cookie_site(url: str) -> str:
    return cookie_domains(host_of(url))[-1]
