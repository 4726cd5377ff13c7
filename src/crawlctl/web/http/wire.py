"""One connection's incoming bytes, handed over as they came.

aiohttp's parser refuses much that browsers accept, such as a repeated Content-Length, a bare line
feed in a chunk or bytes after the body. So it reads only a proxy's answer to CONNECT.
"""

import asyncio

from aiohttp.client_proto import ResponseHandler

MAX_UNREAD_BYTES = 1024 * 1024


class Wire(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.reused = False
        self.answered = False
        self._idle = False
        self._unread = bytearray()
        self._ended = False
        self._was_reset = False
        self._arrival: asyncio.Future[None] | None = None

    @property
    def should_close(self) -> bool:
        return bool(self._unread) or super().should_close

    def send(self, request: bytes) -> None:
        assert self.transport is not None
        self._idle = False
        self.transport.write(request)

    async def receive(self) -> bytes:
        """The next bytes, or none once the server has closed. A reset is raised."""
        while not (self._unread or self._ended):
            self._arrival = self._loop.create_future()
            await self._arrival
        data = bytes(self._unread)
        self._unread.clear()
        if len(data) > MAX_UNREAD_BYTES and self.transport is not None:
            self.transport.resume_reading()
        if not data and self._was_reset:
            raise ConnectionResetError
        return data

    def rest(self) -> None:
        """The answer is read, and nothing may arrive before the next request."""
        self.reused = self._idle = True
        self.answered = False

    def data_received(self, data: bytes) -> None:
        if self._parser is not None:  # aiohttp is opening a tunnel
            super().data_received(data)
        elif self._idle:  # such as the 408 with which some servers end an idle connection
            self.abort()
        else:
            self.answered = True
            self._unread += data
            if len(self._unread) > MAX_UNREAD_BYTES and self.transport is not None:
                self.transport.pause_reading()
            self._wake()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._ended = True
        self._was_reset = isinstance(exc, ConnectionResetError)
        self._wake()
        super().connection_lost(exc)

    def _wake(self) -> None:
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)
