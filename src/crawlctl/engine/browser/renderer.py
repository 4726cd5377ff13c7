"""The part of a visit that --render adds: from the response to the page that a browser shows."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.engine.browser.page_network import PageNetwork, Received
from crawlctl.engine.browser.shared import SharedBrowser
from crawlctl.engine.heartbeat import Heartbeat
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.sender import Sender
from crawlctl.reading.body import Body, Reading
from crawlctl.reading.document import Document
from crawlctl.reading.media import HTML
from crawlctl.reading.reader import Reader
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import State
from crawlctl.store.records import Claim
from crawlctl.web.browser.tab import Job, Navigation
from crawlctl.web.http.client import Response


class Rendered(NamedTuple):
    body: Body
    reading: Reading
    lacks: str | None  # what it had to do without
    received: Sequence[Received]
    signs: int = 0


class ScriptRedirect(NamedTuple):
    target: str
    received: Sequence[Received]


class Renderer:
    def __init__(
        self, browser: SharedBrowser, sender: Sender, reader: Reader, heartbeat: Heartbeat
    ) -> None:
        self.page_limit = browser.page_limit
        self._browser = browser
        self._sender = sender
        self._reader = reader
        self._heartbeat = heartbeat

    async def render(
        self,
        claim: Claim,
        url: str,
        response: Response,
        document: Document,
        observer: OriginObserver,
        watch: Watch | None,
    ) -> Rendered | ScriptRedirect | None:
        """None if the page needs no browser. Raises a VisitError, Postponed or LoggedOut."""
        crawl = self._sender.crawl
        options = crawl.options
        if not await self._needs_browser(claim, response, document):
            return None
        network = PageNetwork(self._browser, self._sender, self._is_to_stop, observer, watch)
        shown = labelled(response, document.media_type, document.encoding)
        capture = await self._browser.chromium.load(Job(url, shown, options, network))
        # The last attempt keeps what there is.
        if network.site_failure and claim.tries + 1 < options.max_attempts:
            raise network.site_failure
        if isinstance(capture, Navigation):
            if watch:
                watch.check_navigation(url, capture.target)
            return ScriptRedirect(capture.target, network.received)
        shown = dataclasses.replace(labelled(response, HTML, "utf-8"), body=capture.content)
        if watch:
            if capture.url != url:  # a router may show the login page without loading it
                watch.check_navigation(url, capture.url)
            await watch.check(url, shown, may_probe=False)
        body = Body(capture.url, shown.headers, capture.content, False, options)
        reading = await self._reader.read(body, suspect=claim.crashes > 0, turn=crawl.id)
        return Rendered(body, reading, capture.lacks, network.received)

    async def _needs_browser(self, claim: Claim, response: Response, document: Document) -> bool:
        if not document.is_html or claim.kind is not UrlKind.PAGE:
            return False
        crawl = self._sender.crawl
        if crawl.options.render == "always":
            return True
        body = Body(claim.url, response.headers, response.body, False, crawl.options)
        return await self._reader.is_shell(body, document.encoding, turn=crawl.id)

    def _is_to_stop(self) -> bool:
        return self._heartbeat.is_leaving or self._sender.crawl.state is not State.RUNNING


def labelled(response: Response, media_type: str | None, encoding: str) -> Response:
    """With the type that it was read as, so that the next reader makes no guess of its own."""
    headers = [header for header in response.headers if header[0] != "content-type"]
    headers.append(("content-type", f"{media_type}; charset={encoding}"))
    return dataclasses.replace(response, status=200, headers=headers)
