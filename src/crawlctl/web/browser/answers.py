"""Responses as the browser is given them, and the few that crawlctl makes up."""

import base64
import json
import re
from typing import Any

from crawlctl.rules.header_text import readable
from crawlctl.web.http.client import Response

FRAMING = frozenset({"connection", "content-length", "transfer-encoding", "keep-alive"})
_NOT_SHOWN = FRAMING | {"content-encoding", "content-disposition", "refresh", "set-cookie"}
_CACHING = frozenset({"cache-control", "pragma", "expires", "date", "age", "vary"})
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")


def may_be_cached(response: Response) -> bool:
    control = (response.header("cache-control") or "").lower()
    return response.status == 200 and "no-store" not in control


def fulfilment(response: Response, *, is_data: bool) -> dict[str, Any]:
    headers = response.headers
    if not is_data:  # sending and compiling a script again for each page would slow it
        control = "max-age=3600" if may_be_cached(response) else "no-store"
        headers = [
            *(each for each in headers if each[0] not in _CACHING),
            ("cache-control", control),
        ]
    return {
        "responseCode": response.status,
        "responsePhrase": "Answered",  # Chromium demands one for a status that it does not know
        "responseHeaders": [
            {"name": name, "value": readable(value)}
            for name, value in headers
            if name not in _NOT_SHOWN and _HEADER_NAME.fullmatch(name)
        ],
        "body": base64.b64encode(response.body).decode(),
    }


def preflight_answer(asked: dict[str, str]) -> Response:
    """The request's own answer still decides whether the page may read it."""
    headers = [
        ("access-control-allow-methods", asked["access-control-request-method"]),
        ("access-control-allow-headers", asked.get("access-control-request-headers", "")),
    ]
    return _own_answer(204, asked, headers)


def unknown_operation(asked: dict[str, str]) -> Response:
    """At this, a client with automatic persisted queries sends the operation's text."""
    error = {
        "message": "PersistedQueryNotFound",
        "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"},
    }
    body = json.dumps({"errors": [error]}).encode()
    return _own_answer(200, asked, [("content-type", "application/json")], body)


def _own_answer(
    status: int, asked: dict[str, str], headers: list[tuple[str, str]], body: bytes = b""
) -> Response:
    cors = [
        ("access-control-allow-origin", asked.get("origin", "*")),
        ("access-control-allow-credentials", "true"),
    ]
    return Response(status, "", "HTTP/1.1", cors + headers, body, [], 0.0, None)
