"""Basic and Digest auth for one origin. httpx makes the headers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

import httpx

from crawlctl.rules.urls import target_of
from crawlctl.web.http.client import Request, Response

# One header may hold several challenges. Each ends at a comma before a word with no `=` after it.
_DIGEST = re.compile(r"(?:\A|,)\s*+(digest\s.*?)(?=,\s*+[\w-]++\s*+(?!=)|\Z)", re.IGNORECASE)
_BASIC = re.compile(r"(?:\A|,)\s*basic\b", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"')

# In characters.
MAX_CHALLENGE = 4000
MAX_TARGET = 60_000  # httpx refuses a longer URL, as any server would


class HttpAuth:
    """Nothing is sent before the origin asks, since Basic would give a Digest password away."""

    def __init__(self, user: bytes, password: bytes) -> None:
        self._password = user, password
        self._scheme: httpx.Auth | None = None

    async def fetch(
        self, request: Request, send: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        """Sends it a second time if the answer is a challenge that it has not met yet."""
        if any(name.lower() == "authorization" for name, _ in request.headers):
            return await send(request)
        first = self._header(request)
        response = await send(_with(request, first))
        second = self._answer(request, response) if response.status == 401 else None
        return response if second in (None, first) else await send(_with(request, second))

    def _header(self, request: Request) -> str | None:
        """By the origin's last challenge."""
        if self._scheme is None:
            return None
        return next(self._scheme.sync_auth_flow(_for_httpx(request))).headers["authorization"]

    def _answer(self, request: Request, refusal: Response) -> str | None:
        lines = [v[:MAX_CHALLENGE] for name, v in refusal.headers if name == "www-authenticate"]
        for line in lines:
            # A realm may hold anything, so the search is in a copy without the quoted text.
            blanked = _QUOTED.sub(lambda quoted: "=" * len(quoted[0]), line)
            for found in _DIGEST.finditer(blanked):
                if header := self._digest(request, line[slice(*found.span(1))]):
                    return header
        if any(_BASIC.search(_QUOTED.sub("", line)) for line in lines):
            self._scheme = httpx.BasicAuth(*self._password)
            return self._header(request)
        return None

    def _digest(self, request: Request, challenge: str) -> str | None:
        scheme = httpx.DigestAuth(*self._password)
        flow = scheme.sync_auth_flow(_for_httpx(request))
        headers = {b"WWW-Authenticate": challenge.encode()}
        try:
            answer = flow.send(httpx.Response(401, headers=headers, request=next(flow)))
        except (httpx.ProtocolError, KeyError, NotImplementedError, StopIteration, ValueError):
            return None  # it is malformed, or has an algorithm or a qop that httpx lacks
        self._scheme = scheme
        return answer.headers["authorization"]


def _with(request: Request, authorization: str | None) -> Request:
    if authorization is None:
        return request
    return replace(request, headers=[*request.headers, ("Authorization", authorization)])


def _for_httpx(request: Request) -> httpx.Request:
    """Only its method and target count, and httpx refuses some hosts that browsers open."""
    method = request.method or ("GET" if request.body is None else "POST")
    return httpx.Request(method, f"http://host{target_of(request.url)[:MAX_TARGET]}")
