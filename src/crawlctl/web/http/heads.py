"""Reading a response's status line and headers as leniently as browsers do."""

import re
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

MAX_HEAD_BYTES = 256 * 1024  # with any 1xx heads before it; Chromium's limit too

_PADDING = b" \t\r\n\xef\xbb\xbf"  # blank lines or a BOM, printed by a script before its head
_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\n[ \t]+")
_STATUS_LINE = re.compile(rb"HTTP(?:/(\d)(?:\.(\d))?)?[ \t]+(\d{3})(?!\d)(.*)", re.I | re.S)
_ASCII = bytes(range(128))


class NotHttp(Exception):
    """The bytes are no HTTP response."""


class HeadTooLarge(Exception):
    """The head is over MAX_HEAD_BYTES."""


@dataclass(slots=True)
class ResponseHead:
    status: int
    phrase: str
    http_version: str
    headers: list[tuple[str, str]]
    location: str | None

    def tokens(self, name: str) -> list[str]:
        """The items of a comma-separated header, in lower case, over all of its lines."""
        return [
            item.strip()
            for key, value in self.headers
            if key == name
            for item in value.lower().split(",")
        ]


class HeadReader:
    """Collects bytes until the final head is whole, passing over 1xx heads."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._received = 0

    def feed(self, data: bytes) -> tuple[ResponseHead, bytes] | None:
        """The head and the bytes after it, or None while more are needed."""
        buffer = self._buffer
        searched = max(len(buffer) - 2, 0)
        buffer += data
        self._received += len(data)
        while True:
            if buffer and buffer[0] in _PADDING:
                buffer = self._buffer = buffer.lstrip(_PADDING)
            if not b"HTTP".startswith(buffer[:4].upper()):
                raise NotHttp
            end = _END.search(buffer, searched)
            if self._received - (len(buffer) - end.end() if end else 0) > MAX_HEAD_BYTES:
                raise HeadTooLarge
            if end is None:
                return None
            head = _parse(bytes(buffer[: end.start()]))
            del buffer[: end.end()]
            if head.status // 100 != 1 or head.status == 101:
                return head, bytes(buffer)
            searched = 0


def _parse(raw: bytes) -> ResponseHead:
    status_line, *rest = raw.replace(b"\0", b" ").splitlines()
    match = _STATUS_LINE.match(status_line)
    if match is None:
        raise NotHttp
    major, minor, status, phrase = match.groups(b"0")

    fields = []
    for line in _FOLD.sub(b" ", b"\n".join(rest)).split(b"\n"):
        name, colon, value = line.partition(b":")
        if colon and (name := name.strip()):
            fields.append((name.lower(), value.strip()))

    location = next((value for name, value in fields if name == b"location" and value), None)
    return ResponseHead(
        status=int(status),
        phrase=_text(phrase.strip()),
        http_version="HTTP/1.1" if (major, minor) >= (b"1", b"1") else "HTTP/1.0",
        headers=[(_text(name), _text(value)) for name, value in fields],
        location=None if location is None else _location(location),
    )


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _location(raw: bytes) -> str:
    """Browsers ask for the very bytes that the server wrote, whatever their encoding."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return quote_from_bytes(raw, safe=_ASCII)
