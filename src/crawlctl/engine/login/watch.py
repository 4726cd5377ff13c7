"""Looking for a sign in the answers that one attempt at a page gets."""

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.login.signs import LoggedOut, Sign
from crawlctl.engine.login.weak_signs import WeakSigns
from crawlctl.reading import login_pages
from crawlctl.reading.body import Body
from crawlctl.reading.media import is_html, media_type_of
from crawlctl.reading.reader import Reader
from crawlctl.rules.access.credentials import (
    is_logout_target,
    is_same_page,
    logout_selectors,
    looks_like_login,
)
from crawlctl.rules.errors import PermanentFailure
from crawlctl.rules.fragments import route_in_path
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.statuses import PERMANENT_REDIRECTS, REDIRECT_STATUSES
from crawlctl.rules.urls import path_of, resolve, without_fragment
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.web.http.client import Response


class Watch:
    def __init__(
        self,
        crawl: CrawlContext,
        made: MadeLogin,
        reader: Reader,
        weak_signs: WeakSigns | None = None,
        expected: Sign | None = None,
    ) -> None:
        """`expected` is a sign that this page shows even to a crawl that is logged in."""
        self.good_urls: list[str] = []  # that answered with no sign, and may be asked again
        self._crawl = crawl
        self._credentials = crawl.scope.credentials
        self._made = made
        self._reader = reader
        self._weak_signs = weak_signs or WeakSigns()
        self._expected = expected

    async def check(self, url: str, response: Response, *, may_probe: bool) -> None:
        """Raises LoggedOut, or a PermanentFailure if the login page is all that the URL has."""
        sign = await self.sign_of(url, response)
        if not may_probe:  # only a page itself is sure to be the kind of answer that the first was
            self._heed(None if sign in (Sign.INVITATION, Sign.REDIRECT) else sign)
            return
        self._heed(sign)
        if not sign and response.status == 200:
            self.good_urls.append(without_fragment(url))  # all routes get the same answer
            if self._applies_to(url) and _is_html(response):
                self._weak_signs.note_good(url, lambda: self._invites(url, response))
        self._weak_signs.count_page()

    async def check_data(self, url: str, response: Response) -> None:
        """For what a page's script asked for, where a weak sign is too common to mean anything."""
        sign = await self.sign_of(url, response)
        self._heed(None if sign and sign.is_weak else sign)
        if not sign and response.status == 200:
            self.good_urls.append(url)

    def check_navigation(self, url: str, target: str) -> None:
        if self._applies_to(url):
            self._heed(self._sign_of_target(url, target))

    def landing_after(self, url: str) -> str | None:
        """Where the login led, if this is its form."""
        return self._made.get("landing") if self._is_login_page(url) else None

    async def sign_of(self, url: str, response: Response) -> Sign | None:
        if not self._applies_to(url):
            return None
        options, status = self._crawl.options, response.status
        if status in REDIRECT_STATUSES:
            target = resolve(response.location or "", url)
            return self._sign_of_redirect(url, target, status) if target else None
        markup = response.body if _is_html(response) else b""
        target = login_pages.prompt_refresh(url, response.headers, markup)
        if target and (sign := self._sign_of_target(url, target)):
            return sign
        if options.logged_out_when:
            if await self.has_match(logout_selectors(options), url, response):
                return Sign.LOGIN_PAGE
            return Sign.UNAUTHORIZED if status == 401 and options.auth else None
        if await self.has_form(url, response):
            return Sign.LOGIN_LIKE
        if status == 403 and (self._credentials.expects_login or self._credentials.has_session):
            return Sign.FORBIDDEN
        if status == 401:
            return Sign.UNAUTHORIZED
        is_invited = self._weak_signs.heeds_invitations and self._invites(url, response)
        return Sign.INVITATION if is_invited else None

    async def has_form(self, url: str, response: Response) -> bool:
        """The one that the crawl has logged in with, or else a page that is little but a form."""
        if not (self._credentials.has_session and login_pages.has_password_input(response.body)):
            return False
        if selector := self._made.get("form_selector"):
            return await self.has_match([selector], url, response)
        return _is_html(response) and login_pages.is_bare_login_form(
            self._as_named(url), response.body
        )

    async def has_match(self, selectors: list[str], url: str, response: Response) -> bool:
        if not (selectors and _is_html(response)):
            return False
        body = Body(url, response.headers, response.body, False, self._crawl.options)
        return await self._reader.has_match(body, selectors, turn=self._crawl.id)

    def _invites(self, url: str, response: Response) -> bool:
        form_url = self._made.get("form_url")
        known = form_url if form_url and self._is_login_page(form_url) else None
        return _is_html(response) and login_pages.invites_to_log_in(url, response.body, known)

    def _applies_to(self, url: str) -> bool:
        return self._crawl.scope.is_own(url) and not self._is_login_page(url)

    def _is_login_page(self, url: str) -> bool:
        """A home page that has the form for strangers, and to which the form leads, is none."""
        form_url, landing = self._made.get("form_url"), self._made.get("landing")
        if not form_url or (landing and is_same_page(landing, form_url)):
            return False
        return is_same_page(url, form_url)

    def _sign_of_redirect(self, url: str, target: str, status: int) -> Sign | None:
        sign = self._sign_of_target(url, target)
        if status in PERMANENT_REDIRECTS:  # likelier a moved page, with a name such as /docs/sso
            return Sign.REDIRECT if sign is Sign.LOGIN_LIKE else sign
        if sign or self._crawl.options.logged_out_when or not self._credentials.has_session:
            return sign
        return Sign.REDIRECT if self._weak_signs.heeds_redirects and _leaves(url, target) else None

    def _sign_of_target(self, url: str, target: str) -> Sign | None:
        """For any way in which a page sends its visitor on."""
        options = self._crawl.options
        if is_logout_target(target, options):
            return Sign.LOGIN_PAGE
        if options.logged_out_when and not logout_selectors(options):
            return None
        if self._is_login_page(target):
            return Sign.LOGIN_PAGE
        if (form_url := self._made.get("form_url")) and is_same_page(target, form_url):
            return Sign.LOGIN_LIKE
        was_login, is_login = (looks_like_login(self._as_named(each)) for each in (url, target))
        return Sign.LOGIN_LIKE if is_login and not was_login else None

    def _as_named(self, url: str) -> str:
        """Where routes are pages, `#/login` says as much as `/login`."""
        return route_in_path(url) if self._crawl.options.hash_routes else url

    def _heed(self, sign: Sign | None) -> None:
        # One page may show several signs, such as a form and a 401 for its data.
        is_expected = self._expected and (sign is self._expected or not self._expected.is_weak)
        if sign and not is_expected:
            raise LoggedOut(sign)
        if sign is Sign.LOGIN_PAGE:
            detail = "It leads to the login page, although other pages show that the login holds."
            raise PermanentFailure(Reason.LOGIN_REQUIRED, detail)


def _leaves(url: str, target: str) -> bool:
    """False if it only adds to the path, as from `/docs` to `/docs/intro`, or keeps it."""
    path, new_path = path_of(url).rstrip("/"), path_of(target).rstrip("/")
    return not f"{new_path}/".startswith(f"{path}/")


def _is_html(response: Response) -> bool:
    return is_html(media_type_of(response.headers, response.body), response.body)
