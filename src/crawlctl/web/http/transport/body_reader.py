"""Where a response's body ends (RFC 9112, 6.3), judged as leniently as browsers do."""

import re

from crawlctl.web.http.heads import ResponseHead

MAX_CHUNK_LINE_BYTES = 16 * 1024  # a chunk's size with its extensions, or one trailer

_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;|\r?\Z)")


class BodyReader:
    """Picks the body, still compressed, out of the bytes that follow a head."""

    def __init__(self, head: ResponseHead, method: str = "GET") -> None:
        self.body = bytearray()  # what has come and is not yet taken
        lengths = {0} if method == "HEAD" else head.body_lengths()
        self.lengths_conflict = len(lengths) > 1
        self._missing = min(lengths, default=None)
        self._chunks = _Chunks(self.body) if not lengths and head.is_chunked() else None
        self.whole = self._missing == 0
        self.is_broken = False  # what came before the fault can still be taken

        connection = head.tokens(b"connection")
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
            self.whole, self.is_broken = self._chunks.ended, self._chunks.is_broken
        elif self._missing is not None:
            self.body += data[: self._missing]
            self._closing |= len(data) > self._missing
            self._missing = max(self._missing - len(data), 0)
            self.whole = self._missing == 0
        else:
            self.body += data

    def feed_close(self) -> None:
        may_end = self._chunks.in_trailers if self._chunks else self._missing is None
        self.whole = may_end and not self.is_broken
        self.is_broken = not self.whole
        self._closing = True

    def take(self) -> bytes:
        piece = bytes(self.body)
        self.body.clear()
        return piece


class _Chunks:
    def __init__(self, body: bytearray) -> None:
        self.in_trailers = False
        self.ended = False
        self.is_broken = False
        self._body = body
        self._missing = 0  # of the present chunk
        self._after_chunk = False
        self._unfinished_line = b""

    def feed(self, data: bytes) -> bytes:
        """Returns what follows the last trailer."""
        data, position = self._unfinished_line + data, 0
        self._unfinished_line = b""
        while position < len(data) and not (self.ended or self.is_broken):
            if self._missing:
                piece = data[position : position + self._missing]
                self._body += piece
                self._missing -= len(piece)
                position += len(piece)
            elif (end := data.find(b"\n", position, position + MAX_CHUNK_LINE_BYTES)) >= 0:
                self._read_line(data[position:end])
                position = end + 1
            elif len(data) - position >= MAX_CHUNK_LINE_BYTES:
                self.is_broken = True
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
            self.is_broken = True
