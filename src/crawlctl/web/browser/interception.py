"""Answering every request of one page in the browser's place.

This speaks the DevTools protocol, since Playwright's routes neither see the hops of a redirect
nor keep a page from reading another origin's answers.
"""

import asyncio
import base64
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from crawlctl.rules.header_text import readable
from crawlctl.rules.urls import origin_of, resolve, without_fragment
from crawlctl.web.http.client import Response

if TYPE_CHECKING:
    from playwright.async_api import CDPSession

MAX_REQUESTS = 200
MAX_REQUESTS_AT_ONCE = 6
MAX_BYTES = 50_000_000
MAX_INTERCEPTED = 5000  # with repeats and refusals; any more are left hanging
MAX_SHOWN_URL = 200

_DATA = frozenset({"XHR", "Fetch"})
_FOR_TEXT = _DATA | {"Script", "Stylesheet", "Other"}  # a web worker's script is an Other
_FOR_PICTURES = _FOR_TEXT | {"Image", "Font", "Document"}
_FRAMING = frozenset({"connection", "content-length", "transfer-encoding", "keep-alive"})
_NOT_SENT = _FRAMING | {"host", "cookie", "accept-encoding", "if-none-match", "if-modified-since"}
_NOT_SHOWN = _FRAMING | {"content-encoding", "content-disposition", "refresh"}
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")

Headers = tuple[tuple[str, str], ...]


class PageRequest(NamedTuple):
    url: str
    headers: Headers = ()
    is_static: bool = False  # no data, so it is the same for every page


class Unanswered(Exception):
    """The page must do without. The message is a sentence that says why."""


class Network(Protocol):
    """A page's only way out."""

    @property
    def is_waiting(self) -> bool:
        """Whether politeness keeps a request back, which is not the page's time."""

    async def get(self, request: PageRequest) -> Response:
        """One hop. Raises Unanswered; any other error ends the page."""

    def stop_if_due(self) -> None:
        """Called all the time. Raises to end the page."""


class Interception:
    def __init__(
        self, session: "CDPSession", network: Network, url: str, *, for_picture: bool
    ) -> None:
        self.problems: list[str] = []
        self.error: Exception | None = None
        self._session = session
        self._network = network
        self._origin = origin_of(url)
        self._kinds = _FOR_PICTURES if for_picture else _FOR_TEXT
        self._main_frame = ""
        self._document: Response | None = None
        self._answers: dict[PageRequest, asyncio.Task[Response | None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._room = asyncio.Semaphore(MAX_REQUESTS_AT_ONCE)
        self._intercepted = self._bytes = 0

    @property
    def requests(self) -> int:
        """Different ones. A repeat gets the first answer, so a page that polls comes to rest."""
        return len(self._answers)

    @property
    def is_busy(self) -> bool:
        return not all(answer.done() for answer in self._answers.values())

    async def begin(self, main_frame: str, document: Response) -> None:
        self._main_frame, self._document = main_frame, document
        self._session.on("Fetch.requestPaused", self._on_request)
        await self._session.send("Fetch.enable")

    def end(self) -> None:
        self._intercepted = MAX_INTERCEPTED
        for task in (*self._tasks, *self._answers.values()):
            task.cancel()
        self._answers.clear()

    def _on_request(self, event: dict[str, Any]) -> None:
        self._intercepted += 1
        if self._intercepted <= MAX_INTERCEPTED:
            task = asyncio.create_task(self._reply(event))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _reply(self, event: dict[str, Any]) -> None:
        response = await self._answer(event)
        which = {"requestId": event["requestId"]}
        with suppress(Exception):  # the page has dropped the request, or the browser is gone
            if response:
                await self._session.send("Fetch.fulfillRequest", which | _fulfilment(response))
            else:  # with any other reason, a navigation would leave an error page behind
                await self._session.send("Fetch.failRequest", which | {"errorReason": "Aborted"})

    async def _answer(self, event: dict[str, Any]) -> Response | None:
        kind, method = event["resourceType"], event["request"]["method"]
        headers = {name.lower(): value for name, value in event["request"]["headers"].items()}
        if kind == "Document" and event["frameId"] == self._main_frame:
            document, self._document = self._document, None
            return document
        if method == "OPTIONS" and "access-control-request-method" in headers:
            return _preflight_answer(headers)
        url = resolve(event["request"]["url"])
        if url is None or not self._is_needed(url, kind, headers):
            return None
        if method != "GET":
            return self._go_without(url, f"It is a {method[:20]}, and only GET is sent.")
        sent = tuple(sorted(item for item in headers.items() if item[0] not in _NOT_SENT))
        is_static = kind not in _DATA and kind != "Document"
        request = PageRequest(without_fragment(url), sent, is_static)
        if request not in self._answers:
            if self.requests >= MAX_REQUESTS:
                return self._go_without(url, f"A page may make {MAX_REQUESTS} requests.")
            self._answers[request] = asyncio.create_task(self._get(request))
        return await self._answers[request]

    def _is_needed(self, url: str, kind: str, headers: dict[str, str]) -> bool:
        accept = headers.get("accept", "")
        return not (
            kind not in self._kinds
            or "prefetch" in headers.get("sec-purpose", headers.get("purpose", ""))
            or accept == "text/event-stream"
            or (kind == "Other" and accept.startswith("image/"))  # the tab's icon
            or (kind == "Document" and origin_of(url) != self._origin)
        )

    async def _get(self, request: PageRequest) -> Response | None:
        try:
            async with self._room:
                if self._bytes >= MAX_BYTES:
                    raise Unanswered(f"A page may load {MAX_BYTES // 10**6} MB.")
                response = await self._network.get(request)
        except Unanswered as why:
            return self._go_without(request.url, str(why))
        except Exception as error:
            self.error = self.error or error
            return None
        self._bytes += len(response.body)
        return response

    def _go_without(self, url: str, why: str) -> Response | None:
        problem = f"It lacks {without_fragment(url).partition('?')[0][:MAX_SHOWN_URL]}: {why}"
        if problem not in self.problems:
            self.problems.append(problem)
        return None


def _fulfilment(response: Response) -> dict[str, Any]:
    return {
        "responseCode": response.status,
        "responsePhrase": "Answered",  # Chromium demands one for a status that it does not know
        "responseHeaders": [
            {"name": name, "value": readable(value)}
            for name, value in response.headers
            if name not in _NOT_SHOWN and _HEADER_NAME.fullmatch(name)
        ],
        "body": base64.b64encode(response.body).decode(),
    }


def _preflight_answer(asked: dict[str, str]) -> Response:
    """Only a GET can follow, and its own answer still decides whether the page may read it."""
    headers = [
        ("access-control-allow-origin", asked.get("origin", "*")),
        ("access-control-allow-credentials", "true"),
        ("access-control-allow-methods", asked["access-control-request-method"]),
        ("access-control-allow-headers", asked.get("access-control-request-headers", "")),
    ]
    return Response(204, "", "HTTP/1.1", headers, b"", [], 0.0, None)
