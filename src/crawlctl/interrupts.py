"""Letting Ctrl-C end a read or write that blocks the event loop, as on a pipe or a terminal."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType


@contextmanager
def interruptible() -> Iterator[None]:
    """asyncio answers Ctrl-C by cancelling the task, which a blocked task would never notice."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle_at_once(number: int, frame: FrameType | None) -> None:
        handler(number, frame)
        _raise_if_cancelled()

    signal.signal(signal.SIGINT, handle_at_once)
    try:
        _raise_if_cancelled()  # by a Ctrl-C since the task last awaited
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _raise_if_cancelled() -> None:
    with suppress(RuntimeError):  # no event loop runs
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
