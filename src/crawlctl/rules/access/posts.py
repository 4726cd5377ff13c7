"""Which of a page's own requests may be sent, and how a user allows the rest."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from crawlctl.rules.access.graphql import Operation, operation_in
from crawlctl.rules.globs import globs_of
from crawlctl.rules.urls import path_of

MAX_POST_BYTES = 1_000_000
MAX_FLAGS = 5
MAX_GLOB = 200

_OVERRIDES = "x-http-method-override", "x-http-method", "x-method-override"
# These only report on the visit, so a page lacks nothing without them.
_TELEMETRY = re.compile(
    r"/(?:collect|track|beacon|analytics|telemetry|rum|envelope|pageview|api/event|matomo\.php"
    r"|piwik\.php|i/v0/e|v1/(?:p|t|i|m|page|identify)|2/httpapi)/?\Z"
    r"|/(?:cdn-cgi|_vercel|\.well-known/shopify/monorail)/"
)
_ID = re.compile(r"(?<=/)(?:[0-9]{2,}|[0-9a-f-]{16,})(?=/|\Z)|;.*")


class Refused(Enum):
    """Why a request is not sent."""

    NOT_ALLOWED = "It is a POST."
    TELEMETRY = "It only reports on the visit."
    METHOD = "Only GET, and a POST that --allow-post names, are sent."
    MUTATION = "It is a GraphQL mutation, which is never sent."
    PERSISTED = "It is a persisted GraphQL operation, which could be a mutation."
    UNREADABLE = f"Its body is a stream, compressed, or over {MAX_POST_BYTES:,} bytes."


def why_refused(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, allowed: Sequence[str]
) -> Refused | None:
    """`headers` have names in lower case. `body` is None if it cannot be had."""
    path, _, query = url.partition("?")
    if method == "GET":
        return Refused.MUTATION if operation_in(query) is Operation.MUTATION else None
    if method != "POST" or any(headers.get(name, "GET").upper() != "GET" for name in _OVERRIDES):
        return Refused.METHOD
    is_allowed = any(map(globs_of(tuple(allowed)).first_match, (path, url)))
    if not is_allowed and _TELEMETRY.search(path):
        return Refused.TELEMETRY
    if body is None or len(body) > MAX_POST_BYTES or "content-encoding" in headers:
        return Refused.UNREADABLE
    operation = operation_in(query, body, headers.get("content-type", ""))
    if operation is Operation.MUTATION:
        return Refused.MUTATION
    if not is_allowed:
        return Refused.NOT_ALLOWED
    return Refused.PERSISTED if operation is Operation.PERSISTED else None


def flags_for(urls: Iterable[str]) -> str:
    """What would allow POSTs to these, and to their like with another record's id."""
    globs = (_ID.sub("*", path_of(url)).replace("'", "*") for url in urls)
    cut = (glob if len(glob) <= MAX_GLOB else f"{glob[:MAX_GLOB]}*" for glob in globs)
    flags = dict.fromkeys(f"--allow-post {shlex.quote(glob)}" for glob in cut)
    return " ".join(list(flags)[:MAX_FLAGS])
