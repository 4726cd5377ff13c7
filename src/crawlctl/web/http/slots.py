"""The hooks by which a transport awaits a request's slot, and the deadline that waits too."""

import time
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import Any

from crawlctl.web.http.deadline import Deadline

Slot = Callable[[], Awaitable[None]]


class Stage(Enum):
    CONNECTING = auto()
    IN_SLOT = auto()  # and still so if the slot raised
    SENT = auto()
    ANSWERED = auto()


class RequestProgress:
    """How far one request has come. `slot` and `trace` are its extensions of those names."""

    def __init__(self, slot: Slot, seconds: float) -> None:
        self.stage = Stage.CONNECTING
        self.sent_at = 0.0
        self.deadline = Deadline(seconds)  # the caller enters it
        self._slot = slot

    async def slot(self) -> None:
        """Waiting for politeness is not the site's time, so the deadline moves by as much."""
        self.stage = Stage.IN_SLOT
        self.deadline.stop()
        await self._slot()
        self.stage, self.sent_at = Stage.SENT, time.monotonic()
        self.deadline.run_on()

    async def excuse(self, waiting: Awaitable[None]) -> None:
        """Await something of ours in the middle of the answer. It is not the site's time either."""
        self.deadline.stop()
        began_at = time.monotonic()
        await waiting
        self.sent_at += time.monotonic() - began_at
        self.deadline.run_on()

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        """httpx's own transports know no `slot`, but they await this just before they write."""
        if event == "connection.connect_tcp.started":
            self.stage = Stage.CONNECTING
        elif event.endswith(".send_request_headers.started"):
            opens_tunnel = details["request"].method == b"CONNECT"
            if not opens_tunnel:
                await self.slot()
