"""Which stored body a page is read from, and as what."""

import re
from typing import NamedTuple, Protocol

from crawlctl.reading.documents.sniffing import (
    ZIP,
    DocumentKind,
    evident_kind,
    labelled_kind,
    unpacked_size,
)
from crawlctl.reading.encoding import decode_as, decode_html
from crawlctl.reading.media import SNIFF_BYTES, is_asset_type, is_html, starts_as_html

_TEXTUAL = re.compile(r"^text/|[/+](?:json|xml|javascript)$")


class Source(NamedTuple):
    body: bytes
    encoding: str
    is_html: bool
    document: DocumentKind | None = None

    @property
    def has_content(self) -> bool:
        """Whether it has a content tree."""
        return self.is_html or self.document is not None

    @property
    def size(self) -> int:
        """In bytes, that of a page which is as much work to read. Limits on a reading go by it."""
        if not self.document:
            return len(self.body)
        size = unpacked_size(self.body)
        if self.document == "pdf":  # its text is compressed, but a huge one is mostly pictures
            return size + min(3 * size, 30_000_000)
        return size + len(self.body)

    @property
    def text(self) -> str:
        """The body decoded, which means nothing for a document."""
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
    """The body that `source_hash` names. None if it is neither text nor a document."""
    if row.rendered_sha256:
        return Source(body, "utf-8", True)
    return source_of(body, row.content_type, row.encoding)


def source_of(body: bytes, content_type: str | None, encoding: str | None) -> Source | None:
    """A response's body, by its media type and its bytes. None as for `decode`."""
    if may_be_document(content_type) and (kind := evident_kind(body, content_type)):
        return Source(body, "utf-8", False, kind)
    if kind := labelled_kind(content_type):
        if starts_as_html(body):  # such as an error page, sent in the document's place
            return Source(body, decode_html(body[:SNIFF_BYTES], "")[1], True)
        is_other_zip = body.startswith(ZIP) and "opendocument" not in (content_type or "")
        return None if is_other_zip else Source(body, "utf-8", False, kind)
    if (html := is_html(content_type, body)) or _TEXTUAL.search(content_type or ""):
        return Source(body, encoding or "utf-8", html)
    return None


def may_be_document(content_type: str | None) -> bool:
    """Servers label documents as almost anything, so this rules out only what a page loads."""
    return not is_asset_type(content_type)
