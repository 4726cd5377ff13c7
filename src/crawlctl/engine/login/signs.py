"""The signs by which an answer suggests that the crawl is no longer logged in."""

import re
from enum import Enum, auto

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.login.invitations import Invitations, invites_to_log_in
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
    INVITATION = auto()  # a link to log in

    @property
    def is_weak(self) -> bool:
        """Common enough among members that only earlier pages can make it count."""
        return self in (Sign.FORBIDDEN, Sign.INVITATION)


class LoggedOut(Exception):
    """So it seems. The account may also just lack the right to that one page."""

    def __init__(self, sign: Sign) -> None:
        self.sign = sign


class Watch:
    """Looks at the answers that one attempt at a page gets."""

    def __init__(
        self,
        crawl: CrawlContext,
        made: MadeLogin,
        reader: Reader,
        invitations: Invitations | None = None,
        expected: Sign | None = None,
    ) -> None:
        """`expected` is a sign that this page shows even to a crawl that is logged in."""
        self.good_urls: list[str] = []  # that answered with no sign, and may be asked again
        self._crawl = crawl
        self._made = made
        self._reader = reader
        self._invitations = invitations or Invitations()
        self._expected = expected

    async def check(self, url: str, response: Response, *, may_probe: bool) -> None:
        """Raises LoggedOut, or a PermanentFailure if the login page is all that the URL has."""
        sign = await self.sign_of(url, response)
        # Only a page itself is sure to be the kind of answer that the first was.
        self._heed(None if sign is Sign.INVITATION and not may_probe else sign)
        if may_probe and not sign and response.status == 200:
            self.good_urls.append(url)
            if self._applies_to(url) and _is_html(response):
                self._invitations.note_page(url, lambda: self._invites(url, response))

    async def check_data(self, url: str, response: Response) -> None:
        """For what a page's script asked for, where a weak sign is too common to mean anything."""
        sign = await self.sign_of(url, response)
        self._heed(None if sign and sign.is_weak else sign)
        if not sign and response.status == 200:
            self.good_urls.append(url)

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
        if status == 401:
            return Sign.UNAUTHORIZED
        is_invited = self._invitations.are_telling and self._invites(url, response)
        return Sign.INVITATION if is_invited else None

    async def has_form(self, url: str, response: Response) -> bool:
        selector = self._made.get("form_selector")
        if not (selector and _PASSWORD_INPUT.search(response.body)):
            return False
        return await self.has_match([selector], url, response)

    async def has_match(self, selectors: list[str], url: str, response: Response) -> bool:
        if not (selectors and _is_html(response)):
            return False
        body = Body(url, response.headers, response.body, False, self._crawl.options)
        return await self._reader.has_match(body, selectors, turn=self._crawl.id)

    def _invites(self, url: str, response: Response) -> bool:
        form_url = self._made.get("form_url")
        known = form_url if form_url and self._is_login_page(form_url) else None
        return _is_html(response) and invites_to_log_in(url, response.body, known)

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


def _is_html(response: Response) -> bool:
    return is_html(media_type_of(response.headers, response.body), response.body)
