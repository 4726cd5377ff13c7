"""The part of a visit that --render adds: from the response to the page that a browser shows."""

import asyncio
import dataclasses
from typing import NamedTuple

from crawlctl.activities.journal import Journal
from crawlctl.activities.origins import Origin
from crawlctl.activities.page_network import PageNetwork
from crawlctl.activities.sending import Sender
from crawlctl.activities.services import Services
from crawlctl.reading.body import Body, Reading
from crawlctl.reading.document import Document
from crawlctl.reading.media import HTML
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import State
from crawlctl.store.records import Claim
from crawlctl.web.browser.tab import Job, Navigation
from crawlctl.web.http.client import Response


class Rendered(NamedTuple):
    reading: Reading
    lacks: str | None  # what it had to do without


class Renderer:
    def __init__(
        self, claim: Claim, origin: Origin, journal: Journal, sender: Sender, services: Services
    ) -> None:
        assert services.browsing, "a crawl with --render runs on browser workers"
        self.place = services.browsing.places
        self._browser = services.browsing.browser
        self._claim = claim
        self._journal = journal
        self._services = services
        self._options = journal.crawl.options
        self._network = PageNetwork(services, journal, sender, self._is_to_stop, origin)

    async def render(
        self, url: str, response: Response, document: Document
    ) -> Rendered | Navigation | None:
        """None if it needs no browser. Raises what a visit raises."""
        if not await self._needs_browser(response, document):
            return None
        options, network = self._options, self._network
        shown = labelled(response, document.media_type, document.encoding)
        capture = await self._browser.load(Job(url, shown, options, network))
        # The last attempt keeps what there is.
        if network.trouble and self._claim.tries + 1 < options.max_attempts:
            raise network.trouble
        if isinstance(capture, Navigation):
            return capture
        headers = labelled(response, HTML, "utf-8").headers
        body = Body(capture.url, headers, capture.content, False, options)
        reading = await self._services.reader.read(body, suspect=self._claim.crashes > 0)
        return Rendered(reading, capture.lacks)

    async def _needs_browser(self, response: Response, document: Document) -> bool:
        if not document.is_html or self._claim.kind is not UrlKind.PAGE:
            return False
        if self._options.render == "always":
            return True
        from crawlctl.reading.shells import looks_like_shell

        return await asyncio.to_thread(looks_like_shell, response.body, document.encoding)

    def _is_to_stop(self) -> bool:
        return self._services.presence.leaving or self._journal.crawl.row.state is not State.RUNNING


def labelled(response: Response, media_type: str | None, encoding: str) -> Response:
    """With the type that it was read as, so that the next reader makes no guess of its own."""
    headers = [header for header in response.headers if header[0] != "content-type"]
    headers.append(("content-type", f"{media_type}; charset={encoding}"))
    return dataclasses.replace(response, status=200, headers=headers)
