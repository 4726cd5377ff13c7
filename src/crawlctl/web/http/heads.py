"""A response's status line and headers: what they say of the body, and their text."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import quote_from_bytes

import httpx

from crawlctl.rules.header_text import exact_text, readable_text
from crawlctl.rules.header_text import header_bytes as header_bytes

MAX_HEAD_BYTES = 256 * 1024  # with any 1xx heads before it; Chromium's limit too
MAX_HEAD_LINES = 2500  # each takes far more memory than its bytes

_ASCII = bytes(range(128))
_SENT_BACK = (b"set-cookie", b"etag", b"last-modified")  # so their very bytes must be kept


@dataclass(slots=True)
class ResponseHead:
    status: int
    raw_phrase: bytes
    http_version: str
    fields: list[tuple[bytes, bytes]]  # lower-case names, in order

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        return cls(
            response.status_code,
            response.extensions.get("reason_phrase", b""),
            response.http_version,
            [(name.lower(), value) for name, value in response.headers.raw],
        )

    @property
    def phrase(self) -> str:
        return readable_text(self.raw_phrase)

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Each decoded by itself. httpx would choose one encoding for them all."""
        return [(readable_text(name), _value_text(name, value)) for name, value in self.fields]

    @property
    def location(self) -> str | None:
        """Browsers ask for the very bytes that the server wrote, whatever their encoding."""
        for name, value in self.fields:
            if name == b"location" and value:
                try:
                    return value.decode()
                except UnicodeDecodeError:
                    return quote_from_bytes(value, safe=_ASCII)
        return None

    def tokens(self, name: bytes) -> list[str]:
        """The items of a comma-separated header, in lower case, over all of its lines."""
        items: list[str] = []
        for key, value in self.fields:
            if key == name:
                items += map(str.strip, readable_text(value).lower().split(","))
        return items

    def is_chunked(self) -> bool:
        return "chunked" in self.tokens(b"transfer-encoding")

    def body_lengths(self) -> set[int]:
        """Those that the head declares (RFC 9112, 6.3). Chunks override Content-Length."""
        if self.status < 200 or self.status in (204, 304):
            return {0}
        if self.is_chunked():
            return set()
        return {
            int(item)
            for item in self.tokens(b"content-length")
            if item.isascii() and item.isdigit() and len(item) < 19
        }


def _value_text(name: bytes, value: bytes) -> str:
    return exact_text(value) if name in _SENT_BACK else readable_text(value)
