"""The part of a visit that --render adds: from the response to the page that a browser shows."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.engine.browser.page_network import PageNetwork, Received
from crawlctl.engine.browser.shared import SharedBrowser
from crawlctl.engine.headers import Visitor, request_headers
from crawlctl.engine.heartbeat import Heartbeat
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.sender import Sender
from crawlctl.reading.body import Body, Reading
from crawlctl.reading.docsify import docsify_of
from crawlctl.reading.document import Document
from crawlctl.reading.links import Link, LinkKind
from crawlctl.reading.media import HTML
from crawlctl.reading.reader import Reader
from crawlctl.rules.access.given_state import given_state
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Sign
from crawlctl.rules.states import State
from crawlctl.rules.urls import route_of, without_fragment
from crawlctl.store.records import Claim
from crawlctl.web.browser.interception import is_refusal
from crawlctl.web.browser.job import Job, Navigation, PageCapture, Reload
from crawlctl.web.browser.lacks import about_request
from crawlctl.web.http.client import Response

MAX_RELOADS = 2


class Rendered(NamedTuple):
    body: Body
    reading: Reading
    lacks: str | None  # what it had to do without
    received: Sequence[Received]
    signs: int = 0


class ScriptRedirect(NamedTuple):
    target: str
    received: Sequence[Received]


class Reloaded(Exception):
    """The page has new cookies, and a script wants it requested again with them."""


class Unrendered(NamedTuple):
    """A visit's page as the server sent it."""

    claim: Claim
    url: str
    response: Response
    document: Document
    reloads: int  # so far, in this visit


class Renderer:
    def __init__(
        self, browser: SharedBrowser, sender: Sender, reader: Reader, heartbeat: Heartbeat
    ) -> None:
        self.page_limit = browser.page_limit
        self.files = browser.files
        self._browser = browser
        self._sender = sender
        self._reader = reader
        self._heartbeat = heartbeat

    async def render(
        self, page: Unrendered, observer: OriginObserver, watch: Watch | None
    ) -> Rendered | ScriptRedirect | None:
        """None if it needs no browser. Raises a VisitError, Postponed, LoggedOut or Reloaded."""
        if not await self._needs_browser(page):
            return None
        crawl = self._sender.crawl
        network = PageNetwork(self._browser, self._sender, self._is_to_stop, observer, watch)
        job = dataclasses.replace(
            job_for(self._sender, network, page.url, page.response, page.document),
            tab_key=(crawl.id, crawl.revision),  # a login or a command outdates what a tab has kept
            may_reload=lambda: page.reloads < MAX_RELOADS and self._has_new_cookies(page),
        )
        ending = await self._browser.chromium.load(job)
        # The last attempt keeps what there is.
        if network.site_failure and page.claim.tries + 1 < job.options.max_attempts:
            raise network.site_failure
        if isinstance(ending, Reload):
            raise Reloaded
        if isinstance(ending, PageCapture) and (plain := _plainer_route(page.claim, ending)):
            ending = Navigation(plain)
        if isinstance(ending, Navigation):
            if watch:
                watch.check_navigation(page.url, ending.target)
            return ScriptRedirect(ending.target, network.received)
        return await self._read(page, ending, network.received, watch)

    async def _read(
        self, page: Unrendered, capture: PageCapture, received: list[Received], watch: Watch | None
    ) -> Rendered:
        crawl = self._sender.crawl
        shown = dataclasses.replace(_labelled(page.response, HTML, "utf-8"), body=capture.content)
        if watch:
            if capture.url != page.url:  # a router may show the login page without loading it
                watch.check_navigation(page.url, capture.url)
            await watch.check(page.url, shown, may_probe=False)
        body = Body(capture.url, shown.headers, capture.content, False, crawl.options)
        reading = await self._reader.read(body, suspect=page.claim.crashes > 0, turn=crawl.id)
        document, lacks, signs = reading.document, capture.lacks, capture.signs
        if crawl.options.takes_assets:  # no markup shows what a script loads by itself
            document.links.extend(Link(url, "", "", LinkKind.ASSET) for url in capture.assets)
        cause = lacks or _refusal_in(received)
        if cause and not signs and await self._reader.is_shell(body, "utf-8", turn=crawl.id):
            lacks, signs = cause, Sign.UNFINISHED
        return Rendered(body, reading, lacks, received, signs)

    async def _needs_browser(self, page: Unrendered) -> bool:
        if not page.document.is_html or page.claim.kind is not UrlKind.PAGE:
            return False
        crawl, response = self._sender.crawl, page.response
        options = crawl.options
        if options.render == "always" or route_of(page.url):
            return True
        # Whether a page has more to scroll or click for shows only in the browser.
        test = (
            self._reader.runs_script if options.scroll or options.click else self._reader.is_shell
        )
        body = Body(page.url, response.headers, response.body, False, options)
        return await test(body, page.document.encoding, turn=crawl.id)

    def _has_new_cookies(self, page: Unrendered) -> bool:
        """Since the page was requested, be they its own scripts' or another page's."""
        crawl = self._sender.crawl
        visitor = Visitor(self._sender.cookies, crawl.options.header + self._sender.login_headers)
        now = request_headers(crawl, visitor, without_fragment(page.url), ())
        return _cookie_in(now) != _cookie_in(page.response.request_headers)

    def _is_to_stop(self) -> bool:
        return self._heartbeat.is_leaving or self._sender.crawl.state is not State.RUNNING


def job_for(
    sender: Sender, network: PageNetwork, url: str, response: Response, document: Document
) -> Job:
    options = sender.crawl.options
    shown = _labelled(response, document.media_type, document.encoding)
    storage = given_state(options.cookies).storage
    return Job(url, shown, options, network, jar=sender.cookies, storage=storage)


def _refusal_in(received: Sequence[Received]) -> str | None:
    """Pages that are whole get these too, as when they ask who is logged in."""
    for url, _, response in received:
        if is_refusal(response):
            return about_request(url, f"The server answered {response.status}.")
    return None


def _plainer_route(claim: Claim, capture: PageCapture) -> str | None:
    """Of a seed that names a heading in docsify. Links to one are rewritten as they are read."""
    url = capture.url
    if claim.depth or claim.hops or not route_of(url):
        return None
    app = docsify_of(capture.content.decode(), url, url)
    return plain if app and (plain := app.page_of(url)) != url else None


def _labelled(response: Response, media_type: str | None, encoding: str) -> Response:
    """With the type that it was read as, so that the next reader makes no guess of its own."""
    headers = [header for header in response.headers if header[0] != "content-type"]
    headers.append(("content-type", f"{media_type}; charset={encoding}"))
    return dataclasses.replace(response, status=200, headers=headers)


def _cookie_in(headers: Sequence[tuple[str, str]]) -> set[str]:
    return {
        pair for name, value in headers if name.lower() == "cookie" for pair in value.split("; ")
    }
