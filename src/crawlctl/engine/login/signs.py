"""The signs by which an answer suggests that the crawl is no longer logged in."""

from enum import Enum, auto


class Sign(Enum):
    LOGIN_PAGE = auto()  # the one that the crawl knows, or what --logged-out-when names
    LOGIN_LIKE = auto()  # a login form in some page, or a redirect to a name like /signin
    UNAUTHORIZED = auto()
    FORBIDDEN = auto()
    INVITATION = auto()  # a link to log in, or a form among much else
    REDIRECT = auto()  # to some other page, such as the home page

    @property
    def is_weak(self) -> bool:
        """Common enough among members that only earlier pages can make it count."""
        return self in (Sign.FORBIDDEN, Sign.INVITATION, Sign.REDIRECT)

    @property
    def words(self) -> str:
        """They follow the page's URL."""
        return {
            Sign.UNAUTHORIZED: "answers 401",
            Sign.FORBIDDEN: "answers 403",
            Sign.INVITATION: "asks to log in",
            Sign.REDIRECT: "redirects elsewhere",
        }.get(self, "leads to the login page")


class LoggedOut(Exception):
    """So it seems. The account may also just lack the right to that one page."""

    def __init__(self, sign: Sign) -> None:
        self.sign = sign
