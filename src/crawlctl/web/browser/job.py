"""What the browser is given for one page, and what it gives back."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.pictures import Style
from crawlctl.web.http.client import Response
from crawlctl.web.http.cookies import Cookie


class PageRequest(NamedTuple):
    url: str
    headers: tuple[tuple[str, str], ...] = ()
    is_static: bool = False  # no data, so it is the same for every page
    body: bytes | None = None  # makes it a POST


class Unanswered(Exception):
    """The page must do without. The message is a sentence that says why."""


class Network(Protocol):
    """A page's only way out."""

    @property
    def is_waiting(self) -> bool:
        """Whether politeness keeps a request back, which is not the page's time."""

    async def send(self, request: PageRequest) -> Response:
        """One hop. Raises Unanswered; any other error ends the page."""

    def stop_if_due(self) -> None:
        """Called all the time. Raises to end the page."""


class Jar(Protocol):
    """The crawl's cookies, as a page's scripts may read and change them."""

    def for_scripts(self, url: str) -> list[Cookie]: ...

    def take_from_scripts(self, cookies: Iterable[Cookie]) -> None: ...


@dataclass(frozen=True)
class Job:
    url: str
    document: Response
    options: CrawlOptions
    network: Network
    style: Style | None = None  # of the picture, where one is wanted in place of the HTML
    jar: Jar | None = None
    storage: Sequence[Any] = ()  # the `origins` of a Playwright storage state
    tab_key: Hashable = None  # jobs with the same one may follow each other in a tab
    may_reload: Callable[[], bool] = lambda: False


class PageCapture(NamedTuple):
    url: str  # a script may have changed it without leaving the page
    content: bytes
    lacks: str | None  # what it had to do without
    signs: int = 0
    assets: Sequence[str] = ()  # images, fonts and the like that it asked for, and did not need


class Navigation(NamedTuple):
    """A script sent the browser to another URL, which was not requested."""

    target: str


class Reload:
    """A script reloaded the page, which was not requested again."""


Ending = PageCapture | Navigation | Reload
