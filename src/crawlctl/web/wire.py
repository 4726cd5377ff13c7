"""One connection's incoming bytes: the head is read here, and the body by aiohttp.

aiohttp's parser refuses much that browsers accept, such as a repeated Content-Length, a space in a
header's name or bytes after the body. So it gets a tidy head that only says where the body ends.
"""

import asyncio

from aiohttp.client_proto import ResponseHandler

from crawlctl.web.heads import Head, HeadReader, HeadTooLarge, NotHttp


class Wire(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.reused = False
        self.was_reset = False
        self.expect_answer()

    def expect_answer(self) -> None:
        self.answered = False
        self.head: Head | None = None
        self.length: int | None = None
        self.lengths_conflict = False
        self.ends_at_close = False
        self._idle = False
        self._body_received = 0
        self._head_reader = HeadReader()

    def rest(self) -> None:
        """The answer is read, and nothing may arrive before the next request."""
        self.reused = self._idle = True
        self.answered = False

    def data_received(self, data: bytes) -> None:
        if not data:  # aiohttp resumes its parser this way
            super().data_received(data)
            return
        if self._idle:  # such as the 408 with which some servers end an idle connection
            self.abort()
            return
        self.answered = True
        if self.head is None:
            try:
                whole = self._head_reader.feed(data)
            except (NotHttp, HeadTooLarge) as error:
                self.set_exception(error)
                if self.transport is not None:
                    self.transport.abort()
                return
            if whole is None:
                return
            self.head, data = whole
            super().data_received(self._framing(self.head))
        if self.length is not None and len(data) > (missing := self.length - self._body_received):
            data = data[:missing]
            self.force_close()
        if data:
            self._body_received += len(data)
            super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.was_reset = isinstance(exc, ConnectionResetError)
        super().connection_lost(exc)

    def _framing(self, head: Head) -> bytes:
        """Decide where the body ends (RFC 9112, 6.3), and say so in a head for aiohttp."""
        connection = head.tokens("connection")
        closing = "close" in connection or (
            head.http_version == "HTTP/1.0" and "keep-alive" not in connection
        )
        lengths = {
            int(item)
            for item in head.tokens("content-length")
            if item.isascii() and item.isdigit() and len(item) < 19
        }
        framing = b""
        if head.status < 200 or head.status in (204, 304):
            self.length = 0
            closing |= head.status < 200
        elif "chunked" in head.tokens("transfer-encoding"):
            framing = b"Transfer-Encoding: chunked\r\n"
        elif len(lengths) > 1:
            self.length = 0
            self.lengths_conflict = closing = True
        elif lengths:
            self.length = lengths.pop()
        else:
            self.ends_at_close = True
        if self.length is not None:
            framing = b"Content-Length: %d\r\n" % self.length
        if closing:
            framing += b"Connection: close\r\n"
        return b"HTTP/1.1 %d -\r\n%s\r\n" % (head.status if head.status >= 200 else 204, framing)
