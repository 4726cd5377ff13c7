"""Reading a response's status line and headers as leniently as browsers do."""

import re

from crawlctl.web.http.errors import HeadTooLarge, NotHttp
from crawlctl.web.http.heads import MAX_HEAD_BYTES, MAX_HEAD_LINES, ResponseHead

_PADDING = b" \t\r\n\xef\xbb\xbf"  # blank lines or a BOM, printed by a script before its head
_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\n[ \t]+")
_STATUS_LINE = re.compile(rb"HTTP(?:/(\d)(?:\.(\d))?)?[ \t]+(\d{3})(?!\d)(.*)", re.I | re.S)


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
                raise NotHttp("The answer is not HTTP.", bytes(buffer[:16]))
            end = _END.search(buffer, searched)
            if self._received - (len(buffer) - end.end() if end else 0) > MAX_HEAD_BYTES:
                raise HeadTooLarge(f"The headers are over {MAX_HEAD_BYTES:,} bytes.")
            if end is None:
                return None
            head = _parse(bytes(buffer[: end.start()]))
            del buffer[: end.end()]
            if head.status // 100 != 1 or head.status == 101:
                return head, bytes(buffer)
            searched = 0


def _parse(raw: bytes) -> ResponseHead:
    status_line, *rest = raw.replace(b"\0", b" ").splitlines()
    if len(rest) > MAX_HEAD_LINES:
        raise HeadTooLarge(f"There are over {MAX_HEAD_LINES:,} header lines.")
    match = _STATUS_LINE.match(status_line)
    if match is None:
        raise NotHttp("The answer has no status line.")
    major, minor, status, phrase = match.groups(b"0")

    fields = []
    for line in _FOLD.sub(b" ", b"\n".join(rest)).split(b"\n"):
        name, colon, value = line.partition(b":")
        if colon and (name := name.strip()):
            fields.append((name.lower(), value.strip()))

    http_version = "HTTP/1.1" if (major, minor) >= (b"1", b"1") else "HTTP/1.0"
    return ResponseHead(int(status), phrase.strip(), http_version, fields)
