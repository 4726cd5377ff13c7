"""The signs by which an answer suggests that the crawl is no longer logged in."""

import re
from enum import Enum, auto

from crawlctl.engine.context import CrawlContext
from crawlctl.reading.body import Body
from crawlctl.reading.media import is_html, media_type_of
from crawlctl.reading.reader import Reader
from crawlctl.rules.credentials import (
    is_logout_target,
    is_same_page,
    logout_selectors,
    looks_like_login,
)
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.statuses import REDIRECT_STATUSES
from crawlctl.rules.urls import resolve
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.web.http.client import Response

_PASSWORD_INPUT = re.compile(rb"type\s*=\s*[\"']?password", re.IGNORECASE)


class Sign(Enum):
    LOGIN_PAGE = auto()  # the one that the crawl knows, or what --logged-out-when names
    LOGIN_LIKE = auto()  # the login form in some page, or a redirect to a name like /signin
    UNAUTHORIZED = auto()
    FORBIDDEN = auto()


class LoggedOut(Exception):
    """So it seems. The account may also just lack the right to that one page."""

    def __init__(self, sign: Sign) -> None:
        self.sign = sign


class Watch:
    """Looks at the answers that one attempt at a page gets."""

    def __init__(
        self, crawl: CrawlContext, made: MadeLogin, reader: Reader, expected: Sign | None = None
    ) -> None:
        """`expected` is a sign that this page shows even to a crawl that is logged in."""
        self.good_urls: list[str] = []  # that answered with no sign, and may be asked again
        self._crawl = crawl
        self._made = made
        self._reader = reader
        self._expected = expected

    async def check(self, url: str, response: Response, *, may_probe: bool) -> None:
        """Raises LoggedOut, or a PermanentFailure if the login page is all that the URL has."""
        sign = await self.sign_of(url, response)
        if may_probe and not sign and response.status == 200:
            self.good_urls.append(url)
        self._heed(sign)

    async def check_data(self, url: str, response: Response) -> None:
        """For what a page's script asked for. A 403 there is too common to mean anything."""
        if response.status != 403:
            await self.check(url, response, may_probe=True)

    def check_redirect(self, url: str, target: str) -> None:
        if self._applies_to(url):
            self._heed(self._sign_of_redirect(url, target))

    async def sign_of(self, url: str, response: Response) -> Sign | None:
        if not self._applies_to(url):
            return None
        options, status = self._crawl.options, response.status
        if status in REDIRECT_STATUSES:
            target = resolve(response.location or "", url)
            return self._sign_of_redirect(url, target) if target else None
        if options.logged_out_when:
            if await self.has_match(logout_selectors(options), url, response):
                return Sign.LOGIN_PAGE
            return Sign.UNAUTHORIZED if status == 401 and options.auth else None
        if await self.has_form(url, response):
            return Sign.LOGIN_LIKE
        if status == 403 and self._crawl.scope.credentials.expects_login:
            return Sign.FORBIDDEN
        return Sign.UNAUTHORIZED if status == 401 else None

    async def has_form(self, url: str, response: Response) -> bool:
        selector = self._made.get("form_selector")
        if not (selector and _PASSWORD_INPUT.search(response.body)):
            return False
        return await self.has_match([selector], url, response)

    async def has_match(self, selectors: list[str], url: str, response: Response) -> bool:
        headers, content = response.headers, response.body
        if not (selectors and is_html(media_type_of(headers, content), content)):
            return False
        body = Body(url, headers, content, False, self._crawl.options)
        return await self._reader.has_match(body, selectors, turn=self._crawl.id)

    def _applies_to(self, url: str) -> bool:
        return self._crawl.scope.is_own(url) and not self._is_login_page(url)

    def _is_login_page(self, url: str) -> bool:
        """A home page that has the form for strangers, and to which the form leads, is none."""
        form_url, landing = self._made.get("form_url"), self._made.get("landing")
        if not form_url or (landing and is_same_page(landing, form_url)):
            return False
        return is_same_page(url, form_url)

    def _sign_of_redirect(self, url: str, target: str) -> Sign | None:
        options = self._crawl.options
        if is_logout_target(target, options):
            return Sign.LOGIN_PAGE
        if options.logged_out_when and not logout_selectors(options):
            return None
        if self._is_login_page(target):
            return Sign.LOGIN_PAGE
        if (form_url := self._made.get("form_url")) and is_same_page(target, form_url):
            return Sign.LOGIN_LIKE
        return Sign.LOGIN_LIKE if looks_like_login(target) and not looks_like_login(url) else None

    def _heed(self, sign: Sign | None) -> None:
        if sign and sign is not self._expected:
            raise LoggedOut(sign)
        if sign is Sign.LOGIN_PAGE:
            detail = "It leads to the login page, although other pages show that the login holds."
            raise PermanentFailure(Reason.LOGIN_REQUIRED, detail)
