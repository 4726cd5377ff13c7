"""The child's side of a spider's `login(client)`, whose requests the worker sends.

The function runs on a thread. Each call from the worker lets it go on until it has its next
request, or has ended.
"""

import http.cookiejar
import inspect
import threading
from collections.abc import Callable, Iterable, Mapping
from queue import SimpleQueue
from typing import Any, NamedTuple

import httpx

from crawlctl.reading.spiders import failures
from crawlctl.reading.spiders.loading import callback_named, load
from crawlctl.reading.spiders.messages import Failure
from crawlctl.rules.requests import LOGIN_FUNCTION, Spider

# http.cookiejar files the cookies of a host without a dot under this suffix.
_LOCAL = ".local"

Headers = list[tuple[str, str]]


class ClientCookie(NamedTuple):
    name: str
    value: str
    domain: str  # with a dot in front if subdomains get it too; empty if none was given
    path: str


class Setup(NamedTuple):
    base_url: str
    user_agent: str
    cookies: list[ClientCookie]
    fields: Mapping[str, str]


class Asked(NamedTuple):
    method: str
    url: str
    headers: Headers
    body: bytes


class Answered(NamedTuple):
    status: int
    headers: Headers
    body: bytes


class Ended(NamedTuple):
    """With what the function itself put on the client."""

    cookies: list[ClientCookie]
    headers: Headers


Step = Asked | Ended | Failure

_steps: SimpleQueue[Step] = SimpleQueue()
_answers: SimpleQueue[Answered] = SimpleQueue()


def begin(spider: Spider, setup: Setup) -> Step:
    try:
        function = callback_named(load(spider), LOGIN_FUNCTION)
    except BaseException as error:
        return failures.raised(error, spider.name)
    threading.Thread(target=_run, args=(function, spider.name, setup), daemon=True).start()
    return _steps.get()


def go_on(answer: Answered) -> Step:
    _answers.put(answer)
    return _steps.get()


def _run(function: Callable[..., Any], file_name: str, setup: Setup) -> None:
    try:
        client = _Client(setup)
        takes_fields = len(inspect.signature(function).parameters) > 1
        function(client, *([dict(setup.fields)] if takes_fields else []))
        _steps.put(client.ended())
    except BaseException as error:  # sys.exit too
        _steps.put(failures.raised(error, file_name))


class _ThroughWorker(httpx.BaseTransport):
    def __init__(self) -> None:
        self._one_at_a_time = threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        asked = Asked(
            request.method, str(request.url), request.headers.multi_items(), request.read()
        )
        with self._one_at_a_time:
            _steps.put(asked)
            status, headers, body = _answers.get()
        fields = [(name.encode(), value.encode()) for name, value in headers]
        return httpx.Response(status, headers=fields, content=body)


class _Client(httpx.Client):
    """It tells the cookies that the function sets from those that servers do."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(
            base_url=setup.base_url,
            headers={"User-Agent": setup.user_agent},
            transport=_ThroughWorker(),
            event_hooks={"request": [self._note_own], "response": [self._note_known]},
        )
        for name, value, domain, path in setup.cookies:
            self.cookies.set(name, value, domain if "." in domain else domain + _LOCAL, path)
        self._usual_headers = set(self.headers.items())
        self._own: set[http.cookiejar.Cookie] = set()
        self._note_known()

    def ended(self) -> Ended:
        self._note_own()
        headers = [header for header in self.headers.items() if header not in self._usual_headers]
        return Ended(_plain(c for c in self.cookies.jar if c in self._own), headers)

    def _note_known(self, *_: object) -> None:
        self._known = set(self.cookies.jar)

    def _note_own(self, *_: object) -> None:
        self._own |= set(self.cookies.jar) - self._known


def _plain(cookies: Iterable[http.cookiejar.Cookie]) -> list[ClientCookie]:
    return [ClientCookie(c.name, c.value or "", c.domain, c.path) for c in cookies]
