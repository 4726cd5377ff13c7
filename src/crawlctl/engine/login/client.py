"""The requests of one login: at the crawl's pace, with a cookie jar of its own."""

from collections.abc import Iterable

from crawlctl.engine.headers import Headers, Visitor, is_downgrade
from crawlctl.engine.politeness.origin import Origin
from crawlctl.engine.sender import Sender
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.statuses import failure_for
from crawlctl.rules.urls import origin_of
from crawlctl.web.http.client import Response
from crawlctl.web.http.cookies import Cookie, CookieJar, CookieKey

MAX_REQUESTS = 50
MAX_SHOWN_URL = 200

NOT_DOWN_TO_HTTP = "A login made over https is not sent down to http; use the site's https URLs."


class Refused(Exception):
    """The crawl cannot log in, and to try again would not help. The message is a sentence."""


class LoginClient:
    def __init__(self, sender: Sender, origin: Origin, cookies: Iterable[Cookie]) -> None:
        self.crawl = sender.crawl
        self.has_posted = False  # and so may have used up one of the tries that the site allows
        self._sender = sender
        self._origin = origin
        self._jar = CookieJar()
        self._cookies: dict[CookieKey, Cookie] = {}
        self._given_cookie: str | None = None
        self._requests = 0
        self._secure_hosts: set[str] = set()
        self.add_cookies(cookies)

    @property
    def cookies(self) -> list[Cookie]:
        return [cookie for cookie in self._cookies.values() if cookie.expires != 0]

    def add_cookies(self, cookies: Iterable[Cookie]) -> None:
        for cookie in cookies:
            self._jar.load([cookie])
            self._cookies[cookie.key] = cookie

    async def send(
        self, method: str, url: str, headers: Headers = (), body: bytes | None = None
    ) -> Response:
        """One hop. Raises Refused, Postponed, or a VisitError, as for a status such as 503."""
        if (requests := self._requests + 1) > MAX_REQUESTS:
            raise Refused(f"The login made over {MAX_REQUESTS} requests.")
        self._requests = requests
        self._check_scheme(url, has_secret=bool(body) or "authorization" in dict(headers))
        given = {name.lower(): value for name, value in headers}
        self._given_cookie = given.get("cookie")
        lines = [h for h in self.crawl.options.header if h.partition(":")[0].lower() not in given]

        def on_send() -> None:
            self.has_posted |= method != "GET"

        response = await self._sender.fetch(
            url,
            self._origin,
            on_send,
            max_bytes=self.crawl.options.max_page_size,
            method=method,
            headers=[header for header in headers if header[0].lower() != "cookie"],
            body=body,
            visitor=Visitor(self, lines, uses_auth=True),
        )
        status = response.status
        failure = failure_for(status, response.header("retry-after"), response.header("date"))
        if isinstance(failure, TransientFailure):
            raise failure
        return response

    # What the sender calls, as its CookieStore.

    async def load(self, url: str) -> None:
        """No other worker adds to this jar."""

    def header_for(self, url: str) -> str | None:
        return self._given_cookie or self._jar.header_for(url)

    def receive(self, url: str, headers: Iterable[tuple[str, str]]) -> None:
        values = (value for name, value in headers if name == "set-cookie")
        self._cookies |= {cookie.key: cookie for cookie in self._jar.receive(url, values)}

    def _check_scheme(self, url: str, *, has_secret: bool) -> None:
        scheme, _, site = origin_of(url).partition("://")
        if scheme == "https":
            self._secure_hosts.add(site)
        elif has_secret and (site in self._secure_hosts or is_downgrade(self.crawl, url)):
            raise Refused(f"The login would go from https down to {shown(url)}, in the clear.")


def shown(url: str) -> str:
    """A query may hold a token."""
    return url.partition("?")[0].partition(";")[0][:MAX_SHOWN_URL]
