"""Where a response's body ends (RFC 9112, 6.3), judged as leniently as browsers do."""

import re

from crawlctl.web.http.heads import ResponseHead

MAX_CHUNK_LINE_BYTES = 16 * 1024  # a chunk's size with its extensions, or one trailer

_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;|\r?\Z)")


class BrokenBody(Exception):
    """The body ended early, or its chunks make no sense."""


class BodyReader:
    """Collects the body that follows a head, still compressed."""

    def __init__(self, head: ResponseHead) -> None:
        self.body = bytearray()
        self.length: int | None = None
        self.lengths_conflict = False
        self.ends_at_close = False
        self._chunks: _Chunks | None = None

        lengths = {
            int(item)
            for item in head.tokens("content-length")
            if item.isascii() and item.isdigit() and len(item) < 19
        }
        if head.status < 200 or head.status in (204, 304):
            self.length = 0
        elif "chunked" in head.tokens("transfer-encoding"):
            self._chunks = _Chunks(self.body)
        elif len(lengths) > 1:
            self.length, self.lengths_conflict = 0, True
        elif lengths:
            self.length = lengths.pop()
        else:
            self.ends_at_close = True
        self.whole = self.length == 0

        connection = head.tokens("connection")
        self._closing = (
            "close" in connection
            or (head.http_version == "HTTP/1.0" and "keep-alive" not in connection)
            or head.status < 200
            or self.lengths_conflict
        )

    @property
    def leaves_connection_usable(self) -> bool:
        return self.whole and not self._closing

    def feed(self, data: bytes) -> None:
        """Bytes after the end are dropped, and the connection with them."""
        if self._chunks is not None:
            self._closing |= bool(self._chunks.feed(data))
            self.whole = self._chunks.ended
            return
        self.body += data
        if self.length is not None and len(self.body) >= self.length:
            self.whole = True
            self._closing |= len(self.body) > self.length
            del self.body[self.length :]

    def feed_close(self) -> None:
        if not (self.ends_at_close or (self._chunks is not None and self._chunks.in_trailers)):
            raise BrokenBody
        self.whole = self._closing = True


class _Chunks:
    def __init__(self, body: bytearray) -> None:
        self.in_trailers = False
        self.ended = False
        self._body = body
        self._missing = 0  # of the present chunk
        self._after_chunk = False
        self._unfinished_line = b""

    def feed(self, data: bytes) -> bytes:
        """Returns what follows the last trailer."""
        data, position = self._unfinished_line + data, 0
        self._unfinished_line = b""
        while position < len(data) and not self.ended:
            if self._missing:
                piece = data[position : position + self._missing]
                self._body += piece
                self._missing -= len(piece)
                position += len(piece)
            elif (end := data.find(b"\n", position, position + MAX_CHUNK_LINE_BYTES)) >= 0:
                self._read_line(data[position:end])
                position = end + 1
            elif len(data) - position >= MAX_CHUNK_LINE_BYTES:
                raise BrokenBody
            else:
                self._unfinished_line, position = data[position:], len(data)
        return data[position:]

    def _read_line(self, line: bytes) -> None:
        blank = line in (b"", b"\r")
        if self.in_trailers:
            self.ended = blank
        elif self._after_chunk and blank:
            self._after_chunk = False
        elif not self._after_chunk and (size := _CHUNK_SIZE.match(line)):
            self._missing = int(size[1], 16)
            self._after_chunk, self.in_trailers = True, not self._missing
        else:
            raise BrokenBody
