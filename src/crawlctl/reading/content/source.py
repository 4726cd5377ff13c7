"""Which stored body a page is read from, and as what."""

import re
from typing import NamedTuple, Protocol

from crawlctl.reading.encoding import decode_as
from crawlctl.reading.media import is_html

_TEXTUAL = re.compile(r"^text/|[/+](?:json|xml|javascript)$")


class Source(NamedTuple):
    body: bytes
    encoding: str
    is_html: bool

    @property
    def text(self) -> str:
        return decode_as(self.body, self.encoding)


class StoredPage(Protocol):
    """What a page's row says of its bodies."""

    @property
    def has_body(self) -> bool: ...
    @property
    def sha256(self) -> str | None: ...
    @property
    def rendered_sha256(self) -> bytes | None: ...
    @property
    def content_type(self) -> str | None: ...
    @property
    def encoding(self) -> str | None: ...


def source_hash(row: StoredPage) -> bytes | None:
    """Which body a page is read from: the browser's, or else the server's."""
    if row.rendered_sha256:
        return row.rendered_sha256
    return bytes.fromhex(row.sha256) if row.has_body and row.sha256 else None


def decode(row: StoredPage, body: bytes) -> Source | None:
    """The body that `source_hash` names. None if it is not text."""
    if row.rendered_sha256:
        return Source(body, "utf-8", True)
    if (html := is_html(row.content_type, body)) or _TEXTUAL.search(row.content_type or ""):
        return Source(body, row.encoding or "utf-8", html)
    return None
